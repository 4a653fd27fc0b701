import type { Reason } from '../runs/reason.js'
import type { Write } from '../runs/write-log.js'

/** A wait this long is a schedule. A shorter one is the same work going on. */
export const SCHEDULE_MS = 500
/** This many runs that each followed from the one before, with nothing from outside, are a loop. */
export const LOOP_DEPTH = 25

const WRITES_REMEMBERED = 1024

/**
 * How far a run is from any change that came from outside. A run for such a change has depth 0, and a run for the
 * write of another run is one deeper. So a chain of controllers stays shallow however often its input changes, and
 * only a cycle goes on deepening.
 */
export class Depths {
  /** By the version that a write gave, or the UID that it deleted. */
  private recent = new Map<string | undefined, number>()
  private older = this.recent

  noteWrite({ version, uid }: Pick<Write, 'version' | 'uid'>, depth: number): void {
    if (this.recent.size >= WRITES_REMEMBERED) [this.older, this.recent] = [this.recent, new Map()]
    this.recent.set(version ?? uid, depth)
  }

  /** `afterTimer` is the depth of a run that only the key's own timer started. */
  of(reasons: readonly Reason[], afterTimer: number): number {
    let least = Infinity
    for (const reason of reasons) {
      const change = typeof reason === 'string' ? undefined : reason.change
      const id = change && (change.current?.metadata.resourceVersion ?? change.previous?.metadata.uid)
      const written = id ? (this.recent.get(id) ?? this.older.get(id)) : undefined
      const depth = reason === 'requeue' || reason === 'retry' ? afterTimer : (written ?? -1) + 1
      least = Math.min(least, depth)
    }
    return least
  }
}
