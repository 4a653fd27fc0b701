import { ON_WORK } from '../../core/clock.js'
import { ConfigError, TimeoutError, toError } from '../../core/errors.js'
import { ensure } from '../../core/maps.js'
import type { KubeObject } from '../../core/object.js'
import { deferred } from '../../core/signals.js'
import type { QueueOptions, RunResult } from '../api/context.js'
import type { Inspection } from '../api/inspection.js'
import { type Priority, type Turn, WorkQueue } from '../queue/work-queue.js'
import type { KeyView } from './events.js'
import type { Author } from './execution.js'
import { Key, type KeyOwner } from './key.js'
import { type Outcome, checkedRequeue, requeueDelay } from './next-run.js'
import type { Notification, Reason } from './reason.js'
import { Run, type RunHost } from './run.js'
import { Stalls } from './stalls.js'
import type { Write } from './write-log.js'

/** What a key's own writes mean for the changes that it hears of. */
export interface WriteRules {
  needsRun(notification: Notification, isOwnObject: boolean, writes: readonly Write[]): boolean
  /** Called when a run has ended. */
  review(run: Run): void
  /** How long the run for a change must wait, if at all. */
  brakeMs(key: KeyView, notification: Notification, isOwnObject: boolean): number | undefined
}

export interface Work<Input> {
  readonly author: Author
  readonly rules: WriteRules
  /** Whether the key still has anything to run for. If not, it is forgotten. */
  readonly isWanted: (key: Key<Input>) => boolean
  readonly objectOf?: (key: Key<Input>) => KubeObject | undefined
  readonly logFields: (key: Key<Input>) => object
  readonly perform: (key: Key<Input>, run: Run) => RunResult | Promise<RunResult>
}

/** A key, its holds and its place in the queue. */
const KEY_BYTES = 1024

/** Runs the keys of one controller or task: queueing, time limits, retries and holds. Its listener does the telling. */
export class Runner<Input> implements KeyOwner<Input> {
  readonly keys = new Map<string, Key<Input>>()
  readonly concurrency: number
  readonly timeoutMs: number
  /** The runs that can still change something, each with the end of that. */
  readonly runs = new Map<Run, Promise<unknown>>()
  private readonly running = new Map<Key<Input>, Run>()
  private readonly queue: WorkQueue<Key<Input>, Reason>
  private readonly stalls = new Stalls(() => this.running.values())

  constructor(
    private readonly host: RunHost,
    private readonly work: Work<Input>,
    private readonly options: QueueOptions,
  ) {
    const { concurrency = 1, maxPerNamespace = concurrency, timeoutMs = 600_000, groupBy, rateLimit } = options
    for (const [option, count] of Object.entries({ concurrency, maxPerNamespace })) {
      if (!Number.isInteger(count) || count < 1)
        throw new ConfigError(`the ${option} of "${this.name}" must be a whole number from 1`)
    }
    this.concurrency = concurrency
    this.timeoutMs = timeoutMs
    this.queue = new WorkQueue({
      concurrency,
      clock: host.cluster.clock,
      maxPerNamespace,
      rateLimit,
      namespaceOf: ({ tenant }) => tenant,
      groupOf: groupBy && (({ text }) => groupBy(text)),
      onAdd: () => host.listener.queued(this),
      run: (key, turn) => this.execute(key, turn),
    })
    host.listener.added(this)
  }

  get name(): string {
    return this.work.author.name
  }

  get depth(): number {
    return this.queue.depth
  }

  startTimes(): number[] {
    return [...this.runs.keys()].map(({ startedAt }) => startedAt)
  }

  logFields(key: Key<Input>): object {
    return this.work.logFields(key)
  }

  objectOf(key: Key<Input>): KubeObject | undefined {
    return this.work.objectOf?.(key)
  }

  runOf(key: Key<Input> | undefined): Run | undefined {
    return key && this.running.get(key)
  }

  key(text: string, input: Input, tenant = ''): Key<Input> {
    return ensure(this.keys, text, () => {
      this.host.cluster.ledger.charge(tenant, KEY_BYTES)
      return new Key(text, input, tenant, this)
    })
  }

  wake(key: Key<Input>, reason: Reason, priority?: Priority): void {
    if (this.keys.get(key.text) !== key) return
    key.retired = false
    const waitMs =
      typeof reason === 'object' && this.work.rules.brakeMs(key, reason, (reason.dependency ?? key) === key)
    if (waitMs) this.queue.addAfter(key, reason, waitMs)
    else this.queue.add(key, reason, priority)
  }

