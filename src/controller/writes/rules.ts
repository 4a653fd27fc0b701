import type { Clock } from '../../core/clock.js'
import type { KeyView } from '../runs/events.js'
import { type Notification, changesIn, serverOf } from '../runs/reason.js'
import type { Run } from '../runs/run.js'
import type { WriteRules } from '../runs/runner.js'
import type { Write } from '../runs/write-log.js'
import { isEcho } from './echoes.js'
import { type Fight, Fights, type Repair, repairsAmong } from './fights.js'

/** The reasons that are a key's own writes. Writing there again undoes nobody's change. */
const ownChanges = new WeakSet<Notification>()

/** Its writes that undid the changes which it ran for. */
function repairsOf({ reasons, holds, writeLog: { writes } }: Run): Repair[] {
  const others = writes.length ? reasons.filter((reason) => typeof reason === 'object' && !ownChanges.has(reason)) : []
  return [...new Set(writes.map(({ server }) => server))].flatMap((server) => {
    const causing = changesIn(others, server)
    const own = writes.filter((write) => write.server === server)
    return causing.length ? repairsAmong(causing, holds.seenChanges(), own) : []
  })
}

/**
 * A key does not run for the echo of its own write, unless that outdated what the run had read or raised its object's
 * generation. It is slowed down while something keeps undoing its writes.
 */
export class EchoesAndFights implements WriteRules {
  private readonly fights = new WeakMap<KeyView, Fights>()

  constructor(
    private readonly clock: Clock,
    /** Called once for each fight, while its repair is held back. */
    private readonly onFight: (key: KeyView, fight: Fight) => void,
  ) {}

  needsRun(notification: Notification, isOwnObject: boolean, writes: readonly Write[]): boolean {
    const { dependency, change } = notification
    if (!change || !isEcho(change, writes)) return true
    const { previous, current } = change
    const { uid } = (current ?? previous)?.metadata ?? {}
    const isOutdating = isOwnObject
      ? previous?.metadata.generation !== current?.metadata.generation
      : writes.some((write) => write.uid === uid && dependency && write.followsRead(dependency))
    if (isOutdating) ownChanges.add(notification)
    return isOutdating
  }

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
