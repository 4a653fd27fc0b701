import type { Budget } from '../budget.js'

// Thousands of renders may share a signal, and Node warns past ten listeners, so each signal gets one.
const waiters = new WeakMap<AbortSignal, Set<(reason: unknown) => void>>()

function waitersOf(signal: AbortSignal): Set<(reason: unknown) => void> {
  const known = waiters.get(signal)
  if (known) return known
  const added = new Set<(reason: unknown) => void>()
  waiters.set(signal, added)
  signal.addEventListener('abort', () => added.forEach((reject) => reject(signal.reason)), { once: true })
  return added
}

/** Waits off the render's clock, giving up when its signal aborts. `work` never rejects. */
export function abortable<T>(work: Promise<T>, budget: Budget): Promise<T> {
  budget.suspend()
  const { signal } = budget
  if (!signal) return work
  return new Promise((resolve, reject) => {
    signal.throwIfAborted()
    const waiting = waitersOf(signal).add(reject)
    void work.then((result) => {
      waiting.delete(reject)
      resolve(result)
    })
  })
}
