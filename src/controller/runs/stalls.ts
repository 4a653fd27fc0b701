import type { Run } from './run.js'

/** It guards against the network, so it runs on real time even under an injected clock. */
const TICK_MS = 1000

/** Finds the runs that only wait for the server, as when it throttles them or a watch is broken, and parks them. */
export class Stalls {
  private seen = new Map<Run, { readonly progress: number; readonly ticks: number }>()
  private timer: NodeJS.Timeout | undefined

  constructor(private readonly running: () => Iterable<Run>) {}

  /** Call when a run starts. One timer serves all, since one for each call would be costly. */
  watch(): void {
    if (!this.timer) this.timer = setTimeout(() => this.tick(), TICK_MS).unref()
  }

  private tick(): void {
    const before = this.seen
    this.seen = new Map()
    this.timer = undefined
    for (const run of this.running()) {
      const { progress, calls } = run.lifetime
      const known = before.get(run)
      const ticks = calls.size > 0 && known?.progress === progress ? known.ticks + 1 : 0
      this.seen.set(run, { progress, ticks })
      this.watch()
      if (ticks === 0) continue
      run.turn.park()
      run.host.listener.stalled(run, ticks * TICK_MS)
    }
  }
}
