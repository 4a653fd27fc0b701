import { UnknownKindError, type Informer, type KubeObject, type Manager } from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import {
  ManagedCluster,
  Placement,
  PlacementBinding,
  PlacementDecision,
  PlacementRule,
  Policy,
  PolicySet,
  ROOT_LABEL,
} from '../api.js'
import { KEY_SECRET } from '../encryption.js'
import { refsOf, type PlacementKinds } from '../placement/read.js'
import { summarize, type ReplicaSummary } from '../replica.js'

/** The informers that all of the service's controllers share. */
export interface Hub {
  /** Policies without the root label: roots, and strays in cluster namespaces. */
  readonly roots: Informer<Policy>
  /** Policies with it, indexed by `name`; `reported` is the same for those that have a state. */
  readonly replicas: Informer<ReplicaSummary>
  /** Names and labels only. */
  readonly clusters: Informer<KubeObject>
  readonly keys: Informer<Secret>
  readonly sets: Informer<PolicySet>
  readonly placement: PlacementKinds
  /** Whether this process looks after the roots of a namespace. */
  covers(namespace: string): boolean
}

export interface HubOptions {
  /** The namespaces whose root policies are propagated. Default: all. Replicas are watched everywhere. */
  readonly namespaces?: readonly string[] | undefined
  /** Default true, whether or not their CRD is installed yet. */
  readonly placementRules?: boolean | undefined
}

function labelsOnly({ apiVersion, kind, metadata }: KubeObject): KubeObject {
  const { name, uid, resourceVersion, labels } = metadata
  return { apiVersion, kind, metadata: { name, uid, resourceVersion, labels } }
}

async function isServed({ client }: Manager, kind: typeof PlacementRule): Promise<boolean> {
  try {
    await client.resource(kind)
    return true
  } catch (error) {
    if (error instanceof UnknownKindError) return false
    throw error
  }
}

export async function declareHub(manager: Manager, { namespaces, placementRules = true }: HubOptions): Promise<Hub> {
  const { cache } = manager
  // Without their CRD an informer would never sync; a plain read waits for the kind instead.
  const watchRules = placementRules && (await isServed(manager, PlacementRule))
  const sets = cache.informer(PolicySet, { namespaces, indexes: { ref: refsOf.set } })
  return {
    roots: cache.informer(Policy, { namespaces, labels: `!${ROOT_LABEL}` }),
    replicas: cache.informer(Policy, {
      labels: ROOT_LABEL,
      transform: summarize,
      indexes: {
        name: ({ metadata }) => metadata.name,
        reported: ({ metadata, compliant }) => compliant && metadata.name,
      },
    }),
    clusters: cache.informer(ManagedCluster, { metadataOnly: true, transform: labelsOnly }),
    keys: cache.informer(Secret, { fields: { 'metadata.name': KEY_SECRET } }),
    sets,
    placement: {
      sets,
      bindings: cache.informer(PlacementBinding, { namespaces, indexes: { ref: refsOf.binding } }),
      placements: cache.informer(Placement, { namespaces, metadataOnly: true }),
      decisions: cache.informer(PlacementDecision, { namespaces, indexes: { ref: refsOf.decision } }),
      rules: watchRules ? cache.informer(PlacementRule, { namespaces }) : placementRules ? PlacementRule : undefined,
      indexed: true,
    },
    covers: (namespace) => namespaces?.includes(namespace) ?? true,
  }
}
