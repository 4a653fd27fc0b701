import { type Actor, CacheLimitError, type Kind, type KubeObject } from '../../../index.js'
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
import { type Asker, unlessUninstalled } from '../served.js'
import { excludedClusters, type Route } from './decide.js'

type Reads = Pick<Actor, 'get' | 'list'> & Asker

/** For one policy or set. Sets, bindings and decisions multiply each other. */
const MOST_ROUTES = 1000
const MOST_CLUSTER_NAMES = 100_000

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

/**
 * Reads the objects that decide the placement of one policy or set. In a run, it holds just those that it used. It
 * throws `CacheLimitError` past a limit, and never answers from a part of them.
 */
export class PlacementReader {
  private routeCount = 0
  private clusterNames = 0

  constructor(
    private readonly reads: Reads,
    private readonly kinds: PlacementKinds,
    private readonly namespace: string,
  ) {}

  async routes(name: string): Promise<Route[]> {
    const sets = await this.find(this.kinds.sets, refsOf.set, name, specChanged)
    if (sets.length > MOST_ROUTES) throw new CacheLimitError(`the policy is in more than ${MOST_ROUTES} PolicySets`)
    const routes: Route[] = []
    for (const set of [undefined, ...sets]) {
      const bindings = await this.bindingsOf(set ? `PolicySet/${set.metadata.name}` : `Policy/${name}`)
      if (bindings.length > 0) this.countNames(bindings.length * excludedClusters(set, name).size)
      for (const binding of bindings) routes.push({ binding, set, selected: await this.selectedBy(binding) })
    }
    return routes
  }

  /** The subject is `Kind/name`. */
  async bindingsOf(subject: string): Promise<PlacementBinding[]> {
    const bindings = await this.find(this.kinds.bindings, refsOf.binding, subject, specChanged)
    if ((this.routeCount += bindings.length) > MOST_ROUTES)
      throw new CacheLimitError(`it is bound more than ${MOST_ROUTES} times, directly or through PolicySets`)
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
      const placement = await this.ifInstalled(placements, this.reads.get(placements, key, { rerunIf: never }))
      sources = placement && (await this.find(decisions, refsOf.decision, name))
    } else {
      const rule = rules && (await this.ifInstalled(rules, this.reads.get(rules, key)))
      sources = rule && [rule]
    }
    const names = sources
      ?.flatMap(({ status }) => status?.decisions ?? [])
      .flatMap(({ clusterName }) => clusterName || [])
    this.countNames(names?.length ?? 0)
    return names && new Set(names)
  }

  private ifInstalled<T>(kind: Kind<KubeObject>, read: Promise<T>): Promise<T | undefined> {
    return unlessUninstalled(read, this.reads, kind, this.namespace)
  }

  private countNames(count: number): void {
    if ((this.clusterNames += count) > MOST_CLUSTER_NAMES)
      throw new CacheLimitError(`its bindings select or exclude more than ${MOST_CLUSTER_NAMES} clusters between them`)
  }

  private async find<T extends KubeObject>(
    kind: Kind<T>,
    refs: (object: T) => string[],
    name: string,
    rerunIf?: (previous: KubeObject, current: KubeObject) => boolean,
  ): Promise<T[]> {
    const { namespace } = this
    const ref = `${namespace}/${name}`
    const index = this.kinds.indexed ? { ref } : undefined
    const listed = (await this.ifInstalled(kind, this.reads.list<T, 'ref'>(kind, { namespace, index, rerunIf }))) ?? []
    return index ? listed : listed.filter((object) => refs(object).includes(ref))
  }
}
