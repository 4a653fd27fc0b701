import type { Counter, Gauge, Histogram } from 'prom-client'
import type { DeclaredInformer } from '../../cache/index.js'
import { UnknownKindError, hasCode } from '../../core/errors.js'
import { addProcessMetrics } from '../../support/process-metrics.js'
import { prometheus } from '../../support/libraries.cjs'
import type { Cluster } from '../clusters/cluster.js'
import type { RunnerView } from '../runs/events.js'

// prettier-ignore
const WARNING_TYPES = [
  'hot_loop', 'timeout', 'ignores_signal', 'missing_right', 'filter_threw', 'fight', 'kept', 'stalled',
] as const

export type WarningType = (typeof WARNING_TYPES)[number]

export type Tally = 'success' | 'requeueAfter' | 'error' | 'terminal' | 'invalid' | 'timeout' | 'refused' | 'retry'

export interface RunnerMetrics {
  queued(): void
  count(tally: Tally): void
  warned(type: WarningType): void
  timed(waitedMs: number, ranMs: number): void
}

export interface Leadership {
  /** The Lease's name, if there is one. */
  readonly lease: string | undefined
  /** 0 without shards. */
  readonly count: number
  holds(shard: number): boolean
}

type Sample = readonly [labels: Record<string, string>, value: number]

const RECONCILE_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60]
const QUEUE_BUCKETS = [0.00001, 0.0001, 0.001, 0.01, 0.1, 1, 10, 100, 1000]
const CONTROLLER = ['controller']
const QUEUE = ['name', 'controller']

/** A manager's metrics. Those that controller-runtime has too keep its names, so that its dashboards work. */
export class Metrics {
  private readonly prometheus = prometheus()
  readonly registry = addProcessMetrics(new this.prometheus.Registry())
  private readonly runners = new Map<RunnerView, RunnerMetrics>()
  private readonly reconciles = this.counter('controller_runtime_reconcile_total', 'Reconciles by result.', [
    ...CONTROLLER,
    'result',
  ])
  private readonly errors = this.counter('controller_runtime_reconcile_errors_total', 'Failed reconciles.', CONTROLLER)
  private readonly terminal = this.counter(
    'controller_runtime_terminal_reconcile_errors_total',
    'Failures that are not retried.',
    CONTROLLER,
  )
  private readonly timeouts = this.counter(
    'controller_runtime_reconcile_timeouts_total',
    'Reconciles that timed out.',
    CONTROLLER,
  )
  private readonly invalid = this.counter(
    'deputy_invalid_objects_total',
    'Reconciles of objects that fail their schema.',
    CONTROLLER,
  )
  private readonly refused = this.counter(
    'deputy_refused_reconciles_total',
    'Reconciles that met a missing account or right.',
    CONTROLLER,
  )
  private readonly warnings = this.counter('deputy_warnings_total', 'Episodes of trouble with a key, by type.', [
    ...CONTROLLER,
    'type',
  ])
  private readonly adds = this.counter('workqueue_adds_total', 'Keys queued.', QUEUE)
  private readonly retries = this.counter('workqueue_retries_total', 'Keys queued again after a failure.', QUEUE)
  private readonly requests = this.counter('rest_client_requests_total', 'Requests to the API server.', [
    'code',
    'method',
    'host',
  ])
  private readonly tokens = this.counter('deputy_token_requests_total', 'Requests for account tokens.', [])
  private readonly tokenFailures = this.counter(
    'deputy_token_request_failures_total',
    'Failed requests for account tokens.',
    [],
  )
  private readonly reconcileTime = this.histogram(
    'controller_runtime_reconcile_time_seconds',
    'Time per reconcile.',
    CONTROLLER,
    RECONCILE_BUCKETS,
  )
  private readonly waitTime = this.histogram(
    'workqueue_queue_duration_seconds',
    'Time that a key waits.',
    QUEUE,
    QUEUE_BUCKETS,
  )
  private readonly workTime = this.histogram(
    'workqueue_work_duration_seconds',
    'Time that a key runs.',
    QUEUE,
    QUEUE_BUCKETS,
  )

