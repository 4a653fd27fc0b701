// A dry run cannot change who owns a field and then apply, since it stores nothing between the two. So there the draft is
// merged here, as the server would merge it, and the server is asked what it makes of the result.
import { isRecord } from '../../core/json.js'
import { type FieldSet, applyEntry, itemIndex, managedEntries, membersOf, union } from '../../core/managed-fields.js'
import type { KubeObject } from '../../core/object.js'
import { childOf } from '../../core/pointer.js'
import type { Body } from './draft.js'

type Owned = FieldSet | undefined

function merged(stored: unknown, draft: unknown, ours: Owned, others: Owned): unknown {
  if (draft === undefined && !ours) return stored
  if (draft === null || (draft === undefined && !others)) return undefined
  const members = [...new Set([ours, others].flatMap((set) => membersOf(set ?? {})))]
  const isWhole = members.length === 0 && (ours ?? others) !== undefined
  const within = (member = '', old: unknown, drafted: unknown): unknown =>
    merged(old, drafted, ours?.[member], others?.[member])

  if (isRecord(stored) && isRecord(draft ?? {}) && !isWhole) {
    const names = Object.keys({ ...stored, ...(draft as object) })
    const fields = names.map((name) => [name, within(`f:${name}`, childOf(stored, name), childOf(draft, name))])
    return Object.fromEntries(fields.filter(([, value]) => value !== undefined))
  }
  const drafted = draft ?? []
  if (!Array.isArray(stored) || !Array.isArray(drafted) || members.length === 0) return draft ?? stored

  const index = itemIndex(members)
  const positions = index.positionsIn(stored)
  const named = new Set(drafted.flatMap((item) => index.find(item)))
  const items = drafted.map((item) => {
    const [member = ''] = index.find(item)
    return within(member, stored[positions.get(member) ?? -1], item)
  })
  // The items that the draft lacks stay about where they are.
  for (const [at, item] of stored.entries()) {
    const [member = ''] = index.find(item)
    const left = named.has(member) ? undefined : within(member, item, undefined)
    if (left !== undefined) items.splice(at, 0, left)
  }
  return items
}

/** What a forced apply would make of an object with these `managedFields`, before defaults and admission. */
export function mergeLocally(body: Body, stored: KubeObject, fieldManager: string): KubeObject {
  const entries = managedEntries(stored)
  const own = applyEntry(entries, fieldManager)
  const others = union(entries.filter((entry) => entry !== own).map(({ fieldsV1 }) => fieldsV1))
  return merged(stored, body, own?.fieldsV1, others) as KubeObject
}
