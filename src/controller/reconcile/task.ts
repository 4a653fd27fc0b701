import type { HeldRead } from '../../cache/index.js'
import { jsonEqual } from '../../core/json.js'
import { Runner, type Work } from '../queue/runner.js'
import { WorkItem } from '../queue/work-item.js'
import type { QueueOptions, RunResult, Task } from '../types.js'
import type { Run, RunHost } from './run.js'

/** Keyed work that lives as long as some run keeps it. */
export class KeptTask<Input> implements Task<Input> {
  readonly runner: Runner<Input>

  constructor(
    private readonly host: RunHost,
    readonly name: string,
    perform: (input: Input, run: Run) => RunResult | Promise<RunResult>,
    options: QueueOptions,
  ) {
    const work: Work<Input> = {
      name,
      isWanted: (item) => this.followKeeper(item),
      logFields: ({ key }) => ({ key }),
      perform: ({ input }, run) => perform(input, run),
    }
    this.runner = new Runner(host, work, options)
  }

  keep(keeper: Run, key: string, input: Input): void {
    const known = this.runner.items.get(key)
    const item = known ?? this.runner.item(key, input, keeper.turn.namespace)
    const due = !known || known.retired || !jsonEqual(known.input, input)
    item.input = input
    keeper.hold(item)
    if (due) this.runner.wake(item, known && !known.retired ? 'changed' : 'added', keeper.turn.priority)
  }

  reads(): HeldRead[] {
    const held = new Set([...this.runner.items.values()].flatMap(({ holds }) => holds.dependencies))
    return [...held].flatMap(({ subject }) => {
      if (subject?.type !== 'read') return []
      const { account, kind, namespace, name } = subject
      return { account, kind, namespace, name }
    })
  }

  /** Puts a key in the shard of a keeper that this replica still runs, and tells whether there is one. */
  private followKeeper(item: WorkItem<Input>): boolean {
    for (const keeper of item.dependents.keys()) {
      if (!(keeper instanceof WorkItem) || !this.host.shards.holds(keeper.shard)) continue
      item.shard = keeper.shard
      return true
    }
    return false
  }
}
