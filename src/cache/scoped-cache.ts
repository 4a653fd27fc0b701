import type { ApiResource, Stored } from '../client/index.js'
import { jitter } from '../core/backoff.js'
import { DeputyError } from '../core/errors.js'
import { ensure } from '../core/maps.js'
import { type AccountKey, type Kind, type KubeObject, type ObjectKey, isFullyDeleted } from '../core/object.js'
import type { Change, Dependent } from '../tracking/dependencies.js'
import { Ledger } from '../tenancy/index.js'
import { ObjectPool } from './charges/object-pool.js'
import { type WatchEnvironment, environmentOf } from './environment.js'
import { type DeclareOptions, type DeclaredInformer, SharedInformer } from './informer/informer.js'
import { KindCache } from './kind-cache.js'
import { NamespaceFollower } from './namespace-follower.js'
import { NamespaceSet, OTHERS } from './namespace-set.js'
import type { Child } from './on-demand/children.js'
import { type Read, Reads } from './reads.js'
import { EVERYTHING } from './store/selection.js'
import type { CacheOptions, CacheQuery } from './types.js'

/** Settings for the caches that the library makes for itself. */
export interface ScopedCacheOptions extends CacheOptions {
  /** Whom it reads as, if not as the manager. */
  readonly account?: AccountKey | undefined
  /** The field managers whose applies can be skipped. Names may be added later. */
  readonly fieldManagers?: ReadonlySet<string> | undefined
  /** Shared by all identities of a manager. Default: no limit. */
  readonly ledger?: Ledger | undefined
  /** Who pays for every read. Default: the account's namespace, or else the namespace that is read. */
  readonly tenant?: string | undefined
  /** Shared by all identities of a manager on one server. */
  readonly heldNames?: Map<string, number> | undefined
  /** For an account. Default: no limit. */
  readonly maxAccountBytes?: number | undefined
  /** Called when an informer syncs, fails or recovers. */
  readonly onStatus?: (() => void) | undefined
  readonly watchTimeoutMs?: (() => number) | undefined
  /** Makes reads by name fetch only `metadata`. */
  readonly metadataOnly?: boolean | undefined
  /** Default: whether the cache covers all namespaces. */
  readonly maySpanNamespaces?: (() => boolean) | undefined
}

/** What a write did, as far as a cache cares. */
export type WriteOutcome =
  | { readonly type: 'stored'; readonly object: KubeObject }
  | { readonly type: 'deleted'; readonly uid: string | undefined }
  /** A dry run, or a reply of another kind. */
  | { readonly type: 'unchanged' }

/** One object that was written, perhaps as another identity. */
export interface WrittenObject {
  readonly kind: Kind<KubeObject>
  readonly key: ObjectKey
  readonly uid: string | undefined
}

/** One name, watched until it is released. */
export interface WatchedObject {
  readonly synced: boolean
  readonly error: Error | undefined
  readonly object: KubeObject | undefined
  /** Resolves once there is an answer or an error. */
  settled(signal: AbortSignal | undefined): Promise<void>
  release(): void
}

export interface CacheStatus {
  readonly watches: number
  readonly informers: readonly DeclaredInformer[]
}

const WATCH_TIMEOUT_MS = 300_000

/** All that one identity has cached. Nothing here is ever shared with another identity. */
export class ScopedCache {
  readonly namespaces: NamespaceSet
  private readonly environment: WatchEnvironment
  private readonly kinds = new Map<string, KindCache>()
  private readonly follower: NamespaceFollower
  private readonly reads: Reads
  private readonly stopFollowingDiscovery: () => void
  private isOutdated = false
  private stopped: Error | undefined

