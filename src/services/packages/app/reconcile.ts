import type { ApiResource, RunResult } from '../../../index.js'
import { retryMsAfter } from '../budget.js'
import { servedKinds } from '../deploy/absence.js'
import { refusalBehind } from '../errors.js'
import { stateOf, statusFor } from '../status.js'
import { readInputs } from '../sync/inputs.js'
import { countersAfter, type Decision, decide, type Moment, PENDING, settle, untilSyncMs } from '../sync/phase.js'
import type { Steps } from '../sync/steps.js'
import { SHORTEST_SYNC_PERIOD_MS, syncPeriodMs } from '../sync/timing.js'
import { advance } from './advance.js'
import { deleteApp } from './deletion.js'
import { openInventory } from './inventory.js'
import { stopSyncing, type Sync } from './memory.js'
import { type AppRun, type AppTarget, openTarget, report } from './run.js'
import { failedDeployStatus, failedStatus, progressStatus, stoppedStatus } from './status.js'
import { startSync, type SyncInput } from './sync.js'
import { readClaim, takeOver } from './takeover.js'

/**
 * A sync fetches and renders. It happens when the inputs change and when its time comes. Any other reconcile, such as
 * one for drift or readiness, works from the last render. No reconcile waits.
 */
export async function reconcileApp(run: AppRun): Promise<RunResult> {
  const { app, ctx, memory, service } = run
  if (app.metadata.deletionTimestamp) return deleteApp(run)
  if (app.spec.paused || app.spec.canceled) {
    if (!app.status?.inventory) await takeOverStopped(run)
    stopSyncing(memory)
    return report(run, await stoppedStatus(run))
  }

  const steps: Steps = {}
  let periodMs = SHORTEST_SYNC_PERIOD_MS
  let sync: Sync | undefined
  const moment = (): Moment => ({ now: service.clock.monotonic(), periodMs })
  try {
    const config = await service.readConfig(ctx)
    const { appDefaultSyncPeriodMs: defaultMs, appMinimumSyncPeriodMs: minimumMs } = config
    periodMs = syncPeriodMs(app.spec.syncPeriod, { defaultMs, minimumMs })
    // Inputs come first, so that they are held even while the account is missing.
    const inputs = await readInputs(app, ctx)
    const target = await openTarget(run)
    sync = await syncFor(decide(memory.phase, inputs.digest, moment()), run, { target, inputs, config, steps })
    const progress = await advance(run, target, sync)
    const type = progress.waiting.length > 0 ? 'waiting' : 'succeeded'
    const next = settle(memory.phase, { type, sync, random: Math.random() }, moment())
    const counters = countersAfter(memory.phase, next, memory.status)
    await report(run, { ...progressStatus(run, sync, progress, steps), ...counters })
    if (next !== memory.phase && next.type === 'deployed' && sync.changes.length > 0) {
      ctx.log.info({ objects: progress.objects.length }, 'deployed')
    }
    memory.phase = next
    return { requeueAfterMs: Math.min(progress.lookAgainMs ?? Infinity, untilSyncMs(next, moment())) }
  } catch (error) {
    if (ctx.signal.aborted) throw ctx.signal.reason
    const requeueAfterMs = retryMsAfter(error)
    if (requeueAfterMs) {
      ctx.log.info({}, 'the sync is put off, as other large ones are under way')
      return { requeueAfterMs }
    }
    const failures = memory.status.consecutiveReconcileFailures ?? 0
    const next = settle(memory.phase, { type: 'failed', failures }, moment())
    // The message may quote the tenant's values, so only the status has it.
    if (stateOf(memory.status) !== 'ReconcileFailed') ctx.log.warn({}, 'the App failed; its status says why')
    await report(run, {
      ...steps,
      ...(sync && (await failedDeployStatus(run, sync, steps, error))),
      ...failedStatus(run, error),
      ...countersAfter(memory.phase, next, memory.status),
    })
    memory.phase = next
    // The manager runs a refused reconcile again as soon as the account or the right appears.
    const refusal = refusalBehind(error)
    if (refusal) throw refusal
    return { requeueAfterMs: untilSyncMs(next, moment()) }
  }
}

/** A paused App has no status to fail in. Its deletion looks again, and says what is wrong. */
async function takeOverStopped(run: AppRun): Promise<void> {
  try {
    const target = await openTarget(run)
    await takeOver(run, target, openInventory(run.app, run.ctx), await readClaim(run, target))
  } catch (error) {
    run.ctx.signal.throwIfAborted()
    run.ctx.log.debug({ refused: refusalBehind(error) !== undefined }, "could not look for kapp's objects")
  }
}

/** A template that is told of too few kinds leaves their objects out, and those would be pruned. */
function withEveryKind({ app, ctx }: AppRun, target: AppTarget): AppTarget {
  const { discovery } = target
  const resources = async (): Promise<ApiResource[]> => servedKinds(target, await openInventory(app, ctx).read())
  return { ...target, discovery: { resources, request: (request) => discovery.request(request) } }
}

/** Carries a decision out, as far as having something to deploy. */
async function syncFor(decision: Decision<Sync>, run: AppRun, input: SyncInput): Promise<Sync> {
  if (decision.action === 'deploy') return decision.sync
  const { app, memory, service } = run
  const { generation } = app.metadata
  const wasDeploying = memory.phase.type === 'deploying'
  memory.phase = PENDING
  // A periodic sync keeps the last outcome on show until it has its own.
  if (decision.reason === 'changed' || memory.status.observedGeneration !== generation) {
    await report(run, statusFor('Reconciling', generation))
  }
  let sync = await startSync(run, { ...input, target: withEveryKind(run, input.target) })
  if (decision.reason === 'due' && decision.previous.manifests === sync.manifests) {
    // With nothing new to deploy the wait goes on, or a time-out would never come, or be on show for only a moment.
    sync = wasDeploying ? decision.previous : { ...sync, waitingSince: decision.previous.waitingSince }
    if (wasDeploying) delete input.steps.deploy
  }
  memory.phase = { type: 'deploying', sync, since: service.clock.monotonic() }
  return sync
}
