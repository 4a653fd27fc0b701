import { backoffMs, jitter } from '../../core/backoff.js'
import {
  AccountNotFoundError,
  ConfigError,
  DeputyError,
  InvalidObjectError,
  TerminalError,
  TimeoutError,
  isRefusal,
  toError,
} from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import { ensure } from '../../core/maps.js'
import { Job, type JobOwner, NO_WRITES } from './work-item.js'
import type { RunnerMetrics } from '../manager/metrics.js'
import { Run, type RunHost } from '../reconcile/run.js'
import type { QueueOptions, RunResult, RunWishes } from '../types.js'
import { type Priority, type Turn, WorkQueue } from './work-queue.js'

export interface Work<Input> {
  readonly name: string
  /** Whether the job still has anything to run for. If not, it is forgotten. */
  readonly isWanted?: (job: Job<Input>) => boolean
  readonly logFields: (job: Job<Input>) => object
  readonly perform: (job: Job<Input>, run: Run, log: () => Logger) => RunResult | Promise<RunResult>
}

type Outcome = { readonly error: Error } | { readonly error?: never; readonly wishes: RunWishes }

const FAILURE_BACKOFF = { initialMs: 5, maxMs: 1_000_000 }
const REFUSAL_BACKOFF = { initialMs: 1000, maxMs: 30_000 }

/** Aborting a run for this reason is no failure of its own. */
export class Interrupted extends DeputyError {}

/** Runs the keys of one controller or task: queueing, time limits, retries, holds, logs and metrics. */
export class Runner<Input> implements JobOwner<Input> {
  readonly jobs = new Map<string, Job<Input>>()
  private readonly queue: WorkQueue<Job<Input>>
  private readonly metrics: RunnerMetrics
  private readonly started = new Map<Run, number>()

  constructor(
    readonly host: RunHost,
    private readonly work: Work<Input>,
    private readonly options: QueueOptions,
  ) {
    const { concurrency = 1, groupBy } = options
    if (!Number.isInteger(concurrency) || concurrency < 1) {
      throw new ConfigError(`the concurrency of "${work.name}" must be a whole number from 1`)
    }
    const { clock } = host.cache.environment
    this.metrics = host.metrics.forRunner(work.name, {
      concurrency,
      depth: () => this.queue.depth,
      runningMs: () => [...this.started.values()].map((since) => clock.monotonic() - since),
    })
    this.queue = new WorkQueue({
      concurrency,
      clock,
      groupOf: groupBy && (({ key }) => groupBy(key)),
      onAdd: this.metrics.added,
      run: (job, turn) => this.execute(job, turn),
    })
  }

  job(key: string, input: Input): Job<Input> {
    return ensure(this.jobs, key, () => new Job(key, input, this))
  }

  wake(job: Job<Input>, priority?: Priority): void {
    if (this.jobs.get(job.key) !== job) return
    job.retired = false
    this.queue.add(job, priority)
  }

  /** Forgets a job and releases its holds, after its present run if it has one. */
  retire(job: Job<Input>): void {
    job.retired = true
    this.queue.remove(job)
    if (job.run) return
    if (this.jobs.get(job.key) === job) this.jobs.delete(job.key)
    job.holds.releaseAll()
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
    for (const job of this.jobs.values()) this.retire(job)
  }

  private async execute(job: Job<Input>, turn: Turn): Promise<number | void> {
    if (this.work.isWanted?.(job) === false) return this.retire(job)
    const { clock, logger } = this.host.cache.environment
    const { timeoutMs = 600_000 } = this.options
    let child: Logger | undefined
    const log = (): Logger => (child ??= logger.child({ controller: this.work.name, ...this.work.logFields(job) }))
    const run = (job.run = new Run(this.host, job.holds, job.unechoed, turn.priority))
    const startedAt = clock.monotonic()
    this.started.set(run, startedAt)
    const cancelTimeout = clock.after(timeoutMs, () => {
      run.abort(new TimeoutError(`the run took longer than ${timeoutMs} ms`))
      this.metrics.count('timeout')
      turn.freeWorker()
    })
    const outcome = await this.attempt(job, run, log)
    cancelTimeout()
    this.started.delete(run)
    this.metrics.timed(turn.waitedMs, clock.monotonic() - startedAt)
    // A run that failed early never reached its `keep` calls, which says nothing against them.
    if (outcome.error) for (const topic of job.holds.topics) if (topic instanceof Job) job.holds.hold(topic)
    const { outdated, unechoed } = run.end(job)
    job.run = undefined
    job.unechoed = unechoed.length ? unechoed : NO_WRITES
    job.holds.commit()
    const delayMs = this.judge(job, run, outcome, log)
    if (job.retired) return this.retire(job)
    if (outdated) this.queue.add(job)
    else if (delayMs !== undefined) this.queue.addAfter(job, delayMs)
    return (outcome.error ? undefined : outcome.wishes.cooldownMs) ?? this.options.cooldownMs
  }

  private async attempt(job: Job<Input>, run: Run, log: () => Logger): Promise<Outcome> {
    try {
      run.assertActive()
      const wishes = (await this.work.perform(job, run, log)) ?? {}
      run.signal.throwIfAborted()
      return { wishes }
    } catch (thrown) {
      return { error: toError(run.signal.aborted ? run.signal.reason : thrown) }
    }
  }

  /** Reports an outcome, and returns when to run again if nothing changes first. */
  private judge(job: Job<Input>, { refusal }: Run, outcome: Outcome, log: () => Logger): number | undefined {
    const { error } = outcome
    if (error instanceof Interrupted) return 0
    const refused = refusal !== 'none' || isRefusal(error)
    if (refused) this.metrics.count('refused')
    const refusalRetryMs = (): number => jitter(backoffMs(REFUSAL_BACKOFF, job.failures), 0.8, 1)
    if (!error) {
      const { requeueAfterMs } = outcome.wishes
      this.metrics.count(requeueAfterMs === undefined ? 'success' : 'requeueAfter')
      job.failures = refusal === 'unwatched' ? job.failures + 1 : 0
      return job.failures ? Math.min(refusalRetryMs(), requeueAfterMs ?? Infinity) : requeueAfterMs
    }
    job.failures++
    this.metrics.count('error')
    // The library's own errors say all there is to say; for others the stack shows where they came from.
    log().error(
      error instanceof DeputyError ? { error: error.message, errorType: error.name } : { err: error },
      'reconcile failed',
    )
    if (error instanceof TerminalError) this.metrics.count(error instanceof InvalidObjectError ? 'invalid' : 'terminal')
    const awaitsChange =
      error instanceof TerminalError || (error instanceof AccountNotFoundError && refusal === 'watched')
    if (awaitsChange && refusal !== 'unwatched') return undefined
    this.metrics.count('retry')
    return refused ? refusalRetryMs() : backoffMs(this.options.backoff ?? FAILURE_BACKOFF, job.failures)
  }
}
