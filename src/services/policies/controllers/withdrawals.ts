// A replica whose root is no longer placed on its cluster is withdrawn only once that has lasted, and the server has
// confirmed it. The waits are kept in memory, so a restart or a handover begins them again.
import type { Clock, Proof } from '../../../index.js'

/** Resolves to whether the cache shows a namespace's placement as the server does. It never rejects. */
export type Confirm = (namespace: string, signal: AbortSignal) => Promise<Proof>

export interface Confirmation {
  readonly startedAt: number
  readonly proof: Proof
}

export interface Withdrawal {
  /** By cluster, when its wait began. */
  readonly due: ReadonlyMap<string, number>
  readonly kept: readonly string[]
  /** Why a wait that is over has not ended in a withdrawal. */
  readonly doubt: string | undefined
  readonly requeueAfterMs: number | undefined
}

interface Wait {
  readonly since: number
  isDue: boolean
}

/** Those of one root, by cluster. They are cleared whenever its placement is out of sight. */
export type Waits = Map<string, Wait>

/** The roots of a namespace often lose a cluster together, and share one confirmation for this long. */
const SHARED_MS = 250
const RETRY_MS = 2000

export class Withdrawals {
  private readonly confirmations = new Map<string, { readonly result: Promise<Confirmation>; expiresAt: number }>()

  constructor(
    readonly delayMs: number,
    private readonly clock: Clock,
    private readonly confirmNow: Confirm,
  ) {}

  /** Asks the server if a wait is over. Call it before reading the placement, so that the read is no older. */
  async confirm(waits: Waits, namespace: string, signal: AbortSignal): Promise<Confirmation | undefined> {
    const startedAt = this.clock.monotonic()
    if (![...waits.values()].some(({ since, isDue }) => !isDue && since + this.delayMs <= startedAt)) return undefined
    for (const [key, { expiresAt }] of this.confirmations) if (expiresAt <= startedAt) this.confirmations.delete(key)
    const known = this.confirmations.get(namespace)
    if (known) return known.result
    const result = this.confirmNow(namespace, signal).then((proof) => {
      shared.expiresAt = this.clock.monotonic() + (proof === true ? SHARED_MS : RETRY_MS)
      return { startedAt, proof }
    })
    const shared = { result, expiresAt: Infinity }
    this.confirmations.set(namespace, shared)
    return result
  }

  /** `unplaced` are all the clusters that have a replica of the root and should not. */
  review(waits: Waits, unplaced: readonly string[], confirmation: Confirmation | undefined): Withdrawal {
    const now = this.clock.monotonic()
    const earlier = new Map(waits)
    waits.clear()
    for (const cluster of unplaced) waits.set(cluster, earlier.get(cluster) ?? { since: now, isDue: false })

    const doubt = confirmation?.proof === true ? undefined : confirmation?.proof
    const confirmedUntil = confirmation?.proof === true ? confirmation.startedAt : -Infinity
    const due = new Map<string, number>()
    const kept: string[] = []
    let next = Infinity
    for (const [cluster, wait] of waits) {
      const endsAt = wait.since + this.delayMs
      wait.isDue ||= earlier.has(cluster) && endsAt <= confirmedUntil
      if (wait.isDue) {
        due.set(cluster, wait.since)
      } else {
        kept.push(cluster)
        next = Math.min(next, endsAt)
      }
    }
    const leastMs = doubt ? RETRY_MS : confirmation ? SHARED_MS : 1
    return {
      due,
      kept: kept.sort(),
      doubt,
      requeueAfterMs: kept.length > 0 ? Math.max(next - now, leastMs) : undefined,
    }
  }
}
