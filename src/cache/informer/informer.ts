import type { Abortable, ApiResource } from '../../client/index.js'
import { CacheLimitError, ConfigError, DeputyError, NamespaceNotWatchedError, toError } from '../../core/errors.js'
import type { Kind, KubeObject, ObjectKey } from '../../core/object.js'
import { type Deferred, abortable, deferred } from '../../core/signals.js'
import { isSameRevision } from '../../core/version.js'
import { Dependency, DependencySet } from '../../tracking/dependencies.js'
import { InformerCharge } from '../charges/informer-charge.js'
import type { WatchEnvironment } from '../environment.js'
import type { KindLookup } from '../kind-lookup.js'
import { type NamespaceSet, OTHERS, type WatchRange, type Settings } from '../namespace-set.js'
import { resolveSettings, scopesOf, settingsByName } from '../namespace-set.js'
import { type Selection, selectionOf, selects } from '../store/selection.js'
import { transformObject } from '../store/transform.js'
import { WatchCache, type WatchSpec } from '../store/watch-cache.js'
import type { Informer, InformerOptions, Refusal, WatchStatus } from '../types.js'
import { Callbacks, type Handler } from './callbacks.js'
import { STARTED, type StartState } from './start-state.js'

export interface InformerHost {
  readonly environment: WatchEnvironment
  readonly namespaces: NamespaceSet
  readonly lookup: KindLookup
  /** Whether the namespaces that a selector finds are known yet. */
  namespacesState(): StartState
  onStatus(informer: SharedInformer): void
  onStop(informer: SharedInformer): void
  declare(kind: Kind<KubeObject>, options: InformerOptions<never, object>): SharedInformer
}

export type DeclareOptions = InformerOptions<never, object> & Pick<WatchSpec, 'only' | 'shortNames'>

/** An informer as the layers above the cache see it. */
export interface DeclaredInformer extends Informer<KubeObject> {
  /** Like `peek`, but throws if the object's namespace is refused or its transform threw. */
  current(key: ObjectKey): KubeObject | undefined
  /** Tells of each key that is refused, is so in another version, or no longer is. Returns the function that stops that. */
  onRefusal(listener: (key: ObjectKey) => void): () => void
  /** Why the objects of a namespace cannot be known now, if they cannot. */
  problemIn(namespace: string | undefined): Error | undefined
  /** While the watch of a namespace is listing again, resolves when it has. */
  refreshed(namespace: string | undefined, signal: AbortSignal): Promise<void> | undefined
  /** Resolves once every namespace has synced or said why not. */
  settled(signal?: AbortSignal): Promise<void>
  /** If it has selectors, declares a metadata informer of the same namespaces that has none. */
  withoutSelectors(transform: (object: never) => object): DeclaredInformer | undefined
  /** Drops the namespaces that `only` no longer admits. */
  narrow(): void
  /** An object from the server in the form that this informer would give it, or whole if its transform refuses it. */
  transformed(raw: KubeObject): KubeObject
}

type Lifecycle =
  | { readonly type: 'starting' }
  | { readonly type: 'running'; readonly resource: ApiResource }
  /** A failure ends when the kind is installed; a stop is final. */
  | { readonly type: 'failed' | 'stopped'; readonly error: Error }

export function indexOf(index: Readonly<Record<string, string>> | undefined): [string, string] | undefined {
  const [first, ...rest] = Object.entries(index ?? {})
  if (index && (!first || rest.length)) throw new ConfigError('name exactly one index and one value')
  return first
}

/** A declared copy of one kind: a watch for each namespace in scope, or one for a cluster-scoped kind. */
export class SharedInformer implements DeclaredInformer {
  readonly apiVersion: string
  readonly kind: string
  readonly parse: Kind<KubeObject>['parse']
  /** Held by reads that came before it could start. */
  readonly started = new Dependency(undefined, { type: 'kind', kind: this })
  /** By namespace, or under `*`. */
  private readonly byScope = new Map<string, WatchCache>()
  private lifecycle: Lifecycle = { type: 'starting' }
  private progress: Deferred<void> | undefined
  private readonly callbacks: Callbacks
  private readonly refusalListeners = new Set<(key: ObjectKey) => void>()
  private readonly ownNamespaces: Map<string, Settings> | undefined
  private readonly lookupHolds = new DependencySet({ notify: () => void this.start() })

