import type { ScopedCache } from '../../cache/index.js'
import { AlreadyOwnedError, DeputyError, TimeoutError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import { ensure } from '../../core/maps.js'
import { type AccountKey, type Kind, type KubeObject, type ObjectKey, kindText, objectId } from '../../core/object.js'
import type { Account } from '../../identity/index.js'
import type { Span } from '../../support/tracing.js'
import type { Change, Dependency, DependencySet, UpdateFilter } from '../../tracking/dependencies.js'
import type { Cluster } from '../cluster/cluster.js'
import type { RemoteClusters } from '../cluster/remote/pool.js'
import { type ActorScope, type Author, type Call, serverOf } from '../cluster/scope.js'
import type { Metrics } from '../manager/metrics.js'
import type { Shards } from '../manager/shards.js'
import { causesOf } from '../observe/causes.js'
import { targetText } from '../observe/holds.js'
import type { Observer } from '../observe/observer.js'
import type { Cause } from '../observe/types.js'
import type { Refusal } from '../queue/next-run.js'
import type { Notification, Reason } from '../queue/reason.js'
import type { WorkItem } from '../queue/work-item.js'
import type { Turn } from '../queue/work-queue.js'
import { type Repair, repairsAmong } from '../writes/fights.js'
import { type Write, isEcho } from '../writes/own-writes.js'
import type { ConditionInput } from './conditions.js'

/** What a manager lends to its runs. */
export interface RunHost {
  readonly cluster: Cluster
  readonly remotes: RemoteClusters
  readonly metrics: Metrics
  readonly observer: Observer
  readonly shards: Shards
  /** Throws if the Lease has run out, even before the timer that says so has fired. */
  assertLeading(): void
  /** Names a controller or task as a writer. */
  authorOf(name: string, fieldManager: string | undefined, takeOver: readonly string[] | undefined): Author
}

/** One run's record: what it holds, what it wrote, and what changed under it meanwhile. */
export class Run implements ActorScope {
  refusal: Refusal = 'none'
  /** The first refusal, whether or not the program caught it. */
  firstRefusal: { readonly error: Error; readonly account: AccountKey | undefined } | undefined
  /** Set once its failure has been recorded as an Event. */
  isReported = false
  /** Why its signal was aborted, if it was. */
  abortReason: Error | undefined
  /** On the monotonic clock. */
  readonly startedAt: number
  readonly shard: number
  readonly writes: Write[] = []
  /** The observer's own notes. */
  span: Span | undefined
  depth: number | undefined
  object: KubeObject | undefined
  remoteUids: Map<string, Cluster> | undefined
  readonly wanted = new Set<string>()
  kept: Map<string, string> | undefined
  readonly sources: unknown[] = []
  /** By type: the conditions to write when the run ends. */
  readonly conditions = new Map<string, ConditionInput>()
  /** The types of all conditions that the run has set, by any means. */
  readonly statusTypes = new Set<string>()
  private readonly aborting = new AbortController()
  private interruption: Error | undefined
  private afterTimeout: AbortController | undefined
  private readonly holds: DependencySet
  private readonly earlierWrites: readonly Write[]
  private lastCall: Call | undefined
  private knownCauses: readonly Cause[] | undefined
  private logger: Logger | undefined
  private streams: AbortController | undefined
  /** Each with its server, if that is not the manager's. */
  private readonly caches = new Map<ScopedCache, string | undefined>()
  /** What has changed under the run. `undefined` stands for a notification without a change of an object. */
  private readonly changes = new Map<Dependency, (Change | undefined)[]>()
  private formerManagers: Map<string, Set<string>> | undefined
  private ended = false
  private unanswered = 0
  private onAnswered: (() => void) | undefined

  constructor(
    readonly host: RunHost,
    readonly item: WorkItem<unknown>,
    readonly turn: Turn<Reason>,
    readonly author: Author,
  ) {
    this.shard = item.shard
    this.holds = item.holds
    this.earlierWrites = item.unechoed
    this.startedAt = host.cluster.clock.monotonic()
    this.uses(host.cluster.cache)
  }

  get signal(): AbortSignal {
    return this.aborting.signal
  }

  get lifetime(): AbortSignal {
    this.assertActive()
    return (this.streams ??= new AbortController()).signal
  }

  get cluster(): Cluster {
    return this.host.cluster
  }

  get causes(): readonly Cause[] {
    return (this.knownCauses ??= causesOf(this.turn.reasons))
  }

  get log(): Logger {
    return (this.logger ??= this.item.logger(this.span?.ids))
  }

  /** What it last did, in words. */
  get doing(): string {
    if (!this.lastCall) return 'before any call on ctx'
    const { verb, kind, key, isOver } = this.lastCall
    const target = kind ? ` ${targetText({ kind: kind.kind, namespace: key?.namespace, name: key?.name })}` : ''
    return `${isOver ? 'after' : 'in'} ${verb}${target}`
  }

  calling(call: Call): void {
    this.lastCall = call
  }

  sent(request: Promise<unknown>): void {
    this.unanswered++
    const answered = (): void => {
      if (--this.unanswered === 0) this.onAnswered?.()
    }
    request.then(answered, answered)
  }

  /** A write can outlast its run, as the rest of a `Promise.all` does after the first failure. */
  onceAnswered(callback: () => void): void {
    if (this.unanswered === 0) callback()
    else this.onAnswered = callback
  }

  tookOver(kind: Kind<KubeObject>, managers: readonly string[]): void {
    const known = ensure((this.formerManagers ??= new Map()), kindText(kind), () => new Set<string>())
    for (const manager of managers) known.add(manager)
  }

  takenOver(kind: Kind<KubeObject>): readonly string[] {
    return [...this.author.takeOver, ...(this.formerManagers?.get(kindText(kind)) ?? [])]
  }

  setObject(object: KubeObject): void {
    this.sources.push((this.object = object))
  }

  abort(reason: Error): void {
    if (this.ended) return this.unanswered ? this.aborting.abort(reason) : undefined
    this.abortReason ??= reason
    this.host.observer.aborted(this, reason)
    this.aborting.abort(reason)
    this.streams?.abort(reason)
    if (reason instanceof TimeoutError) return
    this.interruption = reason
    this.afterTimeout?.abort(reason)
  }

  /** The scope in which to report how the run ended. A time-out does not end it, but a lost Lease or a stop does. */
  pastTimeLimit(): ActorScope {
    if (!(this.signal.reason instanceof TimeoutError)) return this
    const { signal } = (this.afterTimeout ??= new AbortController())
    const { cluster, author, object } = this
    const assertActive = (): void => {
      this.host.assertLeading()
      if (this.interruption) throw this.interruption
    }
    return { cluster, author, object, signal, assertActive, hold() {}, wrote: (write) => this.wrote(write) }
  }

  wasDeleted(kind: Kind<KubeObject>, key: ObjectKey, server?: string): boolean {
    return this.causingChanges(server).some(
      ({ previous, current }) => previous && !current && objectId(previous, previous.metadata) === objectId(kind, key),
    )
  }

  /** Its writes that undid the changes which it ran for. */
  repairs(): Repair[] {
    return [...new Set(this.writes.map(({ server }) => server))].flatMap((server) => {
      const causing = this.causingChanges(server)
      const writes = this.writes.filter((write) => write.server === server)
      return causing.length ? repairsAmong(causing, this.seenChanges(), writes) : []
    })
  }

  assertActive(): void {
    if (this.ended) throw new DeputyError('the run has ended: await every call on its context')
    this.host.assertLeading()
    this.signal.throwIfAborted()
  }

  hold(dependency: Dependency, rerunIf?: UpdateFilter, applied?: boolean): void {
    if (this.ended) {
      if (dependency.dependents.size === 0) dependency.release({ notify() {} })
      this.assertActive()
    }
    // What changed before this run's first look is no reason to run again.
    if (this.changes.size && !this.holds.heldThisRound(dependency)) this.changes.delete(dependency)
    this.holds.hold(dependency, rerunIf, applied)
  }

  holdAccount(account: Account): void {
    this.hold(account)
    this.uses(account.cache)
  }

  uses(cache: ScopedCache, server?: string): void {
    this.caches.set(cache, server)
  }

  note(dependency: Dependency, change: Change | undefined): void {
    ensure(this.changes, dependency, () => []).push(change)
  }

  wrote(write: Write): void {
    this.writes.push(write)
    this.host.observer.wrote(this, write)
  }

  refused(error: Error, account: Account | undefined, watched: boolean): void {
    if (this.ended) return
    this.firstRefusal ??= {
      error,
      account: account?.client.server === this.cluster.client.server ? account.key : undefined,
    }
    if (account && !watched) this.hold(account.rights)
    if (!watched && (account || error instanceof AlreadyOwnedError)) this.refusal = 'unwatched'
    else if (this.refusal === 'none') this.refusal = 'watched'
  }

  catchUp(
    cache: ScopedCache,
    { apiVersion, kind }: Kind<KubeObject>,
    signal: AbortSignal,
    server?: string,
  ): Promise<void> | undefined {
    if (this.caches.size === 1 && this.earlierWrites.length === 0) return undefined
    const unseen = [...this.earlierWrites, ...this.writes].filter(
      (write) =>
        write.server === server &&
        write.kind.kind === kind &&
        write.kind.apiVersion === apiVersion &&
        !write.seenBy.has(cache),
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
  end(): { readonly missed: Notification[]; readonly unechoed: Write[] } {
    this.ended = true
    this.streams?.abort(new DeputyError('the run has ended'))
    const writes = [...this.earlierWrites, ...this.writes]
    const missed: Notification[] = []
    for (const [dependency, changes] of this.changes) {
      if (dependency !== this.item && !this.holds.heldThisRound(dependency)) continue
      for (const change of changes) if (!change || !isEcho(change, writes)) missed.push({ dependency, change })
    }
    const unechoed = this.writes.filter((write) =>
      [...this.caches].some(
        ([cache, server]) =>
          server === write.server && !write.seenBy.has(cache) && cache.mayContain(write.kind, write.key),
      ),
    )
    return { missed, unechoed }
  }

  private causingChanges(server: string | undefined): Change[] {
    return this.turn.reasons.flatMap(
      (reason) => (typeof reason === 'object' && serverOf(reason.dependency) === server && reason.change) || [],
    )
  }

  private seenChanges(): Change[] {
    return [...this.changes.values()].flat().filter((change) => change !== undefined)
  }
}
