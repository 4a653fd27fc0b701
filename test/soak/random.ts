import { createHash } from 'node:crypto'

/** A repeatable stream of choices. Each name has its own, so that one lane's pace never changes another's choices. */
export class Random {
  private drawn = 0

  constructor(
    private readonly seed: number,
    private readonly name: string,
  ) {}

  /** From 0 up to, but not including, 1. */
  next(): number {
    return createHash('sha256').update(`${this.seed}/${this.name}/${this.drawn++}`).digest().readUInt32BE() / 2 ** 32
  }

  /** Both ends are included. */
  between(min: number, max: number): number {
    return min + Math.floor(this.next() * (max - min + 1))
  }

  chance(probability: number): boolean {
    return this.next() < probability
  }

  pick<T>(items: readonly T[]): T {
    const item = items[this.between(0, items.length - 1)]
    if (item === undefined) throw new RangeError('there is nothing to pick from')
    return item
  }

  weighted<T>(choices: readonly (readonly [weight: number, item: T])[]): T {
    return this.pick(choices.flatMap(([weight, item]) => Array<T>(weight).fill(item)))
  }

  subset<T>(items: readonly T[]): T[] {
    return items.filter(() => this.chance(0.5))
  }
}
