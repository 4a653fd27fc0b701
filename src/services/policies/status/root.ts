import { type ClusterStatus, compareText, type Compliance, type PolicyStatus } from '../api.js'
import type { PlacementResult } from '../placement/decide.js'

const WORST_FIRST = ['NonCompliant', 'Pending', 'Compliant'] as const

export function worstOf(states: readonly (Compliance | undefined)[]): Compliance | undefined {
  return WORST_FIRST.find((state) => states.includes(state))
}

/**
 * `reported` holds what each cluster's replica says. The clusters in `kept` await a withdrawal, and count until then,
 * so that a gap in placement does not pass for their recovery.
 */
export function rootStatus(
  { targets, placement }: PlacementResult,
  reported: ReadonlyMap<string | undefined, Compliance | undefined>,
  kept: readonly string[] = [],
): PolicyStatus {
  const listed = [...targets, ...kept.map((cluster) => ({ cluster, remainingBindings: undefined }))]
  if (kept.length > 0) listed.sort((a, b) => compareText(a.cluster, b.cluster))
  const status = listed.map(({ cluster, remainingBindings }): ClusterStatus => {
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

/** A root has no other use for `details`, and the original's CRD has no other place for a message. */
export function refusedStatus(message: string): PolicyStatus {
  return { details: [{ history: [{ message }] }] }
}

/** Why a root is not propagated, if its status says so. */
export function refusalOf(status: PolicyStatus | undefined): string | undefined {
  return status?.details?.[0]?.history?.[0]?.message
}

/** A binary search. A list that someone has put out of order can only give a wrong "no". */
export function listsCluster({ status: entries = [] }: PolicyStatus = {}, cluster: string): boolean {
  let [low, high] = [0, entries.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if ((entries[middle]?.clustername ?? '') < cluster) low = middle + 1
    else high = middle
  }
  return entries[low]?.clustername === cluster
}
