import { type Clock, systemClock } from '../../../core/clock.js'

interface Timer {
  readonly dueAt: number
  readonly callback: () => void
  cancel(): void
}

/** Real time that can also jump ahead, and whose timers can be stopped. */
export class SkippingClock implements Clock {
  private readonly timers = new Set<Timer>()
  private frozen = false

  constructor(public skippedMs: number) {}

  readonly now = (): number => systemClock.now() + this.skippedMs
  readonly monotonic = (): number => systemClock.monotonic() + this.skippedMs

  readonly after = (ms: number, callback: () => void): (() => void) => {
    const timer: Timer = { dueAt: this.monotonic() + ms, callback, cancel: () => {} }
    this.timers.add(timer)
    this.arm(timer)
    return () => {
      this.timers.delete(timer)
      timer.cancel()
    }
  }

  /** Fires the timers that this makes due, in order. */
  skipTo(monotonic: number): void {
    this.skippedMs += Math.max(Math.ceil(monotonic - this.monotonic()), 0)
    for (const timer of [...this.timers].sort((left, right) => left.dueAt - right.dueAt)) {
      if (timer.dueAt <= this.monotonic()) this.fire(timer)
      else this.arm(timer)
    }
  }

  setFrozen(frozen: boolean): void {
    this.frozen = frozen
    for (const timer of this.timers) this.arm(timer)
  }

  private arm(timer: Timer): void {
    timer.cancel()
    if (!this.frozen && this.timers.has(timer))
      timer.cancel = systemClock.after(timer.dueAt - this.monotonic(), () => this.fire(timer))
  }

  private fire(timer: Timer): void {
    timer.cancel()
    if (this.timers.delete(timer)) timer.callback()
  }
}
