import type { Reason } from '../queue/reason.js'
import { causesOf } from './causes.js'
import type { Cause, RunRecord } from './types.js'

export interface PastRun extends Omit<RunRecord, 'causes' | 'startedAt'> {
  readonly startedAt: number
  /** Reasons hold on to whole objects, so they soon give way to causes. */
  why: { readonly reasons: readonly Reason[] } | { readonly causes: readonly Cause[] }
}

const RUNS_PER_KEY = 10
const RUNS_IN_ALL = 1000
const CONDENSE_AFTER_MS = 1000

function condense(run: PastRun): readonly Cause[] {
  if ('reasons' in run.why) run.why = { causes: causesOf(run.why.reasons).map((cause) => ({ ...cause })) }
  return run.why.causes
}

export function recordOf(run: PastRun): RunRecord {
  const { why: _, startedAt, ...rest } = run
  return { causes: condense(run), startedAt: new Date(startedAt), ...rest }
}

/** The latest runs of the keys that ran last. A busy key cannot push out more than its own share. */
export class History {
  /** The key that ran longest ago comes first. */
  private readonly byKey = new Map<string, PastRun[]>()
  /** Kept between evictions, because a fresh iterator would first step over every deleted entry. */
  private oldest = this.byKey.entries()
  private size = 0
  private timer: NodeJS.Timeout | undefined

  add(key: string, run: PastRun): void {
    const runs = this.byKey.get(key) ?? []
    this.byKey.delete(key)
    this.byKey.set(key, runs)
    if (runs.unshift(run) > RUNS_PER_KEY) runs.pop()
    else this.size++
    while (this.size > RUNS_IN_ALL) this.evict()
    // In a burst most runs are forgotten by then, and their fields are never compared.
    this.timer ??= setTimeout(() => this.condenseAll(), CONDENSE_AFTER_MS).unref()
  }

  of(key: string): RunRecord[] {
    return this.byKey.get(key)?.map(recordOf) ?? []
  }

  condenseAll(): void {
    clearTimeout(this.timer)
    this.timer = undefined
    // An iterator at rest would keep every table that the map has outgrown.
    this.oldest = this.byKey.entries()
    for (const runs of this.byKey.values()) runs.forEach(condense)
  }

  private evict(): void {
    const [key, runs] = this.oldest.next().value as [string, PastRun[]]
    this.byKey.delete(key)
    this.size -= runs.length
  }
}
