import { type UpdateFilter, applyFilter } from '../../tracking/dependencies.js'
import type { DeclaredInformer, InformerEvent } from '../../cache/index.js'
import { jitter } from '../../core/backoff.js'
import { InterruptedError, NamespaceNotWatchedError, isRefusal, toError } from '../../core/errors.js'
import { heapBytes } from '../../core/memory.js'
import { type KubeObject, type ObjectKey, keyText } from '../../core/object.js'
import { parseForRun } from '../../core/parse-stored.js'
import { type ControllerSpec, reconcileObject } from './reconcile-object.js'
import { PendingCleanups } from './pending-cleanups.js'
import type { Key } from '../runs/key.js'
import type { ControllerHost } from './host.js'
import type { Run } from '../runs/run.js'
import { awaitTurn } from '../runs/heavy.js'
import type { Reason } from '../runs/reason.js'
import { Runner } from '../runs/runner.js'
import type { ControllerOptions, RunResult } from '../api/context.js'

/** A refused object of this size keeps its turn in the lane for the whole run, since a status write reads it twice more. */
const HEAVY_OBJECT_BYTES = 2 ** 20

/** Turns an informer's objects into a runner's items, for the shards that this replica holds. */
export class KindController {
  readonly runner: Runner<ObjectKey>
  readonly informer: DeclaredInformer
  private readonly options: ControllerOptions<KubeObject>
  private readonly cleanups: PendingCleanups | undefined
  /** On the monotonic clock. */
  resyncAt: number | undefined
  private unsubscribe: (() => void) | undefined
  /** The keys for which the filter throws, so that each is logged once. */
  private readonly unfilterable = new Set<string>()
  private cancelResync: (() => void) | undefined
  private isStopped = false

  constructor(
    private readonly host: ControllerHost,
    name: string,
    private readonly spec: ControllerSpec,
  ) {
    const { informer, options } = spec
    const { finalizer, fieldManager } = options
    this.informer = informer
    this.options = options
    this.cleanups = finalizer && new PendingCleanups(informer, finalizer.name, fieldManager ?? host.cluster.name)
    this.runner = new Runner<ObjectKey>(
      host,
      {
        author: host.authors.add(name, fieldManager, options.takeOver),
        rules: host.rules,
        isWanted: ({ input, shard }) =>
          host.shards.holds(shard) &&
          (this.awaitsCleanup(input) || informer.refusalOf(input) !== undefined || this.selects(informer.peek(input))),
        objectOf: ({ input }) => informer.peek(input),
        logFields: ({ input }) => ({ kind: informer.kind, ...input }),
        perform: ({ input }, run) => this.perform(input, run),
      },
      options,
    )
  }

  get isOptional(): boolean {
    return this.options.optional ?? false
  }

  uses(informer: DeclaredInformer): boolean {
    return informer === this.informer || informer === this.cleanups?.informer
  }

  trigger(key?: ObjectKey): boolean {
    if (this.isStopped) return false
    this.host.assertLeading()
    return this.enqueue(key ? [this.informer.peek(key)] : this.informer.peekAll(), 'trigger')
  }

  gained(shards: readonly number[]): void {
    if (shards.length === 0 || this.isStopped) return
    const isNew = ({ metadata }: { metadata: ObjectKey }): boolean => shards.includes(this.shardOf(metadata))
    for (const { metadata } of this.informer.refusals().filter(isNew)) this.handleRefusal(metadata)
    if (this.unsubscribe) {
      this.enqueue(this.informer.peekAll().filter(isNew), 'start')
      for (const object of this.cleanups?.all().filter(isNew) ?? []) this.handleCleanup(object)
      return
    }
    const stops = [
      this.informer.on((event) => this.handle(event)),
      this.informer.onRefusal((key) => this.handleRefusal(key)),
      this.cleanups?.on((object) => this.handleCleanup(object)),
    ]
    this.unsubscribe = () => stops.forEach((stop) => stop?.())
    this.scheduleResync()
  }

  /** Forgets the keys of the shards that are no longer held. */
  lost(): void {
    const { shards } = this.host
    for (const known of this.runner.keys.values()) if (!shards.holds(known.shard)) this.runner.retire(known)
    if (!shards.holdsAny) this.stopListening()
  }

  /** Starts no more runs. Each key is forgotten at once, or at the end of its run. */
  stop(): void {
    this.isStopped = true
    this.stopListening()
    this.cleanups?.informer?.stop()
    void this.runner.pause()
    for (const known of this.runner.keys.values()) this.runner.retire(known)
  }

  /** Why a key of a shard that this replica holds does not run, if it does not. */
  whySkipped(key: ObjectKey): string | undefined {
    const problem = this.informer.problemIn(key.namespace)
    if (problem instanceof NamespaceNotWatchedError) return 'its namespace is not watched'
    if (problem) return `its namespace ${isRefusal(problem) ? 'is refused' : 'cannot be read'}: ${problem.message}`
    if (this.awaitsCleanup(key)) return undefined
    const refusal = this.informer.refusalOf(key)
    if (refusal) return `it does not fit in memory: ${refusal.message}`
    try {
      const object = this.informer.current(key)
      if (!object) return "it is not found, or filtered out by the informer's selectors"
      if (!this.selects(object))
        return `it is filtered out${this.unfilterable.has(keyText(key)) ? ', because the filter throws' : ''}`
      if (this.isPaused(object)) return 'it is paused'
      parseForRun(this.informer, object)
      return undefined
    } catch (error) {
      return `it is invalid: ${toError(error).message}`
    }
  }

