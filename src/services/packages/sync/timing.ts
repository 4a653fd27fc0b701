import { backoffMs, parseDuration, toError } from '../../../index.js'
import { PackageError } from '../errors.js'

export const SHORTEST_SYNC_PERIOD_MS = 30_000
const JITTER_MS = 5000

export function syncPeriodMs(
  syncPeriod: string | undefined,
  { defaultMs = 0, minimumMs = SHORTEST_SYNC_PERIOD_MS }: { defaultMs?: number; minimumMs?: number } = {},
): number {
  try {
    return Math.max(syncPeriod ? parseDuration(syncPeriod) : defaultMs, minimumMs)
  } catch (error) {
    throw new PackageError(`spec.syncPeriod: ${toError(error).message}`)
  }
}

/** The wait before the next sync. `random` is between 0 and 1. */
export function nextSyncInMs(periodMs: number, failures: number, random: number): number {
  return failures > 0
    ? backoffMs({ initialMs: 2000, maxMs: periodMs }, failures)
    : periodMs + Math.round(random * JITTER_MS)
}
