// `metadata.managedFields` says which field manager owns which fields. A set of fields is a tree whose keys are
// `f:<field>`, `k:<the key of a list item, as JSON>`, `v:<the value of a list item, as JSON>`, and `.` for the node itself.
import { parseExactly } from './exact-numbers.js'
import { isRecord } from './json.js'
import { type ItemKey, KeyIndex } from './key-index.js'
import { ensure } from './maps.js'
import type { KubeObject } from './object.js'
import { type Steps, childOf } from './pointer.js'

export interface FieldSet {
  readonly [member: string]: FieldSet
}

export interface ManagedEntry {
  readonly manager: string
  readonly operation: 'Apply' | 'Update'
  readonly apiVersion: string
  readonly subresource?: string | undefined
  readonly fieldsType?: string
  readonly fieldsV1?: FieldSet | undefined
}

export function managedEntries({ metadata }: KubeObject): readonly ManagedEntry[] {
  return (metadata.managedFields ?? []) as unknown as readonly ManagedEntry[]
}

export function applyEntry(
  entries: readonly ManagedEntry[],
  manager: string,
  subresource = '',
): ManagedEntry | undefined {
  return entries.find(
    (entry) => entry.manager === manager && entry.operation === 'Apply' && (entry.subresource ?? '') === subresource,
  )
}

/** Empty for a field that is owned whole. */
export function membersOf(set: FieldSet): string[] {
  return Object.keys(set).filter((member) => member !== '.')
}

/** Finds the members of a list's set that name an item. */
export function itemIndex(members: readonly string[]): KeyIndex<string> {
  return new KeyIndex(
    members.flatMap((member): [string, ItemKey][] => {
      if (!/^[kv]:/.test(member)) return []
      const key: unknown = parseExactly(member.slice(2))
      return [[member, member.startsWith('k') ? (key as ItemKey) : { '': key }]]
    }),
  )
}

/** For each member, the step to the part of a value that it names, if the value has such a part. */
export function stepsTo(members: readonly string[], value: unknown): ReadonlyMap<string, string | number> {
  if (Array.isArray(value)) return itemIndex(members).positionsIn(value)
  const fields = isRecord(value) ? members.filter((member) => member.startsWith('f:')) : []
  return new Map(fields.map((member) => [member, member.slice(2)]))
}

export function stepTo(member: string, value: unknown): string | number | undefined {
  return stepsTo([member], value).get(member)
}

/** Only for long lists, whose items are looked for one after another. An index is about as large as its set. */
const longIndexes = new WeakMap<FieldSet, KeyIndex<string>>()
const LONG_LIST = 32

function memberFor(set: FieldSet, item: unknown): string | undefined {
  let index = longIndexes.get(set)
  if (!index) {
    const members = membersOf(set)
    index = itemIndex(members)
    if (members.length >= LONG_LIST) longIndexes.set(set, index)
  }
  return index.find(item)[0]
}

/** The members that lead to a part of a value. It stops short at a list whose items the set does not tell apart. */
export function membersTo(set: FieldSet | undefined, value: unknown, [step, ...rest]: Steps): string[] {
  if (step === undefined) return []
  const child = childOf(value, step)
  const member = Array.isArray(value) ? set && memberFor(set, child) : `f:${step}`
  return member === undefined ? [] : [member, ...membersTo(set?.[member], child, rest)]
}

export function subset(set: FieldSet | undefined, members: readonly string[]): FieldSet | undefined {
  return members.reduce((node, member) => node?.[member], set)
}

/** A set may have thousands of members, and listing them for each of its fields would take quadratic time. */
const notEmpty = new WeakSet<FieldSet>()

function isEmpty(set: FieldSet): boolean {
  if (notEmpty.has(set)) return false
  const { length } = Object.keys(set)
  if (length >= LONG_LIST) notEmpty.add(set)
  return length === 0
}

/** Whether a set has the field, something inside it, or a list or object around it that is owned whole. */
export function touches(set: FieldSet | undefined, members: readonly string[]): boolean {
  const [member, ...rest] = members
  if (!set || member === undefined) return set !== undefined
  const child = set[member]
  return child !== undefined && (touches(child, rest) || isEmpty(child))
}

