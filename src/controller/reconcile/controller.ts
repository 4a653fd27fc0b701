import { type UpdateFilter, judge } from '../../tracking/dependencies.js'
import type { DeclaredInformer, InformerEvent } from '../../cache/index.js'
import { jitter } from '../../core/backoff.js'
import { NamespaceNotWatchedError, isRefusal, toError } from '../../core/errors.js'
import { type KubeObject, type ObjectKey, keyText } from '../../core/object.js'
import { parseForRun } from '../../core/parse-stored.js'
import type { Inspection } from '../observe/types.js'
import { type ControllerSpec, reconcileObject } from './reconcile-object.js'
import { Strays } from './strays.js'
import type { WorkItem } from '../queue/work-item.js'
import type { Run, RunHost } from './run.js'
import { Interrupted } from '../queue/next-run.js'
import type { Reason } from '../queue/reason.js'
import { Runner } from '../queue/runner.js'
import type { Controller, ControllerOptions, RunResult } from '../types.js'

/** Turns an informer's objects into a runner's items, for the shards that this replica holds. */
export class KindController implements Controller {
  readonly runner: Runner<ObjectKey>
  readonly informer: DeclaredInformer
  private readonly options: ControllerOptions<KubeObject>
  private readonly strays: Strays | undefined
  /** On the monotonic clock. */
  resyncAt: number | undefined
  private unsubscribe: (() => void) | undefined
  /** The keys for which the filter throws, so that each is logged once. */
  private readonly unfilterable = new Set<string>()
  private cancelResync: (() => void) | undefined

  constructor(
    private readonly host: RunHost,
    name: string,
    private readonly spec: ControllerSpec,
  ) {
    const { informer, options } = spec
    const { finalizer, fieldManager } = options
    this.informer = informer
    this.options = options
    this.strays = finalizer && new Strays(informer, finalizer.name, fieldManager ?? host.cluster.name)
    this.runner = new Runner<ObjectKey>(
      host,
      {
        name,
        fieldManager,
        takeOver: options.takeOver,
        isWanted: ({ input, shard }) =>
          host.shards.holds(shard) && (this.isStray(input) || this.selects(informer.peek(input))),
        objectOf: ({ input }) => informer.peek(input),
        logFields: ({ input }) => ({ kind: informer.kind, ...input }),
        perform: (item, run) => this.perform(item, run),
      },
      options,
    )
  }

  trigger(key?: ObjectKey): boolean {
    this.host.assertLeading()
    return this.enqueue(key ? [this.informer.peek(key)] : this.informer.peekAll(), 'trigger')
  }

  gained(shards: readonly number[]): void {
    if (shards.length === 0) return
    if (this.unsubscribe) {
      const isNew = ({ metadata }: KubeObject): boolean => shards.includes(this.shardOf(metadata))
      this.enqueue(this.informer.peekAll().filter(isNew), 'start')
      return this.strays
        ?.all()
        .filter(isNew)
        .forEach((object) => this.handleStray(object))
    }
    const stops = [
      this.informer.on((event) => this.handle(event)),
      this.strays?.on((object) => this.handleStray(object)),
    ]
    this.unsubscribe = () => stops.forEach((stop) => stop?.())
    this.scheduleResync()
  }

  /** Forgets the keys of the shards that are no longer held. */
  lost(): void {
    const { shards } = this.host
    for (const item of this.runner.items.values()) if (!shards.holds(item.shard)) this.runner.retire(item)
    if (shards.holdsAny) return
    this.unsubscribe?.()
    this.unsubscribe = undefined
    this.cancelResync?.()
  }

  inspect(given: ObjectKey): Inspection {
    const { shards, cluster } = this.host
    const key = cluster.client.knownResource(this.informer)?.namespaced === false ? { name: given.name } : given
    const shard = this.shardOf(key)
    const found = { ...this.runner.inspect(keyText(key)), ...(shards.isSharded && { shard }) }
    if (found.state === 'running') return found
    if (!shards.holds(shard)) {
      const reason = shards.isSharded ? "it is in another replica's shard" : 'this replica is not the leader'
      return { ...found, state: 'skipped', reason, replica: shards.holderOf(shard) }
    }
    const reason = this.whySkipped(key)
    return reason ? { ...found, state: 'skipped', reason } : found
  }

  private whySkipped(key: ObjectKey): string | undefined {
    const problem = this.informer.problemIn(key.namespace)
    if (problem instanceof NamespaceNotWatchedError) return 'its namespace is not watched'
    if (problem) return `its namespace ${isRefusal(problem) ? 'is refused' : 'cannot be read'}: ${problem.message}`
    if (this.isStray(key)) return undefined
    try {
      const object = this.informer.current(key)
      if (!object) return "it is not found, or filtered out by the informer's selectors"
      if (!this.selects(object))
        return `it is filtered out${this.unfilterable.has(keyText(key)) ? ', because the filter throws' : ''}`
      parseForRun(this.informer, object)
      return undefined
    } catch (error) {
      return `it is invalid: ${toError(error).message}`
    }
  }

  private shardOf(key: ObjectKey): number {
    return this.host.shards.of(key, this.options)
  }

