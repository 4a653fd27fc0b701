import type { HeldRead } from '../../cache/index.js'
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
    const known = this.runner.items.get(key)
    const item = known ?? this.runner.item(key, input, keeper.turn.namespace)
    const due = !known || known.retired || !jsonEqual(known.input, input)
    item.input = input
    keeper.hold(item)
    if (due) this.runner.wake(item, known && !known.retired ? 'changed' : 'added', keeper.turn.priority)
  }

  reads(): HeldRead[] {
    const reads = new Set<HeldRead>()
    for (const { holds } of this.runner.items.values())
      for (const { read } of holds.dependencies) if (read) reads.add(read)
    return [...reads]
  }
}
