import { systemClock } from '../../core/clock.js'
import { causeText } from '../runs/causes.js'
import { SCHEDULE_MS } from '../observe/loops.js'
import { doingOf } from '../observe/holds.js'
import type { EchoesAndFights } from '../writes/rules.js'
import type { Observer, RecordListener } from '../observe/observer.js'
import type { Runner } from '../runs/runner.js'
import type { Key } from '../runs/key.js'
import type { RunHost } from '../runs/run.js'
import type { ControllerGroup } from './controller-group.js'

/** What a manager is still doing, for test helpers that wait for it. */
export class Activity {
  constructor(
    private readonly host: RunHost,
    private readonly observer: Observer,
    private readonly rules: EchoesAndFights,
    private readonly group: ControllerGroup,
    /** Why no key can run yet, if none can. */
    readonly notWorking: () => string | undefined,
  ) {}

  /** Tells of each run that ends. Returns the function that stops that. */
  onRun(listener: RecordListener): () => void {
    this.observer.listeners.add(listener)
    return () => void this.observer.listeners.delete(listener)
  }

  /** What is running or queued. On a clock that runs by itself, so is a key whose timer is about to fire. */
  busy(clockRuns = this.host.cluster.clock === systemClock): string[] {
    const { clock, accounts } = this.host.cluster
    const soon = clockRuns ? clock.now() + SCHEDULE_MS : -Infinity
    const keys = this.eachKey((runner, key) => {
      const { state, nextRunAt } = runner.stateOf(key)
      const run = runner.runOf(key)
      if (run) return `is running, ${doingOf(run)}, for: ${run.causes.map(causeText).join('; ')}`
      // A change that only awaits the end of a cooldown is queued, however long that is.
      const isDue = nextRunAt && (nextRunAt.getTime() <= soon || (clockRuns && runner.isQueued(key)))
      return state === 'queued' || isDue ? 'is queued' : undefined
    })
    return clockRuns && accounts.isRecheckDue ? [...keys, 'rights have just changed'] : keys
  }

  /** When keys will run without any change, on the monotonic clock. A resync's key is its controller's name. */
  timers(): { readonly key: string; readonly dueAt: number; readonly isCooldown: boolean }[] {
    const { clock } = this.host.cluster
    const ofKeys = this.group.runners.flatMap((runner) =>
      [...runner.keys.values()].flatMap((key) => {
        const { nextRunAt } = runner.stateOf(key)
        if (!nextRunAt) return []
        const dueAt = clock.monotonic() + nextRunAt.getTime() - clock.now()
        return { key: `${runner.name} ${key.text}`, dueAt, isCooldown: runner.isQueued(key) }
      }),
    )
    const resyncs = this.group.controllers.flatMap(({ runner, resyncAt }) =>
      resyncAt === undefined ? [] : { key: runner.name, dueAt: resyncAt, isCooldown: false },
    )
    return [...ofKeys, ...resyncs]
  }

  /** The keys whose next repair is held back, because something keeps overwriting what they write. */
  fighting(): string[] {
    return this.eachKey((runner, key) =>
      runner.stateOf(key).state === 'waiting' ? this.rules.describe(key) : undefined,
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

  private eachKey(say: (runner: Runner<unknown>, key: Key<unknown>) => string | undefined): string[] {
    return this.group.runners.flatMap((runner) =>
      [...runner.keys.values()].flatMap((key) => {
        const words = say(runner, key)
        return words ? `${runner.name} ${key.text} ${words}` : []
      }),
    )
  }
}
