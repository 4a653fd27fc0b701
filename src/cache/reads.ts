import { type ApiResource, type Stored, objectPath, segment } from '../client/index.js'
import { ConfigError, NamespaceNotWatchedError } from '../core/errors.js'
import type { AccountKey, Kind, KubeObject, ObjectKey } from '../core/object.js'
import { selectorText } from '../core/selectors.js'
import type { Dependency, Tracker, UpdateFilter } from '../tracking/dependencies.js'
import type { WatchEnvironment } from './environment.js'
import { SharedInformer, indexOf } from './informer/informer.js'
import type { KindCache } from './kind-cache.js'
import type { NamespaceFollower } from './namespace-follower.js'
import { type NamespaceLimits, type NamespaceSet, OTHERS, type WatchRange, scopesOf } from './namespace-set.js'
import { CHILDREN, type Child } from './on-demand/children.js'
import { keepsPlainObjects, sourceOfGet, sourceOfList } from './read-source.js'
import type { LocalQuery } from './store/query-index.js'
import { EVERYTHING, both, includes, selectionOf, selects } from './store/selection.js'
import { byNamespaceAndName } from './store/store.js'
import type { SyncedStore } from './store/synced-store.js'
import { WatchCache } from './store/watch-cache.js'
import type { CacheQuery } from './types.js'

/** Who is reading. Every hold is taken before the data is looked at, so no change can fall between the two. */
export interface Read {
  readonly tracker: Tracker
  readonly signal: AbortSignal | undefined
  readonly rerunIf?: UpdateFilter | undefined
  /** Asks the server, and holds no object. */
  readonly live?: boolean | undefined
  /** Opens no watch for a name. Only for `stored`. */
  readonly openOnly?: boolean | undefined
  /** Set where the object is read in order to apply it. */
  readonly applying?: boolean | undefined
}

export interface ReadHost {
  readonly environment: WatchEnvironment
  readonly namespaces: NamespaceSet
  readonly follower: NamespaceFollower
  readonly account: AccountKey | undefined
  readonly metadataOnly: boolean | undefined
  kindCache(kind: Kind<KubeObject>): KindCache
}

type ListPart = readonly [WatchCache, LocalQuery]

/** The key as the server would read it, or an error for one that addresses no single object. */
export function normalKey(resource: ApiResource, { namespace, name }: Partial<ObjectKey>): ObjectKey {
  const key = (resource.namespaced ? { namespace, name } : { name }) as ObjectKey
  objectPath(resource, key)
  return key
}

/** Routes each `get` and `list` to the watch that serves it, or to the server. */
export class Reads {
  constructor(private readonly host: ReadHost) {}

  async resource(kind: Kind<KubeObject>, { tracker, signal }: Read): Promise<ApiResource> {
    const { lookup } = this.host.kindCache(kind)
    return lookup.known ?? lookup.find(tracker, signal)
  }

  async get(kind: Kind<KubeObject>, given: ObjectKey, read: Read): Promise<KubeObject | undefined> {
    if (read.live) return this.getLive(kind, given, read)
    const key = normalKey(await this.prepare(kind, read), given)
    const { watch, limits } = await this.watchFor(kind, key, read)
    const object = watch?.get(key)
    return watch instanceof WatchCache && limits ? withinLimits(object, watch, limits) : object
  }

  async stored(kind: Kind<KubeObject>, given: ObjectKey, read: Read): Promise<Stored> {
    const key = normalKey(await this.prepare(kind, read), given)
    return (await this.watchFor(kind, key, read)).watch?.stored(key) ?? { type: 'unknown' }
  }

  /** The children that an owner controls, as much of them as `Child` has. */
  async children(kind: Kind<KubeObject>, { metadata: owner }: KubeObject, read: Read): Promise<Child[]> {
    const { namespaces, account } = this.host
    const { namespaced } = await this.prepare(kind, read)
    const cache = this.host.kindCache(kind)
    // A cache of the whole cluster has the rights for one watch, where an account may have them in one namespace.
    const everywhere = !namespaced || (namespaces.coversAll && (!account || owner.namespace === undefined))
    if (!everywhere && owner.namespace === undefined) read.tracker.hold(namespaces.changed)
    const scopes = everywhere ? [undefined] : owner.namespace ? [owner.namespace] : [...namespaces.byName().keys()]
    const local = { namespace: undefined, selection: EVERYTHING, index: ['owner', owner.uid] } as const
    const watches = scopes.map((namespace) =>
      cache.selectors.open({ kind: cache.kind, namespace, except: [], ...CHILDREN }),
    )
    for (const watch of watches) this.holdList(watch, kind, local, read)
    for (const { state } of watches) await state.settle(read.signal)
    return watches.flatMap((watch) => watch.list(local))
  }