  constructor(
    kind: Kind<KubeObject>,
    private readonly options: DeclareOptions,
    private readonly host: InformerHost,
  ) {
    this.apiVersion = kind.apiVersion
    this.kind = kind.kind
    this.parse = options.transform || options.metadataOnly ? undefined : kind.parse
    this.ownNamespaces = options.namespaces && settingsByName(options.namespaces)
    // A bad selector throws here, where the program can see it.
    selectionOf(options)
    this.callbacks = new Callbacks(options.indexes, host.environment.logger)
    queueMicrotask(() => void this.start())
  }

  on(handler: Handler): () => void {
    return this.callbacks.add(handler, this.peekAll())
  }

  synced({ signal }: Abortable = {}): Promise<void> {
    return this.untilAll(({ synced }) => synced, signal)
  }

  settled(signal?: AbortSignal): Promise<void> {
    return this.untilAll(({ synced, error }) => synced || error !== undefined, signal)
  }

  /** Resolves once its watches are known, or throws why they cannot be. */
  async planned(signal: AbortSignal | undefined): Promise<void> {
    await this.until(() => this.startState().type !== 'starting', signal)
    const state = this.startState()
    if (state.type === 'failed') throw state.error
  }

  startState(): StartState {
    const { lifecycle } = this
    if (lifecycle.type === 'starting') return lifecycle
    if (lifecycle.type !== 'running') return { type: 'failed', error: lifecycle.error }
    return lifecycle.resource.namespaced && !this.ownNamespaces ? this.host.namespacesState() : STARTED
  }

  status(): WatchStatus[] {
    const statuses = this.watches().map(({ spec: { namespace }, state: { synced, error } }) => ({
      namespace,
      synced,
      error,
    }))
    return this.startState().type === 'started' ? statuses : [...statuses, this.startStatus()]
  }

  watches(): WatchCache[] {
    return [...this.byScope.values()]
  }

  watchOf(namespace: string | undefined): WatchCache | undefined {
    return this.byScope.get(namespace ?? OTHERS) ?? this.byScope.get(OTHERS)
  }

  peek(given: ObjectKey): KubeObject | undefined {
    const key = this.scoped(given)
    return this.watchOf(key.namespace)?.objects.get(key)
  }

  current(given: ObjectKey): KubeObject | undefined {
    const key = this.scoped(given)
    return this.watchOf(key.namespace)?.get(key)
  }

  refusalOf(given: ObjectKey): CacheLimitError | undefined {
    const key = this.scoped(given)
    const error = this.watchOf(key.namespace)?.errorOf(key)
    return error instanceof CacheLimitError ? error : undefined
  }

  refusals(namespace?: string): Refusal[] {
    const watches = namespace === undefined ? this.watches() : [this.watchOf(namespace) ?? []].flat()
    return watches.flatMap(({ failures }) => [...(failures?.in(namespace) ?? [])].filter(({ isRefusal }) => isRefusal))
  }

  onRefusal(listener: (key: ObjectKey) => void): () => void {
    this.refusalListeners.add(listener)
    return () => void this.refusalListeners.delete(listener)
  }

  problemIn(namespace: string | undefined): Error | undefined {
    const start = this.startState()
    if (start.type === 'failed') return start.error
    const state = this.watchOf(namespace)?.state
    if (start.type === 'starting' || state?.type === 'pending') return new DeputyError('the watch has not synced yet')
    if (!state) return new NamespaceNotWatchedError(namespace ?? '')
    return state.synced ? undefined : state.error
  }

  refreshed(namespace: string | undefined, signal: AbortSignal): Promise<void> | undefined {
    const state = this.watchOf(namespace)?.state
    return state?.type === 'pending' ? state.settle(signal) : undefined
  }

  peekAll(index?: Readonly<Record<string, string>>): KubeObject[] {
    const wanted = indexOf(index)
    return this.watches().flatMap(({ objects }) => (wanted ? objects.indexed(...wanted) : objects.all()))
  }

