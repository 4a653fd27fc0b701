import type { ClusterStatus, Compliance, PolicyStatus } from '../api.js'
import type { PlacementResult } from '../placement/decide.js'

const WORST_FIRST = ['NonCompliant', 'Pending', 'Compliant'] as const

export function worstOf(states: readonly (Compliance | undefined)[]): Compliance | undefined {
  return WORST_FIRST.find((state) => states.includes(state))
}

/** `reported` holds what each cluster's replica says. */
export function rootStatus(
  { targets, placement }: PlacementResult,
  reported: ReadonlyMap<string | undefined, Compliance | undefined>,
): PolicyStatus {
  const status = targets.map(({ cluster, remainingBindings }): ClusterStatus => {
    const compliant = reported.get(cluster)
    const entry = compliant
      ? { clustername: cluster, clusternamespace: cluster, compliant }
      : { clustername: cluster, clusternamespace: cluster }
    if (!remainingBindings) return entry
    return { ...entry, remainingBindings: remainingBindings.map((placementBinding) => ({ placementBinding })) }
  })
  const states = status.map(({ compliant }) => compliant)
  const worst = worstOf(states)
  const compliant = worst === 'Compliant' && states.includes(undefined) ? undefined : worst
  return {
    ...(compliant && { compliant }),
    ...(placement.length > 0 && { placement }),
    ...(status.length > 0 && { status }),
  }
}
