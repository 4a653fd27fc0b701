import { UnknownKindError, type Actor, type Kind, type KubeObject } from '../../../index.js'
import {
  APPS_GROUP,
  CLUSTER_GROUP,
  Placement,
  PLACEMENT_LABEL,
  PlacementBinding,
  PlacementDecision,
  PlacementRule,
  POLICY_GROUP,
  PolicySet,
  type Decisions,
} from '../api.js'
import type { Route } from './decide.js'

type Reads = Pick<Actor, 'get' | 'list'>

/** The kinds that placement reads, or informers in their place. */
export interface PlacementKinds {
  readonly bindings: Kind<PlacementBinding>
  readonly sets: Kind<PolicySet>
  readonly placements: Kind<KubeObject>
  readonly decisions: Kind<Decisions>
  /** Absent when PlacementRules are turned off. */
  readonly rules: Kind<Decisions> | undefined
  /** Whether they have the indexes below. Without them, a read takes in the whole namespace. */
  readonly indexed: boolean
}

export const plainKinds: PlacementKinds = {
  bindings: PlacementBinding,
  sets: PolicySet,
  placements: Placement,
  decisions: PlacementDecision,
  rules: PlacementRule,
  indexed: false,
}

/** Each is the index `ref` of its informer. */
export const refsOf = {
  binding: ({ metadata, subjects = [] }: PlacementBinding): string[] =>
    subjects.flatMap(({ apiGroup, kind, name }) =>
      apiGroup === POLICY_GROUP ? `${metadata.namespace}/${kind}/${name}` : [],
    ),
  set: ({ metadata, spec }: PolicySet): string[] =>
    (spec.policies ?? []).map((name) => `${metadata.namespace}/${name}`),
  decision: ({ metadata }: Decisions): string[] => [
    `${metadata.namespace}/${metadata.labels?.[PLACEMENT_LABEL] ?? ''}`,
  ],
}

export const never = (): boolean => false
export const specChanged = (previous: KubeObject, current: KubeObject): boolean =>
  previous.metadata.generation !== current.metadata.generation

/** A kind that is not installed has no objects. In a run, its arrival starts another. */
export async function unlessUnknown<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read
  } catch (error) {
    if (error instanceof UnknownKindError) return undefined
    throw error
  }
}

/** Reads the objects that decide placement in one namespace. In a run, it holds just those that it used. */
export class PlacementReader {
  constructor(
    private readonly reads: Reads,
    private readonly kinds: PlacementKinds,
    private readonly namespace: string,
  ) {}

  async routes(name: string): Promise<Route[]> {
    const routes: Route[] = []
    for (const set of [undefined, ...(await this.find(this.kinds.sets, refsOf.set, name, specChanged))]) {
      const subject = set ? `PolicySet/${set.metadata.name}` : `Policy/${name}`
      for (const binding of await this.bindingsOf(subject)) {
        routes.push({ binding, set, selected: await this.selectedBy(binding) })
      }
    }
    return routes
  }

  /** The subject is `Kind/name`. */
  async bindingsOf(subject: string): Promise<PlacementBinding[]> {
    const bindings = await this.find(this.kinds.bindings, refsOf.binding, subject, specChanged)
    return bindings.filter(
      ({ placementRef: { apiGroup, kind } }) =>
        (kind === 'Placement' && apiGroup === CLUSTER_GROUP) || (kind === 'PlacementRule' && apiGroup === APPS_GROUP),
    )
  }

  /** Gives `undefined` when the Placement or PlacementRule is missing. */
  async selectedBy({ placementRef: { kind, name } }: PlacementBinding): Promise<Set<string> | undefined> {
    // No object can have such a name, and the client would refuse to ask for it.
    if (/^\.{0,2}$|[/%]/.test(name)) return undefined
    const { placements, decisions, rules } = this.kinds
    const key = { namespace: this.namespace, name }
    let sources: Decisions[] | undefined
    if (kind === 'Placement') {
      const placement = await unlessUnknown(this.reads.get(placements, key, { rerunIf: never }))
      sources = placement && (await this.find(decisions, refsOf.decision, name))
    } else {
      const rule = rules && (await unlessUnknown(this.reads.get(rules, key)))
      sources = rule && [rule]
    }
    const names = sources
      ?.flatMap(({ status }) => status?.decisions ?? [])
      .flatMap(({ clusterName }) => clusterName || [])
    return names && new Set(names)
  }

  private async find<T extends KubeObject>(
    kind: Kind<T>,
    refs: (object: T) => string[],
    name: string,
    rerunIf?: (previous: T, current: T) => boolean,
  ): Promise<T[]> {
    const { namespace } = this
    const ref = `${namespace}/${name}`
    const index = this.kinds.indexed ? { ref } : undefined
    const found = (await unlessUnknown(this.reads.list(kind, { namespace, index, rerunIf }))) ?? []
    return index ? found : found.filter((object) => refs(object).includes(ref))
  }
}