  async list(kind: Kind<KubeObject>, query: CacheQuery, read: Read): Promise<KubeObject[]> {
    if (read.live) return this.listLive(kind, query, read)
    const { namespaced } = await this.prepare(kind, read)
    const namespace = namespaced ? query.namespace : undefined
    if (namespace !== undefined) segment(namespace === OTHERS ? '' : namespace, 'namespace')
    else if (namespaced) read.tracker.hold(this.host.namespaces.changed)
    const parts =
      kind instanceof SharedInformer
        ? this.informerParts(kind, namespace, query, read)
        : this.plainParts(kind, namespaced ? this.scopesToList(kind, namespace, read) : [undefined], query, read)
    for (const [{ state }] of parts) if (state.type === 'pending') await state.settle(read.signal)
    // One namespace that cannot be read fails the list, or it would pass for empty.
    return parts.flatMap(([watch, local]) => watch.list(local)).sort(byNamespaceAndName)
  }

  private getLive(kind: Kind<KubeObject>, key: ObjectKey, { signal }: Read): Promise<KubeObject | undefined> {
    // An informer refreshes with its own identity's rights, which must never serve another.
    const isOwn = kind instanceof SharedInformer && !this.host.account
    return isOwn ? kind.refresh(key, { signal }) : this.host.environment.client.get(kind, key, { signal })
  }

  /** A cache's namespaces bound what it lists, live or not. */
  private async listLive(kind: Kind<KubeObject>, query: CacheQuery, read: Read): Promise<KubeObject[]> {
    const { namespace, labels, fields, index } = query
    const { namespaces, environment } = this.host
    if (index || kind instanceof SharedInformer)
      throw new ConfigError('a live list takes a kind, not an informer or an index')
    const spread = namespace === undefined && !namespaces.coversAll && (await this.resource(kind, read)).namespaced
    if (spread) await this.awaitNamespaces(read)
    const lists = (spread ? [...namespaces.byName().keys()] : [namespace]).map((each) =>
      environment.client.list(kind, { namespace: each, labels, fields, signal: read.signal }),
    )
    return (await Promise.all(lists)).flat().sort(byNamespaceAndName)
  }

  /** Waits until it is known which watches could serve a read. */
  private async prepare(kind: Kind<KubeObject>, read: Read): Promise<ApiResource> {
    const resource = await this.resource(kind, read)
    const { informers } = this.host.kindCache(kind)
    if (kind instanceof SharedInformer && !informers.has(kind)) {
      throw new ConfigError(
        `this informer for ${kind.kind} is stopped or belongs to another identity: pass the kind itself`,
      )
    }
    try {
      if (resource.namespaced && this.host.follower.startState().type !== 'started') await this.awaitNamespaces(read)
      for (const informer of informers) {
        if (informer.startState().type === 'started') continue
        if (kind === informer) await informer.planned(read.signal)
        else await informer.planned(read.signal).catch(() => read.signal?.throwIfAborted())
      }
    } catch (error) {
      read.tracker.hold(this.host.namespaces.changed)
      if (kind instanceof SharedInformer) read.tracker.hold(kind.started)
      throw error
    }
    return resource
  }

  private async awaitNamespaces({ tracker, signal }: Read): Promise<void> {
    try {
      await this.host.follower.started(signal)
    } catch (error) {
      tracker.hold(this.host.namespaces.changed)
      throw error
    }
  }

  /** Holds a name, and waits for the watch that serves it to answer. `limits` are those of a plain read. */
  private async watchFor(
    kind: Kind<KubeObject>,
    key: ObjectKey,
    read: Read,
  ): Promise<{ readonly watch: SyncedStore | undefined; readonly limits?: NamespaceLimits }> {
    const { namespaces, metadataOnly } = this.host
    const cache = this.host.kindCache(kind)
    const settings = key.namespace === undefined ? undefined : namespaces.settingsOf(key.namespace)
    const limits = kind instanceof SharedInformer ? undefined : namespaces.limitsOf(settings)
    const source = limits
      ? sourceOfGet(cache.declaredIn(key.namespace), key, limits)
      : ({ type: 'informer', watch: this.watchOf(kind as SharedInformer, key.namespace, read) } as const)
    if (source.type === 'undecided') {
      await source.watch.state.settle(read.signal)
      return this.watchFor(kind, key, read)
    }
    let watch: SyncedStore | undefined
    if (source.type === 'informer') {
      if (!read.tracker.passive) this.hold(source.watch.queries.named(key), source.watch, kind, key, read)
      watch = source.watch
    } else if (read.openOnly || !limits) {
      watch = cache.names.find(key)
    } else {
      if (key.namespace !== undefined && !settings) throw this.notWatched(key.namespace, read)
      if (!cache.names.find(key)) this.host.environment.pool.admit(key.namespace, read.tracker)
      const named = (watch = cache.names.open(key, metadataOnly ? { ...limits, metadataOnly } : limits))
      this.hold(named.dependency, named, kind, key, read)
    }
    if (watch?.state.type === 'pending') await watch.state.settle(read.signal)
    return { watch, limits }
  }