  constructor(private readonly options: ScopedCacheOptions) {
    const { namespaceSelector, labels, fields, transform, account, metadataOnly } = options
    const { ledger = new Ledger(), tenant = account?.namespace, maxAccountBytes: maxBytes = Infinity } = options
    const shared = environmentOf(options)
    const environment = (this.environment = {
      pool: new ObjectPool({ ledger, tenant, maxBytes, account, clock: shared.clock, logger: shared.logger }),
      watchTimeoutMs: () => options.watchTimeoutMs?.() ?? jitter(WATCH_TIMEOUT_MS, 1, 2),
      watches: new Set(),
      account,
      fieldManagers: options.fieldManagers ?? new Set(),
      heldNames: options.heldNames ?? new Map(),
      ...shared,
    })
    const given = options.namespaces ?? (namespaceSelector === undefined ? [OTHERS] : [])
    const namespaces = (this.namespaces = new NamespaceSet(given, { labels, fields, transform }, (namespace) => {
      for (const cache of this.kinds.values()) cache.namespaceChanged(namespace)
    }))
    const follower = (this.follower = new NamespaceFollower(namespaceSelector, namespaces, (...declared) =>
      this.declare(...declared),
    ))
    const kindCache = (kind: Kind<KubeObject>): KindCache => this.kindCache(kind)
    this.reads = new Reads({ environment, namespaces, follower, account, metadataOnly, kindCache })
    this.stopFollowingDiscovery = environment.client.discovery.onChange(() => {
      for (const cache of this.kinds.values()) if (cache.lookup.known) cache.discovered(cache.lookup.known)
    })
  }

  get(kind: Kind<KubeObject>, key: ObjectKey, read: Read): Promise<KubeObject | undefined> {
    return this.currentReads().get(kind, key, read)
  }

  list(kind: Kind<KubeObject>, query: CacheQuery, read: Read): Promise<KubeObject[]> {
    return this.currentReads().list(kind, query, read)
  }

  /** Holds an object as `get` does, and tells what an apply needs to know of it. */
  stored(kind: Kind<KubeObject>, key: ObjectKey, read: Read): Promise<Stored> {
    return this.currentReads().stored(kind, key, read)
  }

  children(kind: Kind<KubeObject>, owner: KubeObject, read: Read): Promise<Child[]> {
    return this.currentReads().children(kind, owner, read)
  }

  /** While the kind is unknown this throws, and the tracker hears when it appears. */
  resource(kind: Kind<KubeObject>, read: Read): Promise<ApiResource> {
    return this.reads.resource(kind, read)
  }

  /**
   * Sends a write, and shows its outcome to every later read. `onOutcome` hears of it before any dependent does, and
   * is given a deletion's UID from the cache where the server left it out.
   */
  async write<Outcome extends WriteOutcome>(
    kind: Kind<KubeObject>,
    key: ObjectKey,
    send: () => Promise<Outcome>,
    onOutcome: (outcome: WriteOutcome) => void,
  ): Promise<Outcome> {
    const cache = this.kindCache(kind)
    const cachedUid = cache.cachedUid(key)
    return cache.names.whileWriting(key, async () => {
      const sent = await send()
      let outcome: WriteOutcome = sent
      if (outcome.type === 'stored' && isFullyDeleted(outcome.object))
        outcome = { type: 'deleted', uid: outcome.object.metadata.uid }
      if (outcome.type === 'deleted') outcome = { type: 'deleted', uid: outcome.uid ?? cachedUid }
      onOutcome(outcome)
      if (outcome.type === 'stored') this.existing(kind)?.observe(outcome.object)
      if (outcome.type === 'deleted') this.existing(kind)?.observeDeletion(key, outcome.uid)
      return sent
    })
  }

  /** Reads an object afresh, with this identity's own rights, so that later reads are at least as new as a write. */
  catchUp({ kind, key, uid }: WrittenObject, signal: AbortSignal): Promise<KubeObject | undefined> {
    return this.kindCache(kind).reread(key, uid, signal)
  }

  /** Whether a read of this object could be answered from here, without asking the server. */
  mayContain(kind: Kind<KubeObject>, key: ObjectKey): boolean {
    return this.existing(kind)?.mayContain(key) ?? false
  }

  informer(kind: Kind<KubeObject>, options: DeclareOptions): DeclaredInformer {
    return this.declare(kind, options)
  }

