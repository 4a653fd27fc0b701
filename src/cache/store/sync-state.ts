import { ApiError, isRefusal } from '../../core/errors.js'
import { type Deferred, abortable, deferred } from '../../core/signals.js'
import { isDefinitive } from '../reflector/retry.js'

type State =
  /** `abandoned` once a reader has stopped waiting, and must be told when there is an answer. */
  | { readonly type: 'pending'; readonly abandoned: boolean }
  /** With an error the server is out of reach, and the last known state is served. */
  | { readonly type: 'synced'; readonly error?: Error }
  | { readonly type: 'failed'; readonly error: Error }

const PENDING: State = { type: 'pending', abandoned: false }
const SYNCED: State = { type: 'synced' }

function sameFailure(left: Error, right: Error): boolean {
  return left.name === right.name && (left as ApiError).code === (right instanceof ApiError ? right.code : undefined)
}

/** Whether those who read in one state would get another answer in the next. */
function answerDiffers(before: State, after: State): boolean {
  if (before.type === 'pending') return before.abandoned
  if (before.type === 'failed' && after.type === 'failed') return !sameFailure(before.error, after.error)
  return before.type !== after.type
}

/**
 * Whether a watch can answer reads: not yet, yes, or no and why. Once synced it goes on answering while the server is
 * out of reach, but not once it is refused. `succeed` and `fail` return whether past readers must look again.
 */
export class SyncState {
  /** Whether its answer last changed because it was refused, or no longer is. */
  involvesRefusal = false
  /** Set while what it has is known to be too old to read. Only a new list, or a failure, ends that. */
  outdated = false
  private state = PENDING
  private waiting: Deferred<void> | undefined

  get type(): State['type'] {
    return this.outdated ? 'pending' : this.state.type
  }

  get synced(): boolean {
    return this.state.type === 'synced'
  }

  get error(): Error | undefined {
    return this.state.type === 'pending' ? undefined : this.state.error
  }

  /** Resolves once there is data or a reason why not. */
  async settle(signal: AbortSignal | undefined): Promise<void> {
    try {
      while (this.type === 'pending') await abortable((this.waiting ??= deferred()).promise, signal)
    } catch (error) {
      if (this.state.type === 'pending') this.state = { type: 'pending', abandoned: true }
      throw error
    }
  }

  /** Throws the reason why reads cannot be answered, if there is one. */
  assertUsable(): void {
    if (this.state.type === 'failed') throw this.state.error
  }

  succeed(): boolean {
    return this.enter(SYNCED)
  }

  fail(error: Error, definitive = isDefinitive(error)): boolean {
    const goesOn = this.synced && !definitive && !this.outdated
    this.outdated = false
    return this.enter({ type: goesOn ? 'synced' : 'failed', error })
  }

  private enter(state: State): boolean {
    const differs = answerDiffers(this.state, state)
    if (differs) this.involvesRefusal = isRefusal(this.error) || (state.type === 'failed' && isRefusal(state.error))
    this.state = state
    this.waiting?.resolve()
    this.waiting = undefined
    return differs
  }
}
