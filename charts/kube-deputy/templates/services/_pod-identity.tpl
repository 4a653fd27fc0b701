{{- define "deputy.service.pod-identity" -}}
{{- $values := .values }}
{{- $watchesRoles := or $values.watchConfigMap $values.roles }}
args:
  {{- include "deputy.webhookArgs" . | nindent 2 }}
  - {{ printf "--annotation-prefix=%s" $values.annotationPrefix | toJson }}
  - {{ printf "--token-audience=%s" $values.tokenAudience | toJson }}
  - --token-expiration={{ int64 $values.tokenExpirationSeconds }}
  - --sts-regional-endpoint={{ $values.regionalSts }}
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
          - { key: eks.amazonaws.com/skip-pod-identity-webhook, operator: DoesNotExist }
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
