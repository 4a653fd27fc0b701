import type { HeldRead } from '../../cache/index.js'
import { jsonEqual } from '../../core/json.js'
import type { QueueOptions, RunContext, RunResult, Task } from '../api/context.js'
import { KEEP, type Keepable, TaskContext } from '../context/context.js'
import { Key } from '../runs/key.js'
import type { Run } from '../runs/run.js'
import { Runner, type Work } from '../runs/runner.js'
import type { ControllerHost } from './host.js'

/** Keyed work that lives as long as some run keeps it. */
export class KeptTask<Input> implements Task<Input>, Keepable<Input> {
  readonly runner: Runner<Input>

  constructor(
    private readonly host: ControllerHost,
    readonly name: string,
    perform: (input: Input, ctx: RunContext) => RunResult | Promise<RunResult>,
    options: QueueOptions,
  ) {
    const work: Work<Input> = {
      author: host.authors.add(name),
      rules: host.rules,
      isWanted: (key) => this.followKeeper(key),
      logFields: ({ text }) => ({ key: text }),
      perform: ({ input }, run) => perform(input, new TaskContext(run)),
    }
    this.runner = new Runner(host, work, options)
  }

  [KEEP](keeper: Run, text: string, input: Input): void {
    const known = this.runner.keys.get(text)
    const key = known ?? this.runner.key(text, input, keeper.key.tenant)
    const due = !known || known.retired || !jsonEqual(known.input, input)
    key.input = input
    keeper.holds.hold(key)
    if (due) this.runner.wake(key, known && !known.retired ? 'changed' : 'added', keeper.turn.priority)
  }

  reads(): HeldRead[] {
    const held = new Set([...this.runner.keys.values()].flatMap(({ holds }) => holds.dependencies))
    return [...held].flatMap(({ subject }) => {
      if (subject?.type !== 'read') return []
      const { account, kind, namespace, name } = subject
      return { account, kind, namespace, name }
    })
  }

  /** Puts a key in the shard of a keeper that this replica still runs, and tells whether there is one. */
  private followKeeper(key: Key<Input>): boolean {
    for (const keeper of key.dependents.keys()) {
      if (!(keeper instanceof Key) || !this.host.shards.holds(keeper.shard)) continue
      key.shard = keeper.shard
      return true
    }
    return false
  }
}
