import { backoffMs } from '../core/backoff.js'
import { sleep, systemClock } from '../core/clock.js'
import { TimeoutError, toError } from '../core/errors.js'

const PAUSES = { initialMs: 10, maxMs: 200 }

export interface EventuallyOptions {
  /** When to give up, even on a check that hangs. Default 30,000. */
  readonly timeoutMs?: number | undefined
  /** The pause between tries. Default: 10, growing to 200. */
  readonly intervalMs?: number | undefined
  readonly signal?: AbortSignal | undefined
}

/** A look-up that may give `undefined` would pass at once, having found nothing, so it does not compile. */
type NeverMissing<T> = 0 extends 1 & T
  ? unknown
  : [Exclude<T, void>] extends [never]
    ? unknown
    : [Extract<T, null | undefined>] extends [never]
      ? unknown
      : { 'this check may find nothing, which passes: use until()': never }

/**
 * Repeats a check until it neither throws nor returns `false`, and resolves to its result. A block of assertions
 * passes. To wait for a value, use `until`. Rejects with a `TimeoutError` whose `cause` is the last failure.
 *
 * @example
 * await eventually(async () => expect(await client.get(ConfigMap, key)).toBeDefined())
 */
export async function eventually<T>(
  check: (() => T | Promise<T>) & NeverMissing<T>,
  { timeoutMs = 30_000, intervalMs, signal }: EventuallyOptions = {},
): Promise<Exclude<T, false>> {
  let failure = new Error('the check never finished')
  const over = new AbortController()
  const poll = async (): Promise<Exclude<T, false>> => {
    for (let tries = 1; ; tries++) {
      try {
        const result = await check()
        if (result !== false) return result as Exclude<T, false>
        failure = new Error('the check returned false')
      } catch (error) {
        failure = toError(error)
      }
      await sleep(systemClock, intervalMs ?? backoffMs(PAUSES, tries), over.signal)
    }
  }
  signal?.throwIfAborted()
  // Made here, so that its stack points at the caller.
  const timeout = new TimeoutError(`still failing after ${timeoutMs} ms`)
  const expire = async (): Promise<never> => {
    await sleep(systemClock, timeoutMs, signal ? AbortSignal.any([signal, over.signal]) : over.signal)
    throw Object.assign(timeout, { message: `${timeout.message}: ${failure.message}`, cause: failure })
  }
  try {
    return await Promise.race([poll(), expire()])
  } finally {
    over.abort()
  }
}
