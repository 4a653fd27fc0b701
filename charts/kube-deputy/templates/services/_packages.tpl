{{- define "deputy.service.packages" -}}
{{- $values := .values }}
{{- $namespaces := .root.Values.namespaces }}
{{- $global := $values.globalNamespace | default .root.Release.Namespace }}
{{- $readPackages := "{ apiGroups: [data.packaging.carvel.dev], resources: [packages], verbs: [get, list, watch] }" }}
imageSuffix: -packages
args:
  {{- include "deputy.managerArgs" . | nindent 2 }}
  - --packaging-global-namespace={{ $global }}
  - --concurrency={{ int $values.concurrency }}
  {{- range $flag, $items := dict "namespaces" $namespaces "allow-addresses" $values.allowAddresses "deny-addresses" $values.denyAddresses }}
  {{- if $items }}
  - {{ printf "--%s=%s" $flag (join "," $items) | toJson }}
  {{- end }}
  {{- end }}
env:
  - { name: TMPDIR, value: /scratch }
volumes:
  - { name: scratch, emptyDir: { sizeLimit: {{ $values.scratchSize | quote }} } }
mounts:
  - { name: scratch, mountPath: /scratch }
secureMetrics: {{ .root.Values.monitoring.requireToken }}
secretWrites:
  expression: >-
    object.?type.orValue('Opaque') == 'kubernetes.io/dockerconfigjson'
    || object.?type.orValue('Opaque') == 'Opaque' && object.metadata.?name.orValue('') == 'deputy-packages-render-key'
  message: this account may write only pull Secrets, and the opaque Secret deputy-packages-render-key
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
    - { apiGroups: [kappctrl.k14s.io], resources: [apps], verbs: [get, list, watch, create, patch, delete] }
    - { apiGroups: [kappctrl.k14s.io], resources: [apps/status], verbs: [patch] }
    - { apiGroups: [packaging.carvel.dev], resources: [packageinstalls, packagerepositories], verbs: [get, list, watch, patch] }
    - { apiGroups: [packaging.carvel.dev], resources: [packageinstalls/status, packagerepositories/status], verbs: [patch] }
    {{- /* Servers that enforce owner references ask for this before an App may be owned by its install. */}}
    - { apiGroups: [packaging.carvel.dev], resources: [packageinstalls/finalizers], verbs: [update] }
    - { apiGroups: [data.packaging.carvel.dev], resources: [packages, packagemetadatas], verbs: [get, list, watch, create, update, delete] }
    - { apiGroups: [''], resources: [configmaps, secrets], verbs: [get, list, watch] }
    {{- /* Empty pull Secrets for secretgen-controller to fill, and kapp's record of each repository. */}}
    - { apiGroups: [''], resources: [secrets], verbs: [create] }
    - { apiGroups: [''], resources: [configmaps], verbs: [create, delete] }
    - { apiGroups: [''], resources: [events], verbs: [create, patch] }
    {{- include "deputy.accountRules" . | nindent 4 }}
  own:
    - { apiGroups: [''], resources: [configmaps, secrets], resourceNames: [kapp-controller-config], verbs: [get, list, watch] }
    {{- /* The key under which the last render of each Helm chart is kept. */}}
    - { apiGroups: [''], resources: [secrets], verbs: [create] }
    - { apiGroups: [''], resources: [secrets], resourceNames: [deputy-packages-render-key], verbs: [get] }
    {{- include "deputy.leaseRules" "deputy-packages" | nindent 4 }}
  {{- if $namespaces }}
  elsewhere:
    {{ quote $global }}: [{{ $readPackages }}]
  {{- end }}
{{- end }}
