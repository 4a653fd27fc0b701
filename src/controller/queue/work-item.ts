import { type Change, type Dependent, DependencySet, Dependency } from '../../tracking/dependencies.js'
import { type Write, isEcho } from '../writes/own-writes.js'
import type { Run } from '../reconcile/run.js'
import type { Fights } from '../writes/fights.js'
import type { Reason } from './reason.js'

export interface WorkItemOwner<Input> {
  wake(item: WorkItem<Input>, reason: Reason): void
  retire(item: WorkItem<Input>): void
}

export const NO_WRITES: readonly Write[] = []

/** One key of a controller or task, between and during its runs. As a dependency it is what `ctx.keep` holds. */
export class WorkItem<Input> extends Dependency implements Dependent {
  readonly holds = new DependencySet(this)
  run: Run | undefined
  failures = 0
  retired = false
  fights: Fights | undefined
  /** Writes of the last run whose echo may still come, through another identity's watch. */
  unechoed = NO_WRITES

  constructor(
    readonly key: string,
    public input: Input,
    /** Whose share of the workers it uses: its object's namespace, or for a task that of its first keeper. */
    readonly namespace: string,
    private readonly owner: WorkItemOwner<Input>,
  ) {
    super(() => owner.retire(this))
  }

  notify(dependency: Dependency, change?: Change): void {
    if (this.run) this.run.note(dependency, change)
    else if (!change || !isEcho(change, this.unechoed)) this.owner.wake(this, { dependency, change })
  }
}
