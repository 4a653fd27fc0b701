// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
import { z } from 'zod'

const NodeSelectorRequirement = z.object({
  key: z.string(),
  operator: z.enum(['DoesNotExist', 'Exists', 'Gt', 'In', 'Lt', 'NotIn']),
  values: z.array(z.string()).optional(),
})

const NodeSelectorTerm = z
  .object({
    matchExpressions: z.array(NodeSelectorRequirement).optional(),
    matchFields: z.array(NodeSelectorRequirement).optional(),
  })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

const PreferredSchedulingTerm = z.object({ preference: NodeSelectorTerm, weight: z.int32() })

const NodeSelector = z
  .object({ nodeSelectorTerms: z.array(NodeSelectorTerm) })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

const NodeAffinity = z.object({
  preferredDuringSchedulingIgnoredDuringExecution: z.array(PreferredSchedulingTerm).optional(),
  requiredDuringSchedulingIgnoredDuringExecution: NodeSelector.optional(),
})

const LabelSelectorRequirement = z.object({
  key: z.string(),
  operator: z.string(),
  values: z.array(z.string()).optional(),
})

export const LabelSelector = z
  .object({
    matchExpressions: z.array(LabelSelectorRequirement).optional(),
    matchLabels: z.record(z.string(), z.string()).optional(),
  })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

const PodAffinityTerm = z.object({
  labelSelector: LabelSelector.optional(),
  matchLabelKeys: z.array(z.string()).optional(),
  mismatchLabelKeys: z.array(z.string()).optional(),
  namespaceSelector: LabelSelector.optional(),
  namespaces: z.array(z.string()).optional(),
  topologyKey: z.string(),
})

const WeightedPodAffinityTerm = z.object({ podAffinityTerm: PodAffinityTerm, weight: z.int32() })

const PodAffinity = z.object({
  preferredDuringSchedulingIgnoredDuringExecution: z.array(WeightedPodAffinityTerm).optional(),
  requiredDuringSchedulingIgnoredDuringExecution: z.array(PodAffinityTerm).optional(),
})

const PodAntiAffinity = z.object({
  preferredDuringSchedulingIgnoredDuringExecution: z.array(WeightedPodAffinityTerm).optional(),
  requiredDuringSchedulingIgnoredDuringExecution: z.array(PodAffinityTerm).optional(),
})

export const Affinity = z.object({
  nodeAffinity: NodeAffinity.optional(),
  podAffinity: PodAffinity.optional(),
  podAntiAffinity: PodAntiAffinity.optional(),
})

export const ConfigMapKeySelector = z
  .object({ key: z.string(), name: z.string().optional(), optional: z.boolean().optional() })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

const ObjectFieldSelector = z
  .object({ apiVersion: z.string().optional(), fieldPath: z.string() })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

const FileKeySelector = z
  .object({ key: z.string(), optional: z.boolean().optional(), path: z.string(), volumeName: z.string() })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

