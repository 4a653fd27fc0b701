import {
  describeError,
  AlreadyOwnedError,
  InvalidObjectError,
  RefusedObjectError,
  TimeoutError,
  isRefusal,
} from '../../core/errors.js'
import type { EventInput, Requeue } from '../api/context.js'
import type { ConditionInput } from '../writes/conditions.js'

export function eventOf(error: Error): EventInput {
  return { type: 'Warning', reason: reasonOf(error), message: describeError(error) }
}

/** Why a run failed, as the reason of a condition or an Event. */
function reasonOf(error: Error): string {
  if (isRefusal(error)) return 'Refused'
  if (error instanceof RefusedObjectError) return 'OverLimit'
  if (error instanceof InvalidObjectError) return 'Invalid'
  if (error instanceof AlreadyOwnedError) return 'AlreadyOwned'
  return error instanceof TimeoutError ? 'TimedOut' : 'Failed'
}

export interface RunSummary {
  readonly thrown: Error | undefined
  /** A refusal that the run caught. */
  readonly refusal: Error | undefined
  /** Whether the run set the condition itself. */
  readonly setByRun: boolean
  readonly deleting: boolean
  readonly requeue: Requeue
}

/** What `reportErrors` makes of a run. Absent where the condition is to stay as it is. */
export function reportedCondition(type: string, run: RunSummary): ConditionInput | undefined {
  const error = run.thrown ?? (run.setByRun ? undefined : run.refusal)
  if (error) return { type, status: 'False', reason: reasonOf(error), message: describeError(error) }
  if (run.setByRun) return undefined
  const { waitingFor, ready, requeueAfterMs } = run.requeue
  if (run.deleting) return deletingCondition(type, waitingFor)
  if (waitingFor !== undefined)
    return { type, status: 'False', reason: 'Waiting', message: `waiting for ${waitingFor}` }
  if (ready || requeueAfterMs === undefined) return { type, status: 'True', reason: 'Reconciled' }
  return {
    type,
    status: 'False',
    reason: 'Waiting',
    message: 'the run has asked to come back, and not said that it is ready',
  }
}

export function deletingCondition(type: string, waitingFor?: string): ConditionInput {
  const message = waitingFor === undefined ? '' : `waiting for ${waitingFor}`
  return { type, status: 'False', reason: 'Deleting', message }
}
