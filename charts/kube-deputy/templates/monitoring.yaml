{{- $prefix := include "deputy.prefix" . }}
{{- $labels := include "deputy.labels" (list $ nil) | fromYaml }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
{{- $monitor := . }}
{{- $reader := printf "%s-metrics" $prefix }}
{{- $needsToken := false }}
{{- range include "deputy.services" $ | fromJsonArray }}
{{- $needsToken = or $needsToken .secureMetrics }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) $monitor.labels (include "deputy.labels" (list $ .) | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "deputy.selector" (list $ .) | nindent 6 }}
  endpoints:
    - port: metrics
      path: /metrics
      interval: {{ $monitor.interval }}
      {{- if .secureMetrics }}
      scheme: https
      {{- /* The certificate is self-signed, so the token is one that can do nothing but read metrics. */}}
      tlsConfig: { insecureSkipVerify: true }
      authorization:
        credentials: { name: {{ $reader }}, key: token }
      {{- end }}
{{- end }}
{{- if $needsToken }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "deputy.metadata" (list $ $reader nil) | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata: {{- include "deputy.metadata" (list $ $reader nil) | nindent 2 }}
  annotations:
    kubernetes.io/service-account.name: {{ $reader }}
type: kubernetes.io/service-account-token
{{- if $.Values.rbac.create }}
{{- $metadata := dict "name" (printf "%s.%s" $reader $.Release.Namespace) "labels" $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - { nonResourceURLs: [/metrics], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $metadata.name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $reader }}, namespace: {{ $.Release.Namespace | quote }} }
{{- end }}
{{- end }}
{{- else if $.Values.monitoring.alerts.enabled }}
{{- fail "the alerts select the ServiceMonitor's series: set monitoring.serviceMonitor.enabled=true" }}
{{- end }}
{{- end }}
{{- if .Values.monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $prefix }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.monitoring.alerts.labels $labels | toYaml | nindent 4 }}
spec:
  groups:
    {{- range include "deputy.services" . | fromJsonArray }}
    {{- $own := printf "job=%q,namespace=%q" .name $.Release.Namespace }}
    - name: {{ .name }}
      rules:
        - alert: DeputyDown
          expr: absent(up{ {{- $own -}} } == 1)
          for: 2m
          {{- /* This expression has no labels of its own, and alerts with the same labels are taken for one. */}}
          labels: { severity: critical, job: {{ .name }}, namespace: {{ $.Release.Namespace | quote }} }
          annotations:
            summary: No replica of {{ .name }} answers.
        {{- if .registration }}
        - alert: DeputyCertificateExpiring
          expr: deputy_admission_certificate_expiry_timestamp_seconds{ {{- $own -}} } - time() < 7 * 86400
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: The certificate of {{ .name }} expires within a week, so its renewal is failing.
        {{- end }}
        {{- if eq .component "pod-identity" }}
        - alert: DeputyAccountsUnresolved
          expr: increase(pod_identity_webhook_missing_sa_count{ {{- $own -}} }[10m]) > 0
          labels: { severity: warning }
          annotations:
            summary: Pods were refused, or lack their AWS identity. The log of {{ .name }} says why.
        - alert: DeputyAccountReadsFailing
          expr: increase(pod_identity_webhook_cache_fallback_count{ {{- $own -}} }[10m]) > 0
          labels: { severity: warning }
          annotations:
            summary: Pods got identities from the cache of {{ .name }}, which may be out of date.
        {{- else if eq .component "app-labels" }}
        - alert: DeputyAccountReadsFailing
          expr: increase(deputy_app_labels_failed_reads_total{ {{- $own -}} }[10m]) > 0
          labels: { severity: warning }
          annotations:
            summary: Objects are refused, or lack their label, because {{ .name }} cannot read service accounts.
        {{- else }}
        - alert: DeputyNoLeader
          expr: max by (job, namespace) (leader_election_master_status{ {{- $own -}} }) == 0
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: No replica of {{ .name }} holds the Lease, so nothing is reconciled.
        {{- if .values.shards }}
        - alert: DeputyShardUnheld
          expr: max by (job, namespace, shard) (deputy_shard_held{ {{- $own -}} }) == 0
          for: 2m
          labels: { severity: critical }
          annotations:
            summary: No replica of {{ .name }} holds shard {{ "{{ $labels.shard }}" }}, so its objects are not reconciled.
        {{- end }}
        - alert: DeputyWatchFailing
          expr: deputy_informer_failing{ {{- $own -}} } > 0
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: {{ .name }} cannot watch {{ "{{ $labels.kind }}" }}. Check its RBAC, and that the CRD is installed.
        - alert: DeputyTokenRequestsFailing
          expr: rate(deputy_token_request_failures_total{ {{- $own -}} }[5m]) > 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: {{ .name }} cannot get tokens. Run deputy explain account for the accounts in its log.
        - alert: DeputyQueueStuck
          expr: min_over_time(workqueue_depth{ {{- $own -}} }[15m]) > 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: The queue {{ "{{ $labels.name }}" }} of {{ .name }} has not emptied for half an hour.
        {{- end }}
        {{- if eq .component "packages" }}
        - alert: DeputyAppsFailing
          expr: max by (job, namespace, state) (deputy_packages_apps{ {{- $own -}} ,state=~".*Failed"}) > 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: {{ "Apps are in the state {{ $labels.state }}." }} Run kubectl get apps -A to see which.
        {{- else if eq .component "secrets" }}
        - alert: DeputySecretsFailing
          expr: max by (job, namespace, kind) (deputy_secrets_failing{ {{- $own -}} }) > 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: {{ "Secrets are not kept current. Run kubectl get {{ $labels.kind }} -A to see which." }}
        {{- end }}
    {{- end }}
{{- end }}
