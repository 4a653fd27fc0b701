import { systemClock } from '../../core/clock.js'
import { causeText } from '../observe/causes.js'
import { SCHEDULE_MS } from '../observe/loops.js'
import type { RunListener } from '../observe/observer.js'
import type { Runner } from '../queue/runner.js'
import type { WorkItem } from '../queue/work-item.js'
import type { RunHost } from '../reconcile/run.js'
import type { ControllerGroup } from './controller-group.js'

/** What a manager is still doing, for test helpers that wait for it. */
export class Activity {
  constructor(
    private readonly host: RunHost,
    private readonly group: ControllerGroup,
    /** Why no key can run yet, if none can. */
    readonly notWorking: () => string | undefined,
  ) {}

  /** Tells of each run that ends. Returns the function that stops that. */
  onRun(listener: RunListener): () => void {
    this.host.observer.listeners.add(listener)
    return () => void this.host.observer.listeners.delete(listener)
  }

  /** What is running or queued. On the system's clock, so is a key whose timer is about to fire. */
  busy(): string[] {
    const { clock, accounts } = this.host.cluster
    const soon = clock === systemClock ? clock.now() + SCHEDULE_MS : -Infinity
    const keys = this.eachKey((runner, item) => {
      const { state, nextRunAt } = runner.stateOf(item)
      if (item.run) return `is running, ${item.run.doing}, for: ${item.run.causes.map(causeText).join('; ')}`
      // A change that only awaits the end of a cooldown is queued, however long that is.
      const isDue = nextRunAt && (nextRunAt.getTime() <= soon || (clock === systemClock && runner.isQueued(item)))
      return state === 'queued' || isDue ? 'is queued' : undefined
    })
    return clock === systemClock && accounts.isRecheckDue ? [...keys, 'rights have just changed'] : keys
  }

  /** The keys whose next repair is held back, because something keeps overwriting what they write. */
  fighting(): string[] {
    const now = this.host.cluster.clock.monotonic()
    return this.eachKey((runner, item) =>
      runner.stateOf(item).state === 'waiting' ? item.fights?.describe(now) : undefined,
    )
  }

  /** The kinds whose cached objects differ from the server's. It lists everything that is watched. */
  async lagging(signal: AbortSignal): Promise<string[]> {
    const { cluster, remotes } = this.host
    const caches = [cluster, ...remotes.reachable].flatMap((each) => each.caches)
    const [kinds] = await Promise.all([
      Promise.all(caches.map((cache) => cache.lagging(signal))),
      cluster.events.flush(),
    ])
    return [...new Set(kinds.flat())]
  }

  private eachKey(say: (runner: Runner<unknown>, item: WorkItem<unknown>) => string | undefined): string[] {
    return this.group.runners.flatMap((runner) =>
      [...runner.items.values()].flatMap((item) => {
        const words = say(runner, item)
        return words ? `${runner.name} ${item.key} ${words}` : []
      }),
    )
  }
}
