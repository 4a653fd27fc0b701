import type { Clock } from '../../core/clock.js'
import type { Reason } from '../runs/reason.js'
import { lastingCausesOf } from '../runs/causes.js'
import type { Cause, RunRecord } from '../api/inspection.js'

export interface PastRun extends Pick<RunRecord, 'durationMs' | 'writes' | 'outcome'> {
  /** In milliseconds since 1970. */
  readonly startedAt: number
  readonly error: string | undefined
  /** Some reasons hold on to whole objects, so those soon give way to causes. */
  reasons: readonly Reason[]
  causes: readonly Cause[] | undefined
}

const RUNS_PER_KEY = 10
const RUNS_IN_ALL = 1000
const CONDENSE_AFTER_MS = 1000
const NO_REASONS: readonly Reason[] = []

const holdsObjects = (reason: Reason): boolean => typeof reason !== 'string'

function condense(run: PastRun): readonly Cause[] {
  run.causes ??= lastingCausesOf(run.reasons)
  run.reasons = NO_REASONS
  return run.causes
}

export function dateOf(monotonic: number, clock: Clock): Date {
  return new Date(clock.now() - (clock.monotonic() - monotonic))
}

export function recordOf(run: PastRun): RunRecord {
  const { durationMs, writes, outcome, error } = run
  const record = { causes: condense(run), startedAt: new Date(run.startedAt), durationMs, writes, outcome }
  return error === undefined ? record : { ...record, error }
}

/** The remembered runs of one key. It is among the observer's notes of that key. */
export class KeyHistory {
  runs: PastRun[] | undefined
  /** Its neighbours in a ring, in the order of their last runs. */
  older: KeyHistory = this
  newer: KeyHistory = this

  constructor(
    readonly controller: string,
    readonly key: string,
  ) {}

  unlink(): void {
    this.older.newer = this.newer
    this.newer.older = this.older
    this.older = this.newer = this
  }

  linkBefore(newer: KeyHistory): void {
    this.older = newer.older
    this.newer = newer
    newer.older = newer.older.newer = this
  }
}

/** The latest runs of the keys that ran last. A busy key cannot push out more than its own share. */
export class History {
  /** Closes the ring: after it comes the key that ran longest ago. */
  private readonly end = new KeyHistory('', '')
  private size = 0
  private timer: NodeJS.Timeout | undefined

  add(key: KeyHistory, run: PastRun): void {
    const { end } = this
    this.size++
    if (!key.runs) key.runs = [run]
    else {
      key.unlink()
      if (key.runs.push(run) > RUNS_PER_KEY && key.runs.shift()) this.size--
    }
    key.linkBefore(end)
    if (this.size > RUNS_IN_ALL) this.forget(end.newer)
    // In a burst most runs are forgotten by then, and their fields are never compared.
    if (!this.timer && run.reasons.some(holdsObjects))
      this.timer = setTimeout(() => this.condenseAll(), CONDENSE_AFTER_MS).unref()
  }

  /** The newest first. A key that was forgotten and came back has had several histories. */
  of(controller: string, key: string): PastRun[] {
    const matching = this.keys().filter((each) => each.key === key && each.controller === controller)
    return matching
      .flatMap(({ runs = [] }) => runs)
      .slice(-RUNS_PER_KEY)
      .reverse()
  }

  forgetAllOf(controller: string): void {
    for (const key of this.keys()) if (key.controller === controller) this.forget(key)
  }

  condenseAll(): void {
    clearTimeout(this.timer)
    this.timer = undefined
    for (const { runs = [] } of this.keys()) for (const run of runs) if (run.reasons.some(holdsObjects)) condense(run)
  }

  private keys(): KeyHistory[] {
    const keys: KeyHistory[] = []
    for (let key = this.end.newer; key !== this.end; key = key.newer) keys.push(key)
    return keys
  }

  private forget(key: KeyHistory): void {
    this.size -= key.runs?.length ?? 0
    key.runs = undefined
    key.unlink()
  }
}
