import type { Abortable, ApiResource } from '../client/index.js'
import { ConfigError, DeputyError, NamespaceNotWatchedError, toError } from '../core/errors.js'
import { type Kind, type KubeObject, type ObjectKey, keyText } from '../core/object.js'
import { type Deferred, abortable, deferred } from '../core/signals.js'
import type { WatchEnvironment } from './environment.js'
import { Feed } from './feed.js'
import { type Change, Holds, Topic } from '../tracking/dependencies.js'
import type { KindLookup } from './kind-lookup.js'
import {
  type NamespaceSet,
  OTHERS,
  type Scope,
  type Settings,
  resolveSettings,
  scopesOf,
  settingsByName,
} from './namespace-set.js'
import { selectionOf, selects } from './selection.js'
import { shapeObject } from './shape.js'
import type { Indexer } from './store.js'
import type { Informer, InformerEvent, InformerOptions, WatchStatus } from './types.js'

export interface InformerHost {
  readonly environment: WatchEnvironment
  readonly namespaces: NamespaceSet
  readonly lookup: KindLookup
  /** Why the namespaces that a selector finds are not known yet, or `true` once they are. */
  namespacesKnown(): true | Error | undefined
  onStatus(informer: SharedInformer): void
  onStop(informer: SharedInformer): void
}

type Handler = (event: InformerEvent<KubeObject>) => unknown

export function indexOf(index: Readonly<Record<string, string>> | undefined): [string, string] | undefined {
  const [first, ...rest] = Object.entries(index ?? {})
  if (index && (!first || rest.length)) throw new ConfigError('name exactly one index and one value')
  return first
}

/** A declared copy of one kind: a feed for each namespace in scope, or one for a cluster-scoped kind. */
export class SharedInformer implements Informer<KubeObject> {
  readonly apiVersion: string
  readonly kind: string
  readonly parse: Kind<KubeObject>['parse']
  /** By namespace, or under `*`. */
  readonly feeds = new Map<string, Feed>()
  /** Held by reads that came before it could start. */
  readonly started = new Topic()
  resource: ApiResource | undefined
  private error: Error | undefined
  private stopped = false
  private progress: Deferred<void> | undefined
  private readonly handlers = new Set<Handler>()
  private readonly indexers = new Map<string, Indexer>()
  private readonly ownNamespaces: Map<string, Settings> | undefined
  private readonly lookupHolds = new Holds({ notify: () => void this.start() })
  private readonly reported = new WeakMap<Feed, string>()

  constructor(
    kind: Kind<KubeObject>,
    private readonly options: InformerOptions<never, object>,
    private readonly host: InformerHost,
  ) {
    this.apiVersion = kind.apiVersion
    this.kind = kind.kind
    this.parse = options.transform || options.metadataOnly ? undefined : kind.parse
    this.ownNamespaces = options.namespaces && settingsByName(options.namespaces)
    selectionOf(options)
    for (const [name, valuesOf] of Object.entries(options.indexes ?? {})) {
      this.indexers.set(name, (object) => {
        const values = this.guard(object, `the index "${name}"`, () => valuesOf(object))
        return typeof values === 'string' ? [values] : (values ?? [])
      })
    }
    queueMicrotask(() => void this.start())
  }

  on(handler: Handler): () => void {
    const entry: Handler = (event) => handler(event)
    this.handlers.add(entry)
    for (const object of this.peekAll()) this.call(entry, { type: 'add', object, initial: true })
    return () => void this.handlers.delete(entry)
  }

  synced({ signal }: Abortable = {}): Promise<void> {
    return this.until(() => this.status().every(({ synced }) => synced), signal)
  }

  /** Resolves once every namespace has synced or said why not. */
  settled(signal?: AbortSignal): Promise<void> {
    return this.until(() => this.status().every(({ synced, error }) => synced || error), signal)
  }

  /** Resolves once the feeds are known, or throws why they cannot be. */
  async planned(signal: AbortSignal | undefined): Promise<void> {
    await this.until(() => this.obstacle() !== true, signal)
    const obstacle = this.obstacle()
    if (obstacle instanceof Error) throw obstacle
  }

  /** `true` while it is merely too early. */
  obstacle(): Error | boolean {
    if (this.error || !this.resource) return this.error ?? true
    const known = !this.resource.namespaced || this.ownNamespaces !== undefined || this.host.namespacesKnown()
    return known === true ? false : (known ?? true)
  }

  status(): WatchStatus[] {
    const obstacle = this.obstacle()
    const statuses = [...this.feeds.values()].map(({ spec: { namespace }, availability: { synced, error } }) => ({
      namespace,
      synced,
      error,
    }))
    if (obstacle === false) return statuses
    return [...statuses, { namespace: undefined, synced: false, error: obstacle === true ? undefined : obstacle }]
  }

  feedOf(namespace: string | undefined): Feed | undefined {
    return this.feeds.get(namespace ?? OTHERS) ?? this.feeds.get(OTHERS)
  }

  peek(key: ObjectKey): KubeObject | undefined {
    const scoped = this.resource?.namespaced ? key : { name: key.name }
    return this.feedOf(scoped.namespace)?.store.get(scoped)
  }

  peekAll(index?: Readonly<Record<string, string>>): KubeObject[] {
    const wanted = indexOf(index)
    return [...this.feeds.values()].flatMap(({ store }) => (wanted ? store.indexed(...wanted) : store.all()))
  }