  private isOurs({ metadata }: KubeObject): boolean {
    return this.host.shards.holds(this.shardOf(metadata))
  }

  private scheduleResync(): void {
    const { resyncMs } = this.options
    this.cancelResync?.()
    if (!resyncMs) return
    const { clock } = this.host.cluster
    const waitMs = jitter(resyncMs, 0.9, 1.1)
    this.resyncAt = clock.monotonic() + waitMs
    this.cancelResync = clock.after(waitMs, () => {
      this.enqueue(this.informer.peekAll(), 'resync')
      this.scheduleResync()
    })
  }

  private selects(object: KubeObject | undefined): object is KubeObject {
    const { filter, finalizer } = this.options
    if (!object || !filter) return object !== undefined
    // An object that left the filter must still be able to shed its finalizer.
    const { deletionTimestamp, finalizers } = object.metadata
    if (finalizer && deletionTimestamp && finalizers?.includes(finalizer.name)) return true
    const { namespace, name } = object.metadata
    try {
      const selected = filter(object)
      if (this.unfilterable.size) this.unfilterable.delete(keyText(object.metadata))
      return selected
    } catch (err) {
      if (!this.unfilterable.has(keyText(object.metadata))) {
        const fields = {
          warning: 'filter_threw',
          err,
          controller: this.runner.name,
          kind: object.kind,
          namespace,
          name,
        }
        this.host.cluster.logger.warn(fields, 'the filter threw, so the object is skipped')
        this.runner.metrics.warned('filter_threw')
      }
      this.unfilterable.add(keyText(object.metadata))
      return false
    }
  }

  private itemOf({ metadata: { namespace, name } }: KubeObject): WorkItem<ObjectKey> {
    const item = this.runner.item(keyText({ namespace, name }), { namespace, name }, namespace)
    item.shard = this.shardOf(item.input)
    return item
  }

  /** Returns whether any of them will run here. */
  private enqueue(objects: readonly (KubeObject | undefined)[], reason: Reason): boolean {
    const wanted = objects.filter(
      (object): object is KubeObject => !!object && this.isOurs(object) && this.selects(object),
    )
    for (const object of wanted)
      this.runner.wake(this.itemOf(object), reason, reason === 'trigger' ? 'change' : 'background')
    return wanted.length > 0
  }

  private handle(event: InformerEvent<KubeObject>): void {
    const { object } = event
    const item = this.runner.items.get(keyText(object.metadata))
    if (event.type === 'delete') this.unfilterable.delete(keyText(object.metadata))
    if (!this.isOurs(object)) return
    if (event.type === 'delete' && this.isStray(object.metadata)) return this.handleStray(object)
    if (event.type === 'delete' || !this.selects(object)) return item && this.runner.retire(item)
    if (event.type === 'add' && event.initial) return this.runner.wake(this.itemOf(object), 'start', 'background')
    const previous = event.type === 'update' ? event.previous : undefined
    if (!previous || !item || item.retired)
      return this.runner.wake(this.itemOf(object), { dependency: undefined, change: { previous, current: object } })
    const { rerunIf, abortIf } = this.options
    const passes = (option: 'rerunIf' | 'abortIf', filter: UpdateFilter): boolean => {
      const verdict = judge(filter, previous, object)
      if (typeof verdict === 'object') this.host.observer.filterThrew(item, option, verdict.thrown)
      return verdict !== 'ignored'
    }
    if (abortIf && item.run && passes('abortIf', abortIf)) item.run.abort(new Interrupted('the object changed'))
    const { deletionTimestamp, finalizers } = object.metadata
    const deletionAdvanced =
      deletionTimestamp !== previous.metadata.deletionTimestamp ||
      (deletionTimestamp !== undefined && finalizers?.length !== previous.metadata.finalizers?.length)
    if (!rerunIf || deletionAdvanced || passes('rerunIf', rerunIf)) item.notify(item, { previous, current: object })
  }

  private isStray(key: ObjectKey): boolean {
    return (this.strays?.has(key) ?? false) && !this.informer.peek(key)
  }

  private handleStray(object: KubeObject): void {
    const item = this.runner.items.get(keyText(object.metadata))
    if (!this.isOurs(object)) return
    if (this.isStray(object.metadata)) this.runner.wake(this.itemOf(object), 'changed')
    else if (item && !this.informer.peek(object.metadata)) this.runner.retire(item)
  }

  private async perform({ input: key }: WorkItem<ObjectKey>, run: Run): Promise<RunResult> {
    const refreshing = this.informer.refreshed(key.namespace, run.signal)
    if (refreshing) await refreshing
    // This throws while the cached object may be out of date, as when its namespace is refused.
    const stored = this.informer.current(key) ?? (await this.readStray(key, run))
    return stored && (!refreshing || this.selects(stored)) ? reconcileObject(this.spec, stored, run) : undefined
  }

  private async readStray(key: ObjectKey, { cluster, signal }: Run): Promise<KubeObject | undefined> {
    const live = await cluster.cache.catchUp({ kind: this.informer, key, uid: undefined }, signal)
    return live?.metadata.deletionTimestamp && this.strays?.isOurs(live) ? this.informer.transformed(live) : undefined
  }
}
