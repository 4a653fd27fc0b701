import { compareText, type PlacementBinding, type PlacementStatus, type PolicySet, type PolicySpec } from '../api.js'

/** One way from a policy to clusters: a binding, through one of its subjects. */
export interface Route {
  readonly binding: PlacementBinding
  /** Absent when the subject is the policy itself. */
  readonly set: PolicySet | undefined
  /** What the binding's placement selects, or `undefined` when that object is missing. */
  readonly selected: ReadonlySet<string> | undefined
}

/** A cluster that gets a replica. */
export interface Target {
  readonly cluster: string
  /** Replaces the replica's `remediationAction`. */
  readonly override: string | undefined
  /** For a cluster that a set excludes, the bindings that still bring the policy there. */
  readonly remainingBindings: readonly string[] | undefined
}

export interface PlacementResult {
  /** Sorted by name. */
  readonly targets: readonly Target[]
  readonly placement: readonly PlacementStatus[]
}

export function excludedClusters(set: PolicySet | undefined, policy: string): Set<string> {
  const exclusions = set?.spec.exclusions?.filter(({ policyName }) => policyName === policy) ?? []
  return new Set(exclusions.flatMap(({ clusterNames }) => clusterNames ?? []))
}

interface Way extends Route {
  readonly excluded: ReadonlySet<string>
}

const isRestricted = ({ binding }: Route): boolean => binding.subFilter === 'restricted'
const reaches = ({ selected, excluded }: Way, cluster: string): boolean =>
  selected?.has(cluster) === true && !excluded.has(cluster)

function statusOf({ binding, set, selected, excluded }: Way): PlacementStatus {
  const { kind, name } = binding.placementRef
  return {
    placementBinding: binding.metadata.name,
    ...(selected && (kind === 'Placement' ? { placement: name } : { placementRule: name })),
    ...(set && { policySet: set.metadata.name }),
    ...(excluded.size > 0 && { exclusions: [...excluded].sort().map((clusterName) => ({ clusterName })) }),
  }
}

function targetOf(cluster: string, ways: readonly Way[], enforces: boolean): Target {
  const reaching = ways.filter((way) => reaches(way, cluster))
  const overriding = enforces ? undefined : reaching.find(({ binding }) => binding.bindingOverrides?.remediationAction)
  const wasExcluded = ways.some(({ excluded }) => excluded.has(cluster))
  return {
    cluster,
    override: overriding?.binding.bindingOverrides?.remediationAction,
    remainingBindings: wasExcluded ? [...new Set(reaching.map(({ binding }) => binding.metadata.name))] : undefined,
  }
}

/** Where a root policy goes, and the `status.placement` that says why. */
export function decidePlacement(name: string, spec: PolicySpec, routes: readonly Route[]): PlacementResult {
  const ways = routes
    .map((route) => ({ ...route, excluded: excludedClusters(route.set, name) }))
    .sort(
      (a, b) =>
        compareText(a.binding.metadata.name, b.binding.metadata.name) ||
        compareText(a.set?.metadata.name ?? '', b.set?.metadata.name ?? ''),
    )
  const placed = new Set<string>()
  for (const way of spec.disabled ? [] : ways) {
    if (isRestricted(way)) continue
    for (const cluster of way.selected ?? []) if (!way.excluded.has(cluster)) placed.add(cluster)
  }
  const enforces = spec.remediationAction?.toLowerCase() === 'enforce'
  const listed = ways.filter((way) => !isRestricted(way) || [...(way.selected ?? [])].some((name) => placed.has(name)))
  return {
    targets: [...placed].sort().map((cluster) => targetOf(cluster, ways, enforces)),
    placement: listed.map(statusOf),
  }
}
