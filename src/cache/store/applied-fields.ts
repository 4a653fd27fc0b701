import { shareAndFreeze } from '../../core/json.js'
import type { ManagedEntry } from '../../core/managed-fields.js'
import type { KubeObject } from '../../core/object.js'

const NO_FIELDS = Object.freeze({})
const entriesOf = new WeakMap<KubeObject, readonly ManagedEntry[]>()
/** By kind. One controller's objects own much the same fields, so they can share one copy. */
const latest = new Map<string, readonly ManagedEntry[]>()

/**
 * Keeps, beside a cached object, which of its fields one of `managers` has applied, and only the names of the other
 * managers. That is what lets an apply be skipped. An object that none of them applied costs nothing.
 */
export function keepAppliedFields(
  cached: KubeObject,
  entries: readonly ManagedEntry[],
  managers: ReadonlySet<string>,
): void {
  const isOurs = ({ manager, operation }: ManagedEntry): boolean => operation === 'Apply' && managers.has(manager)
  if (!entries.some(isOurs)) return
  const kept = entries.map((entry) => {
    const { manager, operation, apiVersion, subresource = '', fieldsV1 } = entry
    return { manager, operation, apiVersion, subresource, fieldsV1: isOurs(entry) ? fieldsV1 : NO_FIELDS }
  })
  const shared = shareAndFreeze(kept, latest.get(cached.kind)) as readonly ManagedEntry[]
  latest.set(cached.kind, shared)
  entriesOf.set(cached, shared)
}

export function appliedFields(cached: KubeObject): readonly ManagedEntry[] | undefined {
  return entriesOf.get(cached)
}
