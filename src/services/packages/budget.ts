import { getHeapStatistics } from 'node:v8'
import { createLimiter } from '../../core/limiter.js'
import { abortable, deferred, withEither } from '../../core/signals.js'
import type { Clock, ObjectMeta } from '../../index.js'
import { PackageError } from './errors.js'
import { sizeText } from './limits.js'

const MIB = 2 ** 20
/** A heap of this size, and the container around it, has room for one sync that uses all of its limits. */
const HEAP_PER_LARGE_SYNC = 1024 * MIB
/** What a namespace may keep even when others have used the budget up. */
const KEPT_IN_ANY_CASE = 4 * MIB

/** A sync that waits occupies a worker, so only one does, and not for long. The rest start again later. */
const LONGEST_WAIT_MS = 3000
const RETRY_MS = 10_000

class NoTurnError extends PackageError {}

/** When to start a sync again, if all that is wrong with it is that it did not get its turn. */
export function retryMsAfter(error: unknown): number | undefined {
  if (error instanceof NoTurnError) return Math.round(RETRY_MS * (0.5 + Math.random()))
  return error instanceof Error ? retryMsAfter(error.cause) : undefined
}

/** Resolves once the sync may use the whole of its limits. */
export type EnterLane = (signal: AbortSignal) => Promise<void>

/** The memory of all syncs together: large ones take turns, and what is kept of their output is bounded. */
export class SyncBudget {
  readonly #clock: Clock
  readonly #lane: ReturnType<typeof createLimiter>
  readonly #keptLimit: number
  readonly #kept = new Map<string, { readonly namespace: string | undefined; readonly bytes: number }>()
  readonly #width: number
  /** The syncs that have a turn, and one that waits for the next. */
  readonly #inLane = new Set<object>()
  #turnedAway = 0

  constructor(clock: Clock, heapBytes = getHeapStatistics().heap_size_limit) {
    this.#clock = clock
    this.#width = Math.max(Math.floor(heapBytes / HEAP_PER_LARGE_SYNC), 1)
    this.#lane = createLimiter(this.#width)
    this.#keptLimit = Math.floor(heapBytes / 4 / MIB) * MIB
  }

  /** Runs a sync. Once it has entered the lane it stays there, but for no more than `turnMs` if another has asked. */
  async run<T>(
    signal: AbortSignal,
    turnMs: number,
    work: (signal: AbortSignal, enterLane: EnterLane) => Promise<T>,
  ): Promise<T> {
    const [ended, expelled] = [deferred(), new AbortController()]
    let turn: Promise<void> | undefined
    let cancel: (() => void) | undefined
    const leave = (): void => void this.#inLane.delete(ended)
    const watchTurn = (): void => {
      const turnedAway = this.#turnedAway
      cancel = this.#clock.after(turnMs, () => {
        if (this.#turnedAway === turnedAway) return watchTurn()
        expelled.abort(new PackageError(`this large sync held up others for more than ${turnMs / 1000} s`))
      })
    }
    const enterLane: EnterLane = (stepSignal) => {
      turn ??= new Promise((entered, refused) => {
        const turnAway = (): void => {
          this.#turnedAway++
          leave()
          refused(new NoTurnError('other large syncs are under way'))
        }
        if (this.#inLane.size > this.#width) return turnAway()
        this.#inLane.add(ended)
        cancel = this.#clock.after(LONGEST_WAIT_MS, turnAway)
        void this.#lane(async () => {
          if (!this.#inLane.has(ended)) return
          cancel?.()
          watchTurn()
          entered()
          await ended.promise
        })
      })
      return abortable(turn, stepSignal)
    }
    try {
      return await withEither(signal, expelled.signal, (either) => work(either, enterLane))
    } finally {
      leave()
      cancel?.()
      ended.resolve()
    }
  }

  /** Counts an App's or a repository's output in place of its last. Throws if there is no room for it. */
  keep({ uid, namespace }: ObjectMeta, bytes: number): void {
    let [total, own] = [bytes, bytes]
    for (const [other, kept] of this.#kept) {
      if (other !== uid) total += kept.bytes
      if (other !== uid && kept.namespace === namespace) own += kept.bytes
    }
    const advice = 'raise the memory limit of the controller'
    if (own > this.#keptLimit / 2) {
      const limit = sizeText(this.#keptLimit / 2)
      throw new PackageError(`the outputs of this namespace would take more than the limit of ${limit}; ${advice}`)
    }
    if (total > this.#keptLimit && own > KEPT_IN_ANY_CASE) {
      const limit = sizeText(this.#keptLimit)
      throw new PackageError(`the outputs of all Apps would take more than the limit of ${limit}; ${advice}`)
    }
    this.#kept.set(uid, { namespace, bytes })
  }

  release(uid: string): void {
    this.#kept.delete(uid)
  }
}

/** Roughly the heap that parsed data takes. */
export function weightOf(value: unknown): number {
  if (typeof value === 'string') return 24 + value.length
  if (typeof value !== 'object' || value === null) return 8
  let bytes = 56
  for (const child of Object.values(value)) bytes += 8 + weightOf(child)
  return Array.isArray(value) ? bytes : bytes + Object.keys(value).reduce((sum, key) => sum + key.length, 0)
}
