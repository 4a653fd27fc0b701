import type { Clock } from '../../core/clock.js'

/** A token bucket. Each call books the next slot and returns how long to wait for it. */
export function createRateLimit(perSecond: number, burst: number, clock: Clock): () => number {
  const intervalMs = 1000 / perSecond
  let bookedUntil = -Infinity
  return () => {
    const now = clock.monotonic()
    bookedUntil = Math.max(bookedUntil, now) + intervalMs
    return Math.max(bookedUntil - now - Math.max(burst, 1) * intervalMs, 0)
  }
}
