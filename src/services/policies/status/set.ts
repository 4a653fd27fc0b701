import {
  compareText,
  type BindingStatus,
  type Compliance,
  type Policy,
  type PolicySet,
  type PolicySetStatus,
} from '../api.js'
import { excludedClusters } from '../placement/decide.js'
import { worstOf } from './root.js'

/** Absent if it does not exist. */
export type Member = Policy | 'refused' | undefined

type MemberState = Compliance | 'disabled' | 'unknown' | 'deleted'

const HEADINGS = [
  ['Pending', 'Policies awaiting pending dependencies'],
  ['disabled', 'Disabled policies'],
  ['unknown', 'No status provided while awaiting policy status'],
  ['deleted', 'Deleted policies'],
] as const

function stateOf(set: PolicySet, policy: Member, clusters: ReadonlySet<string>): MemberState {
  if (!policy) return 'deleted'
  if (policy === 'refused') return 'unknown'
  if (policy.spec.disabled) return 'disabled'
  const excluded = excludedClusters(set, policy.metadata.name)
  const reports = policy.status?.status?.filter(
    ({ clustername }) => clusters.has(clustername) && !excluded.has(clustername),
  )
  return worstOf(reports?.map(({ compliant }) => compliant) ?? []) ?? 'unknown'
}

function placementOf(set: PolicySet, members: Iterable<Member>): BindingStatus[] {
  const byBinding = new Map<string, BindingStatus>()
  for (const member of members) {
    if (!member || member === 'refused') continue
    for (const { policySet, placementBinding, placement, placementRule } of member.status?.placement ?? []) {
      if (policySet !== set.metadata.name) continue
      byBinding.set(placementBinding, {
        placementBinding,
        ...(placement && { placement }),
        ...(placementRule && { placementRule }),
      })
    }
  }
  return [...byBinding.values()].sort((a, b) => compareText(a.placementBinding, b.placementBinding))
}

/** `members` holds the set's policies in its order, and `clusters` those that its bindings select. */
export function setStatus(
  set: PolicySet,
  members: ReadonlyMap<string, Member>,
  clusters: ReadonlySet<string>,
): PolicySetStatus {
  if (members.size === 0) return {}
  const names = [...members.keys()]
  const states = [...members.values()].map((policy) => stateOf(set, policy, clusters))
  const compliant = states.includes('unknown') ? undefined : worstOf(states as Compliance[])
  const placement = placementOf(set, members.values())
  const exclusions = names
    .toSorted()
    .map((policyName) => ({ policyName, clusters: [...excludedClusters(set, policyName)].sort() }))
    .filter((exclusion) => exclusion.clusters.length > 0)

  const parts = HEADINGS.flatMap(([state, heading]) => {
    const affected = names.filter((_name, i) => states[i] === state)
    return affected.length > 0 ? `${heading}: ${affected.join(', ')}` : []
  })
  if (parts.length === 0) parts.push('All policies are reporting status')
  if (exclusions.length > 0) parts.push('One or more policies were excluded. For details, see status.exclusions.')
  return {
    ...(compliant && { compliant }),
    ...(exclusions.length > 0 && { exclusions }),
    ...(placement.length > 0 && { placement }),
    statusMessage: parts.join('; '),
  }
}