  shardOf(key: ObjectKey): number {
    return this.host.shards.of(key, this.options)
  }

  private stopListening(): void {
    this.unsubscribe?.()
    this.unsubscribe = undefined
    this.cancelResync?.()
    this.resyncAt = undefined
  }

  /** Absent if the option throws, which the run then reports. */
  private isPaused(object: KubeObject): boolean | undefined {
    try {
      return Boolean(this.options.paused?.(object))
    } catch {
      return undefined
    }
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
    try {
      const selected = filter(object)
      if (this.unfilterable.size) this.unfilterable.delete(keyText(object.metadata))
      return selected
    } catch (err) {
      if (!this.unfilterable.has(keyText(object.metadata))) this.host.listener.skipped(this.runner, object, err)
      this.unfilterable.add(keyText(object.metadata))
      return false
    }
  }

  private keyOf({ metadata: { namespace, name } }: { readonly metadata: ObjectKey }): Key<ObjectKey> {
    const known = this.runner.key(keyText({ namespace, name }), { namespace, name }, namespace)
    known.shard = this.shardOf(known.input)
    return known
  }

  /** Returns whether any of them will run here. */
  private enqueue(objects: readonly (KubeObject | undefined)[], reason: Reason): boolean {
    const wanted = objects.filter(
      (object): object is KubeObject => !!object && this.isOurs(object) && this.selects(object),
    )
    for (const object of wanted)
      this.runner.wake(this.keyOf(object), reason, reason === 'trigger' ? 'change' : 'background')
    return wanted.length > 0
  }

  private handle(event: InformerEvent<KubeObject>): void {
    const { object } = event
    const known = this.runner.keys.get(keyText(object.metadata))
    if (event.type === 'delete') this.unfilterable.delete(keyText(object.metadata))
    if (!this.isOurs(object)) return
    if (event.type === 'delete' && this.awaitsCleanup(object.metadata)) return this.handleCleanup(object)
    // A namesake that does not fit has taken the place of what was deleted.
    if (event.type === 'delete' && this.informer.refusalOf(object.metadata)) return
    if (event.type === 'delete' || !this.selects(object)) return known && this.runner.retire(known)
    if (event.type === 'add' && event.initial) return this.runner.wake(this.keyOf(object), 'start', 'background')
    const previous = event.type === 'update' ? event.previous : undefined
    if (!previous || !known || known.retired)
      return this.runner.wake(this.keyOf(object), { dependency: undefined, change: { previous, current: object } })
    const { rerunIf, abortIf } = this.options
    const passes = (option: 'rerunIf' | 'abortIf', filter: UpdateFilter): boolean => {
      const verdict = applyFilter(filter, previous, object)
      if (typeof verdict === 'object') this.host.listener.filterThrew(known, option, verdict.thrown)
      return verdict !== 'ignored'
    }
    const run = this.runner.runOf(known)
    if (abortIf && run && passes('abortIf', abortIf)) run.abort(new InterruptedError('the object changed'))
    const { deletionTimestamp, finalizers } = object.metadata
    const deletionAdvanced =
      deletionTimestamp !== previous.metadata.deletionTimestamp ||
      (deletionTimestamp !== undefined && finalizers?.length !== previous.metadata.finalizers?.length)
    const pauseChanged = this.isPaused(previous) !== this.isPaused(object)
    if (!rerunIf || deletionAdvanced || pauseChanged || passes('rerunIf', rerunIf))
      known.notify(known, { previous, current: object })
  }

  private awaitsCleanup(key: ObjectKey): boolean {
    return (this.cleanups?.has(key) ?? false) && !this.informer.peek(key)
  }

  private handleCleanup(object: KubeObject): void {
    const known = this.runner.keys.get(keyText(object.metadata))
    if (!this.isOurs(object)) return
    if (this.awaitsCleanup(object.metadata)) this.runner.wake(this.keyOf(object), 'changed')
    else if (known && !this.informer.peek(object.metadata)) this.runner.retire(known)
  }

  /** An object has been refused, or no longer is. A key that has nothing left to run for ends when its turn comes. */
  private handleRefusal(metadata: ObjectKey): void {
    const isKnown = this.runner.keys.has(keyText(metadata)) || this.informer.refusalOf(metadata)
    if (isKnown && this.host.shards.holds(this.shardOf(metadata))) this.runner.wake(this.keyOf({ metadata }), 'changed')
  }

  private async perform(key: ObjectKey, run: Run): Promise<RunResult> {
    const { informer, spec } = this
    // Nothing counts a refused object while it is in hand, and its size is not known until then.
    const turn = informer.refusalOf(key) && (await awaitTurn(run))
    const refreshing = informer.refreshed(key.namespace, run.lifetime.signal)
    if (refreshing) await refreshing
    const refusal = informer.refusalOf(key)
    // This throws while the cached object may be out of date, as when its namespace may not be read.
    const cached = refusal ? undefined : informer.current(key)
    if (cached) turn?.[Symbol.dispose]()
    if (cached) return !refreshing || this.selects(cached) ? reconcileObject(spec, cached, run) : undefined

    const live = await run.cluster.cache.catchUp({ kind: informer, key, uid: undefined }, run.lifetime.signal)
    if (!live || !(refusal ?? (live.metadata.deletionTimestamp && this.cleanups?.isOurs(live)))) return
    if (turn && heapBytes(live) <= HEAVY_OBJECT_BYTES) turn[Symbol.dispose]()
    const object = informer.transformed(live)
    return this.selects(object) ? reconcileObject(spec, object, run, refusal) : undefined
  }
}
