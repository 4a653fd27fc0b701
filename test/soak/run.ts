import { join } from 'node:path'
import { awaitStart, checkpoint, stopOnViolations, windUp } from './checkpoint.js'
import { planRound } from './faults/plan.js'
import { Storm } from './faults/storm.js'
import type { Reading } from './fleet/replica.js'
import { LEAST_READINGS, trends } from './growth.js'
import { loseAndRestore } from './restore.js'
import type { Stage } from './stage.js'
import { KEEPER } from './workloads/owners.js'

export interface RunOptions {
  readonly seed: number
  /** No round starts after this. With 0 there is one round. */
  readonly durationMs: number
  readonly heapSnapshots: boolean
}

export interface Results {
  /** For each round, the seconds from the end of its faults until the server agreed with the models. */
  readonly recoveries: number[]
  /** By service: its veteran at each checkpoint. */
  readonly readings: Map<string, Reading[]>
}

/** 300 in half an hour. Fewer would mean that the services spent the time recovering. */
const LEAST_FAULTS_PER_MINUTE = 10

const GROWTH_SHOWS_AFTER_MS = 20 * 60_000
/** In place of every third brief round. */
const RESTORE_EVERY = 6
const TOKEN_LIFETIME_MS = 600_000

export const faultCount = ({ faults }: Stage['journal']): number => [...faults.values()].reduce((a, b) => a + b, 0)

async function measure(stage: Stage, results: Results, snapshot: string | undefined): Promise<string> {
  const { journal, services } = stage
  const figures: string[] = []
  for (const { name, veteran } of Object.values(services)) {
    const reading = await veteran.measure(snapshot && join(journal.directory, `${name}-${snapshot}.heapsnapshot`))
    journal.note(`READING ${name} ${JSON.stringify(reading)}`)
    results.readings.set(name, [...(results.readings.get(name) ?? []), reading])
    figures.push(`${(reading.heapBytes / 2 ** 20).toFixed(1)}/${reading.sockets}/${reading.watches}`)
  }
  return figures.join('  ')
}

function judgeLongRun({ journal, services }: Stage, { readings }: Results, durationMs: number, endedAt: number): void {
  const least = Math.floor((durationMs / 60_000) * LEAST_FAULTS_PER_MINUTE)
  if (faultCount(journal) < least) journal.violation(`only ${faultCount(journal)} faults took effect, not ${least}`)
  const minted = [...(services.owners.veteran.mintedAt.get(KEEPER) ?? []), endedAt]
  const gaps = minted.slice(1).map((at, before) => at - (minted[before] ?? at))
  journal.count('renewals of one held token', gaps.slice(0, -1).filter((ms) => ms > TOKEN_LIFETIME_MS / 2).length)
  if (gaps.length === 0 || Math.max(...gaps) > TOKEN_LIFETIME_MS)
    journal.violation('a token was not renewed before it expired')
  if (durationMs < GROWTH_SHOWS_AFTER_MS) return
  for (const name of Object.keys(services)) {
    const taken = readings.get(name) ?? []
    if (taken.length < LEAST_READINGS) journal.violation(`${name} was measured at only ${taken.length} checkpoints`)
    for (const trend of trends(taken).filter(({ isFlat }) => !isFlat))
      journal.violation(`${name} grows in ${trend.name}: ${trend.thirds.map((value) => value.toFixed(1)).join(', ')}`)
  }
}

/** Fills in `results` as it goes, so that a run that fails can be reported too. */
export async function runRounds(stage: Stage, options: RunOptions, results: Results): Promise<void> {
  const { journal } = stage
  const { seed, durationMs, heapSnapshots } = options
  journal.say(`Heap in MiB/sockets/watches, for ${Object.keys(stage.services).join(', ')}:`)
  const startedAt = performance.now()
  for (let number = 1, isLast = false; !isLast; number++) {
    await awaitStart(stage)
    if (number % RESTORE_EVERY === 3) await loseAndRestore(stage)
    else await new Storm(stage, durationMs > 0).run(planRound(seed, number))
    stopOnViolations(stage)
    const [recovery = 0, ...others] = await checkpoint(stage, durationMs > 0)
    results.recoveries.push(recovery)
    const elapsedMs = performance.now() - startedAt
    isLast = elapsedMs >= durationMs
    const isSnapshot = heapSnapshots && (isLast || number % 10 === 0)
    const figures = await measure(stage, results, isSnapshot ? `round-${number}` : undefined)
    const waits = [recovery, ...others].map((seconds) => seconds.toFixed(1)).join(' + ')
    const progress = `${Math.round(elapsedMs / 1000)} s, ${faultCount(journal)} faults`
    journal.say(`round ${number}: ${progress}, right after ${waits} s;  ${figures}`)
  }
  const endedAt = performance.now()
  await windUp(stage)
  judgeLongRun(stage, results, durationMs, endedAt)
}
