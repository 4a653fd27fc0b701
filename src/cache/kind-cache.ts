import { DeputyError, NamespaceNotWatchedError, hasCode } from '../core/errors.js'
import { ensure, removeFrom } from '../core/maps.js'
import { type Kind, type KubeObject, type ObjectKey, isFullyDeleted } from '../core/object.js'
import type { WatchEnvironment } from './environment.js'
import { Feed } from './feed.js'
import type { SharedInformer } from './informer.js'
import { KindLookup } from './kind-lookup.js'
import { nameSelector } from './named-watch.js'
import { NamedWatches } from './named-watches.js'
import { type Bound, type NamespaceSet, OTHERS, type Scope } from './namespace-set.js'
import { type Selection, includes, selectionText } from './selection.js'

export interface KindCacheHost {
  readonly environment: WatchEnvironment
  readonly namespaces: NamespaceSet
  readonly metadataOnly: boolean | undefined
  maySpanNamespaces(): boolean
}

type Place = Pick<Scope, 'namespace' | 'except'>

const RELEASED = new DeputyError('the watch is closed')

/** Everything that one identity caches of one kind: declared informers, and watches narrowed to a selector or a name. */
export class KindCache {
  readonly informers = new Set<SharedInformer>()
  readonly names: NamedWatches
  readonly lookup: KindLookup
  private readonly narrowed = new Map<string, Map<string, Feed>>()

  constructor(
    readonly kind: Kind,
    private readonly host: KindCacheHost,
    onUnknown: () => void,
  ) {
    const { environment, metadataOnly } = host
    this.names = new NamedWatches({
      kind,
      environment,
      metadataOnly,
      maySpanNamespaces: () => host.maySpanNamespaces(),
    })
    // Tenants can name any kind, so one that never existed must leave nothing behind.
    this.lookup = new KindLookup(kind, environment, () => this.isEmpty() && !this.lookup.known && onUnknown())
  }

  /** The declared feeds that reach a namespace and keep objects as a plain read expects them. */
  *plainFeeds(namespace: string | undefined, { transform }: Bound): Generator<Feed> {
    for (const informer of this.informers) {
      const feed = informer.feedOf(namespace)
      if (feed && feed.spec.transform === transform && !feed.spec.metadataOnly) yield feed
    }
  }

  /** A feed that holds all that a selection finds in a place. The caller must hold one of its reads at once. */
  feedFor({ namespace, except }: Place, selection: Selection, bound: Bound): Feed {
    for (const feed of this.plainFeeds(namespace, bound)) {
      const samePlace = namespace !== undefined || feed.spec.except.join() === except.join()
      if (samePlace && includes(feed.spec.selection, selection)) return feed
    }
    const place = namespace ?? OTHERS
    const id = selectionText(selection)
    const feeds = ensure(this.narrowed, place, () => new Map<string, Feed>())
    return ensure(feeds, id, () => {
      const spec = { kind: this.kind, namespace, except, selection, transform: bound.transform }
      const feed: Feed = new Feed(spec, this.host.environment, {
        onUnheld: () => {
          if (this.narrowed.get(place)?.get(id) === feed) removeFrom(this.narrowed, place, id)
          feed.stop(RELEASED)
        },
      })
      return feed
    })
  }

  /** Makes a write's result visible to every read at once, ahead of the watches. */
  observe(object: KubeObject): void {
    if (isFullyDeleted(object)) return this.observeDeletion(object.metadata, object.metadata.uid)
    this.names.observe(object)
    for (const feed of this.feedsIn(object.metadata.namespace)) feed.observe(object)
  }

  observeDeletion(key: ObjectKey, uid: string | undefined): void {
    this.names.observeDeletion(key, uid)
    for (const feed of this.feedsIn(key.namespace)) feed.observeDeletion(key, uid)
  }

  /** Whether a read of this object could be answered from here, without asking the server. */
  mayHold(key: ObjectKey): boolean {
    return this.names.knows(key) || this.feedsIn(key.namespace).length > 0
  }

  cachedUid(key: ObjectKey): string | undefined {
    const copies = [this.names.find(key)?.object, ...this.feedsIn(key.namespace).map(({ store }) => store.get(key))]
    return copies.find(Boolean)?.metadata.uid
  }

  /** Reads one object afresh, with the right to list or to get, and folds it in. If it is absent, `uid` is gone. */
  async reread(key: ObjectKey, uid: string | undefined, signal: AbortSignal): Promise<KubeObject | undefined> {
    const { client } = this.host.environment
    const [object] = await client
      .list(this.kind, { namespace: key.namespace, fields: nameSelector(key.name), signal })
      .catch(async (error: unknown) =>
        hasCode(error, 403) ? [await client.get(this.kind, key, { signal })] : Promise.reject(error),
      )
    if (object) this.observe(object)
    else this.observeDeletion(key, uid)
    return object
  }

  /** A namespace joined the set, left it, or got other settings. */
  namespaceChanged(namespace: string): void {
    if (!this.lookup.known?.namespaced) return
    const reason = new NamespaceNotWatchedError(namespace)
    this.names.closeAll(reason, namespace === OTHERS ? undefined : namespace)
    this.closeNarrowed(reason, namespace === OTHERS ? [...this.narrowed.keys()] : [namespace, OTHERS])
    for (const informer of this.informers) informer.plan(namespace)
  }

  stop(reason: Error): void {
    for (const informer of this.informers) informer.stop()
    this.names.closeAll(reason)
    this.closeNarrowed(reason, [...this.narrowed.keys()])
    this.lookup.stop()
  }

  private isEmpty(): boolean {
    return this.informers.size === 0 && this.narrowed.size === 0 && this.names.isEmpty
  }

  private closeNarrowed(reason: Error, places: readonly string[]): void {
    for (const place of places) {
      this.narrowed.get(place)?.forEach((feed) => feed.stop(reason))
      this.narrowed.delete(place)
    }
  }

  private feedsIn(namespace: string | undefined): Feed[] {
    const declared = [...this.informers].flatMap((informer) => informer.feedOf(namespace) ?? [])
    const places = namespace === undefined ? [OTHERS] : [namespace, OTHERS]
    return [...declared, ...places.flatMap((place) => [...(this.narrowed.get(place)?.values() ?? [])])]
  }
}
