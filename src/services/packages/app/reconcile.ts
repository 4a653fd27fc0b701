import type { RunResult } from '../../../index.js'
import type { Config } from '../config.js'
import { deployOptions } from '../deploy/options.js'
import { refusalBehind } from '../errors.js'
import { report } from '../status.js'
import { type Attempt, driveSync, failureStatus, stopSyncing } from '../sync/driver.js'
import { readInputs } from '../sync/inputs.js'
import type { Steps } from '../sync/steps.js'
import { SHORTEST_SYNC_PERIOD_MS, syncPeriodMs } from '../sync/timing.js'
import { advance } from './advance.js'
import { deleteApp } from './deletion.js'
import type { Sync } from './memory.js'
import { tolerating, warnOfFailingApi } from './removal.js'
import { type AppRun, openTarget } from './run.js'
import { failedDeployStatus, progressStatus, stoppedStatus } from './status.js'
import { concealKnown, startSync } from './sync.js'
import { readClaim, takeOver } from './takeover.js'

export async function reconcileApp(run: AppRun): Promise<RunResult> {
  const { metadata, spec, status } = run.app
  await concealKnown(run)
  if (metadata.deletionTimestamp) return deleteApp(run)
  if (spec.paused || spec.canceled) {
    if (!status?.inventory) await takeOverStopped(run)
    stopSyncing(run)
    return report(run, await stoppedStatus(run))
  }
  return driveSync<Sync>(run, {
    noun: 'App',
    metadata,
    defaultPeriodMs: SHORTEST_SYNC_PERIOD_MS,
    periodMs: ({ appDefaultSyncPeriodMs: defaultMs, appMinimumSyncPeriodMs: minimumMs }) =>
      syncPeriodMs(spec.syncPeriod, { defaultMs, minimumMs }),
    open: (config, steps) => openAttempt(run, config, steps),
    failed: async (error, sync, steps) => ({
      ...(sync && (await failedDeployStatus(run, sync, steps, error))),
      ...failureStatus(metadata, error),
    }),
  })
}

async function openAttempt(run: AppRun, config: Config, steps: Steps): Promise<Attempt<Sync>> {
  // Inputs come first, so that they are held even while the account is missing.
  const inputs = await readInputs(run.app, run.ctx)
  const opened = await openTarget(run)
  const target = tolerating(opened, deployOptions(run.app.spec, config.deployRawOptions), warnOfFailingApi(run))
  return {
    inputs: inputs.digest,
    async render(due) {
      const sync = await startSync(run, { target, inputs, config, steps })
      if (due?.sync.manifests !== sync.manifests) return sync
      // With nothing new to deploy the wait goes on, or a time-out would never come, or be on show for only a moment.
      if (!due.wasDeploying) return { ...sync, waiting: due.sync.waiting }
      delete steps.deploy
      return due.sync
    },
    async deploy(sync) {
      const progress = await advance(run, target, sync)
      const { waiting, lookAgainMs } = progress
      const status = progressStatus(run, sync, progress, steps)
      return { status, lookAgainMs, isFinished: waiting.length === 0, hasChanges: sync.changes.length > 0 }
    },
  }
}

/** A paused App has no status to fail in. Its deletion looks again, and says what is wrong. */
async function takeOverStopped(run: AppRun): Promise<void> {
  try {
    const target = await openTarget(run)
    await takeOver(run, target, await readClaim(run, target))
  } catch (error) {
    run.ctx.signal.throwIfAborted()
    run.ctx.log.debug({ refused: refusalBehind(error) !== undefined }, "could not look for kapp's objects")
  }
}
