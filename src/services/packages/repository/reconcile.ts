import { hasCode } from '../../../core/errors.js'
import { type Clock, type Informer, isRefusal, keyText, type ReconcileContext, type RunResult } from '../../../index.js'
import { retryMsAfter } from '../budget.js'
import type { CachedPackage } from '../cached.js'
import type { ReadConfig } from '../config.js'
import { ADOPT, permits } from '../deploy/permits.js'
import { messageOf, PackageError, refusalBehind } from '../errors.js'
import type { ClusterFacts } from '../facts.js'
import type { PackageRepository } from '../kinds.js'
import { withPlaceholders } from '../placeholders.js'
import { type FetchEntry, sourceFields } from '../schemas.js'
import { clipped, PAUSED, stateOf, statusFor } from '../status.js'
import { kindOfStep } from '../step.js'
import { readInputs } from '../sync/inputs.js'
import { countersAfter, decide, type Moment, PENDING, settle, untilSyncMs } from '../sync/phase.js'
import { fetchAndRender } from '../sync/render.js'
import { recordStep, type Steps } from '../sync/steps.js'
import { syncPeriodMs } from '../sync/timing.js'
import { renderContents } from './contents.js'
import { ownedBy, planRepository } from './plan.js'
import { deleteRecord, ensureRecord } from './record.js'
import { report, type RepositoryMemory, type RepositorySync } from './memory.js'
import { carryOut, readPackages, readStored } from './store.js'

const FINALIZER = 'finalizers.packagerepository.packaging.carvel.dev/delete'
const DEFAULT_SYNC_PERIOD_MS = 600_000

export interface RepositoryRun {
  readonly repository: PackageRepository
  readonly ctx: ReconcileContext<PackageRepository>
  readonly memory: RepositoryMemory
  readonly packages: Informer<CachedPackage>
  readonly cluster: ClusterFacts
  readonly readConfig: ReadConfig
  readonly clock: Clock
}

/** Syncs as an App does. The Packages of the namespace are held, so one that goes is put back from the last render. */
export async function reconcileRepository(run: RepositoryRun): Promise<RunResult> {
  const { repository, ctx, memory, clock } = run
  const { generation, deletionTimestamp } = repository.metadata
  if (deletionTimestamp) return deleteRepository(run)
  if (repository.spec.paused) {
    memory.phase = PENDING
    memory.render = undefined
    return report(run, { observedGeneration: generation, friendlyDescription: PAUSED })
  }

  const steps: Steps = {}
  let periodMs = DEFAULT_SYNC_PERIOD_MS
  const moment = (): Moment => ({ now: clock.monotonic(), periodMs })
  try {
    periodMs = syncPeriodMs(repository.spec.syncPeriod, { defaultMs: DEFAULT_SYNC_PERIOD_MS })
    const sync = await currentSync(run, moment(), steps)
    await store(run, sync, steps)
    const next = settle(memory.phase, { type: 'succeeded', sync, random: Math.random() }, moment())
    const counters = countersAfter(memory.phase, next, memory.status)
    await report(run, { ...steps, ...statusFor('ReconcileSucceeded', generation), ...counters })
    memory.phase = next
  } catch (error) {
    if (ctx.signal.aborted) throw ctx.signal.reason
    const requeueAfterMs = retryMsAfter(error)
    if (requeueAfterMs) {
      ctx.log.info({}, 'the sync is put off, as other large ones are under way')
      return { requeueAfterMs }
    }
    // Another repository was quicker. The plan is made again from what it wrote.
    if (error instanceof PackageError && hasCode(error.cause, 409)) throw error.cause
    const failures = memory.status.consecutiveReconcileFailures ?? 0
    const next = settle(memory.phase, { type: 'failed', failures }, moment())
    if (stateOf(memory.status) !== 'ReconcileFailed') ctx.log.warn({}, 'the repository failed; its status says why')
    const counters = countersAfter(memory.phase, next, memory.status)
    await report(run, { ...steps, ...statusFor('ReconcileFailed', generation, explained(error)), ...counters })
    memory.phase = next
    const refusal = refusalBehind(error)
    if (refusal) throw refusal
  }
  return { requeueAfterMs: untilSyncMs(memory.phase, moment()) }
}

