{{- define "deputy.service.app-labels" -}}
{{- $values := .values }}
args:
  {{- include "deputy.webhookArgs" . | nindent 2 }}
  - {{ printf "--label=%s" $values.label | toJson }}
  {{- range $key, $value := $values.extraLabels }}
  - {{ printf "--extra-labels=%s=%s" $key $value | toJson }}
  {{- end }}
rules:
  served:
    - { apiGroups: [''], resources: [serviceaccounts], verbs: [get, list, watch] }
{{- $system := include "deputy.systemNamespaces" .root }}
{{- $author := "request.userInfo.username" }}
{{- $byAccountIn := "%s.exists(name, request.userInfo.username.startsWith('system:serviceaccount:' + name + ':'))" }}
{{- $byApplication := printf "%s.startsWith('system:serviceaccount:') && !%s.startsWith('system:serviceaccount:kube-system:')" $author $author }}
{{- with .root.Values.namespaces }}{{ $byApplication = printf $byAccountIn (toJson .) }}{{ end }}
{{- $vital := printf "(%s || has(request.namespace) && request.namespace in %s)" (printf $byAccountIn $system) $system }}
{{- $createsOrChanges := "request.operation == 'CREATE'" }}
{{- range prepend (keys ($values.extraLabels | default dict) | sortAlpha) $values.label }}
{{- $label := printf "metadata.?labels[?%s].orValue('-')" (toJson .) }}
{{- $createsOrChanges = printf "%s || object.%s != oldObject.%s" $createsOrChanges $label $label }}
{{- end }}
{{- $policies := dict "" $values.failurePolicy }}
{{- if eq $values.failurePolicy "Fail" }}{{ $_ := set $policies "system." "Ignore" }}{{ end }}
registration:
  type: Mutating
  webhooks:
    {{- range $prefix, $policy := $policies }}
    - name: {{ $prefix }}app-labels.kube-deputy.dev
      path: /mutate
      failurePolicy: {{ $policy }}
      rules:
        - { operations: [CREATE, UPDATE], apiGroups: ['*'], apiVersions: ['*'], resources: ['*'] }
      matchConditions:
        - name: by-an-application
          expression: {{ toJson $byApplication }}
        - name: not-by-this-release
          expression: {{ printf "!%s.startsWith('system:serviceaccount:%s:%s-')" $author $.root.Release.Namespace (include "deputy.prefix" $.root) | toJson }}
        - name: not-a-review
          expression: {{ toJson "!(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])" }}
        {{- /* So that renewing a Lease, like most updates, never waits for the webhook. */}}
        - name: creates-or-changes-the-label
          expression: {{ toJson $createsOrChanges }}
        {{- if gt (len $policies) 1 }}
        - name: {{ eq $policy "Fail" | ternary "outside" "within" }}-the-system
          expression: {{ printf "%s%s" (eq $policy "Fail" | ternary "!" "") $vital | toJson }}
        {{- end }}
    {{- end }}
{{- end }}