  private informerParts(
    informer: SharedInformer,
    namespace: string | undefined,
    query: CacheQuery,
    read: Read,
  ): ListPart[] {
    const local = { namespace, selection: selectionOf(query), index: indexOf(query.index) }
    const watches = namespace === undefined ? informer.watches() : [this.watchOf(informer, namespace, read)]
    if (!read.tracker.passive) for (const watch of watches) this.holdList(watch, informer, local, read)
    return watches.map((watch) => [watch, local])
  }

  /** `undefined` among the scopes stands for all of a cluster-scoped kind. */
  private plainParts(
    kind: Kind<KubeObject>,
    scopes: (WatchRange | undefined)[],
    query: CacheQuery,
    read: Read,
  ): ListPart[] {
    if (query.index)
      throw new ConfigError(`to list by index, pass the informer that has it in place of the kind ${kind.kind}`)
    const cache = this.host.kindCache(kind)
    const asked = selectionOf(query)
    return scopes.map((scope) => {
      const { namespace, except = [] } = scope ?? {}
      const limits = this.host.namespaces.limitsOf(scope?.settings)
      const selection = both(limits.selection, asked)
      const source = sourceOfList(cache.declaredIn(namespace), { namespace, except }, selection, limits)
      const watch =
        source.type === 'informer'
          ? source.watch
          : cache.selectors.open(
              { kind: cache.kind, namespace, except, selection, transform: limits.transform },
              read.tracker,
            )
      // What the server selected needs no second look, and may rest on fields that a transform dropped.
      const local = { namespace, selection: includes(selection, watch.spec.selection) ? EVERYTHING : selection }
      this.holdList(watch, kind, local, read)
      return [watch, local]
    })
  }

  private scopesToList(kind: Kind<KubeObject>, namespace: string | undefined, read: Read): WatchRange[] {
    const { namespaces } = this.host
    if (namespace === undefined) return scopesOf(namespaces.byName())
    const declared = this.host.kindCache(kind).declaredIn(namespace)
    const covered = declared.some((watch) => keepsPlainObjects(watch, namespaces.limitsOf()))
    const settings = namespaces.settingsOf(namespace) ?? (covered ? {} : undefined)
    if (!settings) throw this.notWatched(namespace, read)
    return [{ namespace, except: [], settings }]
  }

  private watchOf(informer: SharedInformer, namespace: string | undefined, read: Read): WatchCache {
    const watch = informer.watchOf(namespace)
    if (!watch) throw this.notWatched(namespace, read)
    return watch
  }

  private notWatched(namespace: string | undefined, { tracker }: Read): Error {
    tracker.hold(this.host.namespaces.changed)
    return new NamespaceNotWatchedError(namespace ?? '')
  }

  private holdList(watch: WatchCache, kind: Kind<KubeObject>, query: LocalQuery, read: Read): void {
    const dependency = watch.queries.queried(query)
    const { namespace, selection, index } = query
    const { labels, fields } = dependency.subject ? EVERYTHING : both(selection, watch.spec.selection)
    const selector = [selectorText([...labels, ...fields]), index?.join('=')].filter(Boolean).join()
    this.hold(dependency, watch, kind, { namespace, selector }, read)
  }

  private hold(
    dependency: Dependency,
    watch: SyncedStore,
    kind: Kind<KubeObject>,
    { namespace, name, selector }: Partial<ObjectKey> & { readonly selector?: string },
    read: Read,
  ): void {
    if (!dependency.subject)
      dependency.describe({ type: 'read', account: this.host.account, kind, namespace, name, selector, watch })
    read.tracker.hold(dependency, read.rerunIf, read.applying)
  }
}

/** The cache's own selectors apply to a plain read, even when a wider informer serves it. */
function withinLimits(
  object: KubeObject | undefined,
  watch: WatchCache,
  limits: NamespaceLimits,
): KubeObject | undefined {
  return object && (includes(limits.selection, watch.spec.selection) || selects(limits.selection, object))
    ? object
    : undefined
}
