{{- define "deputy.service.pod-identity" -}}
{{- $values := .values }}
{{- $watchesRoles := or $values.watchConfigMap $values.roles }}
{{- $aws := has "aws" $values.providers }}
{{- $azure := has "azure" $values.providers }}
{{- $gcp := has "gcp" $values.providers }}
{{- if and $azure (not $values.azure.tenantId) }}{{ fail "podIdentity.providers has azure, so set podIdentity.azure.tenantId" }}{{ end }}
{{- if and (not $azure) $values.azure.tenantId }}{{ fail "podIdentity.azure.tenantId is set, so add azure to podIdentity.providers" }}{{ end }}
{{- if and (not $aws) (or $watchesRoles $values.containerCredentials $values.region $values.awsAccountId) }}{{ fail "podIdentity has settings for AWS, so add aws to podIdentity.providers" }}{{ end }}
args:
  {{- include "deputy.webhookArgs" . | nindent 2 }}
  - --providers={{ join "," $values.providers }}
  {{- if $azure }}
  - {{ printf "--azure-tenant-id=%s" $values.azure.tenantId | toJson }}
  - --azure-environment={{ $values.azure.environment }}
  {{- end }}
  {{- if $gcp }}
  - {{ printf "--gcp-token-audience=%s" $values.gcp.tokenAudience | toJson }}
  - --gcp-token-expiration={{ int64 $values.gcp.tokenExpirationSeconds }}s
  - --gcp-default-region={{ $values.gcp.region }}
  {{- with $values.gcp.gcloudImage }}
  - {{ printf "--gcp-gcloud-image=%s" . | toJson }}
  {{- end }}
  {{- with $values.gcp.setupResources }}
  - {{ printf "--gcp-setup-container-resources=%s" (toJson .) | toJson }}
  {{- end }}
  {{- end }}
  {{- if $aws }}
  - {{ printf "--annotation-prefix=%s" $values.annotationPrefix | toJson }}
  - {{ printf "--token-audience=%s" $values.tokenAudience | toJson }}
  - --token-expiration={{ int64 $values.tokenExpirationSeconds }}
  - --sts-regional-endpoint={{ $values.regionalSts }}
  {{- end }}
  {{- with $values.region }}
  - --aws-default-region={{ . }}
  {{- end }}
  {{- with $values.awsAccountId }}
  - --aws-account-id={{ . }}
  {{- end }}
  {{- if $watchesRoles }}
  - --watch-config-map
  {{- end }}
  {{- if $values.containerCredentials }}
  - --watch-container-credentials-config=/etc/deputy/credentials/config.json
volumes:
  - { name: credentials, configMap: { name: {{ .name }}-credentials } }
mounts:
  - { name: credentials, mountPath: /etc/deputy/credentials, readOnly: true }
  {{- end }}
rules:
  served:
    - { apiGroups: [''], resources: [serviceaccounts], verbs: [get, list, watch] }
  {{- if $watchesRoles }}
  own:
    - { apiGroups: [''], resources: [configmaps], resourceNames: [pod-identity-webhook], verbs: [get, list, watch] }
  {{- end }}
{{- $system := include "deputy.systemNamespaces" .root }}
{{- $policies := dict "" $values.failurePolicy }}
{{- if eq $values.failurePolicy "Fail" }}{{ $_ := set $policies "system." "Ignore" }}{{ end }}
registration:
  type: Mutating
  webhooks:
    {{- range $prefix, $policy := $policies }}
    - name: {{ $prefix }}pod-identity-webhook.amazonaws.com
      path: /mutate
      failurePolicy: {{ $policy }}
      reinvocationPolicy: IfNeeded
      rules:
        - { operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods] }
      objectSelector:
        matchExpressions:
          {{- if not (or $aws $gcp) }}
          - { key: azure.workload.identity/use, operator: In, values: ['true'] }
          {{- else if or $azure $gcp }}
          - { key: kube-deputy.dev/skip-pod-identity, operator: DoesNotExist }
          {{- else }}
          - { key: eks.amazonaws.com/skip-pod-identity-webhook, operator: DoesNotExist }
          {{- end }}
      {{- if or $.root.Values.namespaces (gt (len $policies) 1) }}
      namespaceSelector:
        matchExpressions:
          {{- with $.root.Values.namespaces }}
          - { key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }} }
          {{- end }}
          {{- if gt (len $policies) 1 }}
          - { key: kubernetes.io/metadata.name, operator: {{ eq $policy "Fail" | ternary "NotIn" "In" }}, values: {{ $system }} }
          {{- end }}
      {{- end }}
    {{- end }}
{{- end }}