  /** Every watch of one name must be given the same transform. `onChange` gets no change when the watch's state moves. */
  watchObject(
    kind: Kind<KubeObject>,
    key: ObjectKey,
    transform: (object: never) => object,
    onChange: (change: Change | undefined) => void,
  ): WatchedObject {
    const { metadataOnly } = this.options
    const watch = this.kindCache(kind).names.open(key, { selection: EVERYTHING, transform, metadataOnly })
    const dependent: Dependent = { notify: (_, change) => onChange(change) }
    watch.dependency.dependents.set(dependent, undefined)
    return {
      get synced() {
        return watch.state.synced
      },
      get error() {
        return watch.state.error
      },
      get object() {
        return watch.objects.get()
      },
      settled: (signal) => watch.state.settle(signal),
      release: () => watch.dependency.release(dependent),
    }
  }

  /** Has the server check this identity's rights again, for the watches in one namespace or for all. */
  reconnect(namespace?: string): void {
    for (const watch of this.environment.watches) {
      if (namespace === undefined || watch.request.namespace === namespace) watch.reconnect()
    }
  }

  /**
   * Makes every later read at least as new as this moment, at the price of one list for each watch. Without informers
   * those wait for the first read, or a replica with a thousand accounts would send a thousand lists at once.
   */
  outdate(): void {
    if (this.informers().length > 0) this.relist()
    else this.isOutdated = true
  }

  /** What is cached that differs from the server now. For tests, since it costs one list for each watch. */
  async lagging(signal: AbortSignal): Promise<string[]> {
    const watches = [...this.environment.watches]
    const behind = await Promise.all(watches.map((watch) => watch.isBehind(signal)))
    return [
      ...watches.filter((_, at) => behind[at]).map(({ request }) => request.kind.kind),
      ...[...this.kinds.values()].filter(({ names }) => names.isFetching).map(({ kind }) => kind.kind),
      ...this.informers().flatMap((informer) => (informer.startState().type === 'starting' ? informer.kind : [])),
    ]
  }

  /** Drops everything that is cached and tells its dependents why. Later reads start afresh. */
  reset(reason: Error): void {
    for (const cache of this.kinds.values()) cache.stop(reason)
  }

  status(): CacheStatus {
    return { watches: this.environment.watches.size, informers: this.informers() }
  }

  stop(): void {
    this.stopped = new DeputyError('the cache is stopped')
    this.stopFollowingDiscovery()
    this.reset(this.stopped)
    this.kinds.clear()
  }

  private currentReads(): Reads {
    if (this.isOutdated) this.relist()
    return this.reads
  }

  private relist(): void {
    this.isOutdated = false
    for (const { names } of this.kinds.values()) names.outdate()
    for (const watch of this.environment.watches) watch.relist()
  }

  private kindCache({ apiVersion, kind }: Kind<KubeObject>): KindCache {
    if (this.stopped) throw this.stopped
    const id = `${apiVersion} ${kind}`
    return ensure(this.kinds, id, () => {
      const { metadataOnly, maySpanNamespaces = () => this.namespaces.coversAll } = this.options
      const forget = (): void => void this.kinds.delete(id)
      return new KindCache({ apiVersion, kind }, this.environment, { metadataOnly, maySpanNamespaces }, forget)
    })
  }

  /** Only if something of the kind has been asked for. */
  private existing({ apiVersion, kind }: Kind<KubeObject>): KindCache | undefined {
    return this.kinds.get(`${apiVersion} ${kind}`)
  }

  private informers(): SharedInformer[] {
    return [...this.kinds.values()].flatMap(({ informers }) => [...informers])
  }

  private declare(kind: Kind<KubeObject>, options: DeclareOptions): SharedInformer {
    // Left to the next read, that would make the new informer list twice.
    if (this.isOutdated) this.relist()
    const { informers, lookup } = this.kindCache(kind)
    const informer = new SharedInformer(kind, options, {
      environment: this.environment,
      namespaces: this.namespaces,
      lookup,
      namespacesState: () => this.follower.startState(),
      onStatus: (changed) => this.statusChanged(changed),
      declare: (...declared) => this.declare(...declared),
      onStop: (stopped) => informers.delete(stopped),
    })
    informers.add(informer)
    return informer
  }

  private statusChanged(changed: SharedInformer): void {
    if (changed !== this.follower.informer) return this.options.onStatus?.()
    this.follower.statusChanged(() => {
      for (const informer of this.informers()) if (informer !== changed) informer.advance()
    })
  }
}
