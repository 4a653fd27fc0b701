/** A first-in, first-out set. */
export class Fifo<T> extends Set<T> {
  // A fresh iterator would rescan every slot already taken, which is quadratic.
  private cursor: Iterator<T> | undefined

  shift(): T | undefined {
    if (this.size === 0) return undefined
    const item = (this.cursor ??= this.values()).next().value as T
    this.delete(item)
    if (this.size === 0) this.cursor = undefined
    return item
  }
}
