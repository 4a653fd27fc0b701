// How an App or a repository is synced: when it fetches again, how that is counted, and what a failure leads to.
import {
  type Clock,
  type ObjectMeta,
  type ReconcileContext,
  type RunContext,
  type RunResult,
  toError,
} from '../../../index.js'
import type { Config, ReadConfig } from '../config.js'
import { refusalBehind, retryAfterMsBehind } from '../errors.js'
import type { AppStatus } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { OutdatedCrdError, type Reconciled, report, stateOf, statusFor } from '../status.js'
import { countersAfter, decide, type Moment, PENDING, type Phase, type Rendered, settle, untilSyncMs } from './phase.js'
import type { Render } from './render.js'
import type { Steps } from './steps.js'

/** What is remembered between reconciles. Losing it costs one sync, and nothing else. */
export interface SyncMemory<Sync extends Rendered> {
  phase: Phase<Sync>
  /** The last good render, which outlasts a failed fetch so that it is not made again without need. */
  render: Render | undefined
  /** When the last fetch began, as the status said at the end of the last reconcile. */
  fetchedAt?: string | undefined
}

export function newSyncMemory<Sync extends Rendered>(): SyncMemory<Sync> {
  return { phase: PENDING, render: undefined }
}

export interface SyncService {
  readonly readConfig: ReadConfig
  readonly clock: Clock
}

/** One reconcile of one App or repository. */
export interface SyncRun<Sync extends Rendered> {
  readonly ctx: RunContext & Pick<ReconcileContext<Reconciled>, 'patchStatus'>
  /** As last read or written. */
  status: AppStatus
  readonly memory: SyncMemory<Sync>
  readonly service: SyncService
}

/** What is particular to Apps or to repositories. Each step notes how it went in `steps`. */
export interface Syncer<Sync> {
  readonly noun: string
  readonly metadata: ObjectMeta
  /** Also the longest wait after a failure, while the object's own period is not known. */
  readonly defaultPeriodMs: number
  periodMs(config: Config): number
  /** Reads and holds what a sync starts from. */
  open(config: Config, steps: Steps): Promise<Attempt<Sync>>
  /** The status after a failure. `sync` is set if that was in the deploy. */
  failed(error: unknown, sync: Sync | undefined, steps: Steps): Promise<AppStatus>
}

export interface Attempt<Sync> {
  /** The digest of the spec, Secrets and ConfigMaps. */
  readonly inputs: string
  /** Fetches and renders. `due` is the last sync, if only its time has run out. */
  render(due: { readonly sync: Sync; readonly wasDeploying: boolean } | undefined): Promise<Sync>
  /** Goes as far as it can without waiting. */
  deploy(sync: Sync): Promise<Deployed>
}

export interface Deployed {
  readonly status: AppStatus
  readonly isFinished: boolean
  readonly hasChanges: boolean
  /** Set when there is something to do then that no event will announce. */
  readonly lookAgainMs?: number | undefined
}

export function stepContextOf(
  config: Config,
  ctx: Pick<RunContext, 'signal'> & Partial<Pick<RunContext, 'heavy'>>,
): StepContext {
  return { ...config, signal: ctx.signal, heavy: ctx.heavy?.bind(ctx) }
}

export function stopSyncing({ ctx, memory }: Pick<SyncRun<Rendered>, 'ctx' | 'memory'>): void {
  Object.assign(memory, newSyncMemory())
  ctx.charge(0)
}

/**
 * A sync fetches and renders. It happens when the inputs change and when its time comes. Any other reconcile, such as
 * one for drift or readiness, works from the last render. No reconcile waits.
 */
export async function driveSync<Sync extends Rendered>(run: SyncRun<Sync>, syncer: Syncer<Sync>): Promise<RunResult> {
  const { ctx, memory, service } = run
  // Another replica has synced meanwhile, and may have deployed something newer than the render that is kept here.
  if (memory.fetchedAt !== run.status.fetch?.startedAt) stopSyncing(run)
  const steps: Steps = {}
  let periodMs = syncer.defaultPeriodMs
  let sync: Sync | undefined
  const moment = (): Moment => ({ now: service.clock.monotonic(), periodMs })
  try {
    const config = await service.readConfig(ctx)
    periodMs = syncer.periodMs(config)
    const attempt = await syncer.open(config, steps)
    sync = await currentSync(run, syncer.metadata, attempt, moment())
    const { status, isFinished, hasChanges, lookAgainMs = Infinity } = await attempt.deploy(sync)
    const type = isFinished ? 'succeeded' : 'waiting'
    const next = settle(memory.phase, { type, sync, random: Math.random() }, moment())
    await report(run, { ...steps, ...status, ...countersAfter(memory.phase, next, run.status) })
    if (next !== memory.phase && next.type === 'deployed' && hasChanges) ctx.log.info({}, 'deployed')
    memory.phase = next
    return { requeueAfterMs: Math.min(lookAgainMs, untilSyncMs(next, moment())) }
  } catch (error) {
    ctx.signal.throwIfAborted()
    const failed = { ...steps, ...(await syncer.failed(error, sync, steps)) }
    const next = settle(
      memory.phase,
      { type: 'failed', failures: run.status.consecutiveReconcileFailures ?? 0 },
      moment(),
    )
    // The message may quote the tenant's values, so only the status has it.
    if (stateOf(run.status) !== 'ReconcileFailed') ctx.log.warn({}, `the ${syncer.noun} failed; its status says why`)
    await report(run, { ...failed, ...countersAfter(memory.phase, next, run.status) }).catch((second: unknown) => {
      if (!(second instanceof OutdatedCrdError)) throw second
      return report(run, failureStatus(syncer.metadata, second))
    })
    memory.phase = next
    // The manager runs a refused reconcile again as soon as the account or the right appears.
    const refusal = refusalBehind(error)
    if (refusal) throw refusal
    return { requeueAfterMs: Math.max(untilSyncMs(next, moment()), retryAfterMsBehind(error)) }
  } finally {
    memory.fetchedAt = run.status.fetch?.startedAt
  }
}

export function failureStatus({ generation }: ObjectMeta, error: unknown): AppStatus {
  const askedMs = retryAfterMsBehind(error)
  const wait = askedMs > 0 ? `\nThe server asks to be tried again in ${askedMs / 1000} s.` : ''
  return statusFor('ReconcileFailed', generation, toError(error).message + wait)
}

/** The last sync, or a new one if that is called for. */
async function currentSync<Sync extends Rendered>(
  run: SyncRun<Sync>,
  { generation }: ObjectMeta,
  attempt: Attempt<Sync>,
  moment: Moment,
): Promise<Sync> {
  const { memory, service } = run
  const decision = decide(memory.phase, attempt.inputs, moment)
  if (decision.action === 'deploy') return decision.sync
  const wasDeploying = memory.phase.type === 'deploying'
  memory.phase = PENDING
  // A periodic sync keeps the last outcome on show until it has its own.
  if (decision.reason === 'changed' || run.status.observedGeneration !== generation) {
    await report(run, statusFor('Reconciling', generation))
  }
  const sync = await attempt.render(decision.reason === 'due' ? { sync: decision.previous, wasDeploying } : undefined)
  memory.phase = { type: 'deploying', sync, since: service.clock.monotonic() }
  return sync
}
