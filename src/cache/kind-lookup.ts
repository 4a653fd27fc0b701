import type { ApiResource } from '../client/index.js'
import { DeputyError, toError } from '../core/errors.js'
import type { Kind } from '../core/object.js'
import { Availability } from './availability.js'
import type { WatchEnvironment } from './environment.js'
import { Topic, type Tracker } from '../tracking/dependencies.js'
import { retryDelayMs } from './watch-plan.js'

/** Waits for the server to serve a kind, for as long as anyone holds the wait. */
export class KindLookup {
  private search: { readonly topic: Topic; readonly availability: Availability; stop(): void } | undefined

  constructor(
    private readonly kind: Kind,
    private readonly environment: WatchEnvironment,
    private readonly onIdle: () => void,
  ) {}

  get known(): ApiResource | undefined {
    return this.environment.client.parts.discovery.known(this.kind)
  }

  /** While the kind is unknown this throws at once, and the tracker hears when that changes. */
  async find(tracker: Tracker, signal: AbortSignal | undefined): Promise<ApiResource> {
    for (;;) {
      if (this.known) return this.known
      const { topic, availability } = (this.search ??= this.start())
      tracker.hold(topic)
      await availability.settle(signal)
      if (!this.known) availability.assertUsable()
    }
  }

  stop(): void {
    this.search?.stop()
  }

  private start(): NonNullable<KindLookup['search']> {
    const { client, clock, pollIntervalMs } = this.environment
    const availability = new Availability()
    let cancel = (): void => {}
    const stop = (): void => {
      cancel()
      if (this.search !== search) return
      this.search = undefined
      if (!availability.synced) availability.fail(new DeputyError('the cache is stopped'))
      this.onIdle()
    }
    const search = { topic: new Topic(stop), availability, stop }
    const ask = async (failures: number): Promise<void> => {
      const error = await client.resource(this.kind).then(() => undefined, toError)
      if (this.search !== search) return
      const news = error ? availability.fail(error) : availability.succeed()
      if (error) cancel = clock.after(retryDelayMs(error, failures, pollIntervalMs), () => void ask(failures + 1))
      else stop()
      if (news) search.topic.publish()
    }
    void ask(1)
    return search
  }
}
