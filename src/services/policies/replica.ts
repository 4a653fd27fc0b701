import { hash } from 'node:crypto'
import type { KubeObject } from '../../index.js'
import {
  CLUSTER_NAMESPACE_LABEL,
  IV_ANNOTATION,
  POLICY_GROUP,
  replicaName,
  ROOT_LABEL,
  TRIGGER_ANNOTATION,
  type Compliance,
  type Policy,
  type PolicyKey,
  type PolicySpec,
  type PolicyTemplate,
  type Strings,
} from './api.js'
import { isMarked } from './ownership.js'

/** All of a root policy that its replicas depend on: no status, and dependencies in canonical form. */
export interface Root extends PolicyKey {
  readonly uid: string
  readonly labels?: Strings | undefined
  readonly annotations?: Strings | undefined
  readonly spec: PolicySpec
}

export interface Replica {
  readonly metadata: PolicyKey & { readonly labels: Strings; readonly annotations: Strings }
  readonly spec: PolicySpec
}

export interface ReplicaParts {
  readonly cluster: string
  readonly override: string | undefined
  readonly templates: readonly PolicyTemplate[]
  readonly iv: string | undefined
}

const NEVER_COPIED = new Set(['kubectl.kubernetes.io/last-applied-configuration', TRIGGER_ANNOTATION])

export function buildReplica(root: Root, { cluster, override, templates, iv }: ReplicaParts): Replica {
  const copiesAll = root.spec.copyPolicyMetadata !== false
  const copy = (source: Strings = {}): Strings =>
    Object.fromEntries(
      Object.entries(source).filter(
        ([key]) => !NEVER_COPIED.has(key) && (copiesAll || key.startsWith(`${POLICY_GROUP}/`)),
      ),
    )
  const name = replicaName(root)
  const labels = {
    ...copy(root.labels),
    [ROOT_LABEL]: name,
    [`${POLICY_GROUP}/cluster-name`]: cluster,
    [CLUSTER_NAMESPACE_LABEL]: cluster,
  }
  const annotations = {
    ...copy(root.annotations),
    'argocd.argoproj.io/compare-options': 'IgnoreExtraneous',
    ...(iv !== undefined && { [IV_ANNOTATION]: iv }),
  }
  return {
    metadata: { namespace: cluster, name, labels, annotations },
    spec: { ...root.spec, ...(override && { remediationAction: override }), 'policy-templates': templates },
  }
}

/** JSON with sorted keys. */
function canonical(value: unknown): string {
  if (typeof value === 'bigint') return String(value)
  if (typeof value !== 'object' || value === null) return JSON.stringify(value)
  let text = ''
  if (Array.isArray(value)) {
    for (const item of value) text += `${canonical(item)},`
    return `[${text}]`
  }
  const fields = value as Readonly<Record<string, unknown>>
  for (const key of Object.keys(fields).sort()) text += `${key.length}:${key}${canonical(fields[key])},`
  return `{${text}}`
}

/** Equal for two replicas exactly when their labels, annotations and specs are. */
export function digestOf({ metadata, spec }: Replica | Policy): string {
  return hash('sha256', canonical([metadata.labels ?? {}, metadata.annotations ?? {}, spec]), 'base64')
}

/** What the cache keeps of a replica. A hub has one for each policy and cluster, so their specs are not kept. */
export interface ReplicaSummary extends KubeObject {
  /** Under `spec`, so that the library knows a change here for the echo of a write to the spec. */
  readonly spec: { readonly digest: string; readonly iv: string | undefined }
  readonly isMarked: boolean
  readonly compliant: Compliance | undefined
}

/** A real one has 24 characters, but anyone who may write a policy can give it the label of a replica. */
const LONGEST_IV = 64

export function summarize(replica: Policy): ReplicaSummary {
  const { name, namespace, uid, resourceVersion, annotations } = replica.metadata
  const iv = annotations?.[IV_ANNOTATION]
  const marked = isMarked(replica)
  return {
    apiVersion: replica.apiVersion,
    kind: replica.kind,
    metadata: { name, namespace, uid, resourceVersion },
    spec: { digest: digestOf(replica), iv: iv && (iv.length > LONGEST_IV ? '' : iv) },
    isMarked: marked,
    // The state of somebody else's Policy says nothing of the root.
    compliant: marked ? replica.status?.compliant : undefined,
  }
}
