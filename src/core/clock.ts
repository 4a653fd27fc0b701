export const ON_WORK = Symbol('onWork')

/** A run, as a clock sees it. */
export interface Work {
  readonly key: object
  readonly lifetime: {
    readonly hasEnded: boolean
    /** Rises whenever it gets on. */
    readonly progress: number
    /** Those that await the API server. */
    readonly calls: { readonly size: number }
  }
  readonly ended: Promise<unknown>
}

/** The source of time. Tests pass `createManualClock()` from `kube-deputy/testing`. */
export interface Clock {
  /** Milliseconds since the epoch, for timestamps and expiry dates. It can jump. */
  now(): number
  /** Milliseconds from an arbitrary start, for measuring. It never jumps. */
  monotonic(): number
  /**
   * Calls back once after `ms`, and returns the function that cancels the call.
   *
   * @example
   * const cancel = clock.after(1000, () => console.log('a second later'))
   */
  after(ms: number, callback: () => void): () => void
  /** The library's own. It tells a manual clock of each run that starts. */
  readonly [ON_WORK]?: (work: Work) => void
}

// Node fires a longer timer at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1

/**
 * Real time, which is the default of every `clock` option.
 *
 * @example
 * const cancel = systemClock.after(1000, () => console.log('a second later'))
 */
export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after(ms, callback) {
    let timer: NodeJS.Timeout
    const arm = (left: number): void => {
      timer =
        left > LONGEST_TIMER_MS
          ? setTimeout(arm, LONGEST_TIMER_MS, left - LONGEST_TIMER_MS)
          : setTimeout(callback, Math.max(left, 0))
    }
    arm(ms)
    return () => clearTimeout(timer)
  },
}

/** Resolves after `ms`, or rejects with the signal's reason. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted()
    const abort = (): void => {
      cancel()
      reject(signal?.reason)
    }
    const cancel = clock.after(ms, () => {
      signal?.removeEventListener('abort', abort)
      resolve()
    })
    signal?.addEventListener('abort', abort, { once: true })
  })
}