  async refresh(given: ObjectKey, { signal }: Abortable = {}): Promise<KubeObject | undefined> {
    if (this.startState().type !== 'started') await this.planned(signal)
    const key = this.scoped(given)
    const watch = this.watchOf(key.namespace)
    if (!watch) throw new NamespaceNotWatchedError(key.namespace ?? '')
    const before = watch.entry(key)
    const raw = await this.host.environment.client.get(this, key, { metadataOnly: watch.spec.metadataOnly, signal })
    // Only what was cached before the read began is known to be gone; another object may have taken the name since.
    if (!raw && before) watch.observeDeletion(key, before.metadata.uid)
    if (!raw) return undefined
    watch.observe(raw)
    const stored = watch.objects.get(key)
    if (stored && isSameRevision(stored.metadata, raw.metadata)) return stored
    return selects(watch.spec.selection, raw) ? transformObject(raw, watch.spec, stored) : undefined
  }

  withoutSelectors(transform: (object: never) => object): DeclaredInformer | undefined {
    const { namespaces } = this.host
    const layers = [this.options, namespaces.defaults, ...(this.ownNamespaces ?? namespaces.byName()).values()]
    // An object cannot leave a selector on its name or namespace, and the right to watch may depend on one.
    const canLeave = ({ labels, fields }: Selection): boolean =>
      labels.length > 0 || fields.some(({ label }) => !label.startsWith('metadata.'))
    if (!layers.map(selectionOf).some(canLeave)) return undefined
    const own = this.ownNamespaces && [...this.ownNamespaces.keys()]
    return this.host.declare(this, { namespaces: own, labels: '', fields: '', metadataOnly: true, transform })
  }

  narrow(): void {
    for (const watch of this.watches()) watch.narrow()
  }

  transformed(raw: KubeObject): KubeObject {
    const spec = this.watchOf(raw.metadata.namespace)?.spec
    try {
      // A transform may edit what it is given.
      return transformObject(spec?.transform ? structuredClone(raw) : raw, spec ?? {}, undefined)
    } catch (error) {
      if (error instanceof CacheLimitError) return transformObject(raw, {}, undefined)
      throw error
    }
  }

  /** A namespace has entered or left the cache's set, or has new settings. */
  namespaceChanged(namespace: string): void {
    const { namespaces } = this.host
    if (this.lifecycle.type !== 'running' || !this.lifecycle.resource.namespaced || this.ownNamespaces) return
    const known = this.byScope.get(namespace)
    if (known) this.close(namespace, known, new NamespaceNotWatchedError(namespace), true)
    // The watch of all other namespaces excludes those that are named.
    if (namespaces.coversAll || namespace === OTHERS) return this.plan()
    const settings = namespaces.settingsOf(namespace)
    if (settings) this.byScope.set(namespace, this.open({ namespace, except: [], settings }, true))
    this.advance()
  }

  /** Its kind has come back with another scope, so every object that it had is gone. */
  restart(): void {
    if (this.lifecycle.type === 'stopped') return
    this.lifecycle = { type: 'starting' }
    const reason = new DeputyError(`the scope of ${this.kind} has changed`)
    for (const [name, watch] of this.byScope) this.close(name, watch, reason, false)
    void this.start()
  }

  stop(): void {
    const error = new DeputyError(`the informer for ${this.kind} is stopped`)
    this.lifecycle = { type: 'stopped', error }
    this.lookupHolds.releaseAll()
    for (const watch of this.byScope.values()) watch.stop(error)
    this.byScope.clear()
    this.callbacks.clear()
    this.host.onStop(this)
    this.advance()
  }

  /** Wakes whoever waits on this informer's status. */
  advance(): void {
    this.progress?.resolve()
    this.progress = undefined
    this.host.onStatus(this)
  }

  /** Opens and closes watches to match the namespaces in scope. */
  private plan(): void {
    if (this.lifecycle.type !== 'running') return
    const { namespaced } = this.lifecycle.resource
    const scopes = namespaced
      ? scopesOf(this.ownNamespaces ?? this.host.namespaces.byName())
      : [{ namespace: undefined, except: [], settings: {} }]
    const wanted = new Map(scopes.map((scope) => [scope.namespace ?? OTHERS, scope]))
    for (const [name, watch] of this.byScope) {
      if (wanted.get(name)?.except.join() !== watch.spec.except.join())
        this.close(name, watch, new NamespaceNotWatchedError(name), true)
    }
    for (const [name, scope] of wanted)
      if (!this.byScope.has(name)) this.byScope.set(name, this.open(scope, namespaced))
    this.advance()
  }

