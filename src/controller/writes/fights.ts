import { backoffMs } from '../../core/backoff.js'
import { keyText, objectId } from '../../core/object.js'
import { type Steps, jsonPointer } from '../../core/pointer.js'
import { type Change, changedFields, objectOf } from '../../tracking/change.js'
import type { Write } from '../runs/write-log.js'
import { wasSent } from './echoes.js'

/** A write that undid what somebody else had just done to the object. */
export interface Repair {
  readonly write: Write
  /** The empty steps stand for the object itself, which one side deletes and the other creates. */
  readonly fields: readonly Steps[]
}

export interface Fight extends Repair {
  readonly repairs: number
  readonly lastAt: number
  reported: boolean
}

/** A few repairs in a row are somebody at a keyboard. */
const REPAIRS_UNBRAKED = 5
const BRAKE = { initialMs: 1000, maxMs: 60_000 }
/** A fight is over once a repair has stood for this long. */
const PEACE_MS = 30_000

const overlap = (left: Steps, right: Steps): boolean =>
  left.every((step, at) => at >= right.length || step === right[at])
const idOf = (change: Change): string => objectId(objectOf(change), objectOf(change).metadata)

/** Which of a run's writes changed fields that the changes behind the run had just changed. */
export function repairsAmong(theirs: readonly Change[], seen: readonly Change[], writes: readonly Write[]): Repair[] {
  return theirs.flatMap((change) => {
    const ours = writes.filter(({ kind, key }) => objectId(kind, key) === idOf(change))
    const write = ours.at(-1)
    if (!write) return []
    const recreated = !change.current && write.version !== undefined && write.uid !== change.previous?.metadata.uid
    if (recreated || (!change.previous && write.version === undefined)) return [{ write, fields: [[]] }]
    const undone = seen
      .filter((each) =>
        ours.some(
          ({ uid, version }) =>
            uid === each.current?.metadata.uid && version === each.current?.metadata.resourceVersion,
        ),
      )
      .flatMap(changedFields)
      // The reply to a write can carry somebody else's latest change as well.
      .filter((steps) => ours.some(({ sent }) => wasSent(sent, steps)))
    const fields = changedFields(change).filter((steps) => undone.some((other) => overlap(steps, other)))
    return fields.length ? [{ write, fields }] : []
  })
}

/** The objects that one key keeps having to repair. */
export class Fights {
  private readonly byObject = new Map<string, Fight>()

  /** Returns whether any fight is left. */
  note(repairs: readonly Repair[], now: number): boolean {
    for (const [id, fight] of this.byObject)
      if (now - fight.lastAt > brakeMs(fight) + PEACE_MS) this.byObject.delete(id)
    const byId = new Map(
      repairs.map((repair) => [`${repair.write.server} ${objectId(repair.write.kind, repair.write.key)}`, repair]),
    )
    for (const [id, repair] of byId) {
      const before = this.byObject.get(id)
      this.byObject.set(id, {
        ...repair,
        repairs: (before?.repairs ?? 0) + 1,
        lastAt: now,
        reported: before?.reported ?? false,
      })
    }
    return this.byObject.size > 0
  }

  /** In words, if a repair is being held back. */
  describe(now: number): string | undefined {
    const fight = [...this.byObject.values()].find((each) => each.reported && each.lastAt + brakeMs(each) > now)
    if (!fight) return undefined
    const { write, fields } = fight
    return `is in a fight over ${[write.kind.kind, keyText(write.key), ...fields.map((steps) => jsonPointer(...steps))].join(' ').trim()}`
  }

  /**
   * The fight that a change is part of, and how long its repair must wait. Any change of a fought object waits, since
   * its status may follow each overwrite. But the key's own object is its main input, so there only the fought fields do.
   */
  brake(
    change: Change,
    isOwnObject: boolean,
    now: number,
    server?: string,
  ): { readonly fight: Fight; readonly waitMs: number } | undefined {
    const fight = this.byObject.get(`${server} ${idOf(change)}`)
    const waitMs = fight ? fight.lastAt + brakeMs(fight) - now : 0
    if (!fight || waitMs <= 0) return undefined
    const isFought =
      !isOwnObject || changedFields(change).some((steps) => fight.fields.some((other) => overlap(steps, other)))
    return isFought ? { fight, waitMs } : undefined
  }
}

function brakeMs({ repairs }: Fight): number {
  return repairs < REPAIRS_UNBRAKED ? 0 : backoffMs(BRAKE, repairs - REPAIRS_UNBRAKED + 1)
}
