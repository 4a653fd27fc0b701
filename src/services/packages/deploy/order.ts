import { getOrInsert, type KubeObject } from '../../../index.js'
import { listed, PackageError } from '../errors.js'
import { LIMITS } from '../limits.js'
import { CRD, groupKind, groupOf, type ObjectRef, refOf, refText } from './objects.js'

/** An object takes its turn once all objects that provide something it needs have finished. */
export interface Ordering {
  readonly needs: readonly string[]
  readonly provides: readonly string[]
}

/** An ordering as it was asked for. The `optional` part gives way where it would make a cycle. */
export interface Rules extends Ordering {
  readonly optional: Ordering
}

export const NO_RULES: Rules = { needs: [], provides: [], optional: { needs: [], provides: [] } }

export interface Ordered extends Ordering {
  /** Among objects whose turn it is, the lowest rank goes first. */
  readonly rank: number
}

const RBAC = 'rbac.authorization.k8s.io'
const ADMISSION = 'admissionregistration.k8s.io'

const STAGES: readonly (readonly string[])[] = [
  [CRD, 'Namespace'],
  ['ServiceAccount', `Role.${RBAC}`, `ClusterRole.${RBAC}`, 'ResourceQuota', 'LimitRange'],
  [`RoleBinding.${RBAC}`, `ClusterRoleBinding.${RBAC}`],
  [
    'ConfigMap',
    'Secret',
    'Service',
    'PersistentVolume',
    'PersistentVolumeClaim',
    'StorageClass.storage.k8s.io',
    'PriorityClass.scheduling.k8s.io',
    'RuntimeClass.node.k8s.io',
    'NetworkPolicy.networking.k8s.io',
  ],
]

/** What pods refer to comes before them, webhooks after their servers, and custom resources last. */
export function rankOf(ref: ObjectRef): number {
  const stage = STAGES.findIndex((kinds) => kinds.includes(groupKind(ref)))
  if (stage >= 0) return stage
  const group = groupOf(ref)
  if (group === ADMISSION || group === 'apiregistration.k8s.io') return STAGES.length + 1
  const isBuiltIn = !group.includes('.') || /^[^.]+\.k8s\.io$/.test(group)
  return STAGES.length + (isBuiltIn ? 0 : 2)
}

/**
 * The reverse, except that CRDs go right after custom resources. The server then deletes their remaining objects while
 * the operator that handles their finalizers and conversions still runs. An aggregated role goes before its parts,
 * because the controller that reacts to their deletion would otherwise create it again.
 */
export function deletionRankOf(object: KubeObject): number {
  const ref = refOf(object)
  if (groupKind(ref) === CRD) return -(STAGES.length + 1.5)
  return -rankOf(ref) - (groupKind(ref) === `ClusterRole.${RBAC}` && 'aggregationRule' in object ? 0.5 : 0)
}

/** Those of `candidates` that go next, while `unfinished` objects still hold others back. */
export function nextBatch<T extends Ordered>(candidates: Iterable<T>, unfinished: Iterable<T>): T[] {
  const lacking = new Set([...unfinished].flatMap(({ provides }) => provides))
  const free = [...candidates].filter(({ needs }) => !needs.some((need) => lacking.has(need)))
  const lowest = Math.min(...free.map(({ rank }) => rank))
  return free.filter(({ rank }) => rank === lowest)
}

/** The objects whose turn would never come. */
function deadlocked<T extends Ordered>(items: readonly T[]): T[] {
  const left = new Set(items)
  for (let count = 0; count <= LIMITS.batches; count++) {
    const batch = nextBatch(left, left)
    if (batch.length === 0) return [...left]
    for (const item of batch) left.delete(item)
  }
  throw new PackageError(`the change rules need more than the limit of ${LIMITS.batches} steps`)
}

export function countOf({ needs, provides, optional }: Rules): number {
  return needs.length + provides.length + optional.needs.length + optional.provides.length
}

const SIDES = ['needs', 'provides'] as const
const MOST_VISITS = 1_000_000

/** Gives each item its required ordering, and as much of the optional one as makes no cycle. */
export function ordered<T extends { readonly rules: Rules; readonly rank: number }>(
  items: readonly T[],
): (T & Ordered)[] {
  const withAll = items.map((item) => {
    const { needs, provides, optional } = item.rules
    return { ...item, needs: [...needs, ...optional.needs], provides: [...provides, ...optional.provides] }
  })
  if (deadlocked(withAll).length === 0) return withAll

  const nodes = items.map((item) => ({ ...item, needs: [...item.rules.needs], provides: [...item.rules.provides] }))
  type Node = (typeof nodes)[number]
  const byMoment = (side: keyof Ordering, of: (node: Node) => Ordering): Map<string, Node[]> => {
    const found = new Map<string, Node[]>()
    for (const node of nodes) for (const moment of of(node)[side]) getOrInsert(found, moment, () => []).push(node)
    return found
  }
  const index = { needs: byMoment('needs', (node) => node), provides: byMoment('provides', (node) => node) }
  let visits = 0
  for (const side of SIDES) {
    const opposite = index[side === 'needs' ? 'provides' : 'needs']
    for (const [moment, askers] of byMoment(side, ({ rules }) => rules.optional)) {
      // An object cannot wait for a moment that already waits for it, nor the other way round.
      const reached = new Set(opposite.get(moment))
      const moments = new Set([moment])
      for (const node of reached) {
        if ((visits += node[side].length + 1) > MOST_VISITS)
          throw new PackageError('too many of the ignoreIfCyclical rules make cycles')
        for (const next of node[side]) {
          if (!moments.has(next)) for (const other of opposite.get(next) ?? []) reached.add(other)
          moments.add(next)
        }
      }
      const accepted = askers.filter((node) => !reached.has(node))
      for (const node of accepted) node[side].push(moment)
      index[side].set(moment, [...(index[side].get(moment) ?? []), ...accepted])
    }
  }
  return nodes
}

export function assertAcyclic(items: readonly (Ordered & { readonly ref: ObjectRef })[]): void {
  const stuck = deadlocked(items).map(({ ref }) => refText(ref))
  if (stuck.length > 0) throw new PackageError(`the change rules form a cycle, which holds up:\n${listed(stuck)}`)
}