  /** Stands for the watches that are not known yet. */
  private startStatus(): WatchStatus {
    const start = this.startState()
    return { namespace: undefined, synced: false, error: start.type === 'failed' ? start.error : undefined }
  }

  private scoped(key: ObjectKey): ObjectKey {
    return this.lifecycle.type === 'running' && this.lifecycle.resource.namespaced ? key : { name: key.name }
  }

  private async start(): Promise<void> {
    const isStopped = (): boolean => this.lifecycle.type === 'stopped'
    if (isStopped()) return
    try {
      const resource = await this.host.lookup.find(this.lookupHolds, undefined)
      if (isStopped()) return
      this.lookupHolds.releaseAll()
      if (this.ownNamespaces && !resource.namespaced) {
        throw new ConfigError(`${this.kind} is cluster-scoped, so its informer cannot take namespaces`)
      }
      this.lifecycle = { type: 'running', resource }
      this.plan()
      this.started.publish()
    } catch (thrown) {
      if (isStopped()) return
      const error = toError(thrown)
      this.lifecycle = { type: 'failed', error }
      this.host.environment.logger.warn({ kind: this.kind, error: error.message }, 'cannot watch')
      this.advance()
    }
  }

  private open({ namespace, except, settings }: WatchRange, namespaced: boolean): WatchCache {
    const { namespaces, environment } = this.host
    const inherited = namespaced ? namespaces.settingsOf(namespace ?? OTHERS) : undefined
    const resolved = resolveSettings(this.ownNamespaces && settings, this.options, inherited, namespaces.defaults)
    const spec = {
      kind: { apiVersion: this.apiVersion, kind: this.kind },
      namespace,
      except,
      only: this.options.only,
      shortNames: this.options.shortNames,
      selection: selectionOf(resolved),
      transform: resolved.transform,
      metadataOnly: this.options.metadataOnly,
      keepManagedFields: this.options.keepManagedFields,
      indexers: this.callbacks.indexers,
      keepWhenRefused: true,
    }
    let reported: string | undefined
    const watch: WatchCache = new WatchCache(spec, environment, {
      onChange: (change, initial) => this.callbacks.changed(change, initial),
      onFailure: (key) => this.refusalListeners.forEach((listener) => listener(key)),
      onPolling: (verb) =>
        environment.logger.warn(
          { kind: this.kind, namespace, missingVerb: verb, pollIntervalMs: environment.pollIntervalMs },
          `the informer may not ${verb}, so it polls`,
        ),
      onStatus: () => {
        const error = watch.state.error?.message
        if (error && error !== reported) environment.logger.warn({ kind: this.kind, namespace, error }, 'cannot watch')
        if (reported && !error) environment.logger.info({ kind: this.kind, namespace }, 'watching again')
        reported = error
        this.advance()
      },
    })
    const { ledger } = environment.pool.options
    if (ledger.limit < Infinity)
      watch.charge = new InformerCharge(ledger, { weigh: this.options.weigh, onRoom: () => watch.reload() })
    return watch
  }

  private close(name: string, watch: WatchCache, reason: Error, unwatched: boolean): void {
    const objects = watch.objects.all()
    const failures = [...(watch.failures?.in() ?? [])]
    this.byScope.delete(name)
    watch.stop(reason)
    for (const { metadata } of failures) for (const listener of this.refusalListeners) listener(metadata)
    for (const object of objects) this.callbacks.emit({ type: 'delete', object, unwatched })
  }

  /** Waits for one watch at a time, since looking at all of them whenever one moves takes quadratic time. */
  private async untilAll(
    done: (status: Omit<WatchStatus, 'namespace'>) => boolean,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    while (!this.status().every(done)) {
      await this.until(() => this.startState().type === 'started' || done(this.startStatus()), signal)
      for (const [name, watch] of this.byScope)
        await this.until(() => done(watch.state) || this.byScope.get(name) !== watch, signal)
    }
  }

  private async until(done: () => boolean, signal: AbortSignal | undefined): Promise<void> {
    while (!done()) {
      const { lifecycle } = this
      if (lifecycle.type === 'stopped' || (lifecycle.type === 'failed' && lifecycle.error instanceof ConfigError))
        throw lifecycle.error
      await abortable((this.progress ??= deferred()).promise, signal)
    }
  }
}

export function isInformer(kind: Kind<KubeObject>): boolean {
  return kind instanceof SharedInformer
}
