import { type Clock, ON_WORK } from '../core/clock.js'
import { ConfigError } from '../core/errors.js'
import { StartedRuns } from './started-runs.js'

export interface ManualClock extends Clock {
  /**
   * Moves time on, firing timers in order. The runs that start meanwhile take no time: each is awaited, unless it
   * hangs. Other I/O is not awaited.
   *
   * @example
   * await clock.advance(60_000)
   */
  advance(ms: number): Promise<void>
  /**
   * Sets the date alone, as a time correction does. No timer fires.
   *
   * @example
   * clock.setNow(Date.parse('2030-01-01'))
   */
  setNow(epochMs: number): void
  /** The timers that have neither fired nor been cancelled. */
  readonly pending: number
}

export interface ManualClockOptions {
  /** The starting date, in milliseconds since the epoch. Default: the real one, which real tokens agree with. */
  readonly now?: number | undefined
}

interface Timer {
  readonly due: number
  readonly callback: () => void
}

/**
 * A clock that moves only when told to.
 *
 * @example
 * const clock = createManualClock()
 * const manager = createManager({ name: 'mirror', client, clock })
 * await clock.advance(60_000)
 */
export function createManualClock({ now = Date.now() }: ManualClockOptions = {}): ManualClock {
  const timers = new Set<Timer>()
  let origin = now
  let elapsed = 0
  let target = 0
  let advancing = 0
  const runs = new StartedRuns()

  const nextDue = (): Timer | undefined => {
    let next: Timer | undefined
    for (const timer of timers) if (timer.due <= target && (!next || timer.due < next.due)) next = timer
    return next
  }

  return {
    now: () => origin + elapsed,
    monotonic: () => elapsed,
    after(ms, callback) {
      const timer = { due: elapsed + Math.max(ms, 0), callback }
      timers.add(timer)
      return () => void timers.delete(timer)
    },
    async advance(ms) {
      if (!Number.isFinite(ms) || ms < 0) throw new ConfigError(`cannot advance by ${ms} ms; give zero or more`)
      target += ms
      advancing++
      try {
        await runs.ended()
        for (let timer = nextDue(); timer; timer = nextDue()) {
          timers.delete(timer)
          elapsed = timer.due
          timer.callback()
          await runs.ended()
        }
        elapsed = target
      } finally {
        if (--advancing === 0) runs.clear()
      }
    },
    [ON_WORK](work) {
      if (advancing > 0) runs.add(work, elapsed)
    },
    setNow(epochMs) {
      origin = epochMs - elapsed
    },
    get pending() {
      return timers.size
    },
  }
}
