import type { Kind, KubeObject, ObjectKey } from '../../index.js'

export const POLICY_GROUP = 'policy.open-cluster-management.io'
export const CLUSTER_GROUP = 'cluster.open-cluster-management.io'
export const APPS_GROUP = 'apps.open-cluster-management.io'

export const ROOT_LABEL = `${POLICY_GROUP}/root-policy`
export const CLUSTER_NAMESPACE_LABEL = `${POLICY_GROUP}/cluster-namespace`
export const PLACEMENT_LABEL = `${CLUSTER_GROUP}/placement`
export const IV_ANNOTATION = `${POLICY_GROUP}/encryption-iv`
export const TRIGGER_ANNOTATION = `${POLICY_GROUP}/trigger-update`
export const TEMPLATE_ERROR_ANNOTATION = `${POLICY_GROUP}/hub-templates-error`
export const ALLOW_MISSING_ANNOTATION = 'kube-deputy.dev/allow-missing-values'
export const DISABLE_TEMPLATES_ANNOTATION = `${POLICY_GROUP}/disable-templates`

export type Strings = Readonly<Record<string, string>>
export type Compliance = 'Compliant' | 'NonCompliant' | 'Pending'
export type Definition = Readonly<Record<string, unknown>>

export interface Dependency {
  readonly apiVersion?: string
  readonly kind?: string
  readonly name: string
  readonly namespace?: string
  readonly compliance?: Compliance
}

export interface PolicyTemplate {
  readonly objectDefinition: Definition
  readonly extraDependencies?: readonly Dependency[]
  readonly ignorePending?: boolean
}

export interface PolicySpec {
  readonly disabled?: boolean
  readonly remediationAction?: string
  readonly copyPolicyMetadata?: boolean
  readonly dependencies?: readonly Dependency[]
  readonly hubTemplateOptions?: { readonly serviceAccountName?: string }
  readonly 'policy-templates'?: readonly PolicyTemplate[]
}

export interface BindingStatus {
  readonly placementBinding: string
  readonly placement?: string
  readonly placementRule?: string
}

export interface PlacementStatus extends BindingStatus {
  readonly policySet?: string
  readonly exclusions?: readonly { readonly clusterName: string }[]
}

export interface ClusterStatus {
  readonly clustername: string
  readonly clusternamespace: string
  readonly compliant?: Compliance
  readonly remainingBindings?: readonly { readonly placementBinding: string }[]
}

export interface TemplateDetails {
  readonly compliant?: Compliance
  readonly history?: readonly { readonly lastTimestamp?: string | null; readonly message?: string }[]
}

export interface PolicyStatus {
  readonly compliant?: Compliance
  readonly placement?: readonly PlacementStatus[]
  readonly status?: readonly ClusterStatus[]
  /** On a replica: the agent's report on each template, newest entry first. */
  readonly details?: readonly TemplateDetails[]
}

export interface Policy extends KubeObject {
  readonly spec: PolicySpec
  readonly status?: PolicyStatus
}

export interface PolicySetSpec {
  readonly policies?: readonly string[]
  readonly exclusions?: readonly { readonly policyName: string; readonly clusterNames?: readonly string[] }[]
}

export interface PolicySetStatus {
  readonly compliant?: Compliance
  readonly placement?: readonly BindingStatus[]
  readonly exclusions?: readonly { readonly policyName: string; readonly clusters: readonly string[] }[]
  readonly statusMessage?: string
}

export interface PolicySet extends KubeObject {
  readonly spec: PolicySetSpec
  readonly status?: PolicySetStatus
}

export interface Reference {
  readonly apiGroup: string
  readonly kind: string
  readonly name: string
}

export interface PlacementBinding extends KubeObject {
  readonly placementRef: Reference
  readonly subjects?: readonly Reference[]
  readonly bindingOverrides?: { readonly remediationAction?: string }
  readonly subFilter?: string
}

/** A PlacementDecision or a PlacementRule. */
export interface Decisions extends KubeObject {
  readonly status?: { readonly decisions?: readonly { readonly clusterName?: string }[] | null }
}

export const Policy: Kind<Policy> = { apiVersion: `${POLICY_GROUP}/v1`, kind: 'Policy' }
export const PolicySet: Kind<PolicySet> = { apiVersion: `${POLICY_GROUP}/v1beta1`, kind: 'PolicySet' }
export const PlacementBinding: Kind<PlacementBinding> = { apiVersion: `${POLICY_GROUP}/v1`, kind: 'PlacementBinding' }
export const Placement: Kind<KubeObject> = { apiVersion: `${CLUSTER_GROUP}/v1beta1`, kind: 'Placement' }
export const PlacementDecision: Kind<Decisions> = { apiVersion: `${CLUSTER_GROUP}/v1beta1`, kind: 'PlacementDecision' }
export const PlacementRule: Kind<Decisions> = { apiVersion: `${APPS_GROUP}/v1`, kind: 'PlacementRule' }
export const ManagedCluster: Kind<KubeObject> = { apiVersion: `${CLUSTER_GROUP}/v1`, kind: 'ManagedCluster' }
export const ClusterClaim: Kind = { apiVersion: `${CLUSTER_GROUP}/v1alpha1`, kind: 'ClusterClaim' }

export interface PolicyKey extends ObjectKey {
  readonly namespace: string
}

export function keyOf({ metadata }: KubeObject): PolicyKey {
  return { namespace: metadata.namespace ?? '', name: metadata.name }
}

export function replicaName({ namespace, name }: PolicyKey): string {
  return `${namespace}.${name}`
}

/** A namespace has no dots, so the first one divides. */
export function rootOf(replica: string): PolicyKey | undefined {
  const dot = replica.indexOf('.')
  return dot < 0 ? undefined : { namespace: replica.slice(0, dot), name: replica.slice(dot + 1) }
}

/** Go's `strconv.ParseBool`, with anything else false. */
export function isTrue(text: string | undefined): boolean {
  return /^(?:1|t|T|true|True|TRUE)$/.test(text ?? '')
}

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[-+]\d\d:\d\d)$/

/** Milliseconds since the epoch, or `NaN` for anything but RFC 3339. */
export function parseTime(text: string): number {
  return RFC_3339.test(text) ? Date.parse(text) : NaN
}

/** RFC 3339 in UTC, with whole seconds. */
export function timeText(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+/, '')
}

/** Orders as Go orders ASCII names, whatever the locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b)
}
