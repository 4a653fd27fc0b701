import { type Change, type Holder, Holds, Topic } from '../../tracking/dependencies.js'
import { type Write, isEcho } from '../writes/own-writes.js'
import type { Run } from '../reconcile/run.js'

export interface JobOwner<Input> {
  wake(job: Job<Input>): void
  retire(job: Job<Input>): void
}

export const NO_WRITES: readonly Write[] = []

/** One key of a controller or task, between and during its runs. As a topic it is what `ctx.keep` holds. */
export class Job<Input> extends Topic implements Holder {
  readonly holds = new Holds(this)
  run: Run | undefined
  failures = 0
  retired = false
  /** Writes of the last run whose echo may still come, through another identity's watch. */
  unechoed = NO_WRITES

  constructor(
    readonly key: string,
    public input: Input,
    private readonly owner: JobOwner<Input>,
  ) {
    super(() => owner.retire(this))
  }

  notify(topic: Topic, change?: Change): void {
    if (this.run) this.run.note(topic, change)
    else if (!change || !isEcho(change, this.unechoed)) this.owner.wake(this)
  }
}
