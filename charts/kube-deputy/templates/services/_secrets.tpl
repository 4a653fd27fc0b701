{{- define "deputy.service.secrets" -}}
{{- $values := .values }}
{{- $namespaces := .root.Values.namespaces }}
args:
  {{- include "deputy.managerArgs" . | nindent 2 }}
  - --concurrency={{ int $values.concurrency }}
  {{- range $flag, $items := dict "namespaces" $namespaces "login-namespaces" $values.loginNamespaces }}
  {{- if $items }}
  - {{ printf "--%s=%s" $flag (join "," $items) | toJson }}
  {{- end }}
  {{- end }}
secureMetrics: {{ .root.Values.monitoring.requireToken }}
secretWrites:
  operations: [CREATE, UPDATE, DELETE]
  expression: >-
    [dyn(object), dyn(oldObject)].all(secret, secret == null
    || secret.?type.orValue('') != 'kubernetes.io/service-account-token'
    && (secret.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)
    && owner.apiVersion in ['secretgen.carvel.dev/v1alpha1', 'secretgen.k14s.io/v1alpha1'])
    || request.operation == 'UPDATE' && 'secretgen.carvel.dev/image-pull-secret' in secret.metadata.?annotations.orValue({})))
  message: this account may write only placeholders and the Secrets that its kinds control, and no account's token
rules:
  cluster:
    - apiGroups: ['']
      resources: [namespaces]
      verbs: [get, list, watch]
      {{- with $namespaces }}
      resourceNames: {{ toJson . }}
      {{- end }}
    {{- include "deputy.accountClusterRules" . | nindent 4 }}
    {{- include "deputy.metricsRules" . | nindent 4 }}
  served:
    {{- range $group, $kinds := dict "secretgen.carvel.dev" (list "secrettemplates" "secretexports" "secretimports") "secretgen.k14s.io" (list "passwords" "rsakeys" "sshkeys" "certificates") }}
    - { apiGroups: [{{ $group }}], resources: {{ toJson $kinds }}, verbs: [get, list, watch] }
    - { apiGroups: [{{ $group }}], resources: [{{ join "/status, " $kinds }}/status], verbs: [patch] }
    {{- /* Servers that enforce owner references ask for this before a Secret may be owned. */}}
    - { apiGroups: [{{ $group }}], resources: [{{ without $kinds "secretexports" | join "/finalizers, " }}/finalizers], verbs: [update] }
    {{- end }}
    - { apiGroups: [''], resources: [secrets], verbs: [get, list, watch, create, patch, delete] }
    - { apiGroups: [''], resources: [events], verbs: [create, patch] }
    {{- include "deputy.accountRules" . | nindent 4 }}
  own:
    {{- include "deputy.leaseRules" "deputy-secrets" | nindent 4 }}
{{- end }}
