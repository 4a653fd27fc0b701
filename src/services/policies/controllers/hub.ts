import {
  CacheLimitError,
  hasCode,
  type Informer,
  type KubeObject,
  type Manager,
  UnknownKindError,
} from '../../../index.js'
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
import { KEY_SECRET, summarizeKey } from '../encryption.js'
import { refsOf, type PlacementKinds } from '../placement/read.js'
import { summarize, type ReplicaSummary } from '../replica.js'
import { presenceOf } from '../served.js'
import { densityOf, setSizeProblem } from '../validation.js'

/** Each member is in an index, and is held by the set's run. */
const BYTES_PER_MEMBER = 768
/** Each subject of a binding is in an index. */
const BYTES_PER_SUBJECT = 160

/** The informers that all of the service's controllers share. */
export interface Hub {
  /** Policies without the root label: roots, and other people's in cluster namespaces. */
  readonly roots: Informer<Policy>
  /** Policies with it, indexed by `name`; `reported` is the same for those that have a state. */
  readonly replicas: Informer<ReplicaSummary>
  /** Names, ages and labels only. */
  readonly clusters: Informer<KubeObject>
  /** Summaries, which must never be written back. */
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
  const { name, uid, resourceVersion, creationTimestamp, labels } = metadata
  return { apiVersion, kind, metadata: { name, uid, resourceVersion, creationTimestamp, labels } }
}

/** For an informer's `weigh`. */
export function refuseIfDense({ spec }: { readonly spec: object }): number {
  const problem = densityOf(spec)
  if (problem) throw new CacheLimitError(problem)
  return 0
}

function weighSet({ spec }: PolicySet): number {
  const problem = setSizeProblem(spec)
  if (problem) throw new CacheLimitError(problem)
  return (spec.policies?.length ?? 0) * BYTES_PER_MEMBER
}

/** In doubt it says no, which is safe: a plain read finds the kind whenever it turns up. */
async function servesRules({ client }: Manager, namespace: string | undefined): Promise<boolean> {
  try {
    await client.resource(PlacementRule)
    return true
  } catch (error) {
    if (!(error instanceof UnknownKindError) && !hasCode(error, 503)) throw error
    return (await presenceOf(client, PlacementRule, namespace).catch(() => undefined)) === 'served'
  }
}

export async function declareHub(manager: Manager, { namespaces, placementRules = true }: HubOptions): Promise<Hub> {
  const { cache } = manager
  // Without their CRD an informer would never sync; a plain read waits for the kind instead.
  const watchRules = placementRules && (await servesRules(manager, namespaces?.[0]))
  const sets = cache.informer(PolicySet, { namespaces, indexes: { ref: refsOf.set }, weigh: weighSet })
  return {
    roots: cache.informer(Policy, { namespaces, labels: `!${ROOT_LABEL}`, weigh: refuseIfDense }),
    replicas: cache.informer(Policy, {
      labels: ROOT_LABEL,
      transform: summarize,
      indexes: {
        name: ({ metadata }) => metadata.name,
        reported: ({ metadata, compliant }) => compliant && metadata.name,
      },
    }),
    clusters: cache.informer(ManagedCluster, { metadataOnly: true, transform: labelsOnly }),
    keys: cache.informer(Secret, { fields: { 'metadata.name': KEY_SECRET }, transform: summarizeKey }),
    sets,
    placement: {
      sets,
      bindings: cache.informer(PlacementBinding, {
        namespaces,
        indexes: { ref: refsOf.binding },
        weigh: ({ subjects = [] }) => subjects.length * BYTES_PER_SUBJECT,
      }),
      placements: cache.informer(Placement, { namespaces, metadataOnly: true, transform: () => ({}) }),
      decisions: cache.informer(PlacementDecision, { namespaces, indexes: { ref: refsOf.decision } }),
      rules: watchRules ? cache.informer(PlacementRule, { namespaces }) : placementRules ? PlacementRule : undefined,
      indexed: true,
    },
    covers: (namespace) => namespaces?.includes(namespace) ?? true,
  }
}
