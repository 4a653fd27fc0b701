import type { Abortable } from '../client/index.js'
import type { Kind, KubeObject, ObjectKey } from '../core/object.js'
import { IdleHolds } from '../tracking/idle-holds.js'
import { SharedInformer } from './informer.js'
import { getObject, listObjects } from './reads.js'
import { CacheState } from './state.js'
import type { Cache, CacheOptions, CacheQuery, Informer, InformerOptions, WatchSettings } from './types.js'

export const DEFAULT_IDLE_MS = 300_000

/** The public face of a cache's state. Its reads keep narrowed watches open until they fall idle. */
export class PublicCache implements Cache {
  private readonly idle: IdleHolds
  private readonly plainInformers = new WeakSet<SharedInformer>()

  constructor(
    private readonly state: CacheState,
    idleMs = DEFAULT_IDLE_MS,
  ) {
    this.idle = new IdleHolds(state.environment.clock, idleMs)
  }

  get<T extends KubeObject>(kind: Kind<T>, key: ObjectKey, { signal }: Abortable = {}): Promise<T | undefined> {
    return getObject(this.state, kind, key, { tracker: this.idle, signal }) as Promise<T | undefined>
  }

  list<T extends KubeObject>(kind: Kind<T>, query: CacheQuery & Abortable = {}): Promise<T[]> {
    return listObjects(this.state, kind, query, { tracker: this.idle, signal: query.signal }) as Promise<T[]>
  }

  informer<T extends KubeObject, U extends object>(
    kind: Kind<T>,
    options?: InformerOptions<T, U>,
  ): Informer<U & KubeObject> {
    const informer = options
      ? this.state.declare(kind, options as InformerOptions<never, object>)
      : this.plainInformer(kind)
    return informer as Informer<KubeObject> as Informer<U & KubeObject>
  }

  namespaces(): string[] | undefined {
    const { namespaces } = this.state
    return namespaces.coversAll ? undefined : [...namespaces.byName().keys()].sort()
  }

  addNamespace(namespace: string, settings?: WatchSettings<KubeObject>): void {
    this.state.namespaces.give(namespace, settings)
  }

  removeNamespace(namespace: string): void {
    this.state.namespaces.take(namespace)
  }

  stop(): void {
    this.state.stop()
    this.idle.releaseAll()
  }

  private plainInformer(kind: Kind<KubeObject>): SharedInformer {
    const declared = [...this.state.kindCache(kind).informers]
    const wanted = (informer: SharedInformer): boolean =>
      kind instanceof SharedInformer ? informer === kind : this.plainInformers.has(informer)
    const existing = declared.find(wanted)
    if (existing) return existing
    const informer = this.state.declare(kind, {})
    this.plainInformers.add(informer)
    return informer
  }
}

/**
 * Makes a cache. It watches nothing until a kind is read or an informer declared, and then no more than was asked for.
 *
 * @example
 * const cache = createCache({ client: connect(), namespaces: ['team-a', 'team-b'] })
 * const pods = cache.informer(Pod, { indexes: { node: (pod) => pod.spec?.nodeName } })
 * const onNode = await cache.list(pods, { index: { node: 'worker-1' } })
 */
export function createCache(options: CacheOptions): Cache {
  return new PublicCache(new CacheState(options), options.idleMs)
}
