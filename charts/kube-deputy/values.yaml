image:
  # Required: where you pushed the image that the Dockerfile builds.
  repository: ''
  # Default: the chart's appVersion. The packages service adds "-packages" to it.
  tag: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# The namespaces to serve, which must exist. Rights are then granted in these alone. Empty serves the whole cluster.
namespaces: []

rbac:
  # False leaves every Role and binding to you.
  create: true
  # Lets policies, packages and secrets watch roles and bindings, so that a grant or a revocation takes effect at once.
  # False makes them notice within 45 s.
  watchRights: true
  # The right to create Secrets can yield any account's token. An admission policy confines it to the Secrets that each
  # service needs. It takes Kubernetes 1.30.
  confineSecrets: true

certificates:
  # "self": each webhook issues, publishes and renews its own. "cert-manager": cert-manager does.
  mode: self
  # For cert-manager, an issuer that fills ca.crt, as { kind, name }. Default: a CA that the chart sets up.
  issuerRef: {}

webhooks:
  timeoutSeconds: 10
  # What the cluster needs in order to start: add the namespaces of your network plugin, DNS and node autoscaler.
  # Requests there, and in the release's namespace, go ahead when a webhook is down or cannot resolve them.
  systemNamespaces: [kube-system, cert-manager]

monitoring:
  # The metrics of policies, packages and secrets name tenants' objects and namespaces, so they are served over TLS, to
  # callers that may get /metrics. The ServiceMonitor has such a token. False serves them to anyone, over plain HTTP.
  requireToken: true
  serviceMonitor:
    enabled: false
    interval: 30s
    # The labels by which your Prometheus selects monitors.
    labels: {}
  alerts:
    # Needs the ServiceMonitor.
    enabled: false
    labels: {}

# For every service. The same key under a service replaces it whole.
defaults:
  replicas: 2
  logLevel: info
  # The request covers each service at work on a few thousand objects. See docs/sizing.md.
  resources:
    requests: { cpu: 50m, memory: 160Mi }
    limits: { memory: 512Mi }
  # Each takes initialDelaySeconds, periodSeconds, timeoutSeconds and failureThreshold. By default a pod has 3 minutes to
  # start, is restarted after a minute without an answer, and leaves its Service after 15 s.
  probes: { startup: {}, liveness: {}, readiness: {} }
  # Pins the image, in place of the tag.
  imageDigest: ''
  # For control planes that cannot reach pod addresses. The restricted profile forbids it.
  hostNetwork: false
  priorityClassName: ''
  nodeSelector: { kubernetes.io/os: linux }
  tolerations: []
  affinity: {}
  # Default: replicas prefer different nodes and zones.
  topologySpreadConstraints: []
  podLabels: {}
  podAnnotations: {}
  # These come last, so they override the chart's own flags.
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

podIdentity:
  enabled: false
  # The clouds to serve, of aws, azure and gcp.
  providers: [aws]
  # "Fail" refuses pods while the webhook is down. "Ignore" lets them start without their role.
  failurePolicy: Fail
  # "strict" reads the account for each pod. "cached" does so only when it is not in the cache.
  consistency: strict
  # True answers from the cache when that read fails, which can give a pod the role of its account's predecessor.
  cacheFallback: false
  # "deny" refuses a pod whose identity cannot be resolved. "warn" lets it start without one.
  onUnresolved: deny
  azure:
    # Needed for azure. It is the tenant of accounts that name none.
    tenantId: ''
    environment: AzurePublicCloud
  gcp:
    tokenAudience: sts.googleapis.com
    tokenExpirationSeconds: 86400
    # Sets CLOUDSDK_COMPUTE_REGION.
    region: ''
    # The image and the resources of the init container gcloud-setup. Empty means Google's own image.
    gcloudImage: ''
    setupResources: {}
  # The rest is for AWS, but for the ports.
  annotationPrefix: eks.amazonaws.com
  tokenAudience: sts.amazonaws.com
  tokenExpirationSeconds: 86400
  # Sets AWS_REGION and AWS_DEFAULT_REGION.
  region: ''
  regionalSts: false
  # Twelve digits, in quotes. Turns bare role names into ARNs.
  awsAccountId: ''
  # Roles of accounts without an annotation, as "namespace/name": { RoleARN: ... }. The namespace may hold *.
  roles: {}
  # Reads such roles from a ConfigMap pod-identity-webhook that you keep yourself, in the release's namespace.
  watchConfigMap: false
  # The accounts that get container credentials, each as { namespace, serviceAccount }.
  containerCredentials: []
  ports: { webhook: 9443, metrics: 9999 }

appLabels:
  enabled: false
  # "Fail" refuses what service accounts create while the webhook is down. "Ignore" leaves it unlabelled.
  failurePolicy: Fail
  consistency: strict
  cacheFallback: false
  onUnresolved: deny
  label: app.kubernetes.io/created-by
  # Further labels for what applications create. The value "{namespace}" is the namespace of the application's account.
  extraLabels: {}
  ports: { webhook: 9444, metrics: 9998 }

policies:
  enabled: false
  # Divides the work into this many shards, which the replicas share. With 0, one leader does it all.
  shards: 0
  # A port on the pod's loopback for deputy explain run, which shows every tenant's object names. 0 means none.
  debugPort: 0
  # False runs without the validating webhooks, and needs checkAccountAccess: false.
  webhook: true
  # Admits a policy only if its author has the rights that its templates use, and an automation only if its author may
  # read its Secret. Policies are refused while the webhook is down. It takes Kubernetes 1.30.
  checkAccountAccess: true
  # Lets it create and rotate each cluster's key. False withholds all writes of Secrets, so encryption needs your keys.
  manageEncryptionKeys: true
  # What hub templates without an account of their own may look up.
  lookups:
    - apiGroups: ['']
      resources: [configmaps, secrets]
  ports: { webhook: 9445, metrics: 8383, probes: 8081 }

packages:
  enabled: false
  # Divides the work into this many shards, which the replicas share. With 0, one leader does it all.
  shards: 0
  # A port on the pod's loopback for deputy explain run, which shows every tenant's object names. 0 means none.
  debugPort: 0
  # Admits an App, install, repository or Package only if its author may use the account, and read the Secrets and
  # ConfigMaps, that it names. It takes Kubernetes 1.30.
  checkAccountAccess: true
  # Its Packages can be installed in every namespace. It must exist if "namespaces" is set. Default: the release's.
  globalNamespace: ''
  # How many Apps are worked on at once.
  concurrency: 4
  # Addresses or ranges that sources may have even if they are loopback, link-local or denied.
  allowAddresses: []
  # More that they may not have, such as the cluster's own ranges.
  denyAddresses: []
  # The room for fetched sources.
  scratchSize: 2Gi
  # git, helm, ytt, cue and gpg run inside this container.
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }
  ports: { metrics: 8384, probes: 8082 }

secrets:
  enabled: false
  # Divides the work into this many shards, which the replicas share. With 0, one leader does it all.
  shards: 0
  # A port on the pod's loopback for deputy explain run, which shows every tenant's object names. 0 means none.
  debugPort: 0
  # Admits a SecretTemplate, SecretExport or Certificate only if its author may use the account, and read the Secrets,
  # that it names. It takes Kubernetes 1.30.
  checkAccountAccess: true
  # The namespaces that may export registry logins to everybody's placeholders. '*' is all of them.
  loginNamespaces: []
  # How many objects of each kind are worked on at once.
  concurrency: 4
  ports: { metrics: 8385, probes: 8083 }