export function union(sets: readonly (FieldSet | undefined)[]): FieldSet {
  const byMember = new Map<string, FieldSet[]>()
  for (const set of sets)
    for (const [member, child] of Object.entries(set ?? {})) ensure(byMember, member, () => []).push(child)
  return Object.fromEntries(
    [...byMember].map(([member, children]) => {
      const merged = union(children)
      const isMemberItself = children.some((child) => Object.keys(child).length === 0)
      return [member, isMemberItself && Object.keys(merged).length ? { '.': {}, ...merged } : merged]
    }),
  )
}

/** Each path is the members that lead to a field. */
export function without(set: FieldSet, paths: readonly (readonly string[])[]): FieldSet {
  const inside = new Map<string, string[][]>()
  for (const [member, ...rest] of paths) {
    if (member !== undefined && subset(set, [member, ...rest])) ensure(inside, member, () => []).push(rest)
  }
  if (inside.size === 0) return set
  const result = { ...set }
  for (const [member, rests] of inside) {
    const left = rests.some((rest) => rest.length === 0) ? {} : without(set[member] ?? {}, rests)
    if (Object.keys(left).length === 0) delete result[member]
    else result[member] = membersOf(left).length ? left : {}
  }
  return result
}

/** The set that has a value whole, at the end of the members. */
export function setOf(members: readonly string[], value: unknown): FieldSet {
  const fields = isRecord(value) ? Object.entries(value).map(([key, child]) => [`f:${key}`, setOf([], child)]) : []
  const whole = Object.fromEntries(fields.length ? [['.', {}], ...fields] : []) as FieldSet
  return members.reduceRight<FieldSet>((inner, member) => ({ [member]: inner }), whole)
}

/** The managers that own one of these parts of an object, or something inside it. */
export function managersOf(object: KubeObject, parts: readonly Steps[]): string[] {
  const entries = managedEntries(object)
  const all = union(entries.map(({ fieldsV1 }) => fieldsV1))
  const paths = parts.map((steps) => membersTo(all, object, steps))
  const owners = entries.filter(({ fieldsV1 }) => paths.some((members) => touches(fieldsV1, members)))
  return [...new Set(owners.map(({ manager }) => manager))]
}

/** The part of a set that a value has. */
function within(set: FieldSet, value: unknown): FieldSet {
  const kept = [...stepsTo(membersOf(set), value)].flatMap(([member, step]): [string, FieldSet][] => {
    const [own = {}, child] = [set[member], childOf(value, step)]
    if (child === undefined) return []
    if (membersOf(own).length === 0) return [[member, own]]
    const inner = within(own, child)
    if (membersOf(inner).length > 0) return [[member, inner]]
    return '.' in own ? [[member, {}]] : []
  })
  return Object.fromEntries('.' in set ? [['.', {}], ...kept] : kept)
}

/**
 * An object's `managedFields` with the entries of retired versions moved to its own, or `undefined` if it has none. The
 * server converts to each entry's version at every write, and cannot once that is gone. A renamed field loses its owner.
 */
export function withoutVersions(object: KubeObject, isRetired: (apiVersion: string) => boolean): object[] | undefined {
  const entries = managedEntries(object)
  if (!entries.some(({ apiVersion }) => isRetired(apiVersion))) return undefined
  const merged = new Map<string, ManagedEntry>()
  for (const entry of entries) {
    const moved = isRetired(entry.apiVersion)
      ? { ...entry, apiVersion: object.apiVersion, fieldsV1: within(entry.fieldsV1 ?? {}, object) }
      : entry
    // One manager has an `Update` entry for each version.
    const id = JSON.stringify([moved.manager, moved.operation, moved.subresource, moved.apiVersion])
    const twin = merged.get(id)
    merged.set(id, twin ? { ...twin, fieldsV1: union([twin.fieldsV1, moved.fieldsV1]) } : moved)
  }
  return [...merged.values()]
}
