import {
  ConfigError,
  DeputyError,
  InvalidObjectError,
  OwnerDeletedError,
  TerminalError,
  TimeoutError,
  toError,
} from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import type { KubeObject } from '../../core/object.js'
import { type Author, serverOf } from '../cluster/scope.js'
import { reportFight } from '../writes/fight-report.js'
import { Fights } from '../writes/fights.js'
import { ensure } from '../../core/maps.js'
import { WorkItem, type WorkItemOwner, NO_WRITES } from './work-item.js'
import type { RunnerMetrics } from '../manager/metrics.js'
import { Run, type RunHost } from '../reconcile/run.js'
import type { QueueOptions, RunResult } from '../types.js'
import {
  Interrupted,
  type NextRun,
  type Outcome,
  type RunEnd,
  checkedWishes,
  requeueDelay,
  wasRefused,
} from './next-run.js'
import type { Reason } from './reason.js'
import { type Priority, type Turn, WorkQueue } from './work-queue.js'

export interface Work<Input> {
  readonly name: string
  /** Whether the item still has anything to run for. If not, it is forgotten. */
  readonly isWanted?: (item: WorkItem<Input>) => boolean
  readonly fieldManager?: string | undefined
  /** The object that an item is for, if any. */
  readonly objectOf?: (item: WorkItem<Input>) => KubeObject | undefined
  readonly logFields: (item: WorkItem<Input>) => object
  readonly perform: (item: WorkItem<Input>, run: Run, log: () => Logger) => RunResult | Promise<RunResult>
}

/** Runs the keys of one controller or task: queueing, time limits, retries, holds, logs and metrics. */
export class Runner<Input> implements WorkItemOwner<Input> {
  readonly items = new Map<string, WorkItem<Input>>()
  private readonly queue: WorkQueue<WorkItem<Input>, Reason>
  private readonly metrics: RunnerMetrics
  private readonly author: Author
  private readonly started = new Map<Run, number>()

  constructor(
    readonly host: RunHost,
    private readonly work: Work<Input>,
    private readonly options: QueueOptions,
  ) {
    const { concurrency = 1, maxPerNamespace = concurrency, groupBy } = options
    for (const [option, count] of Object.entries({ concurrency, maxPerNamespace })) {
      if (!Number.isInteger(count) || count < 1)
        throw new ConfigError(`the ${option} of "${work.name}" must be a whole number from 1`)
    }
    const { clock } = host.cluster
    this.author = host.authorOf(work.name, work.fieldManager)
    this.metrics = host.metrics.forRunner(work.name, {
      concurrency,
      depth: () => this.queue.depth,
      runningMs: () => [...this.started.values()].map((since) => clock.monotonic() - since),
    })
    this.queue = new WorkQueue({
      concurrency,
      clock,
      maxPerNamespace,
      namespaceOf: ({ namespace }) => namespace,
      groupOf: groupBy && (({ key }) => groupBy(key)),
      onAdd: this.metrics.added,
      run: (item, turn) => this.execute(item, turn),
    })
  }

  get name(): string {
    return this.work.name
  }

  item(key: string, input: Input, namespace = ''): WorkItem<Input> {
    return ensure(this.items, key, () => new WorkItem(key, input, namespace, this))
  }

  wake(item: WorkItem<Input>, reason: Reason, priority?: Priority): void {
    if (this.items.get(item.key) !== item) return
    item.retired = false
    const waitMs = this.brake(item, reason)
    if (waitMs) this.queue.addAfter(item, reason, waitMs)
    else this.queue.add(item, reason, priority)
  }

  /** Forgets an item and releases its holds, after its present run if it has one. */
  retire(item: WorkItem<Input>): void {
    item.retired = true
    this.queue.remove(item)
    if (item.run) return
    if (this.items.get(item.key) === item) this.items.delete(item.key)
    item.holds.releaseAll()
  }

  start(): void {
    this.queue.start()
  }

  pause(): Promise<void> {
    return this.queue.pause()
  }

  abortAll(reason: Interrupted): void {
    for (const run of this.started.keys()) run.abort(reason)
  }

  retireAll(): void {
    for (const item of this.items.values()) this.retire(item)
  }

