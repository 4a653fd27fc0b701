import type { Reason } from '../queue/reason.js'
import { causesOf } from './causes.js'
import type { Cause, RunRecord } from './types.js'

export interface PastRun extends Pick<RunRecord, 'durationMs' | 'writes' | 'outcome'> {
  readonly endedAt: number
  readonly error: string | undefined
  /** Some reasons hold on to whole objects, so those soon give way to causes. */
  reasons: readonly Reason[]
  causes: readonly Cause[] | undefined
}

const RUNS_PER_KEY = 10
const RUNS_IN_ALL = 1000
const CONDENSE_AFTER_MS = 1000

const holdsObjects = (reason: Reason): boolean => typeof reason !== 'string'

function condense(run: PastRun): readonly Cause[] {
  run.causes ??= causesOf(run.reasons).map((cause) => Object.assign({}, cause))
  run.reasons = []
  return run.causes
}

export function recordOf(run: PastRun): RunRecord {
  const { endedAt, durationMs, writes, outcome, error } = run
  const record = { causes: condense(run), startedAt: new Date(endedAt - durationMs), durationMs, writes, outcome }
  return error === undefined ? record : { ...record, error }
}

/** The latest runs of the keys that ran last. A busy key cannot push out more than its own share. */
export class History {
  /** The key that ran longest ago comes first. */
  private readonly byKey = new Map<string, PastRun[]>()
  private size = 0
  private timer: NodeJS.Timeout | undefined

  add(key: string, run: PastRun): void {
    const runs = this.byKey.get(key) ?? []
    if (runs.length > 0) this.byKey.delete(key)
    this.byKey.set(key, runs)
    if (runs.push(run) > RUNS_PER_KEY) runs.shift()
    else this.size++
    if (this.size > RUNS_IN_ALL) this.evict()
    // In a burst most runs are forgotten by then, and their fields are never compared.
    if (run.reasons.some(holdsObjects)) this.timer ??= setTimeout(() => this.condenseAll(), CONDENSE_AFTER_MS).unref()
  }

  of(key: string): RunRecord[] {
    return this.byKey.get(key)?.map(recordOf).reverse() ?? []
  }

  condenseAll(): void {
    clearTimeout(this.timer)
    this.timer = undefined
    for (const runs of this.byKey.values()) for (const run of runs) if (run.reasons.some(holdsObjects)) condense(run)
  }

  /** A tenth at a time, because each new iterator must first step over the entries that were deleted. */
  private evict(): void {
    for (const [key, runs] of this.byKey) {
      if (this.size <= 0.9 * RUNS_IN_ALL) return
      this.byKey.delete(key)
      this.size -= runs.length
    }
  }
}
