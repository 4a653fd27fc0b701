import type { Clock } from '../../core/clock.js'
import type { Ledger } from '../../tenancy/index.js'
import { Dependency } from '../../tracking/dependencies.js'

/** Trying again may mean loading up to the limit again. */
export const RETRY_MS = 60_000
const MAX_BYTES_IN_A_SCOPE = 1 << 20

/**
 * Bounds what is kept for reads that have failed: a closed watch, which makes the next read of it fail at once, or a
 * wait for a kind. Tenants can name any number of either. Past the bound, reads share one timer and keep nothing else.
 */
export class FailedReads {
  private readonly bytes = new Map<string, number>()
  private timer: Dependency | undefined

  isFull(scope: string): boolean {
    return (this.bytes.get(scope) ?? 0) >= MAX_BYTES_IN_A_SCOPE
  }

  /** Returns the function that ends the count, which must be called once. */
  count(scope: string, bytes: number): () => void {
    const add = (change: number): void => {
      const total = (this.bytes.get(scope) ?? 0) + change
      if (total) this.bytes.set(scope, total)
      else this.bytes.delete(scope)
    }
    add(bytes)
    return () => add(-bytes)
  }

  /** Tells its dependents to try again within a minute. The caller must hold it at once. */
  retry(clock: Clock): Dependency {
    if (this.timer) return this.timer
    const end = (): void => {
      cancel()
      if (this.timer === timer) this.timer = undefined
    }
    const timer = (this.timer = new Dependency(end))
    const cancel = clock.after(RETRY_MS, () => {
      end()
      timer.publish()
    })
    return timer
  }
}

const byLedger = new WeakMap<Ledger, FailedReads>()

/** All identities of a manager share one, as they do the ledger. */
export function failedReadsOf(ledger: Ledger): FailedReads {
  return byLedger.get(ledger) ?? (byLedger.set(ledger, new FailedReads()).get(ledger) as FailedReads)
}
