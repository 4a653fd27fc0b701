import { passes } from '../../tracking/dependencies.js'
import type { SharedInformer } from '../../cache/informer.js'
import type { InformerEvent } from '../../cache/types.js'
import { jitter } from '../../core/backoff.js'
import type { Logger } from '../../core/logger.js'
import { type KubeObject, type ObjectKey, keyText } from '../../core/object.js'
import { ObjectContext } from './context.js'
import type { Job } from '../queue/work-item.js'
import type { Run, RunHost } from './run.js'
import { Interrupted, Runner } from '../queue/runner.js'
import type { Controller, ControllerOptions, Reconcile, ReconcileContext, RunResult } from '../types.js'
import type { Priority } from '../queue/work-queue.js'

/** Turns an informer's objects into a runner's jobs, while this replica leads. */
export class KindController implements Controller {
  readonly runner: Runner<ObjectKey>
  private unsubscribe: (() => void) | undefined
  private cancelResync: (() => void) | undefined

  constructor(
    host: RunHost,
    name: string,
    private readonly informer: SharedInformer,
    private readonly reconcile: Reconcile<KubeObject>,
    private readonly options: ControllerOptions<KubeObject>,
  ) {
    this.runner = new Runner<ObjectKey>(
      host,
      {
        name,
        isWanted: ({ input }) => this.selects(informer.peek(input)),
        logFields: ({ input }) => ({ kind: informer.kind, ...input }),
        perform: (job, run, log) => this.perform(job, run, log),
      },
      options,
    )
  }

  trigger(key?: ObjectKey): void {
    this.enqueue(key ? [this.informer.peek(key)] : this.informer.peekAll(), 'change')
  }

  subscribe(): void {
    this.unsubscribe ??= this.informer.on((event) => this.handle(event))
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
    this.cancelResync = this.runner.host.cache.environment.clock.after(jitter(resyncMs, 0.9, 1.1), () => {
      this.enqueue(this.informer.peekAll(), 'background')
      this.scheduleResync()
    })
  }

  private selects(object: KubeObject | undefined): object is KubeObject {
    const { filter, finalizer } = this.options
    if (!object || !filter) return object !== undefined
    // An object that left the filter must still be able to shed its finalizer.
    const { deletionTimestamp, finalizers } = object.metadata
    return (
      Boolean(finalizer && deletionTimestamp && finalizers?.includes(finalizer.name)) || passes(filter, object, object)
    )
  }

  private jobOf({ metadata: { namespace, name } }: KubeObject): Job<ObjectKey> {
    return this.runner.job(keyText({ namespace, name }), { namespace, name })
  }

  private enqueue(objects: readonly (KubeObject | undefined)[], priority: Priority): void {
    if (!this.unsubscribe) return
    for (const object of objects) if (this.selects(object)) this.runner.wake(this.jobOf(object), priority)
  }

  private handle(event: InformerEvent<KubeObject>): void {
    const { object } = event
    const job = this.runner.jobs.get(keyText(object.metadata))
    if (event.type === 'delete' || !this.selects(object)) return job && this.runner.retire(job)
    if (event.type === 'add') return this.runner.wake(this.jobOf(object), event.initial ? 'background' : 'change')
    if (!job || job.retired) return this.runner.wake(this.jobOf(object))
    const { previous } = event
    const { rerunIf, abortIf } = this.options
    if (abortIf && job.run && passes(abortIf, previous, object)) job.run.abort(new Interrupted('the object changed'))
    const deletionBegan = object.metadata.deletionTimestamp !== previous.metadata.deletionTimestamp
    if (!rerunIf || deletionBegan || passes(rerunIf, previous, object)) job.notify(job, { previous, current: object })
  }

  private async perform({ input: key }: Job<ObjectKey>, run: Run, log: () => Logger): Promise<RunResult> {
    const { informer } = this
    // While its namespace is refused, the cached object may be out of date.
    informer.feedOf(key.namespace)?.availability.assertUsable()
    const stored = informer.peek(key) as KubeObject
    const object = informer.parse?.(stored) ?? stored
    const ctx = new ObjectContext(run, log, informer, stored) as ReconcileContext<KubeObject>
    const { finalizer } = this.options
    if (!finalizer) return this.reconcile(object, ctx)
    if (!stored.metadata.deletionTimestamp) {
      await ctx.addFinalizer(finalizer.name)
      return this.reconcile(object, ctx)
    }
    if (!stored.metadata.finalizers?.includes(finalizer.name)) return
    return (await finalizer.cleanup(object, ctx)) ?? ctx.removeFinalizer(finalizer.name)
  }
}
