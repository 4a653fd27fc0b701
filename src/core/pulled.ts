import { deferred, withEither } from './signals.js'

/** Takes a value, and resolves when the reader has caught up. */
export type Push<T> = (value: T) => Promise<void>

/** Lets a reader pull what a producer pushes. The producer's signal aborts when the reader leaves. */
export async function* pulled<T>(
  signal: AbortSignal | undefined,
  produce: (push: Push<T>, signal: AbortSignal) => Promise<unknown>,
): AsyncGenerator<T> {
  const leaving = new AbortController()
  const waiting: T[] = []
  let [news, caughtUp] = [deferred(), deferred()]
  let ended = false
  const push: Push<T> = (value) => {
    waiting.push(value)
    news.resolve()
    return caughtUp.promise
  }
  const end = (): void => {
    ended = true
    news.resolve()
  }
  const producing = withEither(leaving.signal, signal, (either) => produce(push, either))
  producing.then(end, end)
  try {
    do {
      await news.promise
      news = deferred()
      while (waiting.length) yield waiting.shift() as T
      caughtUp.resolve()
      caughtUp = deferred()
    } while (!ended || waiting.length)
    await producing
  } finally {
    leaving.abort()
  }
}