  notify(key: Key<Input>, notification: Notification): void {
    const { dependency = key, change } = notification
    const run = this.running.get(key)
    // The run that follows will see to it.
    if (!change) this.host.listener.holdsChanged(key, true)
    if (run) run.holds.note(dependency, change)
    else if (this.work.rules.needsRun(notification, dependency === key, key.unechoed)) this.wake(key, notification)
  }

  filterThrew(key: Key<Input>, error: unknown): void {
    this.host.listener.filterThrew(key, 'rerunIf', error)
  }

  pollingChanged(key: Key<Input>): void {
    this.host.listener.holdsChanged(key, this.running.has(key))
  }

  /** Forgets a key and releases its holds, after its present run if it has one. */
  retire(key: Key<Input>): void {
    key.retired = true
    this.queue.remove(key)
    if (this.running.has(key) || this.keys.get(key.text) !== key) return
    this.keys.delete(key.text)
    this.host.cluster.ledger.charge(key.tenant, -KEY_BYTES)
    key.holds.releaseAll()
    key.state?.end()
  }

  start(): void {
    this.queue.start()
  }

  pause(): Promise<void> {
    return this.queue.pause()
  }

  isQueued(key: Key<Input>): boolean {
    return this.queue.has(key)
  }

  stateOf(key: Key<Input> | undefined): Pick<Inspection, 'state' | 'nextRunAt'> {
    if (this.runOf(key)) return { state: 'running' }
    const dueAt = key && this.queue.dueAt(key)
    const isQueued = key && (this.queue.has(key) || key.ticket?.state === 'waiting')
    if (dueAt === undefined) return { state: isQueued ? 'queued' : 'idle' }
    const { clock } = this.host.cluster
    return { state: 'waiting', nextRunAt: new Date(clock.now() + dueAt - clock.monotonic()) }
  }

  private async execute(key: Key<Input>, turn: Turn<Reason>): Promise<number | void> {
    const { author, rules, isWanted } = this.work
    if (!isWanted(key)) return this.retire(key)
    const { cluster, listener } = this.host
    const run = new Run(this.host, key, turn, author)
    const { lifetime, holds, writeLog } = run
    const cancelTimeout = cluster.clock.after(this.timeoutMs, () => {
      run.abort(new TimeoutError(`the run took longer than ${this.timeoutMs} ms`))
      turn.freeWorker()
    })
    // Listed before its first step, which may itself find that the Lease has run out and abort the listed runs.
    const ended = deferred()
    this.runs.set(run, ended.promise)
    this.running.set(key, run)
    this.stalls.watch()
    cluster.clock[ON_WORK]?.({ key, lifetime, ended: ended.promise })
    const outcome = await listener.started(run, () => this.attempt(key, run))
    lifetime.onceAnswered(() => {
      this.runs.delete(run)
      ended.resolve()
    })
    cancelTimeout()
    // A run that failed early never reached its `keep` calls, which says nothing against them.
    if (outcome.type === 'threw')
      for (const dependency of key.holds.dependencies) if (dependency instanceof Key) key.holds.hold(dependency)
    lifetime.end()
    const writes = [...writeLog.earlier, ...writeLog.writes]
    const missed = holds.notifications(key).filter((each) => rules.needsRun(each, each.dependency === key, writes))
    this.running.delete(key)
    key.unechoed = writeLog.unechoed()
    if (key.holds.commit()) listener.holdsChanged(key, true)
    const end = { outcome, refusal: holds.refusal, failures: key.failures }
    const next = requeueDelay(end, this.options.backoff, Math.random())
    key.failures = next.failures
    listener.ended(run, end, next)
    if (key.retired) return this.retire(key)
    rules.review(run)
    for (const reason of missed) this.wake(key, reason)
    // Failing gains a key nothing, or in an outage the retries would keep the others from their first run.
    const priority = next.delay?.reason === 'retry' ? turn.priority : undefined
    if (next.delay && !this.queue.has(key)) this.queue.addAfter(key, next.delay.reason, next.delay.ms, priority)
    return (outcome.type === 'returned' ? outcome.requeue.cooldownMs : undefined) ?? this.options.cooldownMs
  }

  private async attempt(key: Key<Input>, run: Run): Promise<Outcome> {
    const { lifetime } = run
    try {
      lifetime.assertActive()
      const requeue = checkedRequeue(await this.work.perform(key, run), this.host.cluster.clock.now())
      lifetime.signal.throwIfAborted()
      return { type: 'returned', requeue }
    } catch (thrown) {
      return { type: 'threw', error: toError(lifetime.abortReason ?? thrown) }
    }
  }
}
