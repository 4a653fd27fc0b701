// Generated from Kubernetes 1.34 by `npm run generate:kinds`. Do not edit.
export {
  MutatingWebhookConfiguration,
  ValidatingAdmissionPolicy,
  ValidatingAdmissionPolicyBinding,
  ValidatingWebhookConfiguration,
  type MatchCondition,
  type MutatingWebhook,
  type RuleWithOperations,
  type ValidatingWebhook,
  type WebhookClientConfig,
} from './admissionregistration-v1.js'
export {
  CustomResourceDefinition,
  type CustomResourceColumnDefinition,
  type CustomResourceDefinitionVersion,
  type JSONSchemaProps,
  type ValidationRule,
} from './apiextensions-v1.js'
export { APIService } from './apiregistration-v1.js'
export {
  ControllerRevision,
  DaemonSet,
  Deployment,
  ReplicaSet,
  StatefulSet,
  type DaemonSetSpec,
  type DeploymentSpec,
  type StatefulSetSpec,
} from './apps-v1.js'
export { SelfSubjectReview, TokenRequest, TokenReview, type UserInfo } from './authentication-v1.js'
export {
  LocalSubjectAccessReview,
  SelfSubjectAccessReview,
  SelfSubjectRulesReview,
  SubjectAccessReview,
  type ResourceAttributes,
} from './authorization-v1.js'
export { HorizontalPodAutoscaler as HorizontalPodAutoscalerV1, Scale } from './autoscaling-v1.js'
export { HorizontalPodAutoscaler } from './autoscaling-v2.js'
export { CronJob, Job, type JobSpec } from './batch-v1.js'
export { CertificateSigningRequest } from './certificates-v1.js'
export { Lease, type LeaseSpec } from './coordination-v1.js'
export {
  Binding,
  ComponentStatus,
  ConfigMap,
  Endpoints,
  Event,
  LimitRange,
  Namespace,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  PodTemplate,
  ReplicationController,
  ResourceQuota,
  Secret,
  Service,
  ServiceAccount,
  type Affinity,
  type Container,
  type ContainerPort,
  type ContainerStatus,
  type EnvFromSource,
  type EnvVar,
  type EphemeralContainer,
  type LocalObjectReference,
  type ObjectReference,
  type PodSecurityContext,
  type PodSpec,
  type PodStatus,
  type PodTemplateSpec,
  type Probe,
  type ResourceRequirements,
  type SecurityContext,
  type ServicePort,
  type ServiceSpec,
  type Taint,
  type Toleration,
  type Volume,
  type VolumeMount,
  type VolumeProjection,
} from './core-v1.js'
export { EndpointSlice } from './discovery-v1.js'
export { Event as EventsEvent } from './events-v1.js'
export { FlowSchema, PriorityLevelConfiguration } from './flowcontrol-v1.js'
export { type LabelSelector, type LabelSelectorRequirement } from './meta-v1.js'
export { Ingress, IngressClass, IPAddress, NetworkPolicy, ServiceCIDR } from './networking-v1.js'
export { RuntimeClass } from './node-v1.js'
export { Eviction, PodDisruptionBudget } from './policy-v1.js'
export {
  ClusterRole,
  ClusterRoleBinding,
  Role,
  RoleBinding,
  type PolicyRule,
  type RoleRef,
  type Subject,
} from './rbac-v1.js'
export { DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice } from './resource-v1.js'
export { PriorityClass } from './scheduling-v1.js'
export {
  CSIDriver,
  CSINode,
  CSIStorageCapacity,
  StorageClass,
  VolumeAttachment,
  VolumeAttributesClass,
} from './storage-v1.js'
