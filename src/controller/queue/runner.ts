import { ConfigError, TimeoutError, toError } from '../../core/errors.js'
import { ensure } from '../../core/maps.js'
import type { KubeObject } from '../../core/object.js'
import { deferred } from '../../core/signals.js'
import { type Author, serverOf } from '../cluster/scope.js'
import type { RunnerMetrics } from '../manager/metrics.js'
import { holdsOf } from '../observe/holds.js'
import type { Inspection } from '../observe/types.js'
import { Run, type RunHost } from '../reconcile/run.js'
import type { QueueOptions, RunResult } from '../types.js'
import { Fights } from '../writes/fights.js'
import { type Outcome, checkedWishes, requeueDelay } from './next-run.js'
import type { Reason } from './reason.js'
import { NO_WRITES, WorkItem, type WorkItemOwner } from './work-item.js'
import { type Priority, type Turn, WorkQueue } from './work-queue.js'

export interface Work<Input> {
  readonly name: string
  /** Whether the item still has anything to run for. If not, it is forgotten. */
  readonly isWanted?: (item: WorkItem<Input>) => boolean
  readonly fieldManager?: string | undefined
  readonly takeOver?: readonly string[] | undefined
  readonly objectOf?: (item: WorkItem<Input>) => KubeObject | undefined
  readonly logFields: (item: WorkItem<Input>) => object
  readonly perform: (item: WorkItem<Input>, run: Run) => RunResult | Promise<RunResult>
}

/** Runs the keys of one controller or task: queueing, time limits, retries and holds. The observer does the telling. */
export class Runner<Input> implements WorkItemOwner<Input> {
  readonly items = new Map<string, WorkItem<Input>>()
  readonly metrics: RunnerMetrics
  readonly timeoutMs: number
  /** The runs that can still change something, each with the end of that. */
  readonly runs = new Map<Run, Promise<unknown>>()
  private readonly queue: WorkQueue<WorkItem<Input>, Reason>
  private readonly author: Author

  constructor(
    readonly host: RunHost,
    private readonly work: Work<Input>,
    private readonly options: QueueOptions,
  ) {
    const { concurrency = 1, maxPerNamespace = concurrency, timeoutMs = 600_000, groupBy } = options
    for (const [option, count] of Object.entries({ concurrency, maxPerNamespace })) {
      if (!Number.isInteger(count) || count < 1)
        throw new ConfigError(`the ${option} of "${work.name}" must be a whole number from 1`)
    }
    const { clock } = host.cluster
    this.timeoutMs = timeoutMs
    this.author = host.authorOf(work.name, work.fieldManager, work.takeOver)
    this.metrics = host.metrics.forRunner(work.name, {
      concurrency,
      depth: () => this.queue.depth,
      runningMs: () => [...this.runs.keys()].map(({ startedAt }) => clock.monotonic() - startedAt),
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

  logFields(item: WorkItem<Input>): object {
    return this.work.logFields(item)
  }

  objectOf(item: WorkItem<Input>): KubeObject | undefined {
    return this.work.objectOf?.(item)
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

  isQueued(item: WorkItem<Input>): boolean {
    return this.queue.has(item)
  }

  stateOf(item: WorkItem<Input> | undefined): Pick<Inspection, 'state' | 'nextRunAt'> {
    if (item?.run) return { state: 'running' }
    const dueAt = item && this.queue.dueAt(item)
    if (dueAt === undefined) return { state: item && this.queue.has(item) ? 'queued' : 'idle' }
    const { clock } = this.host.cluster
    return { state: 'waiting', nextRunAt: new Date(clock.now() + dueAt - clock.monotonic()) }
  }

  inspect(key: string): Inspection {
    const item = this.items.get(key)
    const runs = this.host.observer.runsOf(this.name, key, item?.run)
    return { controller: this.name, ...this.stateOf(item), holds: item ? holdsOf(item.holds) : [], runs }
  }

  /** How long a change must wait for its repair, because it is one more blow in a fight. */
  private brake(item: WorkItem<Input>, reason: Reason): number | undefined {
    if (!item.fights || typeof reason === 'string' || !reason.change) return undefined
    const isOwnObject = reason.dependency === undefined || reason.dependency === item
    const { fight, waitMs } =
      item.fights.brake(reason.change, isOwnObject, this.host.cluster.clock.monotonic(), serverOf(reason.dependency)) ??
      {}
    if (fight && !fight.reported) {
      fight.reported = true
      this.host.observer.fought(item, fight)
    }
    return waitMs
  }

  private async execute(item: WorkItem<Input>, turn: Turn<Reason>): Promise<number | void> {
    if (this.work.isWanted?.(item) === false) return this.retire(item)
    const { cluster, observer } = this.host
    const run = (item.run = new Run(this.host, item, turn, this.author))
    const cancelTimeout = cluster.clock.after(this.timeoutMs, () => {
      run.abort(new TimeoutError(`the run took longer than ${this.timeoutMs} ms`))
      turn.freeWorker()
    })
    // Listed before its first step, which may itself find that the Lease has run out and abort the listed runs.
    const ended = deferred()
    this.runs.set(run, ended.promise)
    const outcome = await observer.during(run, () => this.attempt(item, run))
    run.onceAnswered(() => {
      this.runs.delete(run)
      ended.resolve()
    })
    cancelTimeout()
    // A run that failed early never reached its `keep` calls, which says nothing against them.
    if (outcome.type === 'threw')
      for (const dependency of item.holds.dependencies) if (dependency instanceof WorkItem) item.holds.hold(dependency)
    const { missed, unechoed } = run.end()
    item.run = undefined
    item.unechoed = unechoed.length ? unechoed : NO_WRITES
    if (item.holds.commit()) item.mayLackRights = true
    const end = { outcome, refusal: run.refusal, failures: item.failures }
    const next = requeueDelay(end, this.options.backoff, Math.random())
    item.failures = next.failures
    observer.ended(run, end, next)
    if (item.retired) return this.retire(item)
    const repairs = run.repairs()
    if (repairs.length) item.fights ??= new Fights()
    if (item.fights && !item.fights.note(repairs, cluster.clock.monotonic())) item.fights = undefined
    for (const reason of missed) this.wake(item, reason)
    if (next.delay && !this.queue.has(item)) this.queue.addAfter(item, next.delay.reason, next.delay.ms)
    return (outcome.type === 'returned' ? outcome.wishes.cooldownMs : undefined) ?? this.options.cooldownMs
  }

  private async attempt(item: WorkItem<Input>, run: Run): Promise<Outcome> {
    try {
      run.assertActive()
      const wishes = checkedWishes(await this.work.perform(item, run), this.host.cluster.clock.now())
      run.signal.throwIfAborted()
      return { type: 'returned', wishes }
    } catch (thrown) {
      return { type: 'threw', error: toError(run.abortReason ?? thrown) }
    }
  }
}
