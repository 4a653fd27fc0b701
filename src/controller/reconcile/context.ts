import type { DeclaredInformer } from '../../cache/index.js'
import { ConfigError, hasCode } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import type { AccountKey, Condition, KubeObject } from '../../core/object.js'
import { CachingActor } from '../cluster/actor.js'
import { completeCondition } from './conditions.js'
import type { Run, RunHost } from './run.js'
import { Interrupted } from '../queue/next-run.js'
import { KeptTask } from './task.js'
import type { AccountActor, EventInput, ReconcileContext, RunContext, Task } from '../types.js'

const MAX_CONFLICTS = 10

/** The context of a task's run. */
export class TaskContext extends CachingActor implements RunContext {
  readonly #run: Run
  readonly #log: () => Logger

  constructor(run: Run, log: () => Logger) {
    super(run, run.host.cluster)
    this.#run = run
    this.#log = log
  }

  get signal(): AbortSignal {
    return this.#run.signal
  }

  get log(): Logger {
    return this.#log()
  }

  as(key: Partial<AccountKey>): AccountActor {
    const run = this.#run
    run.assertActive()
    const account = run.accounts.open(key)
    run.holdAccount(account)
    return new CachingActor(run, account, account)
  }

  keep<Input>(task: Task<Input>, key: string, input: Input): void {
    this.#run.assertActive()
    if (!(task instanceof KeptTask)) throw new ConfigError('the task must come from manager.task()')
    task.keep(this.#run, key, input)
  }

  event(event: EventInput, object: KubeObject): void {
    this.#run.host.cluster.events.record(event, object)
  }
}

/** The context of a reconcile, which also knows its object. */
export class ObjectContext extends TaskContext implements ReconcileContext<KubeObject & { status?: object }> {
  readonly #informer: DeclaredInformer
  readonly #object: KubeObject
  readonly #host: RunHost
  #finalizers: readonly string[] | undefined

  constructor(run: Run, log: () => Logger, informer: DeclaredInformer, object: KubeObject) {
    super(run, log)
    this.#informer = informer
    this.#object = object
    this.#host = run.host
    this.#finalizers = object.metadata.finalizers
  }

  override as(account: string | Partial<AccountKey>): AccountActor {
    // A spec field that is not set must never fall back on some other identity.
    return super.as(
      typeof account === 'object' ? account : { namespace: this.#object.metadata.namespace, name: account },
    )
  }

  override event(event: EventInput, object = this.#object): void {
    super.event(event, object)
  }

  /** A custom resource's status ignores `uid`, so only a version keeps it off a new object with the same name. */
  async applyStatus(status: object): Promise<void> {
    const { namespace, name, uid } = this.#object.metadata
    const key = { namespace, name }
    let latest: KubeObject | undefined = this.#informer.peek(key) ?? this.#object
    for (let conflicts = 0; latest?.metadata.uid === uid; conflicts++) {
      try {
        const draft = { metadata: { ...key, resourceVersion: latest.metadata.resourceVersion }, status }
        await this.apply(this.#informer, draft, { subresource: 'status' })
        return
      } catch (error) {
        if (!hasCode(error, 404, 409) || conflicts >= MAX_CONFLICTS) throw error
        latest = await this.#host.cluster.cache.catchUp({ kind: this.#informer, key, uid }, this.signal)
        // The object is there, so it is the subresource that is missing.
        if (error.code === 404 && latest?.metadata.uid === uid) throw error
      }
    }
    throw new Interrupted('the object has been deleted')
  }

  condition(condition: Parameters<ReconcileContext['condition']>[0]): Condition {
    return completeCondition(condition, this.#object, this.#host.cluster.clock.now())
  }

  addFinalizer(name: string): Promise<void> {
    return this.#editFinalizers((present) => (present.includes(name) ? undefined : [...present, name]))
  }

  removeFinalizer(name: string): Promise<void> {
    return this.#editFinalizers((present) =>
      present.includes(name) ? present.filter((other) => other !== name) : undefined,
    )
  }

  /** The patch fails if anyone else changed the list meanwhile, but not if they changed something else. */
  async #editFinalizers(edit: (present: readonly string[]) => string[] | undefined): Promise<void> {
    const finalizers = edit(this.#finalizers ?? [])
    if (!finalizers) return
    const { metadata } = this.#object
    const { metadata: edited } = await this.patch(this.#informer, metadata, [
      { op: 'test', path: '/metadata/uid', value: metadata.uid },
      { op: 'test', path: '/metadata/finalizers', value: this.#finalizers ?? null },
      { op: 'add', path: '/metadata/finalizers', value: finalizers },
    ])
    this.#finalizers = edited.finalizers
  }
}