  constructor(cluster: Cluster, shards: Leadership, isOptional: (informer: DeclaredInformer) => boolean) {
    const runningMs = (runner: RunnerView): number[] => runner.startTimes().map((at) => cluster.clock.monotonic() - at)
    const byRunner = (name: string, help: string, read: (runner: RunnerView) => number): void => {
      const isQueue = name.startsWith('workqueue')
      this.gauge(name, help, isQueue ? QUEUE : CONTROLLER, () =>
        [...this.runners.keys()].map((runner): Sample => [
          isQueue ? { name: runner.name, controller: runner.name } : { controller: runner.name },
          read(runner),
        ]),
      )
    }
    byRunner('controller_runtime_max_concurrent_reconciles', 'Workers allowed.', ({ concurrency }) => concurrency)
    byRunner('controller_runtime_active_workers', 'Reconciles in progress.', (runner) => runningMs(runner).length)
    byRunner('workqueue_depth', 'Keys waiting.', ({ depth }) => depth)
    byRunner(
      'workqueue_unfinished_work_seconds',
      'Time spent in runs still in progress.',
      (runner) => runningMs(runner).reduce((sum, ms) => sum + ms, 0) / 1000,
    )
    byRunner(
      'workqueue_longest_running_processor_seconds',
      'Age of the oldest run in progress.',
      (runner) => Math.max(0, ...runningMs(runner)) / 1000,
    )
    this.gauge('leader_election_master_status', '1 on the leader, 0 on a standby.', ['name'], () => {
      const name = shards.lease
      return name ? [[{ name }, Number(shards.holds(0))]] : []
    })
    this.gauge('deputy_shard_held', '1 for each shard that this replica holds, and 0 for the others.', ['shard'], () =>
      Array.from({ length: shards.count }, (_, shard): Sample => [{ shard: `${shard}` }, Number(shards.holds(shard))]),
    )
    this.gauge('deputy_accounts', 'Service accounts held.', [], () => [[{}, cluster.accounts.size]])
    this.gauge('deputy_memory_bytes', 'The estimate of what is kept for tenants.', [], () => [
      [{}, cluster.ledger.bytes],
    ])
    this.gauge('deputy_memory_limit_bytes', 'The limit on that.', [], () => [[{}, cluster.ledger.limit]])
    this.gauge('deputy_watches', 'Watches kept, for every identity.', [], () => [[{}, cluster.watches]])
    const failing = (informer: DeclaredInformer): Sample[] =>
      informer.status().flatMap(({ namespace = '', error }): Sample[] => {
        const isExpected = (error instanceof UnknownKindError || hasCode(error, 404)) && isOptional(informer)
        return error && !isExpected ? [[{ kind: informer.kind, namespace }, 1]] : []
      })
    this.gauge(
      'deputy_informer_failing',
      '1 for each kind and namespace that cannot be watched.',
      ['kind', 'namespace'],
      () => cluster.cache.status().informers.flatMap(failing),
    )
  }

  requested(host: string, method: string, code: number): void {
    this.requests.inc({ code: code || '<error>', method, host })
  }

  tokenRequested(succeeded: boolean): void {
    this.tokens.inc()
    if (!succeeded) this.tokenFailures.inc()
  }

  of(runner: RunnerView): RunnerMetrics {
    return this.runners.get(runner) as RunnerMetrics
  }

  add(runner: RunnerView): void {
    const controller = runner.name
    const own = { controller }
    const queue = { name: controller, controller }
    const result = (name: string): Counter.Internal => this.reconciles.labels({ controller, result: name })
    const counters: Record<Tally, Counter.Internal[]> = {
      success: [result('success')],
      requeueAfter: [result('requeue_after')],
      error: [result('error'), this.errors.labels(own)],
      terminal: [this.terminal.labels(own)],
      invalid: [this.terminal.labels(own), this.invalid.labels(own)],
      timeout: [this.timeouts.labels(own)],
      refused: [this.refused.labels(own)],
      retry: [this.retries.labels(queue)],
    }
    const adds = this.adds.labels(queue)
    // Series that start at zero let `rate` see the first event.
    for (const counter of [adds, ...Object.values(counters).flat()]) counter.inc(0)
    this.runners.set(runner, {
      queued: () => adds.inc(),
      count: (tally) => counters[tally].forEach((counter) => counter.inc()),
      warned: (type) => this.warnings.inc({ controller, type }),
      timed: (waitedMs, ranMs) => {
        this.waitTime.observe(queue, waitedMs / 1000)
        this.workTime.observe(queue, ranMs / 1000)
        this.reconcileTime.observe(own, ranMs / 1000)
      },
    })
  }

  remove(runner: RunnerView): void {
    const controller = runner.name
    this.runners.delete(runner)
    for (const metric of [this.errors, this.terminal, this.timeouts, this.invalid, this.refused, this.reconcileTime])
      metric.remove({ controller })
    for (const metric of [this.adds, this.retries, this.waitTime, this.workTime])
      metric.remove({ name: controller, controller })
    for (const result of ['success', 'requeue_after', 'error']) this.reconciles.remove({ controller, result })
    for (const type of WARNING_TYPES) this.warnings.remove({ controller, type })
  }

  private counter(name: string, help: string, labelNames: string[]): Counter {
    return new this.prometheus.Counter({ name, help, labelNames, registers: [this.registry] })
  }

  private histogram(name: string, help: string, labelNames: string[], buckets: number[]): Histogram {
    return new this.prometheus.Histogram({ name, help, labelNames, buckets, registers: [this.registry] })
  }

  private gauge(name: string, help: string, labelNames: string[], read: () => readonly Sample[]): void {
    const collect = (): void => {
      gauge.reset()
      for (const [labels, value] of read()) gauge.set(labels, value)
    }
    const gauge: Gauge = new this.prometheus.Gauge({ name, help, labelNames, registers: [this.registry], collect })
  }
}