export const Quantity = z.union([
  z.int(),
  z.string().regex(/^[+-]?(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$/),
])

const ResourceFieldSelector = z
  .object({ containerName: z.string().optional(), divisor: Quantity.optional(), resource: z.string() })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

export const SecretKeySelector = z
  .object({ key: z.string(), name: z.string().optional(), optional: z.boolean().optional() })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

const EnvVarSource = z.object({
  configMapKeyRef: ConfigMapKeySelector.optional(),
  fieldRef: ObjectFieldSelector.optional(),
  fileKeyRef: FileKeySelector.optional(),
  resourceFieldRef: ResourceFieldSelector.optional(),
  secretKeyRef: SecretKeySelector.optional(),
})

export const EnvVar = z.object({ name: z.string(), value: z.string().optional(), valueFrom: EnvVarSource.optional() })

const ConfigMapEnvSource = z.object({ name: z.string().optional(), optional: z.boolean().optional() })

const SecretEnvSource = z.object({ name: z.string().optional(), optional: z.boolean().optional() })

export const EnvFromSource = z.object({
  configMapRef: ConfigMapEnvSource.optional(),
  prefix: z.string().optional(),
  secretRef: SecretEnvSource.optional(),
})

const ExecAction = z.object({ command: z.array(z.string()).optional() })

const HTTPHeader = z.object({ name: z.string(), value: z.string() })

export const IntOrString = z.union([z.int32(), z.string()])

const HTTPGetAction = z.object({
  host: z.string().optional(),
  httpHeaders: z.array(HTTPHeader).optional(),
  path: z.string().optional(),
  port: IntOrString,
  scheme: z.enum(['HTTP', 'HTTPS']).optional(),
})

const SleepAction = z.object({ seconds: z.int() })

const TCPSocketAction = z.object({ host: z.string().optional(), port: IntOrString })

const LifecycleHandler = z.object({
  exec: ExecAction.optional(),
  httpGet: HTTPGetAction.optional(),
  sleep: SleepAction.optional(),
  tcpSocket: TCPSocketAction.optional(),
})

export const Lifecycle = z.object({
  postStart: LifecycleHandler.optional(),
  preStop: LifecycleHandler.optional(),
  stopSignal: z
    .enum([
      'SIGABRT',
      'SIGALRM',
      'SIGBUS',
      'SIGCHLD',
      'SIGCLD',
      'SIGCONT',
      'SIGFPE',
      'SIGHUP',
      'SIGILL',
      'SIGINT',
      'SIGIO',
      'SIGIOT',
      'SIGKILL',
      'SIGPIPE',
      'SIGPOLL',
      'SIGPROF',
      'SIGPWR',
      'SIGQUIT',
      'SIGRTMAX',
      'SIGRTMAX-1',
      'SIGRTMAX-10',
      'SIGRTMAX-11',
      'SIGRTMAX-12',
      'SIGRTMAX-13',
      'SIGRTMAX-14',
      'SIGRTMAX-2',
      'SIGRTMAX-3',
      'SIGRTMAX-4',
      'SIGRTMAX-5',
      'SIGRTMAX-6',
      'SIGRTMAX-7',
      'SIGRTMAX-8',
      'SIGRTMAX-9',
      'SIGRTMIN',
      'SIGRTMIN+1',
      'SIGRTMIN+10',
      'SIGRTMIN+11',
      'SIGRTMIN+12',
      'SIGRTMIN+13',
      'SIGRTMIN+14',
      'SIGRTMIN+15',
      'SIGRTMIN+2',
      'SIGRTMIN+3',
      'SIGRTMIN+4',
      'SIGRTMIN+5',
      'SIGRTMIN+6',
      'SIGRTMIN+7',
      'SIGRTMIN+8',
      'SIGRTMIN+9',
      'SIGSEGV',
      'SIGSTKFLT',
      'SIGSTOP',
      'SIGSYS',
      'SIGTERM',
      'SIGTRAP',
      'SIGTSTP',
      'SIGTTIN',
      'SIGTTOU',
      'SIGURG',
      'SIGUSR1',
      'SIGUSR2',
      'SIGVTALRM',
      'SIGWINCH',
      'SIGXCPU',
      'SIGXFSZ',
    ])
    .optional(),
})

const GRPCAction = z.object({ port: z.int32(), service: z.string().optional() })

export const Probe = z.object({
  exec: ExecAction.optional(),
  failureThreshold: z.int32().optional(),
  grpc: GRPCAction.optional(),
  httpGet: HTTPGetAction.optional(),
  initialDelaySeconds: z.int32().optional(),
  periodSeconds: z.int32().optional(),
  successThreshold: z.int32().optional(),
  tcpSocket: TCPSocketAction.optional(),
  terminationGracePeriodSeconds: z.int().optional(),
  timeoutSeconds: z.int32().optional(),
})

export const ContainerPort = z.object({
  containerPort: z.int32(),
  hostIP: z.string().optional(),
  hostPort: z.int32().optional(),
  name: z.string().optional(),
  protocol: z.enum(['SCTP', 'TCP', 'UDP']).default('TCP'),
})

const ContainerResizePolicy = z.object({ resourceName: z.string(), restartPolicy: z.string() })

const ResourceClaim = z.object({ name: z.string(), request: z.string().optional() })

export const ResourceRequirements = z.object({
  claims: z
    .array(ResourceClaim)
    .meta({ 'x-kubernetes-list-map-keys': ['name'] })
    .optional(),
  limits: z.record(z.string(), Quantity).optional(),
  requests: z.record(z.string(), Quantity).optional(),
})

const ContainerRestartRuleOnExitCodes = z.object({
  operator: z.string(),
  values: z.array(z.int32()).meta({ 'x-kubernetes-list-type': 'set' }).optional(),
})

const ContainerRestartRule = z.object({ action: z.string(), exitCodes: ContainerRestartRuleOnExitCodes.optional() })

const AppArmorProfile = z.object({
  localhostProfile: z.string().optional(),
  type: z.enum(['Localhost', 'RuntimeDefault', 'Unconfined']),
})

const Capabilities = z.object({ add: z.array(z.string()).optional(), drop: z.array(z.string()).optional() })

const SELinuxOptions = z.object({
  level: z.string().optional(),
  role: z.string().optional(),
  type: z.string().optional(),
  user: z.string().optional(),
})

const SeccompProfile = z.object({
  localhostProfile: z.string().optional(),
  type: z.enum(['Localhost', 'RuntimeDefault', 'Unconfined']),
})

const WindowsSecurityContextOptions = z.object({
  gmsaCredentialSpec: z.string().optional(),
  gmsaCredentialSpecName: z.string().optional(),
  hostProcess: z.boolean().optional(),
  runAsUserName: z.string().optional(),
})

export const SecurityContext = z.object({
  allowPrivilegeEscalation: z.boolean().optional(),
  appArmorProfile: AppArmorProfile.optional(),
  capabilities: Capabilities.optional(),
  privileged: z.boolean().optional(),
  procMount: z.enum(['Default', 'Unmasked']).optional(),
  readOnlyRootFilesystem: z.boolean().optional(),
  runAsGroup: z.int().optional(),
  runAsNonRoot: z.boolean().optional(),
  runAsUser: z.int().optional(),
  seLinuxOptions: SELinuxOptions.optional(),
  seccompProfile: SeccompProfile.optional(),
  windowsOptions: WindowsSecurityContextOptions.optional(),
})

const VolumeDevice = z.object({ devicePath: z.string(), name: z.string() })

export const VolumeMount = z.object({
  mountPath: z.string(),
  mountPropagation: z.enum(['Bidirectional', 'HostToContainer', 'None']).optional(),
  name: z.string(),
  readOnly: z.boolean().optional(),
  recursiveReadOnly: z.string().optional(),
  subPath: z.string().optional(),
  subPathExpr: z.string().optional(),
})

export const Container = z.object({
  args: z.array(z.string()).optional(),
  command: z.array(z.string()).optional(),
  env: z
    .array(EnvVar)
    .meta({ 'x-kubernetes-list-map-keys': ['name'] })
    .optional(),
  envFrom: z.array(EnvFromSource).optional(),
  image: z.string().optional(),
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional(),
  lifecycle: Lifecycle.optional(),
  livenessProbe: Probe.optional(),
  name: z.string(),
  ports: z
    .array(ContainerPort)
    .meta({ 'x-kubernetes-list-map-keys': ['containerPort', 'protocol'] })
    .optional(),
  readinessProbe: Probe.optional(),
  resizePolicy: z.array(ContainerResizePolicy).optional(),
  resources: ResourceRequirements.optional(),
  restartPolicy: z.string().optional(),
  restartPolicyRules: z.array(ContainerRestartRule).optional(),
  securityContext: SecurityContext.optional(),
  startupProbe: Probe.optional(),
  stdin: z.boolean().optional(),
  stdinOnce: z.boolean().optional(),
  terminationMessagePath: z.string().optional(),
  terminationMessagePolicy: z.enum(['FallbackToLogsOnError', 'File']).optional(),
  tty: z.boolean().optional(),
  volumeDevices: z
    .array(VolumeDevice)
    .meta({ 'x-kubernetes-list-map-keys': ['devicePath'] })
    .optional(),
  volumeMounts: z
    .array(VolumeMount)
    .meta({ 'x-kubernetes-list-map-keys': ['mountPath'] })
    .optional(),
  workingDir: z.string().optional(),
})

export const LocalObjectReference = z
  .object({ name: z.string().default('') })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

export const ObjectReference = z
  .object({
    apiVersion: z.string().optional(),
    fieldPath: z.string().optional(),
    kind: z.string().optional(),
    name: z.string().optional(),
    namespace: z.string().optional(),
    resourceVersion: z.string().optional(),
    uid: z.string().optional(),
  })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

export const TypedLocalObjectReference = z
  .object({ apiGroup: z.string().optional(), kind: z.string(), name: z.string() })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

const TypedObjectReference = z.object({
  apiGroup: z.string().optional(),
  kind: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
})

export const VolumeResourceRequirements = z.object({
  limits: z.record(z.string(), Quantity).optional(),
  requests: z.record(z.string(), Quantity).optional(),
})

export const PersistentVolumeClaimSpec = z.object({
  accessModes: z.array(z.enum(['ReadOnlyMany', 'ReadWriteMany', 'ReadWriteOnce', 'ReadWriteOncePod'])).optional(),
  dataSource: TypedLocalObjectReference.optional(),
  dataSourceRef: TypedObjectReference.optional(),
  resources: VolumeResourceRequirements.optional(),
  selector: LabelSelector.optional(),
  storageClassName: z.string().optional(),
  volumeAttributesClassName: z.string().optional(),
  volumeMode: z.enum(['Block', 'Filesystem']).optional(),
  volumeName: z.string().optional(),
})

const ObjectMeta = z.object({
  name: z.string().optional(),
  namespace: z.string().optional(),
  labels: z.record(z.string(), z.string()).optional(),
  annotations: z.record(z.string(), z.string()).optional(),
  finalizers: z.array(z.string()).optional(),
})

export const PersistentVolumeClaimTemplate = z.object({
  metadata: ObjectMeta.optional(),
  spec: PersistentVolumeClaimSpec,
})

const Sysctl = z.object({ name: z.string(), value: z.string() })

export const PodSecurityContext = z.object({
  appArmorProfile: AppArmorProfile.optional(),
  fsGroup: z.int().optional(),
  fsGroupChangePolicy: z.enum(['Always', 'OnRootMismatch']).optional(),
  runAsGroup: z.int().optional(),
  runAsNonRoot: z.boolean().optional(),
  runAsUser: z.int().optional(),
  seLinuxChangePolicy: z.string().optional(),
  seLinuxOptions: SELinuxOptions.optional(),
  seccompProfile: SeccompProfile.optional(),
  supplementalGroups: z.array(z.int()).optional(),
  supplementalGroupsPolicy: z.enum(['Merge', 'Strict']).optional(),
  sysctls: z.array(Sysctl).optional(),
  windowsOptions: WindowsSecurityContextOptions.optional(),
})

const PodDNSConfigOption = z.object({ name: z.string().optional(), value: z.string().optional() })

const PodDNSConfig = z.object({
  nameservers: z.array(z.string()).optional(),
  options: z.array(PodDNSConfigOption).optional(),
  searches: z.array(z.string()).optional(),
})

const EphemeralContainer = z.object({
  args: z.array(z.string()).optional(),
  command: z.array(z.string()).optional(),
  env: z
    .array(EnvVar)
    .meta({ 'x-kubernetes-list-map-keys': ['name'] })
    .optional(),
  envFrom: z.array(EnvFromSource).optional(),
  image: z.string().optional(),
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional(),
  lifecycle: Lifecycle.optional(),
  livenessProbe: Probe.optional(),
  name: z.string(),
  ports: z
    .array(ContainerPort)
    .meta({ 'x-kubernetes-list-map-keys': ['containerPort', 'protocol'] })
    .optional(),
  readinessProbe: Probe.optional(),
  resizePolicy: z.array(ContainerResizePolicy).optional(),
  resources: ResourceRequirements.optional(),
  restartPolicy: z.string().optional(),
  restartPolicyRules: z.array(ContainerRestartRule).optional(),
  securityContext: SecurityContext.optional(),
  startupProbe: Probe.optional(),
  stdin: z.boolean().optional(),
  stdinOnce: z.boolean().optional(),
  targetContainerName: z.string().optional(),
  terminationMessagePath: z.string().optional(),
  terminationMessagePolicy: z.enum(['FallbackToLogsOnError', 'File']).optional(),
  tty: z.boolean().optional(),
  volumeDevices: z
    .array(VolumeDevice)
    .meta({ 'x-kubernetes-list-map-keys': ['devicePath'] })
    .optional(),
  volumeMounts: z
    .array(VolumeMount)
    .meta({ 'x-kubernetes-list-map-keys': ['mountPath'] })
    .optional(),
  workingDir: z.string().optional(),
})

const HostAlias = z.object({ hostnames: z.array(z.string()).optional(), ip: z.string() })

const PodOS = z.object({ name: z.string() })

const PodReadinessGate = z.object({ conditionType: z.string() })

const PodResourceClaim = z.object({
  name: z.string(),
  resourceClaimName: z.string().optional(),
  resourceClaimTemplateName: z.string().optional(),
})

const PodSchedulingGate = z.object({ name: z.string() })

export const Toleration = z.object({
  effect: z.enum(['NoExecute', 'NoSchedule', 'PreferNoSchedule']).optional(),
  key: z.string().optional(),
  operator: z.enum(['Equal', 'Exists']).optional(),
  tolerationSeconds: z.int().optional(),
  value: z.string().optional(),
})

export const TopologySpreadConstraint = z.object({
  labelSelector: LabelSelector.optional(),
  matchLabelKeys: z.array(z.string()).optional(),
  maxSkew: z.int32(),
  minDomains: z.int32().optional(),
  nodeAffinityPolicy: z.enum(['Honor', 'Ignore']).optional(),
  nodeTaintsPolicy: z.enum(['Honor', 'Ignore']).optional(),
  topologyKey: z.string(),
  whenUnsatisfiable: z.enum(['DoNotSchedule', 'ScheduleAnyway']),
})

const AWSElasticBlockStoreVolumeSource = z.object({
  fsType: z.string().optional(),
  partition: z.int32().optional(),
  readOnly: z.boolean().optional(),
  volumeID: z.string(),
})

const AzureDiskVolumeSource = z.object({
  cachingMode: z.enum(['None', 'ReadOnly', 'ReadWrite']).optional(),
  diskName: z.string(),
  diskURI: z.string(),
  fsType: z.string().optional(),
  kind: z.enum(['Dedicated', 'Managed', 'Shared']).optional(),
  readOnly: z.boolean().optional(),
})

const AzureFileVolumeSource = z.object({
  readOnly: z.boolean().optional(),
  secretName: z.string(),
  shareName: z.string(),
})

const CephFSVolumeSource = z.object({
  monitors: z.array(z.string()),
  path: z.string().optional(),
  readOnly: z.boolean().optional(),
  secretFile: z.string().optional(),
  secretRef: LocalObjectReference.optional(),
  user: z.string().optional(),
})

const CinderVolumeSource = z.object({
  fsType: z.string().optional(),
  readOnly: z.boolean().optional(),
  secretRef: LocalObjectReference.optional(),
  volumeID: z.string(),
})

const KeyToPath = z.object({ key: z.string(), mode: z.int32().optional(), path: z.string() })

const ConfigMapVolumeSource = z.object({
  defaultMode: z.int32().optional(),
  items: z.array(KeyToPath).optional(),
  name: z.string().optional(),
  optional: z.boolean().optional(),
})

const CSIVolumeSource = z.object({
  driver: z.string(),
  fsType: z.string().optional(),
  nodePublishSecretRef: LocalObjectReference.optional(),
  readOnly: z.boolean().optional(),
  volumeAttributes: z.record(z.string(), z.string()).optional(),
})

const DownwardAPIVolumeFile = z.object({
  fieldRef: ObjectFieldSelector.optional(),
  mode: z.int32().optional(),
  path: z.string(),
  resourceFieldRef: ResourceFieldSelector.optional(),
})

const DownwardAPIVolumeSource = z.object({
  defaultMode: z.int32().optional(),
  items: z.array(DownwardAPIVolumeFile).optional(),
})

const EmptyDirVolumeSource = z.object({ medium: z.string().optional(), sizeLimit: Quantity.optional() })

const EphemeralVolumeSource = z.object({ volumeClaimTemplate: PersistentVolumeClaimTemplate.optional() })

const FCVolumeSource = z.object({
  fsType: z.string().optional(),
  lun: z.int32().optional(),
  readOnly: z.boolean().optional(),
  targetWWNs: z.array(z.string()).optional(),
  wwids: z.array(z.string()).optional(),
})

const FlexVolumeSource = z.object({
  driver: z.string(),
  fsType: z.string().optional(),
  options: z.record(z.string(), z.string()).optional(),
  readOnly: z.boolean().optional(),
  secretRef: LocalObjectReference.optional(),
})

const FlockerVolumeSource = z.object({ datasetName: z.string().optional(), datasetUUID: z.string().optional() })

const GCEPersistentDiskVolumeSource = z.object({
  fsType: z.string().optional(),
  partition: z.int32().optional(),
  pdName: z.string(),
  readOnly: z.boolean().optional(),
})

const GitRepoVolumeSource = z.object({
  directory: z.string().optional(),
  repository: z.string(),
  revision: z.string().optional(),
})

const GlusterfsVolumeSource = z.object({ endpoints: z.string(), path: z.string(), readOnly: z.boolean().optional() })

const HostPathVolumeSource = z.object({
  path: z.string(),
  type: z
    .enum(['', 'BlockDevice', 'CharDevice', 'Directory', 'DirectoryOrCreate', 'File', 'FileOrCreate', 'Socket'])
    .optional(),
})

const ImageVolumeSource = z.object({
  pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional(),
  reference: z.string().optional(),
})

const ISCSIVolumeSource = z.object({
  chapAuthDiscovery: z.boolean().optional(),
  chapAuthSession: z.boolean().optional(),
  fsType: z.string().optional(),
  initiatorName: z.string().optional(),
  iqn: z.string(),
  iscsiInterface: z.string().optional(),
  lun: z.int32(),
  portals: z.array(z.string()).optional(),
  readOnly: z.boolean().optional(),
  secretRef: LocalObjectReference.optional(),
  targetPortal: z.string(),
})

const NFSVolumeSource = z.object({ path: z.string(), readOnly: z.boolean().optional(), server: z.string() })

const PersistentVolumeClaimVolumeSource = z.object({ claimName: z.string(), readOnly: z.boolean().optional() })

const PhotonPersistentDiskVolumeSource = z.object({ fsType: z.string().optional(), pdID: z.string() })

const PortworxVolumeSource = z.object({
  fsType: z.string().optional(),
  readOnly: z.boolean().optional(),
  volumeID: z.string(),
})

const ClusterTrustBundleProjection = z.object({
  labelSelector: LabelSelector.optional(),
  name: z.string().optional(),
  optional: z.boolean().optional(),
  path: z.string(),
  signerName: z.string().optional(),
})

const ConfigMapProjection = z.object({
  items: z.array(KeyToPath).optional(),
  name: z.string().optional(),
  optional: z.boolean().optional(),
})

const DownwardAPIProjection = z.object({ items: z.array(DownwardAPIVolumeFile).optional() })

const PodCertificateProjection = z.object({
  certificateChainPath: z.string().optional(),
  credentialBundlePath: z.string().optional(),
  keyPath: z.string().optional(),
  keyType: z.string(),
  maxExpirationSeconds: z.int32().optional(),
  signerName: z.string(),
})

const SecretProjection = z.object({
  items: z.array(KeyToPath).optional(),
  name: z.string().optional(),
  optional: z.boolean().optional(),
})

const ServiceAccountTokenProjection = z.object({
  audience: z.string().optional(),
  expirationSeconds: z.int().optional(),
  path: z.string(),
})

const VolumeProjection = z.object({
  clusterTrustBundle: ClusterTrustBundleProjection.optional(),
  configMap: ConfigMapProjection.optional(),
  downwardAPI: DownwardAPIProjection.optional(),
  podCertificate: PodCertificateProjection.optional(),
  secret: SecretProjection.optional(),
  serviceAccountToken: ServiceAccountTokenProjection.optional(),
})

const ProjectedVolumeSource = z.object({
  defaultMode: z.int32().optional(),
  sources: z.array(VolumeProjection).optional(),
})

const QuobyteVolumeSource = z.object({
  group: z.string().optional(),
  readOnly: z.boolean().optional(),
  registry: z.string(),
  tenant: z.string().optional(),
  user: z.string().optional(),
  volume: z.string(),
})

const RBDVolumeSource = z.object({
  fsType: z.string().optional(),
  image: z.string(),
  keyring: z.string().optional(),
  monitors: z.array(z.string()),
  pool: z.string().optional(),
  readOnly: z.boolean().optional(),
  secretRef: LocalObjectReference.optional(),
  user: z.string().optional(),
})

const ScaleIOVolumeSource = z.object({
  fsType: z.string().optional(),
  gateway: z.string(),
  protectionDomain: z.string().optional(),
  readOnly: z.boolean().optional(),
  secretRef: LocalObjectReference,
  sslEnabled: z.boolean().optional(),
  storageMode: z.string().optional(),
  storagePool: z.string().optional(),
  system: z.string(),
  volumeName: z.string().optional(),
})

const SecretVolumeSource = z.object({
  defaultMode: z.int32().optional(),
  items: z.array(KeyToPath).optional(),
  optional: z.boolean().optional(),
  secretName: z.string().optional(),
})

const StorageOSVolumeSource = z.object({
  fsType: z.string().optional(),
  readOnly: z.boolean().optional(),
  secretRef: LocalObjectReference.optional(),
  volumeName: z.string().optional(),
  volumeNamespace: z.string().optional(),
})

const VsphereVirtualDiskVolumeSource = z.object({
  fsType: z.string().optional(),
  storagePolicyID: z.string().optional(),
  storagePolicyName: z.string().optional(),
  volumePath: z.string(),
})

export const Volume = z.object({
  awsElasticBlockStore: AWSElasticBlockStoreVolumeSource.optional(),
  azureDisk: AzureDiskVolumeSource.optional(),
  azureFile: AzureFileVolumeSource.optional(),
  cephfs: CephFSVolumeSource.optional(),
  cinder: CinderVolumeSource.optional(),
  configMap: ConfigMapVolumeSource.optional(),
  csi: CSIVolumeSource.optional(),
  downwardAPI: DownwardAPIVolumeSource.optional(),
  emptyDir: EmptyDirVolumeSource.optional(),
  ephemeral: EphemeralVolumeSource.optional(),
  fc: FCVolumeSource.optional(),
  flexVolume: FlexVolumeSource.optional(),
  flocker: FlockerVolumeSource.optional(),
  gcePersistentDisk: GCEPersistentDiskVolumeSource.optional(),
  gitRepo: GitRepoVolumeSource.optional(),
  glusterfs: GlusterfsVolumeSource.optional(),
  hostPath: HostPathVolumeSource.optional(),
  image: ImageVolumeSource.optional(),
  iscsi: ISCSIVolumeSource.optional(),
  name: z.string(),
  nfs: NFSVolumeSource.optional(),
  persistentVolumeClaim: PersistentVolumeClaimVolumeSource.optional(),
  photonPersistentDisk: PhotonPersistentDiskVolumeSource.optional(),
  portworxVolume: PortworxVolumeSource.optional(),
  projected: ProjectedVolumeSource.optional(),
  quobyte: QuobyteVolumeSource.optional(),
  rbd: RBDVolumeSource.optional(),
  scaleIO: ScaleIOVolumeSource.optional(),
  secret: SecretVolumeSource.optional(),
  storageos: StorageOSVolumeSource.optional(),
  vsphereVolume: VsphereVirtualDiskVolumeSource.optional(),
})

export const PodSpec = z.object({
  activeDeadlineSeconds: z.int().optional(),
  affinity: Affinity.optional(),
  automountServiceAccountToken: z.boolean().optional(),
  containers: z.array(Container).meta({ 'x-kubernetes-list-map-keys': ['name'] }),
  dnsConfig: PodDNSConfig.optional(),
  dnsPolicy: z.enum(['ClusterFirst', 'ClusterFirstWithHostNet', 'Default', 'None']).optional(),
  enableServiceLinks: z.boolean().optional(),
  ephemeralContainers: z
    .array(EphemeralContainer)
    .meta({ 'x-kubernetes-list-map-keys': ['name'] })
    .optional(),
  hostAliases: z
    .array(HostAlias)
    .meta({ 'x-kubernetes-list-map-keys': ['ip'] })
    .optional(),
  hostIPC: z.boolean().optional(),
  hostNetwork: z.boolean().optional(),
  hostPID: z.boolean().optional(),
  hostUsers: z.boolean().optional(),
  hostname: z.string().optional(),
  hostnameOverride: z.string().optional(),
  imagePullSecrets: z
    .array(LocalObjectReference)
    .meta({ 'x-kubernetes-list-map-keys': ['name'] })
    .optional(),
  initContainers: z
    .array(Container)
    .meta({ 'x-kubernetes-list-map-keys': ['name'] })
    .optional(),
  nodeName: z.string().optional(),
  nodeSelector: z.record(z.string(), z.string()).meta({ 'x-kubernetes-map-type': 'atomic' }).optional(),
  os: PodOS.optional(),
  overhead: z.record(z.string(), Quantity).optional(),
  preemptionPolicy: z.enum(['Never', 'PreemptLowerPriority']).optional(),
  priority: z.int32().optional(),
  priorityClassName: z.string().optional(),
  readinessGates: z.array(PodReadinessGate).optional(),
  resourceClaims: z
    .array(PodResourceClaim)
    .meta({ 'x-kubernetes-list-map-keys': ['name'] })
    .optional(),
  resources: ResourceRequirements.optional(),
  restartPolicy: z.enum(['Always', 'Never', 'OnFailure']).optional(),
  runtimeClassName: z.string().optional(),
  schedulerName: z.string().optional(),
  schedulingGates: z
    .array(PodSchedulingGate)
    .meta({ 'x-kubernetes-list-map-keys': ['name'] })
    .optional(),
  securityContext: PodSecurityContext.optional(),
  serviceAccount: z.string().optional(),
  serviceAccountName: z.string().optional(),
  setHostnameAsFQDN: z.boolean().optional(),
  shareProcessNamespace: z.boolean().optional(),
  subdomain: z.string().optional(),
  terminationGracePeriodSeconds: z.int().optional(),
  tolerations: z.array(Toleration).optional(),
  topologySpreadConstraints: z
    .array(TopologySpreadConstraint)
    .meta({ 'x-kubernetes-list-map-keys': ['topologyKey', 'whenUnsatisfiable'] })
    .optional(),
  volumes: z
    .array(Volume)
    .meta({ 'x-kubernetes-list-map-keys': ['name'] })
    .optional(),
})

export const PodTemplateSpec = z.object({ metadata: ObjectMeta.optional(), spec: PodSpec.optional() })

export const SecretReference = z
  .object({ name: z.string().optional(), namespace: z.string().optional() })
  .meta({ 'x-kubernetes-map-type': 'atomic' })

export const ServicePort = z.object({
  appProtocol: z.string().optional(),
  name: z.string().optional(),
  nodePort: z.int32().optional(),
  port: z.int32(),
  protocol: z.enum(['SCTP', 'TCP', 'UDP']).default('TCP'),
  targetPort: IntOrString.optional(),
})

const ClientIPConfig = z.object({ timeoutSeconds: z.int32().optional() })

const SessionAffinityConfig = z.object({ clientIP: ClientIPConfig.optional() })

export const ServiceSpec = z.object({
  allocateLoadBalancerNodePorts: z.boolean().optional(),
  clusterIP: z.string().optional(),
  clusterIPs: z.array(z.string()).optional(),
  externalIPs: z.array(z.string()).optional(),
  externalName: z.string().optional(),
  externalTrafficPolicy: z.enum(['Cluster', 'Local']).optional(),
  healthCheckNodePort: z.int32().optional(),
  internalTrafficPolicy: z.enum(['Cluster', 'Local']).optional(),
  ipFamilies: z.array(z.enum(['', 'IPv4', 'IPv6'])).optional(),
  ipFamilyPolicy: z.enum(['PreferDualStack', 'RequireDualStack', 'SingleStack']).optional(),
  loadBalancerClass: z.string().optional(),
  loadBalancerIP: z.string().optional(),
  loadBalancerSourceRanges: z.array(z.string()).optional(),
  ports: z
    .array(ServicePort)
    .meta({ 'x-kubernetes-list-map-keys': ['port', 'protocol'] })
    .optional(),
  publishNotReadyAddresses: z.boolean().optional(),
  selector: z.record(z.string(), z.string()).meta({ 'x-kubernetes-map-type': 'atomic' }).optional(),
  sessionAffinity: z.enum(['ClientIP', 'None']).optional(),
  sessionAffinityConfig: SessionAffinityConfig.optional(),
  trafficDistribution: z.string().optional(),
  type: z.enum(['ClusterIP', 'ExternalName', 'LoadBalancer', 'NodePort']).optional(),
})

const RollingUpdateDeployment = z.object({ maxSurge: IntOrString.optional(), maxUnavailable: IntOrString.optional() })

export const DeploymentStrategy = z.object({
  rollingUpdate: RollingUpdateDeployment.optional(),
  type: z.enum(['Recreate', 'RollingUpdate']).optional(),
})

const RollingUpdateStatefulSetStrategy = z.object({
  maxUnavailable: IntOrString.optional(),
  partition: z.int32().optional(),
})

export const StatefulSetUpdateStrategy = z.object({
  rollingUpdate: RollingUpdateStatefulSetStrategy.optional(),
  type: z.enum(['OnDelete', 'RollingUpdate']).optional(),
})

const PodFailurePolicyOnExitCodesRequirement = z.object({
  containerName: z.string().optional(),
  operator: z.enum(['In', 'NotIn']),
  values: z.array(z.int32()).meta({ 'x-kubernetes-list-type': 'set' }),
})

const PodFailurePolicyOnPodConditionsPattern = z.object({ status: z.string(), type: z.string() })

const PodFailurePolicyRule = z.object({
  action: z.enum(['Count', 'FailIndex', 'FailJob', 'Ignore']),
  onExitCodes: PodFailurePolicyOnExitCodesRequirement.optional(),
  onPodConditions: z.array(PodFailurePolicyOnPodConditionsPattern).optional(),
})

const PodFailurePolicy = z.object({ rules: z.array(PodFailurePolicyRule) })

const SuccessPolicyRule = z.object({ succeededCount: z.int32().optional(), succeededIndexes: z.string().optional() })

const SuccessPolicy = z.object({ rules: z.array(SuccessPolicyRule) })

export const JobSpec = z.object({
  activeDeadlineSeconds: z.int().optional(),
  backoffLimit: z.int32().optional(),
  backoffLimitPerIndex: z.int32().optional(),
  completionMode: z.enum(['Indexed', 'NonIndexed']).optional(),
  completions: z.int32().optional(),
  managedBy: z.string().optional(),
  manualSelector: z.boolean().optional(),
  maxFailedIndexes: z.int32().optional(),
  parallelism: z.int32().optional(),
  podFailurePolicy: PodFailurePolicy.optional(),
  podReplacementPolicy: z.enum(['Failed', 'TerminatingOrFailed']).optional(),
  selector: LabelSelector.optional(),
  successPolicy: SuccessPolicy.optional(),
  suspend: z.boolean().optional(),
  template: PodTemplateSpec,
  ttlSecondsAfterFinished: z.int32().optional(),
})

export const JobTemplateSpec = z.object({ metadata: ObjectMeta.optional(), spec: JobSpec.optional() })

export const PolicyRule = z.object({
  apiGroups: z.array(z.string()).optional(),
  nonResourceURLs: z.array(z.string()).optional(),
  resourceNames: z.array(z.string()).optional(),
  resources: z.array(z.string()).optional(),
  verbs: z.array(z.string()),
})
