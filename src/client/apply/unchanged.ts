import { type JsonObject, isRecord, jsonEqual } from '../../core/json.js'
import { type FieldSet, type ManagedEntry, itemIndex, membersOf } from '../../core/managed-fields.js'
import type { KubeObject } from '../../core/object.js'
import { childOf } from '../../core/pointer.js'
import type { Body } from './draft.js'

/** These say which object is meant, and nobody owns them. */
const IDENTITY = new Set(['name', 'namespace', 'uid', 'resourceVersion'])

/**
 * Whether applying a draft is certain to change nothing: the manager owns exactly its fields, with equal values and
 * list order. Where the server may have defaulted or normalised a value, the answer is no.
 */
export function isUnchanged(body: Body, stored: KubeObject, entry: ManagedEntry | undefined): boolean {
  if (!entry?.fieldsV1 || entry.apiVersion !== body.apiVersion) return false
  const { apiVersion: _, kind: __, metadata = {}, ...fields } = body
  const own = Object.entries(metadata).filter(([field, value]) => value !== undefined && !IDENTITY.has(field))
  return matchesRecord(entry.fieldsV1, own.length ? { metadata: Object.fromEntries(own), ...fields } : fields, stored)
}

function matches(set: FieldSet, draft: unknown, stored: unknown): boolean {
  if (membersOf(set).length === 0) return isSameValue(draft, stored)
  if (Array.isArray(draft)) return Array.isArray(stored) && matchesList(set, draft, stored)
  return isRecord(draft) && matchesRecord(set, draft, stored)
}

function isSameValue(draft: unknown, stored: unknown): boolean {
  // The server leaves out the empty maps and lists of built-in kinds.
  if (stored === undefined) return typeof draft === 'object' && draft !== null && Object.keys(draft).length === 0
  return jsonEqual(draft, stored)
}

function matchesRecord(set: FieldSet, draft: JsonObject, stored: unknown): boolean {
  const fields = Object.keys(draft).filter((field) => draft[field] !== undefined)
  return (
    fields.length === membersOf(set).length &&
    fields.every((field) => {
      const member = set[`f:${field}`]
      return member !== undefined && matches(member, draft[field], childOf(stored, field))
    })
  )
}

function matchesList(set: FieldSet, draft: readonly unknown[], stored: readonly unknown[]): boolean {
  const members = membersOf(set)
  if (draft.length !== members.length) return false
  const index = itemIndex(members)
  // Items of other managers may stand between ours.
  const ours = stored.map((item) => ({ item, names: index.find(item) })).filter(({ names }) => names.length > 0)
  const seen = new Set<string>()
  return (
    ours.length === draft.length &&
    ours.every(({ item, names: [member = '', rival] }, at) => {
      const drafted = index.find(draft[at])
      if (rival !== undefined || drafted.length !== 1 || drafted[0] !== member || seen.has(member)) return false
      seen.add(member)
      return matches(set[member] ?? {}, draft[at], item)
    })
  )
}
