import type { Abortable } from '../client/index.js'
import { type Clock, systemClock } from '../core/clock.js'
import type { Kind, KubeObject, ObjectKey } from '../core/object.js'
import { IdleHolds } from '../tracking/idle-holds.js'
import type { DeclaredInformer } from './informer/informer.js'
import { ScopedCache } from './scoped-cache.js'
import type { Cache, CacheListOptions, CacheOptions, Informer, InformerOptions, WatchSettings } from './types.js'

export const DEFAULT_IDLE_MS = 300_000

/** The public face of a scoped cache. Its reads keep narrowed watches open until they fall idle. */
export class PublicCache implements Cache {
  private readonly idle: IdleHolds
  private readonly plainInformers = new WeakSet<DeclaredInformer>()
  private readonly declared = new WeakSet<DeclaredInformer>()

  constructor(
    private readonly scoped: ScopedCache,
    clock: Clock = systemClock,
    idleMs = DEFAULT_IDLE_MS,
  ) {
    this.idle = new IdleHolds(clock, idleMs)
  }

  get<T extends KubeObject>(kind: Kind<T>, key: ObjectKey, { signal }: Abortable = {}): Promise<T | undefined> {
    return this.scoped.get(kind, key, { tracker: this.idle, signal }) as Promise<T | undefined>
  }

  list<T extends KubeObject>(kind: Kind<T>, query: CacheListOptions = {}): Promise<T[]> {
    return this.scoped.list(kind, query, { tracker: this.idle, signal: query.signal, live: query.live }) as Promise<T[]>
  }

  informer<T extends KubeObject, U extends object>(
    kind: Kind<T>,
    options?: InformerOptions<T, U>,
  ): Informer<U & KubeObject, never> {
    const informer = options ? this.scoped.informer(kind, options as InformerOptions<never, object>) : this.lend(kind)
    this.declared.add(informer)
    return informer as Informer<KubeObject> as Informer<U & KubeObject, never>
  }

  namespaces(): string[] | undefined {
    const { namespaces } = this.scoped
    return namespaces.coversAll ? undefined : [...namespaces.byName().keys()].sort()
  }

  addNamespace(namespace: string, settings?: WatchSettings<KubeObject>): void {
    this.scoped.namespaces.give(namespace, settings)
  }

  removeNamespace(namespace: string): void {
    this.scoped.namespaces.take(namespace)
  }

  stop(): void {
    this.scoped.stop()
    this.idle.releaseAll()
  }

  /** Whether the program has asked for it, so that it is the program's to stop. */
  isDeclared(informer: DeclaredInformer): boolean {
    return this.declared.has(informer)
  }

  /** The informer that was passed as the kind, or else the one that calls without options share. */
  lend(kind: Kind<KubeObject>): DeclaredInformer {
    const { informers } = this.scoped.status()
    const isPlain = (informer: DeclaredInformer): boolean =>
      this.plainInformers.has(informer) && informer.apiVersion === kind.apiVersion && informer.kind === kind.kind
    const existing = informers.find((informer) => informer === kind) ?? informers.find(isPlain)
    if (existing) return existing
    const informer = this.scoped.informer(kind, {})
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
  return new PublicCache(new ScopedCache(options), options.clock, options.idleMs)
}
