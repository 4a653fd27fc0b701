import { DeputyError, TimeoutError, isRefusal } from '../../core/errors.js'
import type { AccountKey, KubeObject } from '../../core/object.js'
import { isTracing, traceRun } from '../../support/tracing.js'
import type { Cluster } from '../cluster/cluster.js'
import type { NextRun, Outcome, RunEnd } from '../queue/next-run.js'
import type { WorkItem } from '../queue/work-item.js'
import { shorten } from '../reconcile/conditions.js'
import type { Run } from '../reconcile/run.js'
import { reportFight } from '../writes/fight-report.js'
import type { Fight } from '../writes/fights.js'
import type { Write } from '../writes/own-writes.js'
import { causeText, causesOf } from './causes.js'
import { History, KeyHistory, type PastRun, dateOf, recordOf } from './history.js'
import { Depths, LOOP_DEPTH, SCHEDULE_MS } from './loops.js'
import { errorFields, isPlainSuccess, outcomeOf, talliesOf, writeText, writesOf } from './outcome.js'
import type { RunRecord } from './types.js'
import { Warnings } from './warnings.js'

type Item = WorkItem<unknown>

export type RunListener = (controller: string, key: string, run: RunRecord) => void

/** How long a run may take to notice that its signal has been aborted. */
const SIGNAL_GRACE_MS = 5000
const ERROR_BYTES = 1024

function accountReference(account: AccountKey): KubeObject {
  return { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { ...account, uid: '', resourceVersion: '' } }
}

function logRun(run: Run, { writes, durationMs, outcome }: PastRun): void {
  const causes = run.causes.map(causeText)
  run.log.debug({ causes, writes: writes.map(writeText), durationMs: Math.round(durationMs), outcome }, 'reconciled')
}

/**
 * Hears of every run of a manager, and makes of it all that is said about runs: metrics, logs, spans, Events, warnings
 * and history. It decides nothing, and never sees the contents of an object.
 */
export class Observer {
  readonly listeners = new Set<RunListener>()
  readonly warnings: Warnings
  private readonly history = new History()
  private readonly depths = new Depths()
  /** The aborted runs that have yet to end, each with the way to cancel its timer. */
  private readonly overdue = new Map<Run, () => void>()

  constructor(private readonly cluster: Cluster) {
    this.warnings = new Warnings(cluster)
  }

  during(run: Run, attempt: () => Promise<Outcome>): Promise<Outcome> {
    if (!isTracing()) return attempt()
    const { runner, key } = run.item
    const causes = run.causes.map(causeText)
    run.span = traceRun(`reconcile ${runner.name}`, {
      'deputy.controller': runner.name,
      'deputy.key': key,
      'deputy.causes': causes,
    })
    return run.span.within(attempt)
  }

  wrote(run: Run, write: Write): void {
    this.depths.noteWrite(write, this.depthOf(run))
  }

  aborted(run: Run, reason: Error): void {
    const { clock } = this.cluster
    const { item } = run
    const fields = (): object => ({ runningMs: Math.round(clock.monotonic() - run.startedAt), doing: run.doing })
    if (reason instanceof TimeoutError) {
      item.runner.metrics.count('timeout')
      this.warnings.raise(item, 'timeout', '', 'the run has passed its time limit', fields)
    }
    const message = 'the run ignores ctx.signal, and its key cannot run again until it returns'
    const warn = (): void => void this.warnings.raise(item, 'ignores_signal', '', message, fields)
    if (!this.overdue.has(run)) this.overdue.set(run, clock.after(SIGNAL_GRACE_MS, warn))
  }

  /** Every run comes through here, so all that a plain success does not need is elsewhere. */
  ended(run: Run, end: RunEnd, next: NextRun): void {
    const { item, turn, startedAt } = run
    const { metrics, name } = item.runner
    const { clock, logger } = this.cluster
    const past: PastRun = {
      reasons: turn.reasons,
      causes: undefined,
      startedAt,
      durationMs: clock.monotonic() - startedAt,
      writes: writesOf(run.writes),
      outcome: 'success',
      error: undefined,
    }
    metrics.timed(turn.waitedMs, past.durationMs)
    if (isPlainSuccess(end) && !run.abortReason && !run.firstRefusal && !run.span) metrics.count('success')
    else Object.assign(past, this.report(run, end, next))

    this.history.add((item.history ??= new KeyHistory(name, item.key)), past)
    if (this.listeners.size) for (const listener of this.listeners) listener(name, item.key, recordOf(past, clock))
    if (logger.isLevelEnabled?.('debug') ?? true) logRun(run, past)

    this.checkLoop(run, next)
    if (run.kept) this.reportKept(run, run.kept)
    this.warnings.checkRights(item)
    if (item.episodes && !run.abortReason)
      for (const type of ['timeout', 'ignores_signal'] as const) this.warnings.end(item, type)
  }

