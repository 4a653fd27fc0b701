{{- /* The API server enforces these itself, so they hold while every pod is down. */}}
{{- range $service := include "deputy.services" . | fromJsonArray }}
{{- $self := printf "'system:serviceaccount:%s:%s'" $.Release.Namespace .name }}
{{- /* Each has a name, a spec, and the namespaces that it is bound to. */}}
{{- $policies := list }}
{{- if .values.checkAccountAccess }}
{{- range $name, $spec := printf "access/%s.yaml" .component | $.Files.Get | required "the chart lacks its folder access" | fromYaml }}
{{- $_ := set $spec "matchConditions" (prepend $spec.matchConditions (dict "name" "not-by-the-service" "expression" (printf "request.userInfo.username != %s" $self))) }}
{{- $policies = append $policies (dict "name" $name "spec" $spec "namespaces" $.Values.namespaces) }}
{{- end }}
{{- end }}
{{- if and .secretWrites $.Values.rbac.confineSecrets }}
{{- $rule := dict "operations" (.secretWrites.operations | default (list "CREATE" "UPDATE")) "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "secrets") }}
{{- $spec := dict "failurePolicy" "Fail" "matchConstraints" (dict "resourceRules" (list $rule)) }}
{{- $_ := set $spec "matchConditions" (list (dict "name" "by-the-service" "expression" (printf "request.userInfo.username == %s" $self))) }}
{{- $_ := set $spec "validations" (list (merge (dict "reason" "Forbidden") (omit .secretWrites "operations"))) }}
{{- $policies = append $policies (dict "name" "secrets" "spec" $spec) }}
{{- end }}
{{- if and $policies (semverCompare "<1.30.0-0" $.Capabilities.KubeVersion.Version) }}
{{- fail (printf "%s needs Kubernetes 1.30 for its admission policies; to go without them, set %s.checkAccountAccess=false and rbac.confineSecrets=false" .component .component) }}
{{- end }}
{{- range $policies }}
{{- $metadata := dict "name" (printf "%s.%s" .name $service.globalName) "labels" (include "deputy.labels" (list $ $service) | fromYaml) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- toYaml $metadata | nindent 2 }}
spec: {{- toYaml .spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $metadata.name | quote }}
  validationActions: [Deny]
  {{- with .namespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }} }
  {{- end }}
{{- end }}
{{- end }}
