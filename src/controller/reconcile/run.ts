import type { Change, DependencySet, Dependency, UpdateFilter } from '../../tracking/dependencies.js'
import type { ScopedCache } from '../../cache/index.js'
import { DeputyError } from '../../core/errors.js'
import { ensure } from '../../core/maps.js'
import type { Kind, KubeObject } from '../../core/object.js'
import type { Account, Accounts } from '../../identity/index.js'
import type { ActorScope } from '../cluster/actor.js'
import type { Cluster } from '../cluster/cluster.js'
import type { Refusal } from '../queue/next-run.js'
import type { Notification } from '../queue/reason.js'
import type { Metrics } from '../manager/metrics.js'
import { type Write, isEcho } from '../writes/own-writes.js'
import type { Priority } from '../queue/work-queue.js'

/** What a manager lends to its runs. */
export interface RunHost {
  readonly cluster: Cluster
  readonly metrics: Metrics
  /** Throws if the Lease has run out, even before the timer that says so has fired. */
  assertLeading(): void
}

/** One run's record: what it holds, what it wrote, and what changed under it meanwhile. */
export class Run implements ActorScope {
  refusal: Refusal = 'none'
  private readonly aborting = new AbortController()
  private readonly writes: Write[] = []
  private readonly caches = new Set<ScopedCache>()
  /** What has changed under the run. `undefined` stands for a notification without a change of an object. */
  private readonly changes = new Map<Dependency, (Change | undefined)[]>()
  private ended = false

  constructor(
    readonly host: RunHost,
    private readonly holds: DependencySet,
    private readonly earlierWrites: readonly Write[],
    readonly priority: Priority,
  ) {
    this.caches.add(host.cluster.cache)
  }

  get signal(): AbortSignal {
    return this.aborting.signal
  }

  get fieldManager(): string {
    return this.host.cluster.name
  }

  get accounts(): Accounts {
    return this.host.cluster.accounts
  }

  abort(reason: Error): void {
    this.aborting.abort(reason)
  }

  assertActive(): void {
    if (this.ended) throw new DeputyError('the run has ended: await every call on its context')
    this.host.assertLeading()
    this.signal.throwIfAborted()
  }

  hold(dependency: Dependency, rerunIf?: UpdateFilter): void {
    if (this.ended) {
      if (dependency.dependents.size === 0) dependency.release({ notify() {} })
      this.assertActive()
    }
    // What changed before this run's first look is no reason to run again.
    if (this.changes.size && !this.holds.heldThisRound(dependency)) this.changes.delete(dependency)
    this.holds.hold(dependency, rerunIf)
  }

  holdAccount(account: Account): void {
    this.hold(account)
    this.caches.add(account.cache)
  }

  note(dependency: Dependency, change: Change | undefined): void {
    ensure(this.changes, dependency, () => []).push(change)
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

  catchUp(cache: ScopedCache, { apiVersion, kind }: Kind<KubeObject>, signal: AbortSignal): Promise<void> | undefined {
    if (this.caches.size === 1 && this.earlierWrites.length === 0) return undefined
    const unseen = [...this.earlierWrites, ...this.writes].filter(
      (write) => write.kind.kind === kind && write.kind.apiVersion === apiVersion && !write.seenBy.has(cache),
    )
    const catching = unseen.map(async (write) => {
      if (cache.mayContain(write.kind, write.key)) await cache.catchUp(write, signal)
      write.seenBy.add(cache)
    })
    return catching.length ? Promise.all(catching).then(() => {}) : undefined
  }

  /**
   * Ends the run. Tells what changed under it among the things that it holds, and which of its writes another identity's
   * cache has yet to echo.
   */
  end(primary: Dependency): { readonly missed: Notification[]; readonly unechoed: Write[] } {
    this.ended = true
    const writes = [...this.earlierWrites, ...this.writes]
    const missed: Notification[] = []
    for (const [dependency, changes] of this.changes) {
      if (dependency !== primary && !this.holds.heldThisRound(dependency)) continue
      for (const change of changes) if (!change || !isEcho(change, writes)) missed.push({ dependency, change })
    }
    const unechoed = this.writes.filter((write) =>
      [...this.caches].some((cache) => !write.seenBy.has(cache) && cache.mayContain(write.kind, write.key)),
    )
    return { missed, unechoed }
  }
}
