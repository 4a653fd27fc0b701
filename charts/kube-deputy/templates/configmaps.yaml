{{- range $service := include "deputy.services" . | fromJsonArray }}
{{- with .values.roles }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "deputy.metadata" (list $ "pod-identity-webhook" $service) | nindent 2 }}
data:
  config: {{ toPrettyJson . | toJson }}
{{- end }}
{{- with .values.containerCredentials }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "deputy.metadata" (list $ (printf "%s-credentials" $service.name) $service) | nindent 2 }}
data:
  config.json: {{ dict "identities" . | toPrettyJson | toJson }}
{{- end }}
{{- end }}
