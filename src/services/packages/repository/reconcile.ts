import {
  type Client,
  hasCode,
  type Informer,
  keyText,
  type ReconcileContext,
  type RunResult,
  toError,
} from '../../../index.js'
import type { Config } from '../config.js'
import { ADOPT, permits } from '../deploy/permits.js'
import { factsOf } from '../deploy/target.js'
import { PackageError, refusalBehind } from '../errors.js'
import type { Package, PackageRepository } from '../kinds.js'
import { withPlaceholders } from '../placeholders.js'
import type { Manifest } from '../render/manifests.js'
import { type FetchEntry, sourceFields } from '../schemas.js'
import { clipped, PAUSED, report, stateOf, statusFor } from '../status.js'
import { kindOfStep } from '../step.js'
import { type Attempt, type Deployed, driveSync, failureStatus, stepContextOf, stopSyncing } from '../sync/driver.js'
import type { SyncRun, SyncService } from '../sync/driver.js'
import { readInputs } from '../sync/inputs.js'
import { fetchAndRender } from '../sync/render.js'
import { recordStep, type Steps } from '../sync/steps.js'
import { syncPeriodMs } from '../sync/timing.js'
import { renderContents } from './contents.js'
import { ownedBy, planRepository } from './plan.js'
import { deleteRecord, ensureRecord } from './record.js'
import { carryOut, readStored } from './store.js'

const FINALIZER = 'finalizers.packagerepository.packaging.carvel.dev/delete'
const DEFAULT_SYNC_PERIOD_MS = 600_000

export interface RepositoryService extends SyncService {
  readonly packages: Informer<Package>
  readonly discovery: Pick<Client, 'resources' | 'request'>
}

export interface RepositorySync {
  /** The digest of the inputs that it was rendered from. */
  readonly inputs: string
  readonly entries: readonly Manifest[]
}

interface RepositoryRun extends SyncRun<RepositorySync> {
  readonly repository: PackageRepository
  readonly ctx: ReconcileContext<PackageRepository>
  readonly service: RepositoryService
}

/** The Packages of the namespace are held, so one that goes is put back from the last render. */
export async function reconcileRepository(run: RepositoryRun): Promise<RunResult> {
  const { metadata, spec } = run.repository
  if (metadata.deletionTimestamp) return deleteRepository(run)
  if (spec.paused) {
    stopSyncing(run)
    return report(run, { observedGeneration: metadata.generation, friendlyDescription: PAUSED })
  }
  return driveSync(run, {
    noun: 'repository',
    metadata,
    defaultPeriodMs: DEFAULT_SYNC_PERIOD_MS,
    periodMs: () => syncPeriodMs(spec.syncPeriod, { defaultMs: DEFAULT_SYNC_PERIOD_MS }),
    open: (config, steps) => openAttempt(run, config, steps),
    async failed(error) {
      // Another repository was quicker. The plan is made again from what it wrote.
      if (error instanceof PackageError && hasCode(error.cause, 409)) throw error.cause
      return failureStatus(metadata, error)
    },
  })
}

function sourceOf({ spec: { fetch = {} } }: PackageRepository): FetchEntry {
  kindOfStep(Object.keys(fetch), Object.keys(sourceFields))
  return fetch
}

async function openAttempt(run: RepositoryRun, config: Config, steps: Steps): Promise<Attempt<RepositorySync>> {
  const { repository, ctx, memory, service } = run
  const { metadata } = repository
  const fetch = await withPlaceholders([sourceOf(repository)], repository, ctx)
  const inputs = await readInputs({ metadata, spec: { fetch } }, ctx)
  return {
    inputs: inputs.digest,
    async render() {
      memory.render = await fetchAndRender(
        {
          owner: metadata,
          fetch,
          template: renderContents,
          inputs,
          cluster: factsOf(service.discovery, ctx.signal),
          context: stepContextOf(config, ctx),
          charge: (bytes) => ctx.charge(bytes),
          clock: service.clock,
          steps,
        },
        memory.render,
      )
      return { inputs: inputs.digest, entries: memory.render.manifests }
    },
    deploy: (sync) => store(run, sync, steps),
  }
}

async function store(run: RepositoryRun, { entries }: RepositorySync, steps: Steps): Promise<Deployed> {
  const { repository, ctx, memory } = run
  const { packages, clock } = run.service
  const { namespace, generation, finalizers } = repository.metadata
  const lines: string[] = []
  let changes = 0
  const work = async (): Promise<void> => {
    const stored = await readStored(repository.metadata, packages, ctx, entries)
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
  return { status: statusFor('ReconcileSucceeded', generation), isFinished: true, hasChanges: changes > 0 }
}

/** Deletes what the repository owns. Installs keep their Apps, and so what those deployed. */
async function deleteRepository(run: RepositoryRun): Promise<RunResult> {
  const { repository, ctx, service } = run
  const { namespace, generation, finalizers } = repository.metadata
  if (!finalizers?.includes(FINALIZER)) return
  try {
    const stored = await readStored(repository.metadata, service.packages, ctx)
    const removals = finalizers.includes('orphan') ? [] : ownedBy(keyText(repository.metadata), stored)
    if (removals.length > 0 && !stateOf(run.status)?.startsWith('Delet'))
      await report(run, statusFor('Deleting', generation))
    await carryOut({ writes: [], removals }, namespace, ctx, () => {})
    await deleteRecord(repository, ctx)
  } catch (error) {
    if (!ctx.signal.aborted) await report(run, statusFor('DeleteFailed', generation, toError(error).message))
    throw refusalBehind(error) ?? error
  }
  return ctx.removeFinalizer(FINALIZER)
}
