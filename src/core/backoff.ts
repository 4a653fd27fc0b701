export interface Backoff {
  readonly initialMs: number
  readonly maxMs: number
}

/**
 * The wait after the given number of failures in a row, counted from 1.
 *
 * @example
 * const requeueAfterMs = backoffMs({ initialMs: 1000, maxMs: 30_000 }, failures)
 */
export function backoffMs({ initialMs, maxMs }: Backoff, failures: number): number {
  return Math.min(initialMs * 2 ** (failures - 1), maxMs)
}

/** Scales a wait by a random factor between the bounds, so that peers do not act in step. */
export function jitter(ms: number, lowest: number, highest: number): number {
  return ms * (lowest + Math.random() * (highest - lowest))
}
