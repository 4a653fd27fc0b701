import { internals } from '../client/index.js'
import { createLogger } from '../support/logger.js'
import { jitter } from '../core/backoff.js'
import { systemClock } from '../core/clock.js'
import { DeputyError } from '../core/errors.js'
import { ensure } from '../core/maps.js'
import type { AccountKey, Kind, KubeObject } from '../core/object.js'
import type { WatchEnvironment } from './environment.js'
import { SharedInformer } from './informer.js'
import { KindCache, type KindCacheHost } from './kind-cache.js'
import { NamespaceSet, OTHERS } from './namespace-set.js'
import type { CacheOptions, InformerOptions } from './types.js'

/** Settings for the caches that the library makes for itself. */
export interface InternalCacheOptions extends CacheOptions {
  /** Whom it reads as, if not as the manager. */
  readonly account?: AccountKey | undefined
  /** Called when an informer syncs, fails or recovers. */
  readonly onStatus?: (() => void) | undefined
  readonly watchTimeoutMs?: (() => number | undefined) | undefined
  /** Makes reads by name fetch only `metadata`. */
  readonly metadataOnly?: boolean | undefined
  /** Default: whether the cache covers all namespaces. */
  readonly maySpanNamespaces?: (() => boolean) | undefined
}

const NAMESPACE: Kind = { apiVersion: 'v1', kind: 'Namespace' }
const WATCH_TIMEOUT_MS = 300_000

/** All that one identity has cached. Nothing here is ever shared with another identity. */
export class CacheState implements KindCacheHost {
  readonly environment: WatchEnvironment
  readonly namespaces: NamespaceSet
  readonly metadataOnly: boolean | undefined
  private readonly kinds = new Map<string, KindCache>()
  private readonly selectedNamespaces: SharedInformer | undefined
  private namespacesListed = false
  private stopped: Error | undefined

  constructor(readonly options: InternalCacheOptions) {
    const { clock = systemClock, pollIntervalMs = 30_000, namespaceSelector, labels, fields, transform } = options
    this.metadataOnly = options.metadataOnly
    this.environment = {
      client: internals(options.client),
      logger: options.logger ?? createLogger('warn'),
      watchTimeoutMs: () => options.watchTimeoutMs?.() ?? jitter(WATCH_TIMEOUT_MS, 1, 2),
      watches: new Set(),
      clock,
      pollIntervalMs,
    }
    const given = options.namespaces ?? (namespaceSelector === undefined ? [OTHERS] : [])
    this.namespaces = new NamespaceSet(given, { labels, fields, transform }, (namespace) => {
      for (const cache of this.kinds.values()) cache.namespaceChanged(namespace)
    })
    if (namespaceSelector === undefined) return
    this.selectedNamespaces = this.declare(NAMESPACE, {
      labels: namespaceSelector,
      fields: '',
      metadataOnly: true,
      transform: () => ({}),
    })
    this.selectedNamespaces.on(({ type, object }) => this.namespaces.select(object.metadata.name, type !== 'delete'))
  }

  maySpanNamespaces(): boolean {
    return this.options.maySpanNamespaces?.() ?? this.namespaces.coversAll
  }

  kindCache({ apiVersion, kind }: Kind<KubeObject>): KindCache {
    if (this.stopped) throw this.stopped
    const id = `${apiVersion} ${kind}`
    return ensure(this.kinds, id, () => new KindCache({ apiVersion, kind }, this, () => this.kinds.delete(id)))
  }

  /** Only if something of the kind has been asked for. */
  existingKindCache({ apiVersion, kind }: Kind<KubeObject>): KindCache | undefined {
    return this.kinds.get(`${apiVersion} ${kind}`)
  }

  informers(): SharedInformer[] {
    return [...this.kinds.values()].flatMap(({ informers }) => [...informers])
  }

  declare(kind: Kind<KubeObject>, options: InformerOptions<never, object>): SharedInformer {
    const { informers, lookup } = this.kindCache(kind)
    const informer = new SharedInformer(kind, options, {
      environment: this.environment,
      namespaces: this.namespaces,
      lookup,
      namespacesKnown: () => this.namespacesKnown(),
      onStatus: (changed) =>
        changed === this.selectedNamespaces ? this.namespaceStatusChanged() : this.options.onStatus?.(),
      onStop: (stopped) => informers.delete(stopped),
    })
    informers.add(informer)
    return informer
  }

  /** `true` once the selector's namespaces have been listed; until then the reason why not, if there is one. */
  namespacesKnown(): true | Error | undefined {
    return !this.selectedNamespaces || this.namespacesListed || this.selectedNamespaces.status()[0]?.error
  }

  async awaitNamespaces(signal: AbortSignal | undefined): Promise<void> {
    await this.selectedNamespaces?.settled(signal)
    const known = this.namespacesKnown()
    if (known !== true) throw known
  }

  /** Has the server check this identity's rights again, for the watches in one namespace or for all. */
  recheck(namespace?: string): void {
    for (const watch of this.environment.watches) {
      if (namespace === undefined || watch.target.namespace === namespace) watch.recheck()
    }
  }

  /** Drops everything that is cached and tells its holders why. Later reads start afresh. */
  drop(reason: Error): void {
    for (const cache of this.kinds.values()) cache.stop(reason)
  }

  stop(): void {
    this.stopped = new DeputyError('the cache is stopped')
    this.drop(this.stopped)
    this.kinds.clear()
  }

  private namespaceStatusChanged(): void {
    if (this.namespacesListed) return
    this.namespacesListed = this.selectedNamespaces?.status().every(({ synced }) => synced) ?? false
    for (const informer of this.informers()) if (informer !== this.selectedNamespaces) informer.advance()
    if (this.namespacesListed) this.namespaces.changed.publish()
  }
}
