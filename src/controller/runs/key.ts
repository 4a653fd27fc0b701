import type { KubeObject } from '../../core/object.js'
import type { Ticket } from '../../tenancy/index.js'
import { type Change, Dependency, DependencySet, type Dependent, type Subject } from '../../tracking/dependencies.js'
import type { KeyView, RunnerView } from './events.js'
import type { KeyState } from './key-state.js'
import type { Notification } from './reason.js'
import { NO_WRITES } from './write-log.js'

/** The controller or task that a key belongs to. */
export interface KeyOwner<Input> extends RunnerView {
  notify(key: Key<Input>, notification: Notification): void
  retire(key: Key<Input>): void
  filterThrew(key: Key<Input>, error: unknown): void
  pollingChanged(key: Key<Input>): void
  logFields(key: Key<Input>): object
  objectOf(key: Key<Input>): KubeObject | undefined
}

/** One key of a controller or task, between and during its runs. As a dependency it is what `ctx.keep` holds. */
export class Key<Input> extends Dependency implements Dependent, KeyView {
  readonly holds = new DependencySet(this)
  failures = 0
  retired = false
  /** A task's key is in the shard of its keeper. */
  shard = 0
  /** Writes of the last run whose echo may still come, through another identity's watch. */
  unechoed = NO_WRITES
  state: KeyState | undefined
  /** Its place in the lane for heavy work, which outlasts a run that could not wait. */
  ticket: Ticket | undefined

  constructor(
    readonly text: string,
    public input: Input,
    /** Whose share of workers and memory it uses: its object's namespace, or for a task that of its first keeper. */
    readonly tenant: string,
    readonly runner: KeyOwner<Input>,
  ) {
    super()
  }

  override get subject(): Subject {
    return { type: 'task', task: this.runner.name, name: this.text }
  }

  override release(keeper: Dependent): void {
    super.release(keeper)
    if (this.dependents.size === 0) this.runner.retire(this)
  }

  logFields(): object {
    return { controller: this.runner.name, ...this.runner.logFields(this) }
  }

  object(): KubeObject | undefined {
    return this.runner.objectOf(this)
  }

  notify(dependency: Dependency, change?: Change): void {
    this.runner.notify(this, { dependency, change })
  }

  filterThrew(error: unknown): void {
    this.runner.filterThrew(this, error)
  }

  pollingChanged(): void {
    this.runner.pollingChanged(this)
  }
}
