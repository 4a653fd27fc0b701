{{- range $service := include "deputy.services" . | fromJsonArray }}
{{- with .registration }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ .type }}WebhookConfiguration
metadata:
  name: {{ $service.globalName }}
  labels: {{- include "deputy.labels" (list $ $service) | nindent 4 }}
  {{- if eq $.Values.certificates.mode "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $service.name }}
  {{- end }}
webhooks:
  {{- range .webhooks }}
  - {{ omit . "path" | toYaml | indent 4 | trim }}
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: {{ int $.Values.webhooks.timeoutSeconds }}
    {{- /* No caBundle, so that an upgrade leaves the published one alone. */}}
    clientConfig:
      service:
        namespace: {{ $.Release.Namespace | quote }}
        name: {{ $service.name }}
        port: {{ int $service.values.ports.webhook }}
        path: {{ .path }}
  {{- end }}
{{- end }}
{{- end }}
