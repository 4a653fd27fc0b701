import { systemClock } from '../../core/clock.js'
import { type Fault, type Write, faultText, idOf } from './schedules.js'
import type { CheckFailure, CheckProgress, CheckReport } from './types.js'

const PROGRESS_MS = 10_000
const WRITES_SHOWN = 15

export interface Finding {
  readonly fault: Fault
  readonly before: readonly Write[]
  readonly after: readonly Write[]
  readonly difference: string
}

function textOf({ text, code = 0 }: Write): string {
  return code >= 400 ? `${text} (refused with ${code})` : text
}

function section(title: string, writes: readonly Write[], shown: readonly Write[]): string[] {
  if (writes.length === 0) return [`  ${title}: none`]
  const count = shown.length < writes.length ? ` (${shown.length} of ${writes.length})` : ''
  return [`  ${title}${count}:`, ...shown.map((write) => `    step ${write.step + 1}: ${textOf(write)}`)]
}

export function failureOf(
  { fault, before, after, difference }: Finding,
  rerun: (id: string) => Promise<CheckReport>,
): CheckFailure {
  const id = idOf(fault)
  const replay = Object.assign(() => rerun(id), { toString: () => id, toJSON: () => id })
  // Test runners print a function by its name.
  Object.defineProperty(replay, 'name', { value: id })
  const message = [
    `${faultText(fault)}: ${difference}`,
    ...section('Writes before the fault', before, before.slice(-WRITES_SHOWN)),
    ...section('Writes after it', after, after.slice(0, WRITES_SHOWN)),
    `  To run only this schedule, pass replay: '${id}'`,
  ].join('\n')
  return { fault: faultText(fault), writes: before.map(textOf), difference, message, replay }
}

/** Says nothing of a check that is quick. */
export function progressPrinter(): (progress: CheckProgress) => void {
  const startedAt = systemClock.monotonic()
  let printedAt = startedAt
  return ({ done, total, failures, failure }) => {
    if (failure && systemClock.monotonic() - startedAt >= PROGRESS_MS)
      process.stderr.write(`checkController: ${failure.fault}: ${failure.difference}\n`)
    if (systemClock.monotonic() - printedAt < PROGRESS_MS) return
    printedAt = systemClock.monotonic()
    process.stderr.write(`checkController: ${done} of ${total} schedules, ${failures} failed\n`)
  }
}