  /** How long a change must wait for its repair, because it is one more blow in a fight. */
  private brake(item: WorkItem<Input>, reason: Reason): number | undefined {
    if (!item.fights || typeof reason === 'string' || !reason.change) return undefined
    const { cluster } = this.host
    const isOwnObject = reason.dependency === undefined || reason.dependency === item
    const { fight, waitMs } =
      item.fights.brake(reason.change, isOwnObject, cluster.clock.monotonic(), serverOf(reason.dependency)) ?? {}
    if (fight && !fight.reported) {
      fight.reported = true
      void reportFight(fight, cluster, this.loggerOf(item), this.work.objectOf?.(item))
    }
    return waitMs
  }

  private loggerOf(item: WorkItem<Input>): Logger {
    return this.host.cluster.logger.child({ controller: this.work.name, ...this.work.logFields(item) })
  }

  private async execute(item: WorkItem<Input>, turn: Turn<Reason>): Promise<number | void> {
    if (this.work.isWanted?.(item) === false) return this.retire(item)
    const { clock } = this.host.cluster
    const { timeoutMs = 600_000 } = this.options
    let child: Logger | undefined
    const log = (): Logger => (child ??= this.loggerOf(item))
    const run = (item.run = new Run(this.host, item.holds, item.unechoed, turn, this.author))
    const startedAt = clock.monotonic()
    this.started.set(run, startedAt)
    const cancelTimeout = clock.after(timeoutMs, () => {
      run.abort(new TimeoutError(`the run took longer than ${timeoutMs} ms`))
      this.metrics.count('timeout')
      turn.freeWorker()
    })
    const outcome = await this.attempt(item, run, log)
    cancelTimeout()
    this.started.delete(run)
    this.metrics.timed(turn.waitedMs, clock.monotonic() - startedAt)
    // A run that failed early never reached its `keep` calls, which says nothing against them.
    if (outcome.type === 'threw')
      for (const dependency of item.holds.dependencies) if (dependency instanceof WorkItem) item.holds.hold(dependency)
    const { missed, unechoed } = run.end(item)
    item.run = undefined
    item.unechoed = unechoed.length ? unechoed : NO_WRITES
    item.holds.commit()
    const end = { outcome, refusal: run.refusal, failures: item.failures }
    const next = requeueDelay(end, this.options.backoff, Math.random())
    item.failures = next.failures
    this.report(end, next, log)
    if (item.retired) return this.retire(item)
    const repairs = run.repairs()
    if (repairs.length) item.fights ??= new Fights()
    if (item.fights && !item.fights.note(repairs, clock.monotonic())) item.fights = undefined
    for (const reason of missed) this.wake(item, reason)
    if (next.delay && !this.queue.has(item)) this.queue.addAfter(item, next.delay.reason, next.delay.ms)
    return (outcome.type === 'returned' ? outcome.wishes.cooldownMs : undefined) ?? this.options.cooldownMs
  }

  private async attempt(item: WorkItem<Input>, run: Run, log: () => Logger): Promise<Outcome> {
    try {
      run.assertActive()
      const wishes = checkedWishes(await this.work.perform(item, run, log))
      run.signal.throwIfAborted()
      return { type: 'returned', wishes }
    } catch (thrown) {
      return { type: 'threw', error: toError(run.signal.aborted ? run.signal.reason : thrown) }
    }
  }

  private report(end: RunEnd, next: NextRun, log: () => Logger): void {
    const { outcome } = end
    if (
      outcome.type === 'threw' &&
      (outcome.error instanceof Interrupted || outcome.error instanceof OwnerDeletedError)
    )
      return
    if (wasRefused(end)) this.metrics.count('refused')
    if (outcome.type === 'returned')
      return this.metrics.count(outcome.wishes.requeueAfterMs === undefined ? 'success' : 'requeueAfter')
    const { error } = outcome
    this.metrics.count('error')
    // The library's own errors say all there is to say; for others the stack shows where they came from.
    log().error(
      error instanceof DeputyError ? { error: error.message, errorType: error.name } : { err: error },
      'reconcile failed',
    )
    if (error instanceof TerminalError) this.metrics.count(error instanceof InvalidObjectError ? 'invalid' : 'terminal')
    if (next.delay) this.metrics.count('retry')
  }
}
