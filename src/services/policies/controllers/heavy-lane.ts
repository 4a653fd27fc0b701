import { getHeapStatistics } from 'node:v8'
import { createLimiter } from '../../../core/limiter.js'
import { ensure } from '../../../core/maps.js'
import { abortable, onAbort } from '../../../core/signals.js'
import type { Clock } from '../../../index.js'

/** Beside the cache, a heap of this size has room for one render that uses all of its limits. */
const HEAP_PER_RENDER = 256 * 2 ** 20
/** With the 30 s that a policy may compute, this stays within a run's time. */
const LONGEST_WAIT_MS = 20_000

type Limiter = ReturnType<typeof createLimiter>

/** Where replicas that need more than the light allowance take turns, one for each namespace at a time. */
export class HeavyLane {
  private readonly shared: Limiter
  private readonly namespaces = new Map<string, { readonly limit: Limiter; users: number }>()

  constructor(
    private readonly clock: Clock,
    width = Math.max(Math.floor(getHeapStatistics().heap_size_limit / HEAP_PER_RENDER), 1),
  ) {
    this.shared = createLimiter(width)
  }

  /** Resolves to `undefined`, without running the job, if its turn is long in coming. */
  async run<T>(namespace: string, signal: AbortSignal, job: () => Promise<T>): Promise<{ result: T } | undefined> {
    const own = ensure(this.namespaces, namespace, () => ({ limit: createLimiter(1), users: 0 }))
    const gaveUp = new AbortController()
    const giveUp = (): void => gaveUp.abort()
    const stopWaiting = (): void => {
      cancel()
      unlisten()
    }
    const cancel = this.clock.after(LONGEST_WAIT_MS, giveUp)
    const unlisten = onAbort(signal, giveUp)
    const start = async (): Promise<{ result: T } | undefined> => {
      stopWaiting()
      return gaveUp.signal.aborted ? undefined : { result: await job() }
    }
    own.users++
    const turn = own
      .limit(() => this.shared(start))
      .finally(() => --own.users === 0 && this.namespaces.delete(namespace))
    try {
      return await abortable(turn, gaveUp.signal)
    } catch (error) {
      if (gaveUp.signal.aborted) return undefined
      throw error
    } finally {
      stopWaiting()
    }
  }
}
