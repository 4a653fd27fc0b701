// `metadata.managedFields` says which field manager owns which fields. A set of fields is a tree whose keys are
// `f:<field>`, `k:<the key of a list item, as JSON>`, `v:<the value of a list item, as JSON>`, and `.` for the node itself.
import { isRecord, jsonEqual } from './json.js'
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

/** A draft may leave out a part of the key that the server defaults, such as a port's protocol. */
export function hasKey(item: unknown, key: Readonly<Record<string, unknown>>): boolean {
  return isRecord(item) && Object.entries(key).every(([field, value]) => (item[field] ?? value) === value)
}

export function isItem(member: string, item: unknown): boolean {
  if (member.startsWith('k:')) return hasKey(item, JSON.parse(member.slice(2)) as Record<string, unknown>)
  return member.startsWith('v:') && jsonEqual(JSON.parse(member.slice(2)), item)
}

/** The step to the part of a value that a member names. */
export function stepTo(member: string, value: unknown): string | number | undefined {
  if (member.startsWith('f:')) return isRecord(value) ? member.slice(2) : undefined
  const index = Array.isArray(value) ? value.findIndex((item) => isItem(member, item)) : -1
  return index === -1 ? undefined : index
}

/** The members that lead to a part of a value. It stops short at a list whose items the set does not tell apart. */
export function membersTo(set: FieldSet | undefined, value: unknown, [step, ...rest]: Steps): string[] {
  if (step === undefined) return []
  const child = childOf(value, step)
  const member = Array.isArray(value) ? membersOf(set ?? {}).find((each) => isItem(each, child)) : `f:${step}`
  return member === undefined ? [] : [member, ...membersTo(set?.[member], child, rest)]
}

export function subset(set: FieldSet | undefined, members: readonly string[]): FieldSet | undefined {
  return members.reduce((node, member) => node?.[member], set)
}

/** Whether a set has the field, something inside it, or a list or object around it that is owned whole. */
export function touches(set: FieldSet | undefined, members: readonly string[]): boolean {
  const [member, ...rest] = members
  if (!set || member === undefined) return set !== undefined
  const child = set[member]
  return child !== undefined && (Object.keys(child).length === 0 || touches(child, rest))
}

export function union(sets: readonly (FieldSet | undefined)[]): FieldSet {
  const present = sets.filter((set) => set !== undefined)
  const members = new Set(present.flatMap((set) => Object.keys(set)))
  return Object.fromEntries(
    [...members].map((member) => {
      const children = present.map((set) => set[member])
      const merged = union(children)
      const isMemberItself = children.some((child) => child && Object.keys(child).length === 0)
      return [member, isMemberItself && Object.keys(merged).length ? { '.': {}, ...merged } : merged]
    }),
  )
}

export function without(set: FieldSet, [member, ...rest]: readonly string[]): FieldSet {
  const { [member ?? '']: child, ...others } = set
  if (!child || member === undefined) return set
  if (rest.length === 0) return others
  if (!subset(child, rest)) return set
  const left = without(child, rest)
  if (Object.keys(left).length === 0) return others
  return { ...others, [member]: membersOf(left).length ? left : {} }
}

/** The set that has a value whole, at the end of the members. */
export function setOf(members: readonly string[], value: unknown): FieldSet {
  const fields = isRecord(value) ? Object.entries(value).map(([key, child]) => [`f:${key}`, setOf([], child)]) : []
  const whole = Object.fromEntries(fields.length ? [['.', {}], ...fields] : []) as FieldSet
  return members.reduceRight<FieldSet>((inner, member) => ({ [member]: inner }), whole)
}

/** The managers that own a part of an object, or something inside it. */
export function managersOf(object: KubeObject, steps: Steps): string[] {
  const entries = managedEntries(object)
  const members = membersTo(union(entries.map(({ fieldsV1 }) => fieldsV1)), object, steps)
  return [...new Set(entries.filter(({ fieldsV1 }) => touches(fieldsV1, members)).map(({ manager }) => manager))]
}
