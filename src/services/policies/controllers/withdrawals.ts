// A replica whose root is no longer placed on its cluster is withdrawn only once that has lasted, and the server has
// confirmed it. The waits are kept in memory, so a restart or a handover begins them again.
import type { Proof } from '../../../core/deletion.js'
import { ensure } from '../../../core/maps.js'
import type { Clock, KubeObject } from '../../../index.js'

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

/** The roots of a namespace often lose a cluster together, and share one confirmation for this long. */
const SHARED_MS = 250
const RETRY_MS = 2000

export class Withdrawals {
  /** By the root's UID, and then by cluster. */
  private readonly waits = new Map<string, Map<string, Wait>>()
  private readonly confirmations = new Map<string, { readonly result: Promise<Confirmation>; expiresAt: number }>()

  constructor(
    readonly delayMs: number,
    private readonly clock: Clock,
    private readonly confirmNow: Confirm,
  ) {}

  /** For a root that has gone, or whose placement has been out of sight. */
  forget(root: string): void {
    this.waits.delete(root)
  }

  placed(root: string, targets: readonly { readonly cluster: string }[]): void {
    const waits = this.waits.get(root)
    if (waits) for (const { cluster } of targets) waits.delete(cluster)
  }

  isDue(root: string, cluster: string): boolean {
    return this.waits.get(root)?.get(cluster)?.isDue === true
  }

  /** Asks the server if a wait is over. Call it before reading the placement, so that the read is no older. */
  async confirm({ metadata }: KubeObject, signal: AbortSignal): Promise<Confirmation | undefined> {
    const { uid, namespace = '' } = metadata
    const startedAt = this.clock.monotonic()
    const waits = [...(this.waits.get(uid)?.values() ?? [])]
    if (!waits.some(({ since, isDue }) => !isDue && since + this.delayMs <= startedAt)) return undefined
    for (const [key, { expiresAt }] of this.confirmations) if (expiresAt <= startedAt) this.confirmations.delete(key)
    return ensure(this.confirmations, namespace, () => {
      const result = this.confirmNow(namespace, signal).then((proof) => {
        shared.expiresAt = this.clock.monotonic() + (proof === true ? SHARED_MS : RETRY_MS)
        return { startedAt, proof }
      })
      const shared = { result, expiresAt: Infinity }
      return shared
    }).result
  }

  /** `unplaced` are all the clusters that have a replica of the root and should not. */
  review(root: string, unplaced: readonly string[], confirmation: Confirmation | undefined): Withdrawal {
    const now = this.clock.monotonic()
    const earlier = this.waits.get(root)
    const waits = new Map(unplaced.map((cluster) => [cluster, earlier?.get(cluster) ?? { since: now, isDue: false }]))
    if (waits.size > 0) this.waits.set(root, waits)
    else this.waits.delete(root)

    const doubt = confirmation?.proof === true ? undefined : confirmation?.proof
    const confirmedUntil = confirmation?.proof === true ? confirmation.startedAt : -Infinity
    const due = new Map<string, number>()
    const kept: string[] = []
    let next = Infinity
    for (const [cluster, wait] of waits) {
      const endsAt = wait.since + this.delayMs
      wait.isDue ||= earlier?.has(cluster) === true && endsAt <= confirmedUntil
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
