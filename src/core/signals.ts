/** An abort signal and its controller in one, for internal use on hot paths: Node 20's own are slow to make. */
export class Abort {
  aborted = false
  reason: unknown
  readonly callbacks = new Set<() => void>()

  abort(reason: unknown): void {
    if (this.aborted) return
    this.aborted = true
    this.reason = reason
    for (const callback of this.callbacks) callback()
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason
  }
}

export type Signal = AbortSignal | Abort

/** Stops waiting when the signal aborts. The work itself goes on, since others may share it. */
export function abortable<T>(work: Promise<T>, signal: Signal | undefined): Promise<T> {
  if (!signal) return work
  return new Promise((resolve, reject) => {
    const unlisten = onAbort(signal, () => reject(signal.reason))
    work.then(resolve, reject).then(unlisten, unlisten)
  })
}

const listeners = new WeakMap<AbortSignal, Set<() => void>>()

function listenTo(signal: AbortSignal): Set<() => void> {
  const callbacks = new Set<() => void>()
  listeners.set(signal, callbacks)
  signal.addEventListener('abort', () => callbacks.forEach((each) => each()))
  return callbacks
}

/**
 * Calls back on abort, at once if that has happened, and returns the function that stops listening. Callbacks share
 * one listener, because Node warns past ten and scans them all on each removal.
 */
export function onAbort(signal: Signal | undefined, callback: () => void): () => void {
  if (signal?.aborted) callback()
  if (!signal || signal.aborted) return () => {}
  const callbacks = signal instanceof Abort ? signal.callbacks : (listeners.get(signal) ?? listenTo(signal))
  callbacks.add(callback)
  return () => void callbacks.delete(callback)
}

/** Runs work under a signal that aborts when either of two does. Unlike `AbortSignal.any`, it leaves nothing behind. */
export async function withEither<T>(
  first: AbortSignal,
  second: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  if (!second || second === first) return work(first)
  const either = new AbortController()
  const unlisten = [first, second].map((signal) => onAbort(signal, () => either.abort(signal.reason)))
  try {
    return await work(either.signal)
  } finally {
    unlisten.forEach((each) => each())
  }
}

export interface Deferred<T> {
  readonly promise: Promise<T>
  readonly resolve: (value: T) => void
}

export function deferred<T = void>(): Deferred<T> {
  let resolve!: (value: T) => void
  const promise = new Promise<T>((settle) => (resolve = settle))
  return { promise, resolve }
}
