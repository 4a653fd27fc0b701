{{/* Short enough to leave room for the longest service's name in a label value. */}}
{{- define "deputy.prefix" -}}
{{- $name := ternary .Release.Name (printf "%s-deputy" .Release.Name) (contains "deputy" .Release.Name) | replace "." "-" }}
{{- if regexMatch "^[0-9]" $name }}{{ $name = printf "d%s" $name }}{{ end }}
{{- if gt (len $name) 45 }}{{ $name = printf "%s-%s" (trunc 36 $name) (sha256sum $name | trunc 8) }}{{ end }}
{{- $name }}
{{- end }}

{{/*
The enabled services, as JSON. Each has:
  component, name   its command, and the name of its objects
  globalName        the name of its objects outside the release's namespace
  values            its values, over the defaults
and what its file in services/ says:
  args, env, volumes, mounts
  rules             by reach: "cluster", "served" (the served namespaces), "own" (the release's), "elsewhere" (by name)
  secretWrites      the expression and message that confine its writes of Secrets, and their operations if it also deletes
  secureMetrics     whether its metrics need a token
  registration      the type and entries of its webhook configuration, if it has one
*/}}
{{- define "deputy.services" -}}
{{- /* Helm's --reuse-values also reuses the installed chart's defaults, and so would drop this chart's safer ones. */}}
{{- if not (hasKey .Values.rbac "confineSecrets") }}
{{- fail "these values hold an earlier chart's defaults: upgrade with --reset-then-reuse-values in place of --reuse-values" }}
{{- end }}
{{- $services := list }}
{{- range $component, $key := dict "pod-identity" "podIdentity" "app-labels" "appLabels" "policies" "policies" "packages" "packages" "secrets" "secrets" }}
{{- $values := deepCopy $.Values.defaults }}
{{- range $name, $value := get $.Values $key }}{{ $_ := set $values $name $value }}{{ end }}
{{- if $values.enabled }}
{{- $name := printf "%s-%s" (include "deputy.prefix" $) $component }}
{{- $service := dict "component" $component "name" $name "globalName" (printf "%s.%s" $name $.Release.Namespace) "values" $values }}
{{- $facts := include (printf "deputy.service.%s" $component) (merge (dict "root" $) $service) | fromYaml }}
{{- with $facts.Error }}{{ fail . }}{{ end }}
{{- $services = append $services (merge $service $facts) }}
{{- end }}
{{- end }}
{{- if not $services }}
{{- fail "no service is enabled: set podIdentity.enabled, appLabels.enabled, policies.enabled, packages.enabled or secrets.enabled" }}
{{- end }}
{{- toJson $services }}
{{- end }}

{{/* These take (list $ service). */}}
{{- define "deputy.selector" -}}
app.kubernetes.io/name: kube-deputy
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ .component }}
{{- end }}
{{- end }}

{{- define "deputy.labels" -}}
{{- $root := first . -}}
{{ include "deputy.selector" . }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* Takes (list $ name service), for an object in the release's namespace. */}}
{{- define "deputy.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "deputy.labels" . | nindent 2 }}
{{- end }}

{{- define "deputy.image" -}}
{{- $root := first . }}
{{- $service := last . }}
{{- $repository := required "set image.repository to where you pushed the image; docs/guides/deploy.md says how to build it" $root.Values.image.repository }}
{{- if $service.values.imageDigest }}
{{- $repository }}@{{ $service.values.imageDigest }}
{{- else }}
{{- $repository }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}{{ $service.imageSuffix | default "" }}
{{- end }}
{{- end }}

{{/* Where no request may depend on a webhook being up, as JSON. */}}
{{- define "deputy.systemNamespaces" -}}
{{- append .Values.webhooks.systemNamespaces .Release.Namespace | uniq | toJson }}
{{- end }}

{{/* The rest is shared by the files in services/, and takes their argument. */}}
{{- define "deputy.webhookArgs" -}}
- --port={{ int .values.ports.webhook }}
- --metrics-port={{ int .values.ports.metrics }}
- --namespace={{ .root.Release.Namespace }}
- --consistency={{ .values.consistency }}
- --cache-fallback={{ .values.cacheFallback }}
- --on-unresolved={{ .values.onUnresolved }}
- --system-namespaces={{ include "deputy.systemNamespaces" .root | fromJsonArray | join "," }}
{{- with .root.Values.namespaces }}
- --namespaces={{ join "," . }}
{{- end }}
{{- if eq .root.Values.certificates.mode "self" }}
- --service-name={{ .name }}
- --tls-secret={{ .name }}-cert
- --webhook-config-name={{ .globalName }}
{{- else }}
- --in-cluster=false
- --tls-cert=/etc/deputy/tls/tls.crt
- --tls-key=/etc/deputy/tls/tls.key
{{- end }}
{{- end }}

{{- define "deputy.managerArgs" -}}
- --metrics-bind-address=:{{ int .values.ports.metrics }}
- --health-probe-bind-address=:{{ int .values.ports.probes }}
- --secure-metrics={{ .root.Values.monitoring.requireToken }}
{{- with .values.shards }}
- --shards={{ int . }}
{{- end }}
{{- with .values.debugPort }}
- --debug-bind-address=127.0.0.1:{{ int . }}
{{- end }}
{{- end }}

{{/* Takes the Lease's name. RBAC cannot narrow create to a name. */}}
{{- define "deputy.leaseRules" -}}
- { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
- { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ . }}], verbs: [get, list, watch, update] }
{{- end }}

{{/* What acting as accounts takes in their namespaces, and then in the whole cluster. */}}
{{- define "deputy.accountRules" -}}
- { apiGroups: [''], resources: [serviceaccounts], verbs: [get, list, watch] }
- { apiGroups: [''], resources: [serviceaccounts/token], verbs: [create] }
{{- if .root.Values.rbac.watchRights }}
- { apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [list, watch] }
{{- end }}
{{- end }}

{{- define "deputy.accountClusterRules" -}}
{{- if .root.Values.rbac.watchRights }}
- { apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [list, watch] }
{{- end }}
{{- end }}

{{/* What checking the token of a caller of /metrics takes. */}}
{{- define "deputy.metricsRules" -}}
{{- if .root.Values.monitoring.requireToken }}
- { apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create] }
- { apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create] }
{{- end }}
{{- end }}
