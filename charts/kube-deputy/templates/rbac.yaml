{{- range $service := include "deputy.services" . | fromJsonArray }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "deputy.metadata" (list $ .name .) | nindent 2 }}
{{- if $.Values.rbac.create }}
{{- /* Pairs of a namespace, or "" for the whole cluster, and rules. */}}
{{- $grants := list (list "" .rules.cluster) (list $.Release.Namespace .rules.own) }}
{{- range $.Values.namespaces | default (list "") }}{{ $grants = append $grants (list . $service.rules.served) }}{{ end }}
{{- range $namespace, $rules := .rules.elsewhere }}{{ $grants = append $grants (list $namespace $rules) }}{{ end }}
{{- if and .registration (eq $.Values.certificates.mode "self") }}
{{- $secret := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list (printf "%s-cert" .name)) "verbs" (list "get" "patch") }}
{{- $resource := printf "%swebhookconfigurations" (lower .registration.type) }}
{{- $configuration := dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list $resource) "resourceNames" (list .globalName) "verbs" (list "get" "list" "watch" "patch") }}
{{- $grants = concat $grants (list (list $.Release.Namespace (list $secret)) (list "" (list $configuration))) }}
{{- end }}
{{- $byNamespace := dict }}
{{- range $grants }}
{{- if last . }}{{ $_ := set $byNamespace (first .) (concat (get $byNamespace (first .) | default list) (last .) | uniq) }}{{ end }}
{{- end }}
{{- range $namespace, $rules := $byNamespace }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" $service.globalName "labels" (include "deputy.labels" (list $ $service) | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $service.globalName }}
subjects:
  - kind: ServiceAccount
    name: {{ $service.name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}
