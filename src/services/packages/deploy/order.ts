import { PackageError } from '../errors.js'
import { LIMITS } from '../limits.js'
import { CRD, groupKind, groupOf, type ObjectRef } from './objects.js'

/** An object takes its turn once all objects that provide something it needs have finished. */
export interface Ordering {
  readonly needs: readonly string[]
  readonly provides: readonly string[]
}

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

/** Those of `candidates` that go next, while `unfinished` objects still hold others back. */
export function nextBatch<T extends Ordered>(candidates: Iterable<T>, unfinished: Iterable<T>): T[] {
  const lacking = new Set([...unfinished].flatMap(({ provides }) => provides))
  const free = [...candidates].filter(({ needs }) => !needs.some((need) => lacking.has(need)))
  const lowest = Math.min(...free.map(({ rank }) => rank))
  return free.filter(({ rank }) => rank === lowest)
}

/** The objects whose turn would never come. */
export function deadlocked<T extends Ordered>(items: readonly T[]): T[] {
  const left = new Set(items)
  for (let count = 0; count <= LIMITS.batches; count++) {
    const batch = nextBatch(left, left)
    if (batch.length === 0) return [...left]
    for (const item of batch) left.delete(item)
  }
  throw new PackageError(`the change rules need more than the limit of ${LIMITS.batches} steps`)
}
