{{- define "deputy.service.policies" -}}
{{- $values := .values }}
{{- $group := "policy.open-cluster-management.io" }}
{{- if and $values.checkAccountAccess (not $values.webhook) }}
{{- fail "policies.checkAccountAccess is part of the webhook: set policies.webhook=true, or policies.checkAccountAccess=false" }}
{{- end }}
args:
  {{- include "deputy.managerArgs" . | nindent 2 }}
  {{- if $values.webhook }}
  - --webhook-bind-address=:{{ int $values.ports.webhook }}
  - --check-account-access={{ $values.checkAccountAccess }}
  {{- if eq .root.Values.certificates.mode "self" }}
  - --webhook-service={{ .name }}
  - --webhook-configuration={{ .globalName }}
  {{- else }}
  - --webhook-cert-dir=/etc/deputy/tls
  {{- end }}
  {{- else }}
  - --enable-webhooks=false
  {{- end }}
env:
  - { name: WATCH_NAMESPACE, value: {{ join "," .root.Values.namespaces | quote }} }
secureMetrics: {{ .root.Values.monitoring.requireToken }}
{{- if $values.manageEncryptionKeys }}
secretWrites:
  expression: >-
    object.?type.orValue('Opaque') == 'Opaque' && (object.metadata.?name.orValue('') == 'policy-encryption-key'
    || request.namespace == '{{ .root.Release.Namespace }}' && object.metadata.?name.orValue('') == '{{ .name }}-cert')
  message: this account may write only opaque Secrets named policy-encryption-key, and its own certificate
{{- end }}
rules:
  {{- /* Replicas and keys live in the namespaces of managed clusters, which come and go. */}}
  cluster:
    - { apiGroups: [{{ $group }}], resources: [policies], verbs: [get, list, watch, create, patch, delete] }
    - { apiGroups: [{{ $group }}], resources: [policysets], verbs: [get, list, watch] }
    - { apiGroups: [cluster.open-cluster-management.io], resources: [managedclusters], verbs: [get, list, watch] }
    - { apiGroups: [''], resources: [secrets], resourceNames: [policy-encryption-key], verbs: [get, list, watch] }
    {{- if $values.manageEncryptionKeys }}
    - { apiGroups: [''], resources: [secrets], resourceNames: [policy-encryption-key], verbs: [update] }
    - { apiGroups: [''], resources: [secrets], verbs: [create] }
    {{- end }}
    {{- if $values.checkAccountAccess }}
    - { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
    {{- end }}
    - { apiGroups: [config.openshift.io], resources: [apiservers, dnses], resourceNames: [cluster], verbs: [get] }
    - { apiGroups: [''], resources: [events], verbs: [create, patch] }
    {{- include "deputy.accountClusterRules" . | nindent 4 }}
    {{- include "deputy.metricsRules" . | nindent 4 }}
  served:
    - { apiGroups: [{{ $group }}], resources: [placementbindings], verbs: [get, list, watch] }
    - { apiGroups: [{{ $group }}], resources: [policies/status, policysets/status], verbs: [patch] }
    - { apiGroups: [cluster.open-cluster-management.io], resources: [placements, placementdecisions], verbs: [get, list, watch] }
    - { apiGroups: [apps.open-cluster-management.io], resources: [placementrules], verbs: [get, list, watch] }
    {{- /* Where owner references are policed, as on OpenShift, setting one needs "delete" and the owner's "finalizers". */}}
    - { apiGroups: [{{ $group }}], resources: [policyautomations], verbs: [get, list, watch, update, delete] }
    - { apiGroups: [{{ $group }}], resources: [policyautomations/status, policyautomations/finalizers, policies/finalizers], verbs: [update] }
    - { apiGroups: [tower.ansible.com], resources: [ansiblejobs], verbs: [list, create] }
    {{- include "deputy.accountRules" . | nindent 4 }}
    {{- range $values.lookups }}
    - {{ merge (dict "verbs" (list "get" "list" "watch")) . | toJson }}
    {{- end }}
  own: {{- include "deputy.leaseRules" "policy-propagator.open-cluster-management.io" | nindent 4 }}
{{- if $values.webhook }}
registration:
  type: Validating
  webhooks:
    {{- range list (list "policy" "v1" "policies") (list "policyset" "v1beta1" "policysets") }}
    {{- $kind := first . }}
    - name: {{ $kind }}.open-cluster-management.io.webhook
      path: /validate-policy-open-cluster-management-io-{{ index . 1 }}-{{ $kind }}
      failurePolicy: {{ and $values.checkAccountAccess (eq $kind "policy") | ternary "Fail" "Ignore" }}
      rules:
        - { operations: [CREATE, UPDATE], apiGroups: [{{ $group }}], apiVersions: [{{ index . 1 }}], resources: [{{ last . }}] }
      matchConditions:
        - name: not-by-the-service
          expression: {{ printf "request.userInfo.username != 'system:serviceaccount:%s:%s'" $.root.Release.Namespace $.name | toJson }}
        {{- /* So that a finalizer can be removed while the webhook is down. */}}
        - name: changes-content
          expression: >-
            request.operation != 'UPDATE' || object.spec != oldObject.spec
            || object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({})
            || object.metadata.?annotations.orValue({}) != oldObject.metadata.?annotations.orValue({})
      {{- with $.root.Values.namespaces }}
      namespaceSelector:
        matchExpressions:
          - { key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }} }
      {{- end }}
    {{- end }}
{{- end }}
{{- end }}
