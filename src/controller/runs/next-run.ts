import { inspect } from 'node:util'
import { type Backoff, backoffMs } from '../../core/backoff.js'
import {
  AccountNotFoundError,
  ApiError,
  ConfigError,
  InterruptedError,
  RetryError,
  TerminalError,
  isRefusal,
  isUnknownField,
} from '../../core/errors.js'
import type { RunResult, Requeue } from '../api/context.js'

/** Something that the key holds will start it again. */
export class Postponed extends InterruptedError {}

export type Outcome =
  { readonly type: 'returned'; readonly requeue: Requeue } | { readonly type: 'threw'; readonly error: Error }

/** Whether any request of a run was refused, and whether a watch will tell when that ends or only a timer can. */
export type Refusal = 'none' | 'watched' | 'unwatched'

export interface RunEnd {
  readonly outcome: Outcome
  readonly refusal: Refusal
  /** The failures in a row before this run. */
  readonly failures: number
}

export interface NextRun {
  readonly failures: number
  /** When to run again if nothing changes first. Absent to wait for a change. */
  readonly delay?: { readonly ms: number; readonly reason: 'requeue' | 'retry' }
}

const FAILURE_BACKOFF = { initialMs: 5, maxMs: 1_000_000 }
/** Only a new CRD or program can help, and each try may repeat what the run does outside the cluster. */
const UNKNOWN_FIELD_BACKOFF = { initialMs: 60_000, maxMs: 1_000_000 }
const REFUSAL_BACKOFF = { initialMs: 1000, maxMs: 30_000 }

/** A wait that is not a number would otherwise end at once, and the key would run for ever. */
export function checkedRequeue(result: RunResult, now: number): Requeue {
  for (const name of ['requeueAfterMs', 'cooldownMs'] as const) {
    const ms: unknown = result?.[name] ?? 0
    if (typeof ms !== 'number' || Number.isNaN(ms))
      throw new ConfigError(`the run returned ${name}: ${inspect(ms)}, which is not a number of milliseconds`)
  }
  if (result?.requeueAt === undefined) return result ?? {}
  const { requeueAt, requeueAfterMs = Infinity, ...rest } = result
  if (!(requeueAt instanceof Date) || Number.isNaN(requeueAt.getTime()))
    throw new ConfigError(`the run returned requeueAt: ${inspect(requeueAt)}, which is not a valid Date`)
  return { ...rest, requeueAfterMs: Math.min(requeueAfterMs, Math.max(requeueAt.getTime() - now, 0)) }
}

export function wasRefused({ outcome, refusal }: RunEnd): boolean {
  return refusal !== 'none' || (outcome.type === 'threw' && isRefusal(outcome.error))
}

/** `random`, from 0 to 1, keeps refused keys from retrying in step. */
export function requeueDelay(end: RunEnd, backoff: Backoff | undefined, random: number): NextRun {
  const { outcome, refusal } = end
  const failures = end.failures + 1
  const afterRefusalMs = backoffMs(REFUSAL_BACKOFF, failures) * (0.8 + 0.2 * random)
  if (outcome.type === 'returned') {
    const ms = outcome.requeue.requeueAfterMs
    if (refusal === 'unwatched' && afterRefusalMs < (ms ?? Infinity))
      return { failures, delay: { ms: afterRefusalMs, reason: 'retry' } }
    return {
      failures: refusal === 'unwatched' ? failures : 0,
      delay: ms === undefined ? ms : { ms, reason: 'requeue' },
    }
  }
  const { error } = outcome
  if (error instanceof Postponed) return { failures: end.failures }
  if (error instanceof InterruptedError) return { failures: end.failures, delay: { ms: 0, reason: 'retry' } }
  if (error instanceof RetryError && error.afterMs !== undefined)
    return { failures, delay: { ms: error.afterMs, reason: 'retry' } }
  const awaitsChange =
    error instanceof TerminalError || (error instanceof AccountNotFoundError && refusal === 'watched')
  if (awaitsChange && refusal !== 'unwatched') return { failures }
  const policy = isUnknownField(error) ? UNKNOWN_FIELD_BACKOFF : (backoff ?? FAILURE_BACKOFF)
  const ms = wasRefused(end) ? afterRefusalMs : backoffMs(policy, failures)
  const askedMs = (error instanceof ApiError && error.retryAfterMs) || 0
  return { failures, delay: { ms: Math.max(ms, askedMs), reason: 'retry' } }
}
