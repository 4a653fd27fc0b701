import { systemClock } from '../../../core/clock.js'

const MINUTE_MS = 60_000
/** Changes that come faster than this are a loop with a delay in it. */
const LEAST_PERIOD_MS = 9000
/** Keeps the clock ahead of the dates that the server writes, and by less than a CronJob's hundred missed runs. */
const LEAD_MS = 20 * MINUTE_MS
const ROUND_MS = 10 * MINUTE_MS
/** Real time goes on meanwhile, so neither a start nor an end may lie near a whole minute, nor near the other. */
const OFFSET_MS = { start: 7000, end: 37_000 }

/** Whether an outcome that changed at these dates does so on a schedule. */
export function isSchedule(changedAt: readonly number[]): boolean {
  return ((changedAt.at(-1) ?? 0) - (changedAt[1] ?? Infinity)) / (changedAt.length - 2) >= LEAST_PERIOD_MS
}

/** For a controller that never rests: every trial takes each step at the same date, so their outcomes can be compared. */
export class Timetable {
  private readonly origin = Math.ceil((systemClock.now() + LEAD_MS) / ROUND_MS) * ROUND_MS

  constructor(private readonly stepMs: number) {}

  /** Whether real time is about to reach its start. */
  get isOvertaken(): boolean {
    return this.startsInMs() < ROUND_MS
  }

  startsInMs(): number {
    return this.origin + OFFSET_MS.start - systemClock.now()
  }

  endOf(step: number): number {
    return this.origin + (step + 1) * this.stepMs + OFFSET_MS.end
  }
}
