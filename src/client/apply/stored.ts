import { type ManagedEntry, managedEntries } from '../../core/managed-fields.js'
import type { KubeObject } from '../../core/object.js'

export interface Present {
  readonly type: 'present'
  readonly object: KubeObject
  /** From a cache, only the entries of the library's own field managers have their fields. */
  readonly entries: readonly ManagedEntry[] | undefined
  /** `watch` is a cache that will report any change; `poll` one that may be slow to. */
  readonly source: 'server' | 'watch' | 'poll'
}

/** What is known of the object that a draft is for. */
export type Stored = { readonly type: 'unknown' } | { readonly type: 'absent' } | Present

export function fromServer(object: KubeObject): Present {
  return { type: 'present', object, entries: managedEntries(object), source: 'server' }
}
