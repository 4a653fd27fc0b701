// When a draft drops an object or an item, another manager's field in it keeps it alive without ours, such as a CRD's
// `conversion` with nothing but a `caBundle`. The server then refuses what is left.
import type { ApiError } from '../../core/errors.js'
import type { FieldSet, ManagedEntry } from '../../core/managed-fields.js'
import { applyEntry, managedEntries, membersOf, stepsTo, subset, union } from '../../core/managed-fields.js'
import type { KubeObject } from '../../core/object.js'
import { childOf } from '../../core/pointer.js'
import type { Body } from './draft.js'
import { withSoleOwner } from './handover.js'

/** The members that lead to each outermost part which we own something of, and the draft lacks. */
function droppedParts(own: FieldSet, draft: unknown, members: readonly string[]): string[][] {
  const steps = stepsTo(membersOf(own), draft)
  return membersOf(own).flatMap((member) => {
    const step = steps.get(member)
    const child = step === undefined ? undefined : childOf(draft, step)
    return child === undefined ? [[...members, member]] : droppedParts(own[member] ?? {}, child, [...members, member])
  })
}

/** Without the indexes, which are those of the merged list. */
function pathOf(members: readonly string[]): string {
  return members.map((member) => (member.startsWith('f:') ? `.${member.slice(2)}` : '[]')).join('')
}

/**
 * The dropped part around a missing field. In a list that is only the item whose field was ours alone, since the other
 * items are others' to keep.
 */
function partLacking(field: string, members: string[], own: FieldSet, others: FieldSet): string[][] {
  const [path, ours] = [pathOf(members), subset(own, members) ?? {}]
  if (!subset(others, members) || !field.startsWith(path) || !/^[.[]/.test(field.slice(path.length))) return []
  const rest = field.slice(path.length)
  if (rest.startsWith('[') || rest.includes('[]'))
    return membersOf(ours).flatMap((member) => partLacking(field, [...members, member], own, others))
  const inside = rest
    .split('.')
    .slice(1)
    .map((name) => `f:${name}`)
  const isItem = !members.at(-1)?.startsWith('f:')
  return !isItem || (subset(ours, inside) && !subset(others, [...members, ...inside])) ? [members] : []
}

/** `managedFields` in which such remains are ours alone, so that the next apply removes them. No value changes. */
export function withDroppedParents(
  body: Body,
  stored: KubeObject,
  { causes }: ApiError,
  fieldManager: string,
): ManagedEntry[] | undefined {
  const entries = managedEntries(stored)
  const ownEntry = applyEntry(entries, fieldManager)
  const own = ownEntry?.fieldsV1 ?? {}
  const others = union(entries.filter((entry) => entry !== ownEntry).map(({ fieldsV1 }) => fieldsV1))
  const missing = causes.filter(({ reason }) => reason === 'FieldValueRequired')
  const fields = new Set(missing.map(({ field = '' }) => `.${field.replaceAll(/\[\d+\]/g, '[]')}`))
  const parts = droppedParts(own, body, []).flatMap((members) =>
    // The whole spec is never dropped on purpose.
    members.length < 2 ? [] : [...fields].flatMap((field) => partLacking(field, members, own, others)),
  )
  return withSoleOwner(entries, parts, body, fieldManager)
}
