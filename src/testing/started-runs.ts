import { setImmediate as nextTurn, setTimeout as pause } from 'node:timers/promises'
import type { Work } from '../core/clock.js'

/** In real time. A run that has not got on for this long hangs, or waits for the very clock that waits for it. */
const PATIENCE_MS = { inProgram: 2000, atServer: 10_000 }
const LOOK_MS = 50
/** A key that loops would keep time from ever moving. */
const MOST_RUNS_AT_ONE_TIME = 50

/** The runs that a manual clock has started, and should not overtake. */
export class StartedRuns {
  /** Each with its progress, and since when it has had that. */
  private readonly runs = new Map<Work, { progress: number; since: number }>()
  private readonly counts = new WeakMap<object, { readonly at: number; readonly runs: number }>()

  add(work: Work, at: number): void {
    const before = this.counts.get(work.key)
    const runs = before?.at === at ? before.runs + 1 : 1
    this.counts.set(work.key, { at, runs })
    if (runs <= MOST_RUNS_AT_ONE_TIME) this.runs.set(work, { progress: -1, since: 0 })
  }

  clear(): void {
    this.runs.clear()
  }

  /** Resolves once each has ended or hangs, and so have those that start meanwhile. */
  async ended(): Promise<void> {
    await nextTurn()
    for (const [work, seen] of this.runs) {
      const { lifetime } = work
      while (!lifetime.hasEnded) {
        if (lifetime.progress !== seen.progress)
          Object.assign(seen, { progress: lifetime.progress, since: performance.now() })
        if (performance.now() - seen.since > PATIENCE_MS[lifetime.calls.size > 0 ? 'atServer' : 'inProgram']) break
        await Promise.race([work.ended, pause(LOOK_MS)])
      }
      if (!lifetime.hasEnded) continue
      this.runs.delete(work)
      // One turn for the queue to free the worker, and one to start the next run.
      await nextTurn()
      await nextTurn()
    }
  }
}
