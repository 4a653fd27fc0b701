import { isRecord, type JsonObject, jsonEqual } from '../../core/json.js'

/** A field that does not come back from another version as it went. An absent value is `undefined`. */
export interface Loss {
  readonly path: readonly string[]
  /** What the field held. */
  readonly value?: unknown
  /** What comes back in its place. If something else comes back, the field was edited in the other version. */
  readonly returned?: unknown
}

const own = (record: JsonObject, key: string): unknown => (Object.hasOwn(record, key) ? record[key] : undefined)

const keysOf = (...records: JsonObject[]): string[] => [...new Set(records.flatMap((record) => Object.keys(record)))]

/** The fields in which the result of a round trip differs from the original. A list counts as one field. */
export function lossesOf(value: unknown, returned: unknown, path: readonly string[] = []): Loss[] {
  if (!isRecord(value) || !isRecord(returned)) return jsonEqual(value, returned) ? [] : [{ path, value, returned }]
  return keysOf(value, returned).flatMap((key) => lossesOf(own(value, key), own(returned, key), [...path, key]))
}

/** Puts a lost field back, unless it was edited or whatever held it was removed. */
export function restore(root: JsonObject, { path: [key = '', ...rest], value, returned }: Loss): JsonObject {
  const current = own(root, key)
  if (rest.length === 0) return withField(root, key, merge(value, returned, current))
  return isRecord(current) ? withField(root, key, restore(current, { path: rest, value, returned })) : root
}

function withField(record: JsonObject, key: string, value: unknown): JsonObject {
  return Object.fromEntries(Object.entries({ ...record, [key]: value }).filter(([, each]) => each !== undefined))
}

/** The original, with the edits that lead from `returned` to `edited`. */
function merge(original: unknown, returned: unknown, edited: unknown): unknown {
  if (jsonEqual(returned, edited)) return original
  if (Array.isArray(original) && Array.isArray(returned) && Array.isArray(edited)) {
    return mergeLists(original, returned, edited)
  }
  if (!isRecord(edited)) return edited
  // What was lost whole, and has now been given a part, keeps its other parts.
  const before = returned ?? {}
  if (!isRecord(original) || !isRecord(before)) return edited
  const fields = keysOf(original, edited).map((key) => [
    key,
    merge(own(original, key), own(before, key), own(edited, key)),
  ])
  return Object.fromEntries(fields.filter(([, field]) => field !== undefined))
}

function mergeLists(original: unknown[], returned: unknown[], edited: unknown[]): unknown[] {
  const origins = align(returned, original, true)
  const merged = align(edited, returned, edited.length === returned.length).map((at, index) => {
    const origin = origins[at] ?? -1
    return origin < 0 ? edited[index] : merge(original[origin], returned[at], edited[index])
  })
  // Nobody can have removed an item that the other version does not show.
  for (const [index, item] of original.entries()) {
    if (!origins.includes(index) && !merged.some((other) => isSameItem(item, other))) merged.splice(index, 0, item)
  }
  return merged
}

const nameOf = (item: unknown): unknown => (isRecord(item) ? item.name : undefined)

const isSameItem = (a: unknown, b: unknown): boolean =>
  nameOf(a) === undefined ? jsonEqual(a, b) : nameOf(a) === nameOf(b)

/**
 * For each item, the index of its counterpart among `others`, or -1. An item with a `name` is known by that, so that a
 * replacement inherits nothing. Any other is known by its value or, failing that and if `byPosition`, by its place.
 */
function align(items: unknown[], others: unknown[], byPosition: boolean): number[] {
  const free = new Set(others.keys())
  const take = (matches: (index: number) => boolean): number => {
    for (const index of free) if (matches(index) && free.delete(index)) return index
    return -1
  }
  const known = items.map((item) => take((index) => isSameItem(item, others[index])))
  return known.map((found, at) =>
    found < 0 && byPosition && nameOf(items[at]) === undefined ? take((index) => index === at) : found,
  )
}
