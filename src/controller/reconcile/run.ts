import type { Change, Holds, Topic, UpdateFilter } from '../../tracking/dependencies.js'
import type { CacheState } from '../../cache/state.js'
import { DeputyError } from '../../core/errors.js'
import { ensure } from '../../core/maps.js'
import type { Kind, KubeObject } from '../../core/object.js'
import type { Account, Accounts } from '../../identity/index.js'
import type { Session } from '../cluster/actor.js'
import type { EventRecorder } from '../cluster/events.js'
import type { Metrics } from '../manager/metrics.js'
import { type Write, isEcho } from '../writes/own-writes.js'
import type { Priority } from '../queue/work-queue.js'

/** What a manager lends to its runs. */
export interface RunHost {
  readonly name: string
  readonly cache: CacheState
  readonly accounts: Accounts
  readonly events: EventRecorder
  readonly metrics: Metrics
  /** Throws if the Lease has run out, even before the timer that says so has fired. */
  assertLeading(): void
}

/** One run's record: what it holds, what it wrote, and what changed under it meanwhile. */
export class Run implements Session {
  /** Whether any request was refused, and whether only a timer can tell when that ends. */
  refusal: 'none' | 'watched' | 'unwatched' = 'none'
  private readonly aborting = new AbortController()
  private readonly writes: Write[] = []
  private readonly caches = new Set<CacheState>()
  /** `undefined` among the changes stands for news that is no object's change. */
  private readonly news = new Map<Topic, (Change | undefined)[]>()
  private ended = false

  constructor(
    readonly host: RunHost,
    private readonly holds: Holds,
    private readonly earlierWrites: readonly Write[],
    readonly priority: Priority,
  ) {
    this.caches.add(host.cache)
  }

  get signal(): AbortSignal {
    return this.aborting.signal
  }

  get fieldManager(): string {
    return this.host.name
  }

  get accounts(): Accounts {
    return this.host.accounts
  }

  abort(reason: Error): void {
    this.aborting.abort(reason)
  }

  assertActive(): void {
    if (this.ended) throw new DeputyError('the run has ended: await every call on its context')
    this.host.assertLeading()
    this.signal.throwIfAborted()
  }

  hold(topic: Topic, rerunIf?: UpdateFilter): void {
    if (this.ended) {
      if (topic.holders.size === 0) topic.release({ notify() {} })
      this.assertActive()
    }
    // What changed before this run's first look is no reason to run again.
    if (this.news.size && !this.holds.heldThisRound(topic)) this.news.delete(topic)
    this.holds.hold(topic, rerunIf)
  }

  holdAccount(account: Account): void {
    this.hold(account)
    this.caches.add(account.cache)
  }

  note(topic: Topic, change: Change | undefined): void {
    ensure(this.news, topic, () => []).push(change)
  }

  wrote(write: Write): void {
    this.writes.push(write)
  }

  refused(account: Account | undefined, watched: boolean): void {
    if (this.ended) return
    if (account && !watched) this.hold(account.rights)
    if (account && !watched) this.refusal = 'unwatched'
    else if (this.refusal === 'none') this.refusal = 'watched'
  }

  catchUp(cache: CacheState, { apiVersion, kind }: Kind<KubeObject>, signal: AbortSignal): Promise<void> | undefined {
    if (this.caches.size === 1 && this.earlierWrites.length === 0) return undefined
    const unseen = [...this.earlierWrites, ...this.writes].filter(
      (write) => write.kind.kind === kind && write.kind.apiVersion === apiVersion && !write.seenBy.has(cache),
    )
    const catching = unseen.map(async (write) => {
      const copies = cache.existingKindCache(write.kind)
      if (copies?.mayHold(write.key)) await copies.reread(write.key, write.uid, signal)
      write.seenBy.add(cache)
    })
    return catching.length ? Promise.all(catching).then(() => {}) : undefined
  }

  /**
   * Ends the run. Tells whether something that it holds changed under it, and which of its writes another identity's
   * cache has yet to echo.
   */
  end(primary: Topic): { readonly outdated: boolean; readonly unechoed: Write[] } {
    this.ended = true
    const writes = [...this.earlierWrites, ...this.writes]
    const outdated = [...this.news].some(
      ([topic, changes]) =>
        (topic === primary || this.holds.heldThisRound(topic)) &&
        changes.some((change) => !change || !isEcho(change, writes)),
    )
    const unechoed = this.writes.filter((write) =>
      [...this.caches].some(
        (cache) => !write.seenBy.has(cache) && cache.existingKindCache(write.kind)?.mayHold(write.key),
      ),
    )
    return { outdated, unechoed }
  }
}
