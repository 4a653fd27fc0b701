// A list's key need not be all that is unique in it. Ports go by number, so when somebody changes the number of the
// port `http`, an apply finds two ports of that name. Forcing a draft must replace the other's item, as it would a field.
import type { ApiError, StatusCause } from '../../core/errors.js'
import type { FieldSet, ManagedEntry } from '../../core/managed-fields.js'
import { managedEntries, membersOf, membersTo, stepsTo, subset, union } from '../../core/managed-fields.js'
import type { KubeObject } from '../../core/object.js'
import { childOf, valueAt } from '../../core/pointer.js'
import type { Body } from './draft.js'
import { followAll } from './field-paths.js'
import { withSoleOwner } from './handover.js'

function displacedBy(
  { field = '', reason = '' }: StatusCause,
  body: Body,
  stored: KubeObject,
  all: FieldSet,
): string[][] {
  const [, path = '', name = ''] = /^(.+)\[\d+\]\.(\w+)$/.exec(field) ?? []
  const isNameless = reason === 'FieldValueRequired' && `${path}.${name}` === 'spec.ports.name'
  const steps =
    name && (isNameless || reason === 'FieldValueDuplicate') ? followAll([path], stored).get(path) : undefined
  if (!steps) return []
  const members = membersTo(all, stored, steps)
  const drafted = members.reduce<unknown>(
    (part, member) => childOf(part, stepsTo([member], part).get(member) ?? -1),
    body,
  )
  if (members.length < steps.length || !Array.isArray(drafted)) return []
  const [list, items] = [valueAt(stored, steps), membersOf(subset(all, members) ?? {})]
  const ours = stepsTo(items, drafted)
  // A Service's sole port may go without a name, and the server then misses the names of both.
  const valueIn = (item: unknown): unknown => childOf(item, name) || (isNameless ? '' : item)
  const values = new Set(drafted.map(valueIn))
  // A draft that is invalid by itself displaces nothing.
  if (values.size < drafted.length || (values.has('') && drafted.length > 1)) return []
  return [...stepsTo(items, list)].flatMap(([item, at]) =>
    !ours.has(item) && values.has(valueIn(childOf(list, at))) ? [[...members, item]] : [],
  )
}

/** `managedFields` in which such items are ours alone, if they explain the whole error. No value changes. */
export function withDisplacedItems(
  body: Body,
  stored: KubeObject,
  { causes }: ApiError,
  fieldManager: string,
): ManagedEntry[] | undefined {
  const entries = managedEntries(stored)
  const all = union(entries.map(({ fieldsV1 }) => fieldsV1))
  const distinct = new Map(
    causes.map((cause) => [`${cause.reason} ${cause.field?.replace(/\d+\]\.(\w+)$/, '$1')}`, cause]),
  )
  const displaced = [...distinct.values()].map((cause) => displacedBy(cause, body, stored, all))
  if (displaced.some((items) => items.length === 0)) return undefined
  return withSoleOwner(entries, displaced.flat(), body, fieldManager)
}
