import {
  ApiError,
  DeputyError,
  InterruptedError,
  InvalidObjectError,
  OwnerDeletedError,
  TerminalError,
  TimeoutError,
  describeError,
  isRefusal,
} from '../../core/errors.js'
import { keyText } from '../../core/object.js'
import type { Tally } from './metrics.js'
import { type NextRun, type RunEnd, wasRefused } from '../runs/next-run.js'
import type { Write } from '../runs/write-log.js'
import { plainKey } from '../runs/causes.js'
import type { RunRecord, RunWrite } from '../api/inspection.js'

const MAX_WRITES = 20
const NONE: readonly RunWrite[] = Object.freeze([])

export function isPlainSuccess({ outcome, refusal }: RunEnd): boolean {
  return outcome.type === 'returned' && refusal === 'none' && outcome.requeue.requeueAfterMs === undefined
}

/** `aborted` is the reason for which the run's signal was aborted, if it was. */
export function outcomeOf(end: RunEnd, aborted: unknown): RunRecord['outcome'] {
  const { outcome } = end
  const error = outcome.type === 'threw' ? outcome.error : undefined
  if (error instanceof InterruptedError || error instanceof OwnerDeletedError) return 'interrupted'
  if (aborted instanceof TimeoutError) return 'timeout'
  if (error ? isRefusal(error) : wasRefused(end)) return 'refused'
  if (outcome.type === 'threw') return 'error'
  return outcome.requeue.requeueAfterMs === undefined ? 'success' : 'requeue'
}

/** The counters that a run which was not interrupted adds to. */
export function talliesOf(end: RunEnd, next: NextRun): readonly Tally[] {
  const { outcome } = end
  const tallies: Tally[] = wasRefused(end) ? ['refused'] : []
  if (outcome.type === 'returned')
    return [...tallies, outcome.requeue.requeueAfterMs === undefined ? 'success' : 'requeueAfter']
  if (outcome.error instanceof TerminalError)
    tallies.push(outcome.error instanceof InvalidObjectError ? 'invalid' : 'terminal')
  return next.delay ? [...tallies, 'error', 'retry'] : [...tallies, 'error']
}

/** Most of the library's own errors say all there is to say. For others the stack shows where they came from. */
export function errorFields(error: Error): object {
  const fields = { error: describeError(error), errorType: error.name }
  if (error instanceof ApiError || error.name === 'TemplateError') return { ...fields, stack: error.stack }
  return error instanceof DeputyError ? fields : { ...fields, err: error }
}

/** Leaves out what was sent, which may be a Secret's data. */
function writeOf({ verb, kind: { kind }, key, subresource }: Write): RunWrite {
  return subresource ? { verb, kind, key: plainKey(key), subresource } : { verb, kind, key: plainKey(key) }
}

export function writesOf(writes: readonly Write[]): readonly RunWrite[] {
  if (writes.length === 0) return NONE
  return (writes.length > MAX_WRITES ? writes.slice(0, MAX_WRITES) : writes).map(writeOf)
}

/** Such as `patch Database team/main status`. */
export function writeText({ verb, kind, key, subresource }: RunWrite): string {
  return `${verb} ${kind} ${keyText(key)}${subresource ? ` ${subresource}` : ''}`
}
