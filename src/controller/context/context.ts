import type { DeclaredInformer } from '../../cache/index.js'
import { ConfigError } from '../../core/errors.js'
import type { Log } from '../../core/logger.js'
import type { AccountKey, Condition, KubeObject, UntypedObject } from '../../core/object.js'
import { CachingActor } from './actor.js'
import { remoteActor } from './remote-actor.js'
import type { HeavyTurn } from '../api/context.js'
import type { Cause } from '../api/inspection.js'
import type { RunStatus } from '../writes/status.js'
import type { ConditionInput } from '../writes/conditions.js'
import type { Run } from '../runs/run.js'
import { awaitTurn } from '../runs/heavy.js'
import type { ClusterActor, ClusterSource, EventInput, ReconcileContext, RunContext, Task } from '../api/index.js'

export const KEEP = Symbol('keep')

/** A task, as `ctx.keep` needs it. */
export interface Keepable<Input> {
  [KEEP](keeper: Run, key: string, input: Input): void
}

/** The context of a task's run. */
export class TaskContext extends CachingActor implements RunContext {
  readonly #run: Run

  constructor(run: Run) {
    super(run, run.cluster)
    this.#run = run
  }

  get signal(): AbortSignal {
    return this.#run.lifetime.signal
  }

  get log(): Log {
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
    run.lifetime.assertActive()
    const account = run.cluster.accounts.open(key)
    run.holds.hold(account)
    run.writeLog.readsFrom(account.cache, undefined)
    return new CachingActor(run, account, account)
  }

  cluster(source: ClusterSource): ClusterActor {
    return remoteActor(this.#run, source)
  }

  keep<Input>(task: Task<Input>, key: string, input: Input): void {
    this.#run.lifetime.assertActive()
    if (!(KEEP in task)) throw new ConfigError('the task must come from manager.task()')
    ;(task as Keepable<Input>)[KEEP](this.#run, key, input)
  }

  state<T>(init: () => T): T {
    return this.#run.state.get(init)
  }

  charge(bytes: number): void {
    if (!(bytes >= 0)) throw new ConfigError('charge takes a number of bytes from 0')
    const { state, holds } = this.#run
    try {
      state.memory.resize(Math.ceil(bytes), 'new')
    } catch (error) {
      holds.hold(state.memory.roomFor(bytes, 'new'))
      throw error
    }
  }

  heavy(): Promise<HeavyTurn> {
    return awaitTurn(this.#run)
  }

  event(event: EventInput, object: KubeObject): void {
    this.#run.cluster.events.record(event, object)
  }
}

/** The context of a reconcile, which also knows its object. */
export class ObjectContext extends TaskContext implements ReconcileContext<UntypedObject> {
  readonly #informer: DeclaredInformer
  readonly #object: KubeObject
  readonly #run: Run
  readonly #status: RunStatus
  #finalizers: readonly string[] | undefined

  constructor(run: Run, informer: DeclaredInformer, object: KubeObject, status: RunStatus) {
    super(run)
    this.#status = status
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
    return this.act({ verb: 'write the status' }, {}, false, () =>
      this.#status.apply(this.#run, status as Record<string, unknown>),
    )
  }

  patchStatus(fields: object): Promise<void> {
    return this.act({ verb: 'write the status' }, {}, false, () =>
      this.#status.patch(this.#run, fields as Record<string, unknown>),
    )
  }

  setCondition(condition: ConditionInput): void {
    this.#run.lifetime.assertActive()
    this.#status.atTheEnd(condition.type, condition)
  }

  removeCondition(type: string): void {
    this.#run.lifetime.assertActive()
    this.#status.atTheEnd(type, undefined)
  }

  condition(condition: ConditionInput, present?: readonly Condition[]): Condition {
    return this.#status.complete(condition, present, this.#run.cluster.clock.now())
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
