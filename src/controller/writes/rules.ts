import type { Clock } from '../../core/clock.js'
import type { KeyView } from '../runs/events.js'
import { type Notification, changesIn, serverOf } from '../runs/reason.js'
import type { Run } from '../runs/run.js'
import type { WriteRules } from '../runs/runner.js'
import { isEcho } from './echoes.js'
import { type Fight, Fights, type Repair, repairsAmong } from './fights.js'

/** Its writes that undid the changes which it ran for. */
function repairsOf({ reasons, holds, writeLog: { writes } }: Run): Repair[] {
  return [...new Set(writes.map(({ server }) => server))].flatMap((server) => {
    const causing = changesIn(reasons, server)
    const own = writes.filter((write) => write.server === server)
    return causing.length ? repairsAmong(causing, holds.seenChanges(), own) : []
  })
}

/** A key does not run for the echo of its own write, and is slowed down while something keeps undoing that. */
export class EchoesAndFights implements WriteRules {
  readonly isEcho = isEcho
  private readonly fights = new WeakMap<KeyView, Fights>()

  constructor(
    private readonly clock: Clock,
    /** Called once for each fight, while its repair is held back. */
    private readonly onFight: (key: KeyView, fight: Fight) => void,
  ) {}

  review(run: Run): void {
    const repairs = repairsOf(run)
    const fights = this.fights.get(run.key) ?? (repairs.length ? new Fights() : undefined)
    if (fights?.note(repairs, this.clock.monotonic())) this.fights.set(run.key, fights)
    else if (fights) this.fights.delete(run.key)
  }

  brakeMs(key: KeyView, { dependency, change }: Notification, isOwnObject: boolean): number | undefined {
    const brake =
      change && this.fights.get(key)?.brake(change, isOwnObject, this.clock.monotonic(), serverOf(dependency))
    if (brake && !brake.fight.reported) {
      brake.fight.reported = true
      this.onFight(key, brake.fight)
    }
    return brake?.waitMs
  }

  /** In words, if a repair is being held back. */
  describe(key: KeyView): string | undefined {
    return this.fights.get(key)?.describe(this.clock.monotonic())
  }
}
