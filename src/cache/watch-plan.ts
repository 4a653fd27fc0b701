import { backoffMs, jitter } from '../core/backoff.js'
import { ApiError, UnknownKindError, hasCode, isRefusal } from '../core/errors.js'

const BACKOFF = { initialMs: 800, maxMs: 30_000 }
const UNKNOWN_KIND_RETRY_MS = 5000

/** Failures further apart than this start the back-off afresh. */
export const BACKOFF_RESET_MS = 120_000

/** So does a watch that ran this long, or one blip a minute would soon cost a minute each. */
export const HEALTHY_MS = 10_000

/** Whether an error says that the data may not or cannot be had, rather than that the server is out of reach. */
export function isDefinitive(error: unknown): boolean {
  return isRefusal(error) || error instanceof UnknownKindError || hasCode(error, 400, 404, 405, 422)
}

/** Whether a watch that failed like this can resume from its version, without a list. */
export function canResume(error: unknown): boolean {
  return error instanceof ApiError ? error.code === 429 : !isDefinitive(error)
}

export function retryDelayMs(error: unknown, failures: number, pollIntervalMs: number): number {
  const delayMs = jitter(backoffMs(BACKOFF, failures), 1, 2)
  if (error instanceof UnknownKindError) return Math.min(delayMs, UNKNOWN_KIND_RETRY_MS)
  if (isRefusal(error)) return Math.min(delayMs, jitter(pollIntervalMs, 0.8, 1))
  return Math.max(delayMs, (error instanceof ApiError && error.retryAfterMs) || 0)
}
