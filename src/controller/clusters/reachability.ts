import type { ApiClient } from '../../client/index.js'
import { backoffMs } from '../../core/backoff.js'
import { type Clock, sleep } from '../../core/clock.js'
import { ApiError, ConnectionError, toError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import { Dependency } from '../../tracking/dependencies.js'

/** How long a call may wait before the server is probed, and the probe before the server counts as unreachable. */
const PATIENCE_MS = 1000
const PROBE_BACKOFF = { initialMs: PATIENCE_MS, maxMs: 30_000 }

/** Whether a server answers. It sends nothing while calls succeed in good time. */
export class Reachability {
  /** Why the server counts as unreachable. */
  problem: string | undefined
  /** Held by whoever found it so. */
  readonly recovered = new Dependency()
  private readonly waiting = new Set<() => void>()
  private readonly stopping = new AbortController()
  private probing = false

  constructor(
    private readonly client: ApiClient,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {}

  /** Does work that needs the server, and calls `onUnreachable` if that turns out not to answer. The work goes on. */
  async watch<T>(work: () => Promise<T>, onUnreachable: () => void): Promise<T> {
    // It guards the network, so it runs on real time even under an injected clock.
    let timer: NodeJS.Timeout
    const probeLater = (probes: number): void => {
      timer = setTimeout(check, backoffMs(PROBE_BACKOFF, probes), probes)
    }
    const check = (probes: number): void => {
      if (this.problem) onUnreachable()
      void this.probe()
      probeLater(probes + 1)
    }
    probeLater(1)
    const waiter = (): void => onUnreachable()
    this.waiting.add(waiter)
    try {
      return await work()
    } catch (error) {
      if (error instanceof ConnectionError) void this.probe()
      throw error
    } finally {
      clearTimeout(timer!)
      this.waiting.delete(waiter)
    }
  }

  stop(): void {
    this.stopping.abort()
  }

  private async probe(): Promise<void> {
    if (this.probing) return
    this.probing = true
    const { signal } = this.stopping
    for (let failures = 1; !signal.aborted && !(await this.answers()); failures++) {
      await sleep(this.clock, backoffMs(PROBE_BACKOFF, failures), signal).catch(() => {})
    }
    this.probing = false
    if (this.problem === undefined || signal.aborted) return
    this.problem = undefined
    this.log.info({}, 'the cluster answers again')
    this.recovered.publish()
  }

  private async answers(): Promise<boolean> {
    const silence = `${this.client.server} has not answered for ${PATIENCE_MS} ms`
    const timer = setTimeout(() => this.report(this.problem ?? silence), PATIENCE_MS)
    try {
      await this.client.request({ path: '/version', signal: this.stopping.signal })
      return true
    } catch (error) {
      // A refusal is an answer, but a gateway's error is not.
      if (error instanceof ApiError && error.code < 500) return true
      this.report(toError(error).message)
      return false
    } finally {
      clearTimeout(timer)
    }
  }

  private report(problem: string): void {
    if (this.stopping.signal.aborted) return
    if (this.problem === undefined) this.log.warn({ problem }, 'the cluster is unreachable')
    this.problem = problem
    for (const waiter of this.waiting) waiter()
  }
}
