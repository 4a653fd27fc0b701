{{- range $service := include "deputy.services" . | fromJsonArray }}
{{- $values := .values }}
{{- $selector := include "deputy.selector" (list $ .) }}
{{- $ports := .registration | empty | ternary (omit $values.ports "webhook") $values.ports }}
{{- $volumes := concat (.volumes | default list) $values.extraVolumes }}
{{- $mounts := concat (.mounts | default list) $values.extraVolumeMounts }}
{{- if and .registration (eq $.Values.certificates.mode "cert-manager") }}
{{- $volumes = append $volumes (dict "name" "tls" "secret" (dict "secretName" (printf "%s-tls" .name))) }}
{{- $mounts = append $mounts (dict "name" "tls" "mountPath" "/etc/deputy/tls" "readOnly" true) }}
{{- end }}
{{- $probe := hasKey $ports "probes" | ternary "port: probes" "port: webhook, scheme: HTTPS" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "deputy.metadata" (list $ .name .) | nindent 2 }}
spec:
  replicas: {{ int $values.replicas }}
  strategy:
    {{- /* On the host's network a new pod cannot share a node with an old one. */}}
    rollingUpdate: { maxSurge: 1, maxUnavailable: {{ $values.hostNetwork | ternary 1 0 }} }
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      {{- $labels := include "deputy.labels" (list $ .) | fromYaml }}
      {{- if eq .component "pod-identity" }}{{ $_ := set $labels "eks.amazonaws.com/skip-pod-identity-webhook" "true" }}{{ $_ := set $labels "kube-deputy.dev/skip-pod-identity" "true" }}{{ end }}
      labels: {{- merge $labels $values.podLabels | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .name }}
      enableServiceLinks: false
      {{- /* A manager lets its runs finish for 25 s. */}}
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      {{- if $values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not $values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ .component }}
          image: {{ include "deputy.image" (list $ .) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: {{- concat (list .component) .args (list (printf "--log-level=%s" $values.logLevel)) $values.extraArgs | toYaml | nindent 12 }}
          {{- with concat (.env | default list) $values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            {{- range $name, $port := $ports }}
            - { name: {{ $name }}, containerPort: {{ int $port }} }
            {{- end }}
          {{- /* Here and not in values.yaml, so that a service that tunes one probe keeps the others. */}}
          {{- $timings := dict
            "startup" (dict "periodSeconds" 2 "timeoutSeconds" 2 "failureThreshold" 90)
            "liveness" (dict "periodSeconds" 10 "timeoutSeconds" 5 "failureThreshold" 6)
            "readiness" (dict "periodSeconds" 5 "timeoutSeconds" 5 "failureThreshold" 3) }}
          {{- range $name, $timing := mergeOverwrite $timings ($values.probes | default dict) }}
          {{ $name }}Probe:
            httpGet: { path: {{ eq $name "readiness" | ternary "/readyz" "/healthz" }}, {{ $probe }} }
            {{- toYaml $timing | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources: {{- toYaml $values.resources | nindent 12 }}
          {{- with $mounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with $volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "deputy.metadata" (list $ .name .) | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    {{- range $name, $port := omit $ports "probes" }}
    - { name: {{ $name }}, port: {{ int $port }}, targetPort: {{ $name }} }
    {{- end }}
{{- if gt (int $values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "deputy.metadata" (list $ .name .) | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* A broken release must not hold up a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $selector | nindent 6 }}
{{- end }}
{{- end }}
