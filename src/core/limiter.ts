import { Fifo } from './fifo.js'

/**
 * Runs at most `limit` jobs at once, in the order given.
 *
 * @example
 * const limit = createLimiter(4)
 * await Promise.all(drafts.map((draft) => limit(() => ctx.apply(ConfigMap, draft))))
 */
export function createLimiter(limit: number): <T>(job: () => Promise<T>) => Promise<T> {
  const waiting = new Fifo<() => void>()
  let running = 0
  return async (job) => {
    if (running < limit) running++
    else await new Promise<void>((resolve) => waiting.add(resolve))
    try {
      return await job()
    } finally {
      const next = waiting.shift()
      if (next) next()
      else running--
    }
  }
}
