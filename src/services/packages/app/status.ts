import { timestamp } from '../../../index.js'
import { type ObjectRef, refText } from '../deploy/objects.js'
import { inspectOptions } from '../deploy/options.js'
import { listed } from '../errors.js'
import type { AppStatus } from '../schemas.js'
import { clipped, PAUSED, stateOf, statusFor } from '../status.js'
import { failureStatus } from '../sync/driver.js'
import { failedStep, type Steps } from '../sync/steps.js'
import { type Advance, associatedResources } from './advance.js'
import type { Sync } from './memory.js'
import { remarksOn } from './prepare.js'
import type { AppRun } from './run.js'

export function progressStatus(run: AppRun, sync: Sync, progress: Advance, steps: Steps): AppStatus {
  const { app, status, service } = run
  const { waiting, objects } = progress
  const finished = waiting.length === 0
  const stdout = clipped(
    [
      ...remarksOn(sync),
      ...(finished ? [] : [`waiting for ${listed(waiting)}`]),
      ...(sync.changes.length > 0 ? changeLines(sync) : ['no changes']),
    ].join('\n'),
  )
  const isNews = steps.deploy !== undefined || stdout !== status.deploy?.stdout
  const updatedAt = isNews ? timestamp(service.clock.now()) : status.deploy?.updatedAt
  const { startedAt } = steps.deploy ?? status.deploy ?? {}
  return {
    ...(finished
      ? statusFor('ReconcileSucceeded', app.metadata.generation)
      : statusFor('Reconciling', app.metadata.generation, `waiting for ${listed(waiting)}`)),
    deploy: { startedAt, updatedAt, stdout, finished, exitCode: 0, kapp: associatedResources(run, objects) },
    inspect: isInspected(run) ? inspection(run, objects, updatedAt) : undefined,
  }
}

/** Objects are written several at a time, so the order of the replies means nothing. A preview has the plan's order. */
function changeLines({ changes, options }: Sync): readonly string[] {
  return options.dryRun ? changes : changes.toSorted()
}

export async function failedDeployStatus(run: AppRun, sync: Sync, steps: Steps, error: unknown): Promise<AppStatus> {
  const updatedAt = timestamp(run.service.clock.now())
  const stdout = clipped(changeLines(sync).join('\n')) || undefined
  return {
    deploy: { ...run.status.deploy, ...steps.deploy, ...failedStep(error), stdout, finished: true, updatedAt },
    inspect: await inspectInventory(run, updatedAt),
  }
}

/** Pausing keeps the last outcome. Canceling makes one for a sync that had none yet, in kapp-controller's words. */
export async function stoppedStatus(run: AppRun): Promise<AppStatus> {
  const { app, status, service } = run
  const stopped = { observedGeneration: app.metadata.generation, friendlyDescription: PAUSED }
  if (!app.spec.canceled || stateOf(status) !== 'Reconciling') return stopped
  const wasDeploying = status.deploy?.finished === false
  const error = `${wasDeploying ? 'Deploying' : 'Reconciling'}: Process was canceled`
  const updatedAt = timestamp(service.clock.now())
  return {
    ...failureStatus(app.metadata, error),
    ...stopped,
    ...(wasDeploying && {
      deploy: { ...status.deploy, finished: true, exitCode: -1, error, updatedAt },
      inspect: await inspectInventory(run, updatedAt),
    }),
    consecutiveReconcileFailures: (status.consecutiveReconcileFailures ?? 0) + 1,
    consecutiveReconcileSuccesses: undefined,
  }
}

function isInspected({ app }: AppRun): boolean {
  return app.spec.deploy?.[0]?.kapp?.inspect !== undefined
}

function inspection(run: AppRun, objects: readonly ObjectRef[], updatedAt: string | undefined): AppStatus['inspect'] {
  const { filter } = inspectOptions(run.app.spec)
  const shown = objects.filter((ref) => filter?.({ kind: ref.kind, metadata: ref }, run.service.clock.now()) ?? true)
  return { exitCode: 0, stdout: clipped(shown.map(refText).join('\n')), updatedAt }
}

/** After a deploy that stopped half-way, only the inventory knows both the old objects and the new. */
async function inspectInventory(run: AppRun, updatedAt: string): Promise<AppStatus['inspect']> {
  if (!isInspected(run)) return undefined
  try {
    return inspection(run, await run.inventory.read(), updatedAt)
  } catch (error) {
    return { ...failedStep(error), updatedAt }
  }
}
