import { shallowBytes } from '../core/memory.js'

type Part = Readonly<Record<string, unknown>>

const isPart = (value: unknown): value is Part => typeof value === 'object' && value !== null

/**
 * Measures frozen objects that share parts, and counts each shared part once. Without that, a cache of pods would be
 * charged several times what it takes. It also makes an update cost only what changed.
 */
export class Footprint {
  /** For each part that several objects have: how many, less the one that paid for it. */
  private readonly sharers = new Map<Part, number>()

  /** What an object adds. `like` must have been added, and not yet removed. */
  add(object: object, like: object | undefined): number {
    let bytes = 0
    const pending = [object, like] as (Part | undefined)[]
    while (pending.length > 0) {
      const model = pending.pop()
      const part = pending.pop() as Part
      if (part === model) {
        this.sharers.set(part, (this.sharers.get(part) ?? 0) + 1)
        continue
      }
      bytes += shallowBytes(part)
      for (const key in part) {
        const [value, other] = [part[key], model?.[key]]
        if (isPart(value)) pending.push(value, isPart(other) ? other : undefined)
      }
    }
    return bytes
  }

  /** What is freed without an object. */
  remove(object: object): number {
    let bytes = 0
    const pending = [object as Part]
    for (let part = pending.pop(); part; part = pending.pop()) {
      const sharers = this.sharers.get(part)
      if (sharers === 1) this.sharers.delete(part)
      else if (sharers) this.sharers.set(part, sharers - 1)
      if (sharers) continue
      bytes += shallowBytes(part)
      for (const value of Object.values(part)) if (isPart(value)) pending.push(value)
    }
    return bytes
  }
}
