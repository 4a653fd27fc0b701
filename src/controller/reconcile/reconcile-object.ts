import type { DeclaredInformer } from '../../cache/index.js'
import { InvalidObjectError, OwnerDeletedError, toError } from '../../core/errors.js'
import type { KubeObject } from '../../core/object.js'
import { parseForRun } from '../../core/parse-stored.js'
import { Interrupted, checkedWishes } from '../queue/next-run.js'
import type { ControllerOptions, Reconcile, ReconcileContext, RunResult } from '../types.js'
import { StatusWriter } from '../writes/status.js'
import { ObjectContext } from './context.js'
import { reasonOf, reportedCondition } from './report.js'
import type { Run } from './run.js'

export interface ControllerSpec {
  readonly informer: DeclaredInformer
  readonly reconcile: Reconcile<KubeObject>
  readonly options: ControllerOptions<KubeObject>
}

/** One run for one object: its children, its finalizer, the program's function, and then what it has to report. */
export async function reconcileObject(spec: ControllerSpec, stored: KubeObject, run: Run): Promise<RunResult> {
  run.setObject(stored)
  let result: RunResult
  try {
    result = checkedWishes(
      await callProgram(spec, stored, run, new ObjectContext(run, spec.informer, stored)),
      run.cluster.clock.now(),
    )
    run.signal.throwIfAborted()
  } catch (thrown) {
    const error = toError(run.signal.aborted ? run.signal.reason : thrown)
    if (error instanceof Interrupted || error instanceof OwnerDeletedError) throw error
    await report(spec, stored, run, error).catch((second: unknown) => {
      if (!(second instanceof Interrupted))
        run.log.warn({ error: toError(second).message }, 'cannot write the conditions')
    })
    throw error
  }
  await report(spec, stored, run, undefined)
  return result
}

async function callProgram(
  { informer, reconcile, options }: ControllerSpec,
  stored: KubeObject,
  run: Run,
  context: ObjectContext,
): Promise<RunResult> {
  const { finalizer, owns = [] } = options
  const { deletionTimestamp, finalizers } = stored.metadata
  const ctx = context as ReconcileContext<KubeObject>
  if (finalizer && deletionTimestamp && !finalizers?.includes(finalizer.name)) return
  const object = parseForRun(informer, stored)
  for (const kind of owns) {
    // The watch is held even if it fails, and says so itself.
    await run.cluster.cache
      .children(kind, stored, { tracker: run, signal: run.signal })
      .catch(() => run.signal.throwIfAborted())
  }
  if (!finalizer) return reconcile(object, ctx)
  if (!deletionTimestamp) {
    await ctx.addFinalizer(finalizer.name)
    return reconcile(object, ctx)
  }
  const wishes = await finalizer.cleanup(object, ctx)
  if ((wishes?.requeueAfterMs ?? wishes?.requeueAt) !== undefined) return wishes
  return ctx.removeFinalizer(finalizer.name)
}

async function report(
  { informer, options }: ControllerSpec,
  stored: KubeObject,
  run: Run,
  thrown: Error | undefined,
): Promise<void> {
  const { reportErrors: type } = options
  const { conditions } = run
  const refusal = run.firstRefusal?.error
  const deleting = stored.metadata.deletionTimestamp !== undefined
  const reported = type
    ? reportedCondition(type, { thrown, refusal, deleting, setByRun: run.statusTypes.has(type) })
    : undefined
  if (reported) conditions.set(reported.type, reported)
  const failure = thrown ?? refusal
  if (failure && (reported?.status === 'False' || failure instanceof InvalidObjectError)) {
    run.cluster.events.record({ type: 'Warning', reason: reasonOf(failure), message: failure.message }, stored)
    run.isReported = true
  }
  // Removing the last finalizer has deleted it.
  if (conditions.size === 0 || (deleting && informer.peek(stored.metadata)?.metadata.uid !== stored.metadata.uid))
    return
  const scope = run.pastTimeLimit()
  await new StatusWriter(scope, informer, stored).setConditions([...conditions.values()])
}