  filterThrew(item: Item, option: 'rerunIf' | 'abortIf', err: unknown): void {
    const message = `${option} threw, so the change is taken to matter`
    this.warnings.raise(item, 'filter_threw', option, message, () => ({ err }))
  }

  fought(item: Item, fight: Fight): void {
    item.runner.metrics.warned('fight')
    void reportFight(fight, this.cluster, item.logger(), item.runner.objectOf(item))
  }

  /** The newest first, beginning with the one in progress. */
  runsOf(controller: string, key: string, running: Run | undefined): RunRecord[] {
    const { clock } = this.cluster
    const past = this.history.of(controller, key).map((run) => recordOf(run, clock))
    if (!running) return past
    const durationMs = clock.monotonic() - running.startedAt
    const { causes, doing } = running
    const startedAt = dateOf(running.startedAt, clock)
    return [{ causes, startedAt, durationMs, writes: writesOf(running.writes), outcome: 'running', doing }, ...past]
  }

  /** The keys that only a restart can free: their run has taken twice its time limit, and ignores its signal. */
  blockedKeys(): string[] {
    const now = this.cluster.clock.monotonic()
    return [...this.overdue.keys()].flatMap(({ item: { runner, key }, startedAt, doing }) => {
      const { timeoutMs, name } = runner
      const isBlocked = now - startedAt >= timeoutMs + Math.max(timeoutMs, SIGNAL_GRACE_MS)
      return isBlocked ? `${name} ${key}: blocked for ${Math.round((now - startedAt) / 1000)} s, ${doing}` : []
    })
  }

  stop(): void {
    for (const cancel of this.overdue.values()) cancel()
    this.history.condenseAll()
  }

  /** Counts, logs and traces how a run ended. */
  private report(run: Run, end: RunEnd, next: NextRun): Pick<PastRun, 'outcome' | 'error'> {
    const outcome = outcomeOf(end, run.abortReason)
    const thrown = end.outcome.type === 'threw' ? end.outcome.error : undefined
    const error = thrown ?? run.firstRefusal?.error
    this.overdue.get(run)?.()
    this.overdue.delete(run)
    if (outcome !== 'interrupted') for (const tally of talliesOf(end, next)) run.item.runner.metrics.count(tally)
    if (thrown && outcome !== 'interrupted') run.log.error(errorFields(thrown), 'reconcile failed')
    // The program's own messages may hold anything, so a span gets only their type.
    const failure =
      thrown && outcome !== 'interrupted' ? (thrown instanceof DeputyError ? thrown.message : thrown.name) : undefined
    run.span?.end({ 'deputy.outcome': outcome, 'deputy.writes': run.writes.length }, failure)
    if (error) this.recordRefusal(run, error)
    return { outcome, error: error && shorten(error.message, ERROR_BYTES) }
  }

  private reportKept({ item, object }: Run, kept: ReadonlyMap<string, string>): void {
    for (const [uid, message] of kept) {
      if (this.warnings.raise(item, 'kept', uid, message, () => ({})) && object)
        this.cluster.events.recordIfAllowed({ type: 'Warning', reason: 'Kept', message }, object)
    }
    this.warnings.end(item, 'kept', [...kept.keys()])
  }

  /** Worked out late, because the reply to the write that caused a run may arrive after that run has begun. */
  private depthOf(run: Run): number {
    return (run.depth ??= this.depths.of(run.turn.reasons, run.item.depthAfterTimer))
  }

  private checkLoop(run: Run, { delay }: NextRun): void {
    const { item } = run
    const depth = this.depthOf(run)
    item.depthAfterTimer = delay && delay.ms < SCHEDULE_MS ? depth + 1 : 0
    if (depth === 0) {
      item.streak = undefined
      return this.warnings.end(item, 'hot_loop')
    }
    const streak = (item.streak ??= { since: run.startedAt, runs: 0 })
    if (++streak.runs < LOOP_DEPTH / 2 || depth < LOOP_DEPTH) return
    const fields = (): object => ({
      runs: streak.runs,
      inMs: Math.round(this.cluster.clock.monotonic() - streak.since),
      causes: causesOf(run.turn.reasons).map(causeText),
    })
    this.warnings.raise(
      item,
      'hot_loop',
      '',
      'the key keeps running, though nothing outside the manager has changed',
      fields,
    )
  }

  /** `deputy explain account` reads the Events of the account's own namespace. */
  private recordRefusal({ firstRefusal, object, isReported }: Run, thrown: Error): void {
    const { error = thrown, account } = firstRefusal ?? {}
    if (!isRefusal(error)) return
    const event = { type: 'Warning', reason: 'Refused', message: error.message } as const
    if (object && !isReported) this.cluster.events.recordIfAllowed(event, object)
    if (account && account.namespace !== object?.metadata.namespace)
      this.cluster.events.recordIfAllowed(event, accountReference(account))
  }
}
