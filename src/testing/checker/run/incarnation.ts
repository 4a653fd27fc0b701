import { type Client, connect } from '../../../client/index.js'
import { type Activity, type Manager, type RunRecord, activityOf, createManager } from '../../../controller/index.js'
import { toError } from '../../../core/errors.js'
import { abortable, withEither } from '../../../core/signals.js'
import { createLogger } from '../../../support/logger.js'
import type { Intercept } from '../../proxy/faults.js'
import { intercept } from '../../proxy/proxy.js'
import type { FaultProxy } from '../../proxy/types.js'
import { awaitRest } from '../../settled.js'
import type { CheckOptions } from '../types.js'
import { SkippingClock } from './clock.js'

/** Skipping ahead must not make every token look expired. */
const TOKEN_LIFETIME_MS = 365 * 86_400_000
/** A frozen request must outlast any schedule, or its run would go on. */
const REQUEST_TIMEOUT_MS = 86_400_000

/** One life of the controller's process: a manager with a proxy, a client and a clock of its own. */
export class Incarnation {
  readonly clock: SkippingClock
  runs = 0
  /** The last run of each key, by controller and key. */
  private readonly lastRuns = new Map<string, RunRecord>()
  private readonly client: Client
  private readonly manager: Manager
  private readonly activity: Activity
  private readonly crashed = new AbortController()

  constructor(
    private readonly options: CheckOptions,
    private readonly namespace: string,
    readonly proxy: FaultProxy,
    skippedMs: number,
  ) {
    const { manager: { name = 'checked', accounts, ...rest } = {}, kubeconfig = options.cluster.kubeconfig } = options
    const clock = (this.clock = new SkippingClock(skippedMs))
    // A streamed list is a watch, so holding a watch back would also keep new reads from being answered.
    proxy.fail(422, { match: ({ query }) => 'sendInitialEvents' in query })
    const client = (this.client = connect({
      kubeconfig: proxy.kubeconfigFor(kubeconfig),
      fieldManager: name,
      requestTimeoutMs: REQUEST_TIMEOUT_MS,
      clock,
    }))
    this.manager = createManager({
      namespaces: [namespace],
      logger: rest.logLevel ? undefined : createLogger('silent'),
      ...rest,
      name,
      client,
      clock,
      accounts: { ...accounts, tokenLifetimeMs: TOKEN_LIFETIME_MS },
      leaderElection: false,
      // Above 0, so that a stop waits on the clock before it aborts anything.
      drainTimeoutMs: 1,
    })
    this.activity = activityOf(this.manager)
    this.activity.onRun((controller, key, run) => {
      this.runs++
      this.lastRuns.set(`${controller} ${key}`, run)
    })
  }

  get hasCrashed(): boolean {
    return this.crashed.signal.aborted
  }

  /** Resolves once it has started or crashed. */
  async start(hook: Intercept, signal: AbortSignal): Promise<void> {
    intercept(this.proxy, (request, body) => (this.hasCrashed ? undefined : hook(request, body)))
    await this.unlessCrashed(signal, async () => {
      await this.options.setUp(this.manager, this.namespace, this.clock)
      if (!this.hasCrashed) await this.manager.start()
    })
  }

  /** From now on it hears nothing, sends nothing and starts no run. Its runs stay where they are. */
  crash(): void {
    this.proxy.hold({ stage: 'request' })
    this.proxy.hold({ stage: 'response' })
    this.clock.setFrozen(true)
    this.crashed.abort()
    void this.manager.stop()
  }

  /** Resolves once it is idle or has crashed. The cache of `lateKind` may stay behind. */
  async idle(lateKind: string | undefined, signal: AbortSignal): Promise<void> {
    const { activity } = this
    const busy = (): string[] => {
      // A cooldown only gathers changes, so there is no need to sit through it.
      if (activity.busy(false).length === 0) this.skipTo(activity.timers().filter(({ isCooldown }) => isCooldown))
      return activity.busy(true)
    }
    const lagging = async (until: AbortSignal): Promise<string[]> =>
      (await activity.lagging(until)).filter((kind) => kind !== lateKind)
    await this.unlessCrashed(signal, (either) =>
      awaitRest(activity, { busy, lagging }, { timeoutMs: this.options.settleTimeoutMs, signal: either }),
    )
  }

  /** Fires every requeue, retry and resync that is due within that time. Returns whether there was one. */
  skipAhead(withinMs: number): boolean {
    return this.skipTo(this.activity.timers().filter(({ dueAt }) => dueAt <= this.clock.monotonic() + withinMs))
  }

  /** Fires the first requeue, retry or resync that is due before that date. Without one, it moves on to the date. */
  skipToNext(beforeDate: number): boolean {
    const end = this.clock.monotonic() + beforeDate - this.clock.now()
    const dueAt = Math.min(...this.activity.timers().map((timer) => timer.dueAt))
    this.clock.skipTo(Math.min(dueAt + 1, end))
    return dueAt < end
  }

  /** Says why a key that waits for a retry has failed, if one does. */
  failure(): string | undefined {
    for (const { key } of this.activity.timers()) {
      const { outcome, error } = this.lastRuns.get(key) ?? {}
      if (outcome === 'error' || outcome === 'timeout') return `${key} keeps failing: ${error}`
    }
    return undefined
  }

  async dispose(): Promise<void> {
    const stopped = this.manager.stop()
    // First, so that a frozen run which now goes on can write nothing.
    this.client.close()
    await this.proxy.stop()
    this.clock.setFrozen(false)
    await stopped
    this.clock.setFrozen(true)
  }

  private skipTo(timers: readonly { readonly dueAt: number }[]): boolean {
    if (timers.length > 0) this.clock.skipTo(Math.max(...timers.map(({ dueAt }) => dueAt)) + 1)
    return timers.length > 0
  }

  private async unlessCrashed(signal: AbortSignal, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    try {
      await withEither(this.crashed.signal, signal, (either) => abortable(work(either), either))
    } catch (error) {
      if (!this.hasCrashed || signal.aborted) throw toError(error)
    }
  }
}
