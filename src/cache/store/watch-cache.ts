import type { Kind, KubeObject, ObjectKey } from '../../core/object.js'
import { fieldRequirement, satisfiesLabels, selectorText } from '../../core/selectors.js'
import type { Change } from '../../tracking/dependencies.js'
import type { WatchEnvironment, WatchRequest } from '../environment.js'
import { type MissingVerb, Reflector } from '../reflector/reflector.js'
import type { Failure } from './failures.js'
import { type LocalQuery, QueryIndex, matchesQuery } from './query-index.js'
import { type Selection, selects } from './selection.js'
import { type Indexer, Store } from './store.js'
import { SyncedStore } from './synced-store.js'
import { type TransformOptions, keepsWholeObjects } from './transform.js'

export interface WatchSpec extends TransformOptions, Pick<WatchRequest, 'shortNames'> {
  readonly kind: Kind
  /** Absent for all namespaces but those in `except`. */
  readonly namespace: string | undefined
  readonly except: readonly string[]
  /** Of the namespaces that the server sends, those to keep. When it admits more, the watch must list again. */
  readonly only?: ((namespace: string) => boolean) | undefined
  readonly selection: Selection
  readonly indexers?: ReadonlyMap<string, Indexer>
  /** An informer keeps its objects while it is refused, unread, to tell its handlers later what changed. */
  readonly keepWhenRefused?: boolean
  /** Set where it only keeps other watches current, and so has no reads of its own to delay. */
  readonly unread?: boolean
}

export interface WatchHooks {
  readonly onChange?: (change: Change, initial: boolean) => void
  /** It synced, failed or recovered. `listed` says that a list has just been swapped in. */
  readonly onStatus?: (listed: boolean) => void
  readonly onFailure?: (key: ObjectKey) => void
  readonly onPolling?: (missingVerb: MissingVerb) => void
  readonly onUnheld?: () => void
}

/** A tenant can make room and take it again at will, and each list costs everybody. */
const RELOAD_INTERVAL_MS = 15_000
/** Nothing is charged for what is kept of a refused object. */
const REFUSED_INDEX_CHARACTERS = 300

/** The objects behind one watch of a collection, and the reads that hold them. */
export class WatchCache extends SyncedStore {
  readonly objects: Store
  readonly queries: QueryIndex
  private readonly reflector: Reflector
  /** The object transformed last, with which the next new one shares its equal parts. */
  private neighbour: KubeObject | undefined
  private reloadedAt = -Infinity
  private cancelReload: (() => void) | undefined

  constructor(
    readonly spec: WatchSpec,
    environment: WatchEnvironment,
    private readonly hooks: WatchHooks,
  ) {
    const { kind, namespace, except, selection, metadataOnly, keepManagedFields, shortNames } = spec
    super(kind, environment, spec)
    const indexers = spec.indexers ?? new Map<string, Indexer>()
    this.objects = new Store(indexers)
    this.queries = new QueryIndex(indexers, hooks.onUnheld)
    const labels = selectorText(selection.labels)
    const fields = selectorText([
      ...selection.fields,
      ...except.map((name) => fieldRequirement('metadata.namespace', false, name)),
    ])
    this.reflector = new Reflector(
      { kind, namespace, labels, fields, metadataOnly, keepManagedFields, shortNames, whole: keepsWholeObjects(spec) },
      this,
      environment,
    )
  }

  reaches({ namespace }: ObjectKey): boolean {
    const { spec } = this
    if (namespace && spec.only && !spec.only(namespace)) return false
    return spec.namespace === undefined ? !spec.except.includes(namespace ?? '') : spec.namespace === namespace
  }

  /** Throws if the watch has failed, or if an object that the query may match cannot be read. */
  list(query: LocalQuery): KubeObject[] {
    this.state.assertUsable()
    const entry = query.index?.join('=')
    for (const { metadata, error, isRefusal, indexed } of this.failures?.in(query.namespace) ?? []) {
      if (entry && indexed && !indexed.includes(entry)) continue
      if (isRefusal || satisfiesLabels(query.selection.labels, metadata.labels)) throw this.readError(metadata, error)
    }
    const overflow = this.failures?.overflowIn(query.namespace)
    if (overflow) throw overflow
    const candidates = query.index ? this.objects.indexed(...query.index) : this.objects.all(query.namespace)
    return candidates.filter((object) => matchesQuery(query, object))
  }

  override outdate(): void {
    if (!this.spec.unread) super.outdate()
  }

  /** Lists again soon, for the objects that did not fit. Reads go on meanwhile. */
  reload(): void {
    const { clock } = this.environment
    const now = (): void => {
      this.cancelReload = undefined
      this.reloadedAt = clock.monotonic()
      if (this.failures && !this.failures.isEmpty) this.reflector.reload()
    }
    const waitMs = this.reloadedAt + RELOAD_INTERVAL_MS - clock.monotonic()
    if (waitMs <= 0) now()
    else this.cancelReload ??= clock.after(waitMs, now)
  }

  /** Closes the watch. Whoever still holds or awaits it is given the reason. */
  stop(reason: Error): void {
    this.reflector.stop()
    this.cancelReload?.()
    this.charge?.close()
    this.state.fail(reason, true)
    super.forget()
    this.neighbour = undefined
    this.invalidate()
  }

  protected selects(raw: KubeObject): boolean {
    return selects(this.spec.selection, raw)
  }

  protected announce(change: Change, toReaders: boolean, initial: boolean): void {
    if (toReaders) this.queries.publish(change)
    this.hooks.onChange?.(change, initial)
  }

  protected invalidate(key?: ObjectKey, listsToo?: boolean): void {
    this.queries.invalidate(key, listsToo)
  }

  protected override indexEntriesOf(...versions: (KubeObject | undefined)[]): readonly string[] | undefined {
    const entries = new Set<string>()
    for (const [name, valuesOf] of this.spec.indexers ?? [])
      for (const value of versions.flatMap((object) => (object ? valuesOf(object) : [])))
        entries.add(`${name}=${value}`)
    return entries.size > 0 && [...entries].join().length <= REFUSED_INDEX_CHARACTERS ? [...entries] : undefined
  }

  protected override invalidateIndexed(...failures: (Failure | undefined)[]): void {
    if (!this.spec.indexers?.size) return
    for (const failure of failures) if (failure) this.queries.invalidateIndexed(failure.metadata, failure.indexed)
  }

  protected override failureChanged(key: ObjectKey): void {
    this.hooks.onFailure?.(key)
  }

  protected pollingChanged(): void {
    for (const dependency of this.queries.all()) dependency.publishPolling()
    if (this.missingRight) this.hooks.onPolling?.(this.missingRight)
  }

  protected stateChanged(listed: boolean): void {
    this.hooks.onStatus?.(listed)
  }

  protected override forget(): void {
    if (this.spec.keepWhenRefused) return
    super.forget()
    this.neighbour = undefined
  }

  protected override transform(raw: KubeObject, stored: KubeObject | undefined): KubeObject {
    return (this.neighbour = super.transform(raw, stored ?? this.neighbour))
  }
}
