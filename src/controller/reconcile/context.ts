import type { DeclaredInformer } from '../../cache/index.js'
import { ConfigError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import type { AccountKey, Condition, KubeObject } from '../../core/object.js'
import { childOf } from '../../core/pointer.js'
import { CachingActor } from '../cluster/actor.js'
import { remoteActor } from '../cluster/remote/remote-actor.js'
import type { Cause } from '../observe/types.js'
import { StatusWriter } from '../writes/status.js'
import { type ConditionInput, completeCondition } from './conditions.js'
import type { Run } from './run.js'
import { KeptTask } from './task.js'
import type { ClusterActor, ClusterSource, EventInput, ReconcileContext, RunContext, Task } from '../types.js'

function conditionsOf(status: unknown): readonly Condition[] {
  const conditions = childOf(status, 'conditions')
  return Array.isArray(conditions) ? conditions : []
}

/** The context of a task's run. */
export class TaskContext extends CachingActor implements RunContext {
  readonly #run: Run

  constructor(run: Run) {
    super(run, run.cluster)
    this.#run = run
  }

  get signal(): AbortSignal {
    return this.#run.signal
  }

  get log(): Logger {
    return this.#run.log
  }

  get causes(): readonly Cause[] {
    return this.#run.causes
  }

  now(): Date {
    return new Date(this.#run.cluster.clock.now())
  }

  as(key: Partial<AccountKey>): CachingActor {
    const run = this.#run
    run.assertActive()
    const account = run.cluster.accounts.open(key)
    run.holdAccount(account)
    return new CachingActor(run, account, account)
  }

  cluster(source: ClusterSource): ClusterActor {
    return remoteActor(this.#run, source)
  }

  keep<Input>(task: Task<Input>, key: string, input: Input): void {
    this.#run.assertActive()
    if (!(task instanceof KeptTask)) throw new ConfigError('the task must come from manager.task()')
    task.keep(this.#run, key, input)
  }

  event(event: EventInput, object: KubeObject): void {
    this.#run.cluster.events.record(event, object)
  }
}

/** The context of a reconcile, which also knows its object. */
export class ObjectContext extends TaskContext implements ReconcileContext<KubeObject & { status?: object }> {
  readonly #informer: DeclaredInformer
  readonly #object: KubeObject
  readonly #run: Run
  #finalizers: readonly string[] | undefined

  constructor(run: Run, informer: DeclaredInformer, object: KubeObject) {
    super(run)
    this.#informer = informer
    this.#object = object
    this.#run = run
    this.#finalizers = object.metadata.finalizers
  }

  override as(account: string | Partial<AccountKey>): CachingActor {
    // A spec field that is not set must never fall back on some other identity.
    return super.as(
      typeof account === 'object' ? account : { namespace: this.#object.metadata.namespace, name: account },
    )
  }

  override event(event: EventInput, object = this.#object): void {
    super.event(event, object)
  }

  applyStatus(status: object): Promise<void> {
    return this.#writeStatus(status, (writer) => writer.apply(status, this.#informer.peek(this.#object.metadata)))
  }

  patchStatus(fields: object): Promise<void> {
    return this.#writeStatus(fields, (writer) => writer.patch(fields as Record<string, unknown>))
  }

  setCondition(condition: ConditionInput): void {
    this.#run.assertActive()
    this.#run.conditions.set(condition.type, condition)
    this.#run.statusTypes.add(condition.type)
  }

  condition(condition: ConditionInput): Condition {
    return completeCondition(
      condition,
      conditionsOf(childOf(this.#object, 'status')),
      this.#object,
      this.#run.cluster.clock.now(),
    )
  }

  #writeStatus(status: object, write: (writer: StatusWriter) => Promise<void>): Promise<void> {
    for (const { type } of conditionsOf(status)) this.#run.statusTypes.add(type)
    return this.act({ verb: 'write the status' }, {}, false, () =>
      write(new StatusWriter(this.#run, this.#informer, this.#object)),
    )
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
