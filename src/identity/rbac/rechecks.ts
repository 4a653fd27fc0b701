import type { Clock } from '../../core/clock.js'

const FIRST_MS = 25
const SOON_MS = 350
const LAST_MS = 2500

/**
 * Turns changes of rights into a few rechecks: one at once, and two later because the authorizer can trail the event.
 * However fast changes come, rechecks are at least a third of a second apart.
 */
export class Rechecks {
  /** `undefined` stands for all namespaces. */
  private readonly namespaces = new Set<string | undefined>()
  private cancel: (() => void) | undefined
  private left = 0

  constructor(
    private readonly clock: Clock,
    private readonly recheck: (namespace: string | undefined) => void,
  ) {}

  /** Whether a change has yet to be followed by its first recheck. */
  get isDue(): boolean {
    return this.left === 3
  }

  request(namespace: string | undefined): void {
    this.namespaces.add(namespace)
    const waitingLong = this.left === 1
    if (this.left === 0 || waitingLong) this.schedule(waitingLong ? SOON_MS : FIRST_MS)
    this.left = 3
  }

  stop(): void {
    this.cancel?.()
    this.left = 0
  }

  private schedule(ms: number): void {
    this.cancel?.()
    this.cancel = this.clock.after(ms, () => {
      const namespaces = this.namespaces.has(undefined) ? [undefined] : [...this.namespaces]
      if (--this.left > 0) this.schedule(this.left === 1 ? LAST_MS : SOON_MS)
      else this.namespaces.clear()
      namespaces.forEach((namespace) => this.recheck(namespace))
    })
  }
}
