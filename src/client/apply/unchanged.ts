import { hash } from 'node:crypto'
import { stringifyExactly } from '../../core/exact-numbers.js'
import { type JsonObject, isRecord, jsonEqual } from '../../core/json.js'
import { sortedJson } from '../../core/key-index.js'
import { type FieldSet, type ManagedEntry, itemIndex, membersOf } from '../../core/managed-fields.js'
import { type KubeObject, isBuiltIn } from '../../core/object.js'
import { type Steps, childOf, valueAt } from '../../core/pointer.js'
import { isStoredAs } from './built-in-values.js'
import type { Body } from './draft.js'

/** Compares a value that is owned whole. `path` has the names of the fields that lead to it. */
type IsSame = (draft: unknown, stored: unknown, path: string) => boolean

/** These say which object is meant, and nobody owns them. */
const IDENTITY = new Set(['name', 'namespace', 'uid', 'resourceVersion'])

/**
 * Whether applying a draft is certain to change nothing: the manager owns exactly its fields, with equal values and
 * list order. Where the server may have changed a value in a way that is not known here, the answer is no.
 */
export function isUnchanged(body: Body, stored: KubeObject, entry: ManagedEntry | undefined): boolean {
  if (!entry?.fieldsV1 || entry.apiVersion !== body.apiVersion) return false
  const { apiVersion: _, kind: __, metadata, ...fields } = body
  const own = Object.entries(metadata).filter(([field, value]) => value !== undefined && !IDENTITY.has(field))
  const draft = own.length ? { metadata: Object.fromEntries(own), ...fields } : fields
  return matchesRecord(entry.fieldsV1, draft, stored, '', isBuiltIn(body) ? isStoredAs : isSameValue)
}

interface Manner {
  readonly fieldManager: string
  readonly subresource: string | undefined
  readonly createOnly: readonly Steps[]
}

/**
 * Stands for "this draft gives this object", where only the server could tell. It outlasts a change of the object's status,
 * unless the draft has one.
 */
export function outcomeDigest(draft: Body, stored: KubeObject, manner: Manner): string {
  const { uid: _, resourceVersion: __, ...metadata } = draft.metadata
  const createOnly = manner.createOnly.filter((steps) => valueAt(draft, steps) !== undefined)
  const content = {
    ...stored,
    ...(!('status' in draft) && { status: undefined }),
    metadata: { ...stored.metadata, resourceVersion: undefined, managedFields: undefined },
  }
  return hash(
    'sha256',
    stringifyExactly([
      { ...draft, metadata },
      { ...manner, createOnly },
    ]) + sortedJson(content),
    'base64',
  )
}

function matches(set: FieldSet, draft: unknown, stored: unknown, path: string, isSame: IsSame): boolean {
  if (membersOf(set).length === 0) return isSame(draft, stored, path)
  if (Array.isArray(draft)) return Array.isArray(stored) && matchesList(set, draft, stored, path, isSame)
  return isRecord(draft) && matchesRecord(set, draft, stored, path, isSame)
}

function isSameValue(draft: unknown, stored: unknown): boolean {
  // The server leaves out the empty maps and lists of metadata.
  if (stored === undefined) return typeof draft === 'object' && draft !== null && Object.keys(draft).length === 0
  return jsonEqual(draft, stored)
}

function matchesRecord(set: FieldSet, draft: JsonObject, stored: unknown, path: string, isSame: IsSame): boolean {
  const fields = Object.keys(draft).filter((field) => draft[field] !== undefined)
  return (
    fields.length === membersOf(set).length &&
    fields.every((field) => {
      const member = set[`f:${field}`]
      return member !== undefined && matches(member, draft[field], childOf(stored, field), `${path}/${field}`, isSame)
    })
  )
}

function matchesList(
  set: FieldSet,
  draft: readonly unknown[],
  stored: readonly unknown[],
  path: string,
  isSame: IsSame,
): boolean {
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
      return matches(set[member] ?? {}, draft[at], item, path, isSame)
    })
  )
}
