import type { RunResult } from '../../../index.js'
import { refText } from '../deploy/objects.js'
import { listed, messageOf, refusalBehind } from '../errors.js'
import type { AppStatus } from '../schemas.js'
import { clipped, PAUSED, stateOf, statusFor, timestamp } from '../status.js'
import { type Advance, advance, associatedResources } from './advance.js'
import { deleteApp } from './deletion.js'
import { readInputs } from './inputs.js'
import type { Sync } from './memory.js'
import { type AppRun, openTarget, report } from './run.js'
import { failedStep, startSync, type Steps } from './sync.js'
import { nextSyncInMs, SHORTEST_SYNC_PERIOD_MS, syncPeriodMs } from './timing.js'

/**
 * A sync fetches and renders. It happens when the inputs change and when its time comes. Any other reconcile, such as
 * one for drift or readiness, works from the last render. No reconcile waits.
 */
export async function reconcileApp(run: AppRun): Promise<RunResult> {
  const { app, ctx, memory, service } = run
  const { generation } = app.metadata
  if (app.metadata.deletionTimestamp) return deleteApp(run)
  if (app.spec.paused || app.spec.canceled) {
    memory.remote?.close()
    memory.remote = memory.sync = undefined
    return report(run, { observedGeneration: generation, friendlyDescription: PAUSED })
  }

  const steps: Steps = {}
  let periodMs = SHORTEST_SYNC_PERIOD_MS
  let deploying = false
  const isDue = (): boolean => service.clock.monotonic() >= memory.nextSyncAt
  if (isDue()) memory.counted = undefined
  try {
    periodMs = syncPeriodMs(app.spec.syncPeriod)
    // Inputs come first, so that they are held even while the account is missing.
    const inputs = await readInputs(app, ctx)
    const target = await openTarget(run)
    if (memory.sync?.inputs !== inputs.digest || isDue()) {
      // A periodic sync keeps the last outcome on show until it has its own.
      const isChanged = memory.sync
        ? memory.sync.inputs !== inputs.digest
        : memory.status.observedGeneration !== generation
      // A retry does not start the wait again, or a time-out would be on show for only a moment.
      const waitingSince = isChanged ? undefined : memory.sync?.waitingSince
      memory.sync = memory.counted = undefined
      if (isChanged) await report(run, statusFor('Reconciling', generation))
      memory.sync = { ...(await startSync(run, target, inputs, steps)), waitingSince }
    }
    deploying = true
    return await reportProgress(run, memory.sync, await advance(run, target, memory.sync), steps, periodMs)
  } catch (error) {
    if (ctx.signal.aborted) throw ctx.signal.reason
    return reportFailure(
      run,
      error,
      deploying ? { ...steps, deploy: failedDeploy(run, steps, error) } : steps,
      periodMs,
    )
  }
}

function failedDeploy({ memory, service }: AppRun, steps: Steps, error: unknown): AppStatus['deploy'] {
  return {
    ...memory.status.deploy,
    ...steps.deploy,
    ...failedStep(error),
    stdout: clipped(memory.sync?.changes.join('\n') ?? '') || undefined,
    finished: true,
    updatedAt: timestamp(service.clock.now()),
  }
}

async function reportProgress(
  run: AppRun,
  sync: Sync,
  progress: Advance,
  steps: Steps,
  periodMs: number,
): Promise<RunResult> {
  const { app, ctx, memory, service } = run
  const { waiting, contested, objects, lookAgainMs = Infinity } = progress
  const { status } = memory
  const finished = waiting.length === 0
  const now = service.clock.monotonic()
  const stdout = clipped(
    [
      ...(sync.options.inert.length > 0 ? [`without effect here: ${sync.options.inert.join(', ')}`] : []),
      ...contested.map((object) => `not repaired for now, as something keeps changing it: ${object}`),
      ...(finished ? [] : [`waiting for ${listed(waiting)}`]),
      ...(sync.changes.length > 0 ? sync.changes : ['no changes']),
    ].join('\n'),
  )
  const isNews = steps.deploy !== undefined || stdout !== status.deploy?.stdout
  const updatedAt = isNews ? timestamp(service.clock.now()) : status.deploy?.updatedAt
  const { startedAt } = steps.deploy ?? status.deploy ?? {}
  const fields: AppStatus = {
    ...steps,
    ...(finished
      ? statusFor('ReconcileSucceeded', app.metadata.generation)
      : statusFor('Reconciling', app.metadata.generation, `waiting for ${listed(waiting)}`)),
    deploy: { startedAt, updatedAt, stdout, finished, exitCode: 0, kapp: associatedResources(run, objects) },
    inspect: app.spec.deploy?.[0]?.kapp?.inspect && {
      exitCode: 0,
      stdout: clipped(objects.map(refText).join('\n')),
      updatedAt,
    },
  }

  if (!finished) {
    // Rendering again now could restart the very rollout that is awaited. A finished sync keeps its appointment.
    if (memory.counted !== 'success') {
      memory.nextSyncAt = Infinity
      memory.counted = undefined
    }
    await report(run, fields)
  } else if (memory.counted === 'success') {
    await report(run, fields)
  } else {
    const consecutiveReconcileSuccesses = (status.consecutiveReconcileSuccesses ?? 0) + 1
    await report(run, { ...fields, consecutiveReconcileSuccesses, consecutiveReconcileFailures: undefined })
    memory.counted = 'success'
    memory.nextSyncAt = now + nextSyncInMs(periodMs, 0, Math.random())
    if (sync.changes.length > 0) ctx.log.info({ objects: objects.length }, 'deployed')
  }
  return { requeueAfterMs: Math.max(Math.min(lookAgainMs, memory.nextSyncAt - now), 0) }
}

async function reportFailure(run: AppRun, error: unknown, steps: Steps, periodMs: number): Promise<RunResult> {
  const { app, ctx, memory, service } = run
  const now = service.clock.monotonic()
  const failures = (memory.status.consecutiveReconcileFailures ?? 0) + Number(memory.counted !== 'failure')
  if (memory.counted !== 'failure') memory.nextSyncAt = now + nextSyncInMs(periodMs, failures, 0)
  // The message may quote the tenant's values, so only the status has it.
  if (stateOf(memory.status) !== 'ReconcileFailed') ctx.log.warn({}, 'the App failed; its status says why')
  await report(run, {
    ...steps,
    ...statusFor('ReconcileFailed', app.metadata.generation, messageOf(error)),
    consecutiveReconcileFailures: failures,
    consecutiveReconcileSuccesses: undefined,
  })
  memory.counted = 'failure'
  // The manager runs a refused reconcile again as soon as the account or the right appears.
  const refusal = refusalBehind(error)
  if (refusal) throw refusal
  return { requeueAfterMs: Math.max(memory.nextSyncAt - now, 0) }
}
