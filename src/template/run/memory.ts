// Measures what a render can still reach, as a garbage collector would. Counting all that was ever built would refuse
// ordinary loops: each `append` copies its list.
import { checkMemory, sizes } from '../budget.js'
import { fromBuffer, toBuffer } from '../values/bytes.js'
import { Dict, List, Struct, type Value } from '../values/value.js'

/** V8 copies a string that is shorter than this, and otherwise points into the strings that it came from. */
const shortestView = 13

export class Census {
  private bytes = 0
  private readonly seen = new Set<List | Dict | Struct>()

  /**
   * Counts a value, and returns what to keep in its place. A string is copied, because a short one may be keeping a
   * long one alive and there is no way to tell.
   */
  keep<T extends Value>(value: T): T {
    if (typeof value === 'string') {
      this.add(sizes.text + value.length)
      return value.length < shortestView ? value : (fromBuffer(toBuffer(value)) as T)
    }
    if (value instanceof List || value instanceof Dict || value instanceof Struct) this.seen.add(value)
    else if (value) this.add(sizes.scalar)
    return value
  }

  /** Counts all that the kept values lead to. Throws as soon as the total passes the limit. */
  finish(): void {
    for (const value of this.seen) {
      if (value instanceof Struct) this.countStruct(value)
      else if (!value.isLoaded) this.add(sizes.map)
      else if (value instanceof List) this.countItems(value.items)
      else this.countEntries(value.entries)
    }
  }

  private countStruct({ fields }: Struct): void {
    this.add(sizes.map + fields.size * sizes.entry)
    for (const field of fields.values()) this.keep(field)
  }

  private countItems(items: Value[]): void {
    this.add(sizes.list + items.length * sizes.item)
    for (let at = 0; at < items.length; at++) items[at] = this.keep(items[at])
  }

  private countEntries(entries: Map<string, Value>): void {
    this.add(sizes.map + entries.size * sizes.entry)
    const [keys, values] = [[...entries.keys()], [...entries.values()]]
    entries.clear()
    for (const [at, key] of keys.entries()) entries.set(this.keep(key), this.keep(values[at]))
  }

  private add(bytes: number): void {
    checkMemory((this.bytes += bytes))
  }
}
