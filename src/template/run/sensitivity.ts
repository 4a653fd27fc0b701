// Follows what a render computes from the results of sensitive functions. It follows data and not control: text that
// an `if` merely chooses is the author's own. Where it is unsure, it says sensitive.
import { spend } from '../budget.js'
import { Dict, List, type Value } from '../values/value.js'

/** The maps and lists in a value. Those that were never read have no parts that anything else could share. */
export function* collectionsIn(root: Value): Generator<Dict | List> {
  const seen = new Set<Dict | List>()
  if (root instanceof Dict || root instanceof List) seen.add(root)
  for (const collection of seen) {
    yield collection
    if (!collection.isLoaded) continue
    for (const part of collection instanceof Dict ? collection.entries.values() : collection.items) {
      spend(0.25)
      if (part instanceof Dict || part instanceof List) seen.add(part)
    }
  }
}

export class Sensitivity {
  /** Whether what is being computed depends on a sensitive value. It is false between statements. */
  current = false
  /** Maps that were changed with a sensitive value. Any number of variables may lead to one. */
  private changed: WeakSet<Dict | List> | undefined

  /** Notes the use of a variable or of dot. */
  read(value: Value, isSensitive: boolean): void {
    this.current ||= isSensitive
    if (this.current || !this.changed) return
    for (const collection of collectionsIn(value)) {
      if (!this.changed.has(collection)) continue
      this.current = true
      return
    }
  }

  /** Notes that a function has changed a map in place. */
  wrote(map: Value): void {
    if (this.current) for (const collection of collectionsIn(map)) (this.changed ??= new WeakSet()).add(collection)
  }

  /** Ends a statement's pipeline, and says whether its value is sensitive. */
  take(): boolean {
    const { current } = this
    this.current = false
    return current
  }
}
