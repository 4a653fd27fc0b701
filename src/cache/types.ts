import type { Abortable, Client, Query, Reader } from '../client/index.js'
import type { Clock } from '../core/clock.js'
import type { Logger } from '../core/logger.js'
import type { Kind, KubeObject, ObjectKey, ObjectMeta, UntypedObject } from '../core/object.js'
import type { FieldSelector, LabelSelector } from '../core/selectors.js'

/** What to watch and what to keep. Each setting takes the most specific value given; selectors never merge. */
export interface WatchSettings<T = UntypedObject, U = T> {
  readonly labels?: LabelSelector | undefined
  readonly fields?: FieldSelector | undefined
  /** Keeps only what is needed. `apiVersion`, `kind`, name, namespace, UID and version are always kept. */
  readonly transform?: ((object: T) => U) | undefined
}

/** Names, or settings by name, where `*` stands for all other namespaces and needs cluster-wide rights. */
export type Namespaces<Settings> = readonly string[] | Readonly<Record<string, Settings>>

export interface InformerOptions<T, U = T> extends WatchSettings<T, U> {
  /** Replaces the cache's namespaces for this kind. An error for a cluster-scoped kind. */
  readonly namespaces?: Namespaces<WatchSettings<T, U>> | undefined
  /** Watches only `metadata`, which is cheaper. */
  readonly metadataOnly?: boolean | undefined
  /** Default false: `managedFields` is dropped. */
  readonly keepManagedFields?: boolean | undefined
  /**
   * The bytes that your program keeps because of an object, where that can be far more than the object. Default 0. To
   * refuse the object whatever the room, throw `CacheLimitError`.
   */
  readonly weigh?: ((object: NoInfer<U> & KubeObject) => number) | undefined
  /** Each function gives the values under which `list({ index })` finds an object. */
  readonly indexes?:
    Readonly<Record<string, (object: NoInfer<U> & KubeObject) => string | readonly string[] | undefined>> | undefined
}

/** One of these indexes, with one value. */
export type IndexQuery<Index extends string> = Index extends string ? Readonly<Record<Index, string>> : never

declare const indexNames: unique symbol

/** Carries the names of an informer's indexes. */
export interface Indexed<Index extends string> {
  readonly [indexNames]?: readonly Index[]
}

export interface CacheQuery<Index extends string = string> extends Query {
  /** One index and one value, such as `{ node: 'a' }`. Pass the informer that has the index in place of the kind. */
  readonly index?: IndexQuery<Index> | undefined
}

export type { HeldRead } from '../tracking/dependencies.js'

export type InformerEvent<T> =
  /** `initial` marks an object that was there when its namespace was first listed. */
  | { readonly type: 'add'; readonly object: T; readonly initial: boolean }
  | { readonly type: 'update'; readonly object: T; readonly previous: T }
  /** `unwatched` means that the object's namespace left the set; the object itself may still exist. */
  | { readonly type: 'delete'; readonly object: T; readonly unwatched: boolean }

/** An object that exists, and is not cached because it does not fit, or `weigh` or `transform` threw `CacheLimitError`. */
export interface Refusal {
  readonly metadata: Pick<ObjectMeta, 'namespace' | 'name' | 'uid' | 'resourceVersion'>
  readonly error: Error
}

export interface WatchStatus {
  /** Absent for a watch across all namespaces. */
  readonly namespace: string | undefined
  /** Whether reads are answered. */
  readonly synced: boolean
  /** Why the watch is not running now, if it is not. */
  readonly error: Error | undefined
}

/**
 * A local copy of one kind, kept current by watches. An informer is also a kind: passing it to `get`, `list` or
 * `manager.controller` selects exactly its contents, with its selectors, transform and indexes.
 */
