import { ConfigError } from '../core/errors.js'
import type { Logger } from '../core/logger.js'
import type { AccountKey, Condition, Kind, KubeObject } from '../core/object.js'
import { CachingActor } from './actor.js'
import { completeCondition } from './conditions.js'
import type { Run } from './run.js'
import { KeptTask } from './task.js'
import type { AccountActor, EventInput, ReconcileContext, RunContext, Task } from './types.js'

/** The context of a task's run. */
export class TaskContext extends CachingActor implements RunContext {
  readonly #run: Run
  readonly #log: () => Logger

  constructor(run: Run, log: () => Logger) {
    super(run, run.host.cache)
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
    return new CachingActor(run, account.cache, account)
  }

  keep<Input>(task: Task<Input>, key: string, input: Input): void {
    this.#run.assertActive()
    if (!(task instanceof KeptTask)) throw new ConfigError('the task must come from manager.task()')
    task.keep(this.#run, key, input)
  }

  event(event: EventInput, object: KubeObject): void {
    this.#run.host.events.record(event, object)
  }
}

/** The context of a reconcile, which also knows its object. */
export class ObjectContext extends TaskContext implements ReconcileContext<KubeObject & { status?: object }> {
  readonly #kind: Kind<KubeObject>
  readonly #object: KubeObject
  readonly #now: () => number
  #finalizers: readonly string[] | undefined

  constructor(run: Run, log: () => Logger, kind: Kind<KubeObject>, object: KubeObject) {
    super(run, log)
    this.#kind = kind
    this.#object = object
    this.#now = () => run.host.cache.environment.clock.now()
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

  async applyStatus(status: object): Promise<void> {
    const { namespace, name, uid } = this.#object.metadata
    // The UID keeps this status off a namesake created since.
    const draft = { metadata: { namespace, name, uid }, status }
    await this.apply(this.#kind, draft, { subresource: 'status' })
  }

  condition(condition: Parameters<ReconcileContext['condition']>[0]): Condition {
    return completeCondition(condition, this.#object, this.#now())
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
    const { metadata: edited } = await this.patch(this.#kind, metadata, [
      { op: 'test', path: '/metadata/uid', value: metadata.uid },
      { op: 'test', path: '/metadata/finalizers', value: this.#finalizers ?? null },
      { op: 'add', path: '/metadata/finalizers', value: finalizers },
    ])
    this.#finalizers = edited.finalizers
  }
}
