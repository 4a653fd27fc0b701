import { backoffMs } from '../../core/backoff.js'
import { ApiError, UnknownKindError, hasCode, isRefusal } from '../../core/errors.js'

const BACKOFF = { initialMs: 800, maxMs: 30_000 }
const UNKNOWN_KIND_RETRY_MS = 5000

/** Whether an error says that the data may not or cannot be had, rather than that the server is out of reach. */
export function isDefinitive(error: unknown): boolean {
  return isRefusal(error) || error instanceof UnknownKindError || hasCode(error, 400, 404, 405, 422)
}

/** Whether a watch that failed like this can resume from its version, without a list. */
export function canResume(error: unknown): boolean {
  return error instanceof ApiError ? error.code === 429 : !isDefinitive(error)
}

/** The wait after so many failures in a row. `random`, from 0 to 1, keeps peers from acting in step. */
export function retryDelayMs(error: unknown, failures: number, pollIntervalMs: number, random: number): number {
  const delayMs = backoffMs(BACKOFF, failures) * (1 + random)
  if (error instanceof UnknownKindError) return Math.min(delayMs, UNKNOWN_KIND_RETRY_MS)
  if (isRefusal(error)) return Math.min(delayMs, pollIntervalMs * (0.8 + 0.2 * random))
  return Math.max(delayMs, (error instanceof ApiError && error.retryAfterMs) || 0)
}