  async refresh(key: ObjectKey, { signal }: Abortable = {}): Promise<KubeObject | undefined> {
    if (this.obstacle()) await this.planned(signal)
    const scoped = this.resource?.namespaced ? key : { name: key.name }
    const feed = this.feedOf(scoped.namespace)
    if (!feed) throw new NamespaceNotWatchedError(key.namespace ?? '')
    const before = feed.store.get(scoped)
    const raw = await this.host.environment.client.get(this, scoped, { metadataOnly: feed.spec.metadataOnly, signal })
    // Only what was cached before the read began is known to be gone; a namesake may have come since.
    if (!raw && before) feed.observeDeletion(scoped, before.metadata.uid)
    if (!raw) return undefined
    feed.observe(raw)
    const stored = feed.store.get(scoped)
    if (stored?.metadata.resourceVersion === raw.metadata.resourceVersion) return stored
    return selects(feed.spec.selection, raw) ? shapeObject(raw, feed.spec, stored) : undefined
  }

  /** Opens and closes feeds to match the namespaces in scope. */
  plan(changedNamespace?: string): void {
    if (!this.resource || this.error) return
    const scopes = this.resource.namespaced
      ? scopesOf(this.ownNamespaces ?? this.host.namespaces.byName())
      : [{ namespace: undefined, except: [], settings: {} }]
    const wanted = new Map(scopes.map((scope) => [scope.namespace ?? OTHERS, scope]))
    for (const [name, feed] of this.feeds) {
      const unchanged = wanted.get(name)?.except.join() === feed.spec.except.join()
      if (unchanged && (name !== changedNamespace || this.ownNamespaces || !this.resource.namespaced)) continue
      const objects = feed.store.all()
      this.feeds.delete(name)
      feed.stop(new NamespaceNotWatchedError(name))
      for (const object of objects) this.emit({ type: 'delete', object, unwatched: true })
    }
    for (const [name, scope] of wanted) if (!this.feeds.has(name)) this.feeds.set(name, this.open(scope))
    this.advance()
  }

  stop(): void {
    this.stopped = true
    this.error = new DeputyError(`the informer for ${this.kind} is stopped`)
    this.lookupHolds.releaseAll()
    for (const feed of this.feeds.values()) feed.stop(this.error)
    this.feeds.clear()
    this.handlers.clear()
    this.host.onStop(this)
    this.advance()
  }

  /** Wakes whoever waits on this informer's status. */
  advance(): void {
    this.progress?.resolve()
    this.progress = undefined
    this.host.onStatus(this)
  }

  private async start(): Promise<void> {
    if (this.stopped) return
    try {
      const resource = await this.host.lookup.find(this.lookupHolds, undefined)
      if (this.stopped) return
      this.lookupHolds.releaseAll()
      if (this.ownNamespaces && !resource.namespaced) {
        throw new ConfigError(`${this.kind} is cluster-scoped, so its informer cannot take namespaces`)
      }
      ;[this.resource, this.error] = [resource, undefined]
      this.plan()
      this.started.publish()
    } catch (error) {
      if (this.stopped) return
      this.error = toError(error)
      this.host.environment.logger.warn({ kind: this.kind, error: this.error.message }, 'cannot watch')
      this.advance()
    }
  }

  private open({ namespace, except, settings }: Scope): Feed {
    const { namespaces, environment } = this.host
    const inherited = this.resource?.namespaced ? namespaces.settingsOf(namespace ?? OTHERS) : undefined
    const resolved = resolveSettings(this.ownNamespaces && settings, this.options, inherited, namespaces.defaults)
    const { metadataOnly, keepManagedFields } = this.options
    const shape = { transform: resolved.transform, metadataOnly, keepManagedFields }
    const kind = { apiVersion: this.apiVersion, kind: this.kind }
    const spec = {
      kind,
      namespace,
      except,
      selection: selectionOf(resolved),
      indexers: this.indexers,
      keepWhenRefused: true,
    }
    const feed: Feed = new Feed({ ...spec, ...shape }, environment, {
      onChange: (change, initial) => this.forward(change, initial),
      onStatus: () => {
        this.report(feed)
        this.advance()
      },
    })
    return feed
  }

  private report(feed: Feed): void {
    const error = feed.availability.error?.message ?? ''
    if (error === (this.reported.get(feed) ?? '')) return
    this.reported.set(feed, error)
    const fields = { kind: this.kind, namespace: feed.spec.namespace }
    if (error) this.host.environment.logger.warn({ ...fields, error }, 'cannot watch')
    else this.host.environment.logger.info(fields, 'watching again')
  }

  private async until(done: () => boolean, signal: AbortSignal | undefined): Promise<void> {
    while (!done()) {
      if (this.stopped || this.error instanceof ConfigError) throw this.error
      await abortable((this.progress ??= deferred()).promise, signal)
    }
  }

  private forward({ previous, current }: Change, initial: boolean): void {
    if (previous && current) this.emit({ type: 'update', object: current, previous })
    else if (current) this.emit({ type: 'add', object: current, initial })
    else if (previous) this.emit({ type: 'delete', object: previous, unwatched: false })
  }

  private emit(event: InformerEvent<KubeObject>): void {
    for (const handler of this.handlers) this.call(handler, event)
  }

  private call(handler: Handler, event: InformerEvent<KubeObject>): void {
    const result = this.guard(event.object, 'a handler', () => handler(event))
    if (result instanceof Promise) result.catch((error: unknown) => this.logThrown(event.object, 'a handler', error))
  }

  private guard<T>(object: KubeObject, who: string, call: () => T): T | undefined {
    try {
      return call()
    } catch (error) {
      this.logThrown(object, who, error)
      return undefined
    }
  }

  private logThrown({ metadata }: KubeObject, who: string, err: unknown): void {
    this.host.environment.logger.error({ err, kind: this.kind, object: keyText(metadata) }, `${who} threw`)
  }
}
