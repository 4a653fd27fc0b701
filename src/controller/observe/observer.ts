import { DeputyError, TimeoutError, isRefusal, describeError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import type { AccountKey, KubeObject } from '../../core/object.js'
import { shorten } from '../../core/text.js'
import { type Span, isTracing, traceRun } from '../../support/tracing.js'
import type { RunRecord } from '../api/inspection.js'
import type { Cluster } from '../clusters/cluster.js'
import { causeText, causesOf } from '../runs/causes.js'
import type { KeyView, RunListener, RunView, RunnerView } from '../runs/events.js'
import type { NextRun, Outcome, RunEnd } from '../runs/next-run.js'
import type { Write } from '../runs/write-log.js'
import type { Fight } from '../writes/fights.js'
import { reportFight } from './fight-report.js'
import { History, KeyHistory, type PastRun, dateOf, recordOf } from './history.js'
import { doingOf } from './holds.js'
import { Depths, LOOP_DEPTH, SCHEDULE_MS } from './loops.js'
import type { Metrics } from './metrics.js'
import { errorFields, isPlainSuccess, outcomeOf, talliesOf, writeText, writesOf } from './outcome.js'
import { Warnings } from './warnings.js'

export type RecordListener = (controller: string, key: string, run: RunRecord) => void

interface KeyNotes {
  readonly history: KeyHistory
  /** Set when it gains a hold or one of its watches changes state, so that other runs need not look at every hold. */
  mayLackRights: boolean
  /** Its runs in a row that nothing outside the manager has caused. */
  streak: { readonly since: number; runs: number } | undefined
  depthAfterTimer: number
  /** Of its present run. */
  depth: number | undefined
  span: Span | undefined
}

/** How long a run may take to notice that its signal has been aborted. */
const SIGNAL_GRACE_MS = 5000
const NOTABLE_STALL_MS = 5000
const ERROR_BYTES = 1024

function accountReference(account: AccountKey): KubeObject {
  return { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { ...account, uid: '', resourceVersion: '' } }
}

/**
 * Hears of every run of a manager, and makes of it all that is said about runs: metrics, logs, spans, Events, warnings
 * and history. It decides nothing, and never sees the contents of an object.
 */
export class Observer implements RunListener {
  readonly listeners = new Set<RecordListener>()
  private readonly warnings: Warnings
  private readonly history = new History()
  private readonly depths = new Depths()
  private readonly notes = new WeakMap<KeyView, KeyNotes>()
  /** The aborted runs that have yet to end, each with the way to cancel its timer. */
  private readonly overdue = new Map<RunView, () => void>()

  constructor(
    private readonly cluster: Cluster,
    private readonly metrics: Metrics,
  ) {
    this.warnings = new Warnings(cluster, metrics)
  }

  added(runner: RunnerView): void {
    this.metrics.add(runner)
  }

  removed(runner: RunnerView): void {
    this.metrics.remove(runner)
    this.history.forgetAllOf(runner.name)
  }

  queued(runner: RunnerView): void {
    this.metrics.of(runner).queued()
  }

  started({ key, reasons }: RunView, attempt: () => Promise<Outcome>): Promise<Outcome> {
    if (!isTracing()) return attempt()
    const { name } = key.runner
    const causes = causesOf(reasons).map(causeText)
    const span = traceRun(`reconcile ${name}`, {
      'deputy.controller': name,
      'deputy.key': key.text,
      'deputy.causes': causes,
    })
    this.notesOf(key).span = span
    return span.within(attempt)
  }

  logFieldsOf({ key }: RunView): object | undefined {
    return this.notes.get(key)?.span?.ids
  }

  wrote(run: RunView, write: Write): void {
    this.depths.noteWrite(write, this.depthOf(run))
  }

  stalled(run: RunView, ms: number): void {
    const message = 'the run is waiting for the API server'
    if (ms >= NOTABLE_STALL_MS) this.warnings.raise(run.key, 'stalled', '', message, () => this.progressOf(run))
  }

  aborted(run: RunView, reason: Error): void {
    const { key } = run
    const fields = (): object => this.progressOf(run)
    if (reason instanceof TimeoutError) {
      this.metrics.of(key.runner).count('timeout')
      this.warnings.raise(key, 'timeout', '', 'the run has passed its time limit', fields)
    }
    const message = 'the run ignores ctx.signal, and its key cannot run again until it returns'
    const warn = (): void => void this.warnings.raise(key, 'ignores_signal', '', message, fields)
    if (!this.overdue.has(run)) this.overdue.set(run, this.cluster.clock.after(SIGNAL_GRACE_MS, warn))
  }

  /** Every run comes through here, so all that a plain success does not need is elsewhere. */
  ended(run: RunView, end: RunEnd, next: NextRun): void {
    const { key, reasons, startedAt, lifetime, holds, writeLog } = run
    const { clock, logger } = this.cluster
    const notes = this.notesOf(key)
    const metrics = this.metrics.of(key.runner)
    const durationMs = clock.monotonic() - startedAt
    const past: PastRun = {
      reasons,
      causes: undefined,
      startedAt: clock.now() - durationMs,
      durationMs,
      writes: writesOf(writeLog.writes),
      outcome: 'success',
      error: undefined,
    }
    metrics.timed(run.waitedMs, past.durationMs)
    if (isPlainSuccess(end) && !lifetime.abortReason && !holds.firstRefusal && !notes.span) metrics.count('success')
    else Object.assign(past, this.report(run, end, next))

    if (logger.isLevelEnabled?.('debug') ?? true) this.logRun(run, past)
    this.history.add(notes.history, past)
    for (const listener of this.listeners) listener(key.runner.name, key.text, recordOf(past))

    this.checkLoop(run, notes, next)
    notes.span = notes.depth = undefined
    if (writeLog.kept) this.reportKept(run, writeLog.kept)
    notes.mayLackRights &&= this.warnings.checkRights(key)
    if (lifetime.abortReason) return
    for (const type of ['timeout', 'ignores_signal'] as const) this.warnings.end(key, type)
    if (end.outcome.type === 'returned') this.warnings.end(key, 'stalled')
  }

  holdsChanged(key: KeyView, isRunning: boolean): void {
    this.notesOf(key).mayLackRights = isRunning || this.warnings.checkRights(key)
  }

  filterThrew(key: KeyView, option: 'rerunIf' | 'abortIf', err: unknown): void {
    const message = `${option} threw, so the change is taken to matter`
    this.warnings.raise(key, 'filter_threw', option, message, () => ({ err }))
  }

  skipped(runner: RunnerView, { kind, metadata: { namespace, name } }: KubeObject, err: unknown): void {
    const fields = { warning: 'filter_threw', err, controller: runner.name, kind, namespace, name }
    this.cluster.logger.warn(fields, 'the filter threw, so the object is skipped')
    this.metrics.of(runner).warned('filter_threw')
  }

  fought(key: KeyView, fight: Fight): void {
    this.metrics.of(key.runner).warned('fight')
    void reportFight(fight, this.cluster, this.cluster.logger.child(key.logFields()), key.object())
  }

  /** The newest first, beginning with the one in progress. */
  runsOf(controller: string, key: string, running: RunView | undefined): RunRecord[] {
    const { clock } = this.cluster
    const past = this.history.of(controller, key).map(recordOf)
    if (!running) return past
    const present = {
      causes: causesOf(running.reasons),
      startedAt: dateOf(running.startedAt, clock),
      durationMs: clock.monotonic() - running.startedAt,
      writes: writesOf(running.writeLog.writes),
    }
    return [{ ...present, outcome: 'running', doing: doingOf(running) }, ...past]
  }

  /** The keys that only a restart can free: their run has taken twice its time limit, and ignores its signal. */
  blockedKeys(): string[] {
    const now = this.cluster.clock.monotonic()
    return [...this.overdue.keys()].flatMap((run) => {
      const { timeoutMs, name } = run.key.runner
      const ms = now - run.startedAt
      const isBlocked = ms >= timeoutMs + Math.max(timeoutMs, SIGNAL_GRACE_MS)
      return isBlocked ? `${name} ${run.key.text}: blocked for ${Math.round(ms / 1000)} s, ${doingOf(run)}` : []
    })
  }

  stop(): void {
    for (const cancel of this.overdue.values()) cancel()
    this.history.condenseAll()
  }

  private notesOf(key: KeyView): KeyNotes {
    let notes = this.notes.get(key)
    if (!notes) {
      const history = new KeyHistory(key.runner.name, key.text)
      notes = {
        history,
        mayLackRights: false,
        streak: undefined,
        depthAfterTimer: 0,
        depth: undefined,
        span: undefined,
      }
      this.notes.set(key, notes)
    }
    return notes
  }

  private logOf(run: RunView): Logger {
    return this.cluster.logger.child({ ...run.key.logFields(), ...this.logFieldsOf(run) })
  }

  private logRun(run: RunView, { writes, durationMs, outcome }: PastRun): void {
    const causes = causesOf(run.reasons).map(causeText)
    this.logOf(run).debug(
      { causes, writes: writes.map(writeText), durationMs: Math.round(durationMs), outcome },
      'reconciled',
    )
  }

  private progressOf(run: RunView): object {
    return { runningMs: Math.round(this.cluster.clock.monotonic() - run.startedAt), doing: doingOf(run) }
  }

  /** Counts, logs and traces how a run ended. */
  private report(run: RunView, end: RunEnd, next: NextRun): Pick<PastRun, 'outcome' | 'error'> {
    const outcome = outcomeOf(end, run.lifetime.abortReason)
    const thrown = end.outcome.type === 'threw' ? end.outcome.error : undefined
    const error = thrown ?? run.holds.firstRefusal?.error
    const failure = outcome === 'interrupted' ? undefined : thrown
    this.overdue.get(run)?.()
    this.overdue.delete(run)
    if (outcome !== 'interrupted')
      for (const tally of talliesOf(end, next)) this.metrics.of(run.key.runner).count(tally)
    if (failure) this.logOf(run).error(errorFields(failure), 'reconcile failed')
    // The program's own messages may hold anything, so a span gets only their type.
    const described = failure instanceof DeputyError ? failure.message : failure?.name
    this.notesOf(run.key).span?.end(
      { 'deputy.outcome': outcome, 'deputy.writes': run.writeLog.writes.length },
      described,
    )
    if (error) this.recordRefusal(run, error)
    return { outcome, error: error && shorten(describeError(error), ERROR_BYTES) }
  }

  private reportKept({ key, object }: RunView, kept: ReadonlyMap<string, string>): void {
    for (const [uid, message] of kept) {
      if (this.warnings.raise(key, 'kept', uid, message) && object)
        this.cluster.events.recordIfAllowed({ type: 'Warning', reason: 'Kept', message }, object)
    }
    this.warnings.end(key, 'kept', kept.keys())
  }

  /** Worked out late, because the reply to the write that caused a run may arrive after that run has begun. */
  private depthOf({ key, reasons }: RunView): number {
    const notes = this.notesOf(key)
    return (notes.depth ??= this.depths.of(reasons, notes.depthAfterTimer))
  }

  private checkLoop(run: RunView, notes: KeyNotes, { delay }: NextRun): void {
    const depth = this.depthOf(run)
    notes.depthAfterTimer = delay && delay.ms < SCHEDULE_MS ? depth + 1 : 0
    if (depth === 0) {
      notes.streak = undefined
      return this.warnings.end(run.key, 'hot_loop')
    }
    const streak = (notes.streak ??= { since: run.startedAt, runs: 0 })
    if (++streak.runs < LOOP_DEPTH / 2 || depth < LOOP_DEPTH) return
    const message = 'the key keeps running, though nothing outside the manager has changed'
    this.warnings.raise(run.key, 'hot_loop', '', message, () => ({
      runs: streak.runs,
      inMs: Math.round(this.cluster.clock.monotonic() - streak.since),
      causes: causesOf(run.reasons).map(causeText),
    }))
  }

  /** `deputy explain account` reads the Events of the account's own namespace. */
  private recordRefusal({ holds, object, isReported }: RunView, thrown: Error): void {
    const { error = thrown, account } = holds.firstRefusal ?? {}
    if (!isRefusal(error)) return
    const event = { type: 'Warning', reason: 'Refused', message: error.message } as const
    if (object && !isReported) this.cluster.events.recordIfAllowed(event, object)
    if (account && account.namespace !== object?.metadata.namespace)
      this.cluster.events.recordIfAllowed(event, accountReference(account))
  }
}