function explained(error: unknown): string {
  const rights = 'The controller needs get, list, watch, create, update and delete on packages and packagemetadatas.'
  return refusalBehind(error) ? `${messageOf(error)}\n${rights}` : messageOf(error)
}

function sourceOf({ spec: { fetch = {} } }: PackageRepository): FetchEntry {
  kindOfStep(Object.keys(fetch), Object.keys(sourceFields))
  return fetch
}

async function currentSync(run: RepositoryRun, moment: Moment, steps: Steps): Promise<RepositorySync> {
  const { repository, ctx, memory, cluster, clock } = run
  const { metadata } = repository
  const context = { ...(await run.readConfig(ctx)), signal: ctx.signal }
  const fetch = await withPlaceholders([sourceOf(repository)], repository, ctx)
  const inputs = await readInputs({ metadata, spec: { fetch } }, ctx)
  const decision = decide(memory.phase, inputs.digest, moment)
  if (decision.action === 'deploy') return decision.sync

  memory.phase = PENDING
  if (memory.status.observedGeneration !== metadata.generation) {
    await report(run, statusFor('Reconciling', metadata.generation))
  }
  const request = { owner: metadata, fetch, template: renderContents, inputs, cluster, context, clock, steps }
  memory.render = await fetchAndRender(request, memory.render)
  const sync = { inputs: inputs.digest, entries: memory.render.manifests }
  memory.phase = { type: 'deploying', sync, since: clock.monotonic() }
  return sync
}

async function store(run: RepositoryRun, { entries }: RepositorySync, steps: Steps): Promise<void> {
  const { repository, ctx, memory, clock } = run
  const { namespace, finalizers } = repository.metadata
  const lines: string[] = []
  let changes = 0
  const work = async (): Promise<void> => {
    const stored = await readStored(namespace, run.packages, ctx, entries)
    if (!finalizers?.includes(FINALIZER)) await ctx.addFinalizer(FINALIZER)
    const { labelKey, labelValue } = await ensureRecord(repository, ctx)
    const labels = { [labelKey]: labelValue }
    const owner = { ref: keyText(repository.metadata), namespace, labels, adopts: permits(repository, ADOPT) }
    const plan = planRepository(owner, entries, stored)
    await carryOut(plan, namespace, ctx, (line) => (changes = lines.push(line)))
    // Objects are written several at a time, so the order of the replies means nothing.
    lines.sort().push(...plan.shared)
  }
  await recordStep({ steps, clock }, 'deploy', work, () => ({ stdout: clipped(lines.join('\n')) || 'no changes' }))
  // A run that only heard of its own writes keeps their account on show.
  if (changes === 0 && memory.phase.type === 'deployed') delete steps.deploy
}

/** Deletes what the repository owns. Installs keep their Apps, and so what those deployed. */
async function deleteRepository(run: RepositoryRun): Promise<RunResult> {
  const { repository, ctx, packages } = run
  const { namespace, generation, finalizers } = repository.metadata
  if (!finalizers?.includes(FINALIZER)) return
  const ours = (stored: Parameters<typeof ownedBy>[1]): ReturnType<typeof ownedBy> =>
    ownedBy(keyText(repository.metadata), stored)
  try {
    const stored = await readStored(namespace, packages, ctx).catch(async (error: unknown) => {
      // A controller that never had the rights to sync has nothing to clean up, though kapp-controller left a finalizer.
      if (isRefusal(error) && ours(await readPackages(namespace, packages, ctx)).length === 0) return []
      throw error
    })
    const removals = finalizers.includes('orphan') ? [] : ours(stored)
    if (removals.length > 0 && !stateOf(run.memory.status)?.startsWith('Delet'))
      await report(run, statusFor('Deleting', generation))
    await carryOut({ writes: [], removals }, namespace, ctx, () => {})
    await deleteRecord(repository, ctx)
  } catch (error) {
    if (!ctx.signal.aborted) await report(run, statusFor('DeleteFailed', generation, explained(error)))
    throw refusalBehind(error) ?? error
  }
  return ctx.removeFinalizer(FINALIZER)
}
