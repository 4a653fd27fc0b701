import type { ApiResource } from '../client/index.js'
import { DeputyError, NamespaceNotWatchedError, hasCode } from '../core/errors.js'
import { type Kind, type KubeObject, type ObjectKey, isFullyDeleted } from '../core/object.js'
import type { WatchEnvironment } from './environment.js'
import type { SharedInformer } from './informer/informer.js'
import { KindLookup } from './kind-lookup.js'
import { OTHERS } from './namespace-set.js'
import { nameSelector } from './on-demand/object-watch.js'
import { ObjectWatches, type ObjectWatchesOptions } from './on-demand/object-watches.js'
import { SelectorWatches } from './on-demand/selector-watches.js'
import type { WatchCache } from './store/watch-cache.js'

/** Everything that one identity caches of one kind: declared informers, and watches narrowed to a selector or a name. */
export class KindCache {
  readonly informers = new Set<SharedInformer>()
  readonly names: ObjectWatches
  readonly selectors: SelectorWatches
  readonly lookup: KindLookup
  /** The scope that its watches were opened for. */
  private namespaced: boolean | undefined

  constructor(
    readonly kind: Kind,
    private readonly environment: WatchEnvironment,
    options: ObjectWatchesOptions,
    onUnknown: () => void,
  ) {
    this.names = new ObjectWatches(kind, environment, options)
    this.selectors = new SelectorWatches(environment)
    // Tenants can name any kind, so one that never existed must leave nothing behind.
    this.lookup = new KindLookup(kind, environment, () => this.isEmpty() && !this.lookup.known && onUnknown())
    this.namespaced = this.lookup.known?.namespaced
  }

  /** The watches of declared informers that reach a namespace. */
  declaredIn(namespace: string | undefined): WatchCache[] {
    const watches: WatchCache[] = []
    for (const informer of this.informers) {
      const watch = informer.watchOf(namespace)
      if (watch) watches.push(watch)
    }
    return watches
  }

  /** Makes a write's result visible to every read at once, ahead of the watches. */
  observe(object: KubeObject): void {
    if (isFullyDeleted(object)) return this.observeDeletion(object.metadata, object.metadata.uid)
    this.names.observe(object)
    for (const watch of this.watchesIn(object.metadata.namespace)) watch.observe(object)
  }

  observeDeletion(key: ObjectKey, uid: string | undefined): void {
    this.names.observeDeletion(key, uid)
    for (const watch of this.watchesIn(key.namespace)) watch.observeDeletion(key, uid)
  }

  mayContain(key: ObjectKey): boolean {
    return this.names.mayContain(key) || this.watchesIn(key.namespace).length > 0
  }

  cachedUid(key: ObjectKey): string | undefined {
    const copies = [this.names.find(key), ...this.watchesIn(key.namespace)].map((watch) => watch?.entry(key))
    return copies.find(Boolean)?.metadata.uid
  }

  /** Reads one object afresh, with the right to list or to get, and folds it in. If it is absent, `uid` is gone, or else what was cached. */
  async reread(key: ObjectKey, uid: string | undefined, signal: AbortSignal): Promise<KubeObject | undefined> {
    const { client } = this.environment
    const before = this.cachedUid(key)
    const object = await client
      .list(this.kind, { namespace: key.namespace, fields: nameSelector(key.name), signal })
      .then(
        (objects) => objects.find(({ metadata }) => metadata.name === key.name),
        (error: unknown) =>
          hasCode(error, 400, 403, 405) ? client.get(this.kind, key, { signal }) : Promise.reject(error),
      )
    if (object) this.observe(object)
    else this.observeDeletion(key, uid ?? before)
    return object
  }

  /** A namespace joined the set, left it, or got other settings. */
  namespaceChanged(namespace: string): void {
    if (!this.namespaced) return
    this.closeOnDemand(new NamespaceNotWatchedError(namespace), namespace === OTHERS ? undefined : namespace)
    for (const informer of this.informers) informer.namespaceChanged(namespace)
  }

  /** Starts afresh if the kind's CRD has come back with another scope, since keys and paths then differ. */
  discovered(resource: ApiResource): void {
    const before = this.namespaced
    this.namespaced = resource.namespaced
    if (before === undefined || before === resource.namespaced) return
    const { kind } = this.kind
    this.environment.logger.warn({ kind, namespaced: resource.namespaced }, 'the scope of the kind has changed')
    this.closeOnDemand(new DeputyError(`the scope of ${kind} has changed`))
    for (const informer of this.informers) informer.restart()
  }

  stop(reason: Error): void {
    for (const informer of this.informers) informer.stop()
    this.closeOnDemand(reason)
    this.lookup.stop()
  }

  private isEmpty(): boolean {
    return this.informers.size === 0 && this.selectors.isEmpty && this.names.isEmpty
  }

  private closeOnDemand(reason: Error, namespace?: string): void {
    this.names.closeAll(reason, namespace)
    this.selectors.closeAll(reason, namespace)
  }

  private watchesIn(namespace: string | undefined): WatchCache[] {
    return this.declaredIn(namespace).concat(this.selectors.reaching(namespace))
  }
}
