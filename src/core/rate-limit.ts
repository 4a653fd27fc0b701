import type { Clock } from './clock.js'
import { ConfigError } from './errors.js'

export interface RateLimit {
  readonly perSecond: number
  /** How many may go at once after a quiet time. */
  readonly burst: number
}

/** Keeps rounding from leaving a wait too short for a clock to pass. */
const TOLERANCE_MS = 1e-6

export class TokenBucket {
  private readonly intervalMs: number
  private readonly aheadMs: number
  private bookedUntil = -Infinity

  constructor(
    { perSecond, burst }: RateLimit,
    private readonly clock: Clock,
  ) {
    if (!(perSecond > 0)) throw new ConfigError('rateLimit.perSecond must be above 0')
    if (!(burst >= 0)) throw new ConfigError('rateLimit.burst must be a number from 0')
    this.intervalMs = 1000 / perSecond
    this.aheadMs = (Math.max(burst, 1) - 1) * this.intervalMs
  }

  /** Until the next slot. */
  get waitMs(): number {
    return Math.max(Math.ceil(this.bookedUntil - this.clock.monotonic() - this.aheadMs - TOLERANCE_MS), 0)
  }

  /** Books the next slot, and returns how long to wait for it. */
  book(): number {
    const { waitMs } = this
    this.bookedUntil = Math.max(this.bookedUntil, this.clock.monotonic()) + this.intervalMs
    return waitMs
  }
}
