import type { ApiResource } from '../client/index.js'
import { DeputyError, toError } from '../core/errors.js'
import type { Kind } from '../core/object.js'
import { SyncState } from './store/sync-state.js'
import type { WatchEnvironment } from './environment.js'
import { Dependency, type Tracker } from '../tracking/dependencies.js'
import { retryDelayMs } from './reflector/retry.js'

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
      const { dependency, state } = (this.search ??= this.start())
      tracker.hold(dependency)
      await state.settle(signal)
      if (!this.known) state.assertUsable()
    }
  }

  stop(): void {
    this.search?.stop()
  }

  private start(): NonNullable<KindLookup['search']> {
    const { client, clock, pollIntervalMs } = this.environment
    const state = new SyncState()
    let cancel = (): void => {}
    const stop = (): void => {
      cancel()
      if (this.search !== search) return
      this.search = undefined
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
