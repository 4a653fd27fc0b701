import type { ApiResource } from '../client/index.js'
import { DeputyError, toError } from '../core/errors.js'
import type { Kind } from '../core/object.js'
import type { FailedReads } from './charges/failed-reads.js'
import { SyncState } from './store/sync-state.js'
import type { WatchEnvironment } from './environment.js'
import { Dependency, type Tracker } from '../tracking/dependencies.js'
import { retryDelayMs } from './reflector/retry.js'

/** A kind's empty cache, a timer and an error. */
const WAIT_BYTES = 4 << 10

/** Waits for the server to serve a kind, for as long as anyone holds the wait. */
export class KindLookup {
  private search: { readonly dependency: Dependency; readonly state: SyncState; stop(): void } | undefined

  constructor(
    private readonly kind: Kind,
    private readonly environment: WatchEnvironment,
    private readonly onIdle: () => void,
  ) {}

  get known(): ApiResource | undefined {
    return this.environment.client.knownResource(this.kind)
  }

  /** While the kind is unknown this throws at once, and the tracker hears when that changes. */
  async find(tracker: Tracker, signal: AbortSignal | undefined): Promise<ApiResource> {
    for (;;) {
      if (this.known) return this.known
      if (!this.search && this.failed.isFull(this.scope)) return this.askOnce(tracker, signal)
      const { dependency, state } = (this.search ??= this.start())
      tracker.hold(dependency)
      await state.settle(signal)
      if (!this.known) state.assertUsable()
    }
  }

  stop(): void {
    this.search?.stop()
  }

  private get failed(): FailedReads {
    return this.environment.pool.failed
  }

  /** Apart from that of closed watches, so that unknown kinds never make a read of a known one fail. */
  private get scope(): string {
    return `kinds/${this.environment.pool.payerOf(undefined)}`
  }

  private async askOnce(tracker: Tracker, signal: AbortSignal | undefined): Promise<ApiResource> {
    const { client, clock } = this.environment
    try {
      return await client.resource(this.kind, { signal })
    } catch (error) {
      tracker.hold(this.failed.retry(clock))
      this.onIdle()
      throw error
    }
  }

  private start(): NonNullable<KindLookup['search']> {
    const { client, clock, pollIntervalMs } = this.environment
    const state = new SyncState()
    const forget = this.failed.count(this.scope, WAIT_BYTES + 8 * `${this.kind.apiVersion}${this.kind.kind}`.length)
    let cancel = (): void => {}
    const stop = (): void => {
      cancel()
      if (this.search !== search) return
      this.search = undefined
      forget()
      if (!state.synced) state.fail(new DeputyError('the cache is stopped'))
      this.onIdle()
    }
    const search = { dependency: new Dependency(stop, { type: 'kind', kind: this.kind }), state, stop }
    const ask = async (failures: number): Promise<void> => {
      const error = await client.resource(this.kind).then(() => undefined, toError)
      if (this.search !== search) return
      const answerDiffers = error ? state.fail(error) : state.succeed()
      if (error)
        cancel = clock.after(retryDelayMs(error, failures, pollIntervalMs, Math.random()), () => void ask(failures + 1))
      else stop()
      if (answerDiffers) search.dependency.publish()
    }
    void ask(1)
    return search
  }
}
