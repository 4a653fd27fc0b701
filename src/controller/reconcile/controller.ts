import { passes } from '../../tracking/dependencies.js'
import type { DeclaredInformer, InformerEvent } from '../../cache/index.js'
import { jitter } from '../../core/backoff.js'
import type { Logger } from '../../core/logger.js'
import { type KubeObject, type ObjectKey, keyText } from '../../core/object.js'
import { type ControllerSpec, reconcileObject } from './reconcile-object.js'
import { Strays } from './strays.js'
import type { WorkItem } from '../queue/work-item.js'
import type { Run, RunHost } from './run.js'
import { Interrupted } from '../queue/next-run.js'
import type { Reason } from '../queue/reason.js'
import { Runner } from '../queue/runner.js'
import type { Controller, ControllerOptions, RunResult } from '../types.js'

/** Turns an informer's objects into a runner's items, while this replica leads. */
export class KindController implements Controller {
  readonly runner: Runner<ObjectKey>
  private readonly informer: DeclaredInformer
  private readonly options: ControllerOptions<KubeObject>
  private readonly strays: Strays | undefined
  private unsubscribe: (() => void) | undefined
  /** The keys for which the filter throws, so that each is logged once. */
  private readonly unfilterable = new Set<string>()
  private cancelResync: (() => void) | undefined

  constructor(
    host: RunHost,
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
        isWanted: ({ input }) => this.isStray(input) || this.selects(informer.peek(input)),
        objectOf: ({ input }) => informer.peek(input),
        logFields: ({ input }) => ({ kind: informer.kind, ...input }),
        perform: (item, run, log) => this.perform(item, run, log),
      },
      options,
    )
  }

  trigger(key?: ObjectKey): void {
    this.enqueue(key ? [this.informer.peek(key)] : this.informer.peekAll(), 'trigger')
  }

  subscribe(): void {
    if (!this.unsubscribe) {
      const stops = [
        this.informer.on((event) => this.handle(event)),
        this.strays?.on((object) => this.handleStray(object)),
      ]
      this.unsubscribe = () => stops.forEach((stop) => stop?.())
    }
    this.scheduleResync()
  }

  pause(): void {
    this.unsubscribe?.()
    this.unsubscribe = undefined
    this.cancelResync?.()
  }

  private scheduleResync(): void {
    const { resyncMs } = this.options
    this.cancelResync?.()
    if (!resyncMs) return
    this.cancelResync = this.runner.host.cluster.clock.after(jitter(resyncMs, 0.9, 1.1), () => {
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
      const fields = { err, controller: this.runner.name, kind: object.kind, namespace, name }
      if (!this.unfilterable.has(keyText(object.metadata)))
        this.runner.host.cluster.logger.warn(fields, 'the filter threw, so the object is skipped')
      this.unfilterable.add(keyText(object.metadata))
      return false
    }
  }

  private itemOf({ metadata: { namespace, name } }: KubeObject): WorkItem<ObjectKey> {
    return this.runner.item(keyText({ namespace, name }), { namespace, name }, namespace)
  }

  private enqueue(objects: readonly (KubeObject | undefined)[], reason: Reason): void {
    if (!this.unsubscribe) return
    for (const object of objects)
      if (this.selects(object))
        this.runner.wake(this.itemOf(object), reason, reason === 'resync' ? 'background' : 'change')
  }

  private handle(event: InformerEvent<KubeObject>): void {
    const { object } = event
    const item = this.runner.items.get(keyText(object.metadata))
    if (event.type === 'delete') this.unfilterable.delete(keyText(object.metadata))
    if (event.type === 'delete' && this.isStray(object.metadata)) return this.handleStray(object)
    if (event.type === 'delete' || !this.selects(object)) return item && this.runner.retire(item)
    if (event.type === 'add' && event.initial) return this.runner.wake(this.itemOf(object), 'start', 'background')
    const previous = event.type === 'update' ? event.previous : undefined
    if (!previous || !item || item.retired)
      return this.runner.wake(this.itemOf(object), { dependency: undefined, change: { previous, current: object } })
    const { rerunIf, abortIf } = this.options
    if (abortIf && item.run && passes(abortIf, previous, object)) item.run.abort(new Interrupted('the object changed'))
    const { deletionTimestamp, finalizers } = object.metadata
    const deletionAdvanced =
      deletionTimestamp !== previous.metadata.deletionTimestamp ||
      (deletionTimestamp !== undefined && finalizers?.length !== previous.metadata.finalizers?.length)
    if (!rerunIf || deletionAdvanced || passes(rerunIf, previous, object))
      item.notify(item, { previous, current: object })
  }

  private isStray(key: ObjectKey): boolean {
    return (this.strays?.has(key) ?? false) && !this.informer.peek(key)
  }

  private handleStray(object: KubeObject): void {
    const item = this.runner.items.get(keyText(object.metadata))
    if (this.isStray(object.metadata)) this.runner.wake(this.itemOf(object), 'changed')
    else if (item && !this.informer.peek(object.metadata)) this.runner.retire(item)
  }

  private async perform({ input: key }: WorkItem<ObjectKey>, run: Run, log: () => Logger): Promise<RunResult> {
    // This throws while the cached object may be out of date, as when its namespace is refused.
    const stored = this.informer.current(key) ?? (await this.readStray(key, run))
    return stored && reconcileObject(this.spec, stored, run, log)
  }

  private async readStray(key: ObjectKey, { cluster, signal }: Run): Promise<KubeObject | undefined> {
    const live = await cluster.cache.catchUp({ kind: this.informer, key, uid: undefined }, signal)
    return live?.metadata.deletionTimestamp && this.strays?.isOurs(live) ? this.informer.transformed(live) : undefined
  }
}
