import type { Logger } from '../../core/logger.js'
import type { KubeObject } from '../../core/object.js'
import { type Change, Dependency, DependencySet, type Dependent, type Subject } from '../../tracking/dependencies.js'
import type { RunnerMetrics } from '../manager/metrics.js'
import type { KeyHistory } from '../observe/history.js'
import type { Run, RunHost } from '../reconcile/run.js'
import type { Fights } from '../writes/fights.js'
import { type Write, isEcho } from '../writes/own-writes.js'
import type { Reason } from './reason.js'

/** The controller or task that a key belongs to. */
export interface WorkItemOwner<Input> {
  readonly name: string
  readonly host: RunHost
  readonly metrics: RunnerMetrics
  readonly timeoutMs: number
  wake(item: WorkItem<Input>, reason: Reason): void
  retire(item: WorkItem<Input>): void
  logFields(item: WorkItem<Input>): object
  /** The object that an item is for, if any. */
  objectOf(item: WorkItem<Input>): KubeObject | undefined
}

export const NO_WRITES: readonly Write[] = []

/** One key of a controller or task, between and during its runs. As a dependency it is what `ctx.keep` holds. */
export class WorkItem<Input> extends Dependency implements Dependent {
  readonly holds = new DependencySet(this)
  run: Run | undefined
  failures = 0
  retired = false
  /** A task's key is in the shard of its keeper. */
  shard = 0
  fights: Fights | undefined
  /** Writes of the last run whose echo may still come, through another identity's watch. */
  unechoed = NO_WRITES
  history: KeyHistory | undefined
  episodes: Map<string, number> | undefined
  mayLackRights = false
  /** Its runs in a row that nothing outside the manager has caused. */
  streak: { readonly since: number; runs: number } | undefined
  depthAfterTimer = 0

  constructor(
    readonly key: string,
    public input: Input,
    /** Whose share of the workers it uses: its object's namespace, or for a task that of its first keeper. */
    readonly namespace: string,
    readonly runner: WorkItemOwner<Input>,
  ) {
    super()
  }

  override get subject(): Subject {
    return { type: 'task', task: this.runner.name, name: this.key }
  }

  override release(keeper: Dependent): void {
    super.release(keeper)
    if (this.dependents.size === 0) this.runner.retire(this)
  }

  logger(more?: object): Logger {
    const { runner } = this
    return runner.host.cluster.logger.child({ controller: runner.name, ...runner.logFields(this), ...more })
  }

  notify(dependency: Dependency, change?: Change): void {
    if (!change) this.mayLackRights = true
    if (this.run) this.run.note(dependency, change)
    else if (!change || !isEcho(change, this.unechoed)) this.runner.wake(this, { dependency, change })
  }

  filterThrew(error: unknown): void {
    this.runner.host.observer.filterThrew(this, 'rerunIf', error)
  }

  pollingChanged(): void {
    this.mayLackRights = true
    if (!this.run) this.runner.host.observer.warnings.checkRights(this)
  }
}