export interface Informer<T extends KubeObject = UntypedObject, Index extends string = string>
  extends Kind<T>, Indexed<Index> {
  /**
   * Adds a handler, which first hears of the present objects. Returns the function that removes it.
   *
   * @example
   * const remove = pods.on(({ type, object }) => console.log(type, object.metadata.name))
   */
  on(handler: (event: InformerEvent<T>) => unknown): () => void
  /**
   * Resolves once every namespace has synced, however many tries that takes.
   *
   * @example
   * await pods.synced({ signal: AbortSignal.timeout(30_000) })
   */
  synced(options?: Abortable): Promise<void>
  /** The state of each of its watches, with the error of one that has failed. */
  status(): WatchStatus[]
  /**
   * What is cached right now. Unlike `get`, it cannot tell absent from not yet known.
   *
   * @example
   * const phase = pods.peek({ namespace, name })?.status?.phase
   */
  peek(key: ObjectKey): T | undefined
  /**
   * Likewise for everything, or for what one index value finds. In no particular order.
   *
   * @example
   * const onNode = pods.peekAll({ node: 'worker-1' })
   */
  peekAll(index?: IndexQuery<Index>): T[]
  /**
   * Why an object may exist in a newer version than `peek` shows, or where `peek` shows none: it did not fit in memory.
   *
   * @example
   * const isGone = !pods.peek(key) && !pods.refusalOf(key)
   */
  refusalOf(key: ObjectKey): Error | undefined
  /**
   * The refused objects of one namespace, or of all. It names up to a thousand for each.
   *
   * @example
   * const names = pods.refusals('team-a').map(({ metadata }) => metadata.name)
   */
  refusals(namespace?: string): Refusal[]
  /**
   * Reads one object from the server and folds it in, unless the cache has moved past it meanwhile.
   *
   * @example
   * const current = await pods.refresh({ namespace, name })
   */
  refresh(key: ObjectKey, options?: Abortable): Promise<T | undefined>
  /** Closes its watches. Reads of the kind go back to narrowed watches. */
  stop(): void
}

export interface CacheOptions extends WatchSettings<KubeObject> {
  readonly client: Client
  /** Default: all of them, through one watch a kind. Selectors and transforms set here bound every read. */
  readonly namespaces?: Namespaces<WatchSettings<KubeObject>> | undefined
  /** Also covers the namespaces with these labels, as they come and go. Needs list and watch on namespaces. */
  readonly namespaceSelector?: LabelSelector | undefined
  /** How often to read again what may be read but not watched, or was refused. Default 30,000. */
  readonly pollIntervalMs?: number | undefined
  /** How long a narrowed watch outlives its last read outside a reconcile. Default 300,000. */
  readonly idleMs?: number | undefined
  /** Default: warnings and errors as JSON lines on standard error. */
  readonly logger?: Logger | undefined
  readonly clock?: Clock | undefined
}

export interface CacheListOptions<Index extends string = string> extends CacheQuery<Index>, Abortable {
  /** Asks the server directly, and keeps nothing. */
  readonly live?: boolean | undefined
}

/** Frozen objects from watches. Lists are sorted by namespace and name. */
export interface Cache extends Reader {
  /**
   * The matching objects, by namespace and name. To use an index, pass its informer as the kind.
   *
   * @example
   * const onNode = await cache.list(pods, { index: { node: 'worker-1' } })
   */
  list<T extends KubeObject = UntypedObject, Index extends string = never>(
    kind: Kind<T> & Indexed<Index>,
    query?: CacheListOptions<NoInfer<Index>>,
  ): Promise<T[]>
  /**
   * Declares an informer, which starts at once. Calls without options share one.
   *
   * @example
   * const pods = cache.informer(Pod, { labels: 'app=web', indexes: { node: (pod) => pod.spec.nodeName } })
   */
  informer<T extends KubeObject = UntypedObject, U extends object = T, Index extends string = string>(
    kind: Kind<T>,
    options: InformerOptions<NoInfer<T>, U> & { readonly indexes: Readonly<Record<Index, unknown>> },
  ): Informer<U & KubeObject, NoInfer<Index>>
  /**
   * The same without indexes.
   *
   * @example
   * const pods = cache.informer(Pod)
   */
  informer<T extends KubeObject = UntypedObject, U extends object = T>(
    kind: Kind<T>,
    options?: InformerOptions<NoInfer<T>, U>,
  ): Informer<U & KubeObject, never>
  /** The namespaces covered now, or `undefined` for all. */
  namespaces(): string[] | undefined
  /**
   * Covers one more namespace from now on.
   *
   * @example
   * cache.addNamespace('team-c')
   */
  addNamespace(namespace: string, settings?: WatchSettings<KubeObject>): void
  /**
   * Stops covering a namespace. Handlers hear of its objects as `delete` with `unwatched: true`.
   *
   * @example
   * cache.removeNamespace('team-c')
   */
  removeNamespace(namespace: string): void
  /** Closes every watch and timer. The client stays open. */
  stop(): void
}
