import { stringifyExactly } from './exact-numbers.js'
import { isRecord } from './json.js'
import { ensure } from './maps.js'

/** What tells an item of a list from the others: some of its fields, or under the name `''` its whole value. */
export type ItemKey = Readonly<Record<string, unknown>>

/** The keys of one list have the same few fields. A server that says otherwise could make each look-up slow. */
const MAX_SHAPES = 16

function sortKeys(_: string, value: unknown): unknown {
  return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value
}

/** The same text for equal JSON data, whatever the order of its keys. Stored digests depend on it. */
export function sortedJson(value: unknown): string {
  return stringifyExactly(value, typeof value === 'object' ? sortKeys : undefined)
}

function textOf(item: ItemKey, fields: readonly string[]): string {
  return fields.map((field) => sortedJson(item[field])).join()
}

interface Shape<Label> {
  readonly fields: readonly string[]
  readonly keys: [Label, ItemKey][]
  /** By which of the fields an item has, and then by their values. */
  readonly tables: Map<string, Map<string, Label[]>>
}

/**
 * Finds the keys that an item fits, in a time that does not grow with their number. An item may leave out a part of a
 * key that the server defaults, such as a port's protocol.
 */
export class KeyIndex<Label> {
  private readonly shapes = new Map<string, Shape<Label>>()

  constructor(keys: Iterable<[Label, ItemKey]>) {
    for (const entry of keys) {
      const fields = Object.keys(entry[1])
      const name = fields.join()
      if (!this.shapes.has(name) && this.shapes.size < MAX_SHAPES)
        this.shapes.set(name, { fields, keys: [], tables: new Map() })
      this.shapes.get(name)?.keys.push(entry)
    }
  }

  /** The labels of the keys. Items that fit alike get the very same array. */
  find(item: unknown): readonly Label[] {
    let found: readonly Label[] = []
    for (const shape of this.shapes.values()) {
      const labels = shape.fields[0] === '' ? findIn(shape, { '': item }) : isRecord(item) && findIn(shape, item)
      if (labels) found = found.length > 0 ? [...found, ...labels] : labels
    }
    return found
  }

  /** The position of the first item that fits each key. */
  positionsIn(list: readonly unknown[]): Map<Label, number> {
    const positions = new Map<Label, number>()
    const seen = new Set<readonly Label[]>()
    list.forEach((item, at) => {
      const labels = this.find(item)
      if (seen.has(labels)) return
      seen.add(labels)
      for (const label of labels) if (!positions.has(label)) positions.set(label, at)
    })
    return positions
  }
}

function findIn<Label>({ fields, keys, tables }: Shape<Label>, item: ItemKey): Label[] | undefined {
  const given = fields.filter((field) => field === '' || item[field] != null)
  let table = tables.get(given.join())
  if (!table) {
    if (tables.size >= MAX_SHAPES) return undefined
    tables.set(given.join(), (table = new Map<string, Label[]>()))
    for (const [label, key] of keys) ensure(table, textOf(key, given), () => []).push(label)
  }
  return table.get(textOf(item, given))
}
