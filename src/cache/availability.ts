import { ApiError } from '../core/errors.js'
import { type Deferred, abortable, deferred } from '../core/signals.js'
import { isDefinitive } from './watch-plan.js'

function sameFailure(left: Error, right: Error): boolean {
  return left.name === right.name && (left as ApiError).code === (right instanceof ApiError ? right.code : undefined)
}

/**
 * Whether a watch can answer reads: not yet, yes, or no and why. Once synced it goes on answering while the server is
 * out of reach, but not once it is refused. Each change returns whether past readers must look again.
 */
export class Availability {
  synced = false
  error: Error | undefined
  private waiting: Deferred<void> | undefined
  private abandoned = false

  get settled(): boolean {
    return this.synced || this.error !== undefined
  }

  /** Resolves once there is data or a reason why not. */
  async settle(signal: AbortSignal | undefined): Promise<void> {
    if (this.settled) return
    try {
      await abortable((this.waiting ??= deferred()).promise, signal)
    } catch (error) {
      this.abandoned = true
      throw error
    }
  }

  /** Throws the reason why reads cannot be answered, if there is one. */
  assertUsable(): void {
    if (!this.synced && this.error) throw this.error
  }

  succeed(): boolean {
    const news = !this.synced && (this.error !== undefined || this.abandoned)
    this.set(true, undefined)
    return news
  }

  fail(error: Error, definitive = isDefinitive(error)): boolean {
    const news = this.synced ? definitive : this.error ? !sameFailure(this.error, error) : this.abandoned
    this.set(this.synced && !definitive, error)
    return news
  }

  private set(synced: boolean, error: Error | undefined): void {
    this.synced = synced
    this.error = error
    this.abandoned = false
    this.waiting?.resolve()
    this.waiting = undefined
  }
}
