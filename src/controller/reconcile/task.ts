import type { HeldRead } from '../../cache/types.js'
import { jsonEqual } from '../../core/json.js'
import type { Run } from './run.js'
import type { Runner } from '../queue/runner.js'
import type { Task } from '../types.js'

/** Keyed work that lives as long as some run keeps it. */
export class KeptTask<Input> implements Task<Input> {
  constructor(
    readonly name: string,
    private readonly runner: Runner<Input>,
  ) {}

  keep(keeper: Run, key: string, input: Input): void {
    const known = this.runner.jobs.get(key)
    const job = known ?? this.runner.job(key, input)
    const due = !known || known.retired || !jsonEqual(known.input, input)
    job.input = input
    keeper.hold(job)
    if (due) this.runner.wake(job, keeper.priority)
  }

  reads(): HeldRead[] {
    const reads = new Set<HeldRead>()
    for (const { holds } of this.runner.jobs.values()) for (const { read } of holds.topics) if (read) reads.add(read)
    return [...reads]
  }
}
