import type { DeclaredInformer } from '../../cache/index.js'
import {
  InterruptedError,
  InvalidObjectError,
  OwnerDeletedError,
  RefusedObjectError,
  describeError,
  toError,
} from '../../core/errors.js'
import { type KubeObject, keyText } from '../../core/object.js'
import { childOf } from '../../core/pointer.js'
import { parseForRun } from '../../core/parse-stored.js'
import { checkedRequeue } from '../runs/next-run.js'
import type { ControllerOptions, Reconcile, ReconcileContext, Requeue, RunResult } from '../api/context.js'
import { conditionsOf } from '../writes/conditions.js'
import { RunStatus } from '../writes/status.js'
import { ObjectContext } from '../context/context.js'
import { noteResumed, reportPause } from './pause.js'
import { type RunSummary, deletingCondition, eventOf, reportedCondition } from './report.js'
import type { Run } from '../runs/run.js'

export interface ControllerSpec {
  readonly informer: DeclaredInformer
  readonly reconcile: Reconcile<KubeObject>
  readonly options: ControllerOptions<KubeObject>
}

/**
 * One run for one object: its children, its finalizer, the program's function, and then what it has to report.
 * `refusal` says why the object is not in the cache, if it did not fit.
 */
export async function reconcileObject(
  spec: ControllerSpec,
  stored: KubeObject,
  run: Run,
  refusal?: Error,
): Promise<RunResult> {
  const { lifetime } = run
  const status = new RunStatus(spec.informer, stored)
  const ctx = new ObjectContext(run, spec.informer, stored, status) as unknown as ReconcileContext<KubeObject>
  run.setObject(stored)
  const { paused, reportErrors } = spec.options
  let requeue: Requeue
  try {
    if (paused?.(stored)) return await reportPause(run, stored, status, reportErrors)
    if (paused) noteResumed(run, stored, status)
    // Deleting objects is how a tenant makes room, so that goes ahead.
    if (refusal && !stored.metadata.deletionTimestamp) await refuse(spec, stored, ctx, refusal)
    if (stored.metadata.deletionTimestamp) await withdrawReady(spec, stored, run, status)
    requeue = checkedRequeue(await callProgram(spec, stored, run, ctx), run.cluster.clock.now())
    lifetime.signal.throwIfAborted()
  } catch (thrown) {
    const error = toError(lifetime.abortReason ?? thrown)
    if (error instanceof InterruptedError || error instanceof OwnerDeletedError) throw error
    await report(spec, stored, run, status, { thrown: error, requeue: {} }).catch((second: unknown) =>
      warnUnwritten(run, second),
    )
    throw error
  }
  await report(spec, stored, run, status, { thrown: undefined, requeue })
  return requeue
}

function warnUnwritten(run: Run, error: unknown): void {
  if (!(error instanceof InterruptedError))
    run.log.warn({ error: toError(error).message }, 'cannot write the conditions')
}

/** Before the cleanup, which may take long. It must not keep that from running. */
async function withdrawReady(
  { options }: ControllerSpec,
  stored: KubeObject,
  run: Run,
  status: RunStatus,
): Promise<void> {
  const ready = conditionsOf(childOf(stored, 'status')).find(({ type }) => type === options.reportErrors)
  if (ready?.status !== 'True') return
  const wanted = new Map([[ready.type, deletingCondition(ready.type)]])
  await status.setConditions(run, wanted).catch((error: unknown) => warnUnwritten(run, error))
}

/** It ends as a failure that is not retried, so that the tasks which the key keeps stay as they are. */
async function refuse(
  { options }: ControllerSpec,
  object: KubeObject,
  ctx: ReconcileContext<KubeObject>,
  cause: Error,
): Promise<never> {
  const error = new RefusedObjectError(`the ${object.kind} ${keyText(object.metadata)} is refused: ${cause.message}`)
  await options.onRefused?.(object, ctx, error)
  throw error
}

async function callProgram(
  { informer, reconcile, options }: ControllerSpec,
  stored: KubeObject,
  run: Run,
  ctx: ReconcileContext<KubeObject>,
): Promise<RunResult> {
  const { finalizer, owns = [] } = options
  const { deletionTimestamp, finalizers } = stored.metadata
  if (finalizer && deletionTimestamp && !finalizers?.includes(finalizer.name)) return
  const object = parseForRun(informer, stored)
  for (const kind of owns) {
    // The watch is held even if it fails, and says so itself.
    await run.cluster.cache
      .children(kind, stored, { tracker: run.holds, signal: ctx.signal })
      .catch(() => ctx.signal.throwIfAborted())
  }
  if (!finalizer) return reconcile(object, ctx)
  if (!deletionTimestamp) {
    await ctx.addFinalizer(finalizer.name)
    return reconcile(object, ctx)
  }
  const requeue = await finalizer.cleanup(object, ctx)
  if ((requeue?.requeueAfterMs ?? requeue?.requeueAt ?? requeue?.waitingFor) !== undefined) return requeue
  return ctx.removeFinalizer(finalizer.name)
}

async function report(
  { informer, options }: ControllerSpec,
  stored: KubeObject,
  run: Run,
  status: RunStatus,
  { thrown, requeue }: Pick<RunSummary, 'thrown' | 'requeue'>,
): Promise<void> {
  const { pending: conditions, types } = status
  const { reportErrors: type, failureStatus } = options
  const refusal = run.holds.firstRefusal?.error
  const deleting = stored.metadata.deletionTimestamp !== undefined
  const reported = type
    ? reportedCondition(type, { thrown, refusal, deleting, requeue, setByRun: types.has(type) })
    : undefined
  if (reported) conditions.set(reported.type, reported)
  const failure = thrown ?? refusal
  const fields = thrown && failureStatus?.(stored, describeError(thrown))
  if (failure && (reported?.status === 'False' || fields || failure instanceof InvalidObjectError)) {
    run.cluster.events.record(eventOf(failure), stored)
    run.isReported = true
  } else if (failure instanceof RefusedObjectError) {
    run.cluster.events.recordIfAllowed(eventOf(failure), stored)
  }
  const isKnown =
    informer.peek(stored.metadata)?.metadata.uid === stored.metadata.uid || informer.refusalOf(stored.metadata)
  // Removing the last finalizer has deleted it.
  if (deleting && !isKnown) return
  if (fields) await status.patch(run.pastTimeLimit(), fields)
  if (conditions.size > 0) await status.setConditions(run.pastTimeLimit(), conditions)
}
