import { abortable } from './signals.js'

export interface ReadWaiter<T> {
  resolve(value: T): void
  reject(error: unknown): void
}

interface Read<T> {
  readonly waiters: Set<ReadWaiter<T>>
  controller?: AbortController
}

/** The reads of one key: at most one in flight, and at most one that has yet to start. */
interface Line<T> {
  readonly id: string
  readonly read: (signal: AbortSignal) => Promise<T>
  running?: Read<T> | undefined
  next?: Read<T> | undefined
}

/**
 * Shares reads without making them stale: a caller joins only a read that has not started, so its answer reflects
 * every write completed before it asked. A read that nobody waits for any more is dropped.
 */
export class SharedReads<T> {
  readonly #lines = new Map<string, Line<T>>()
  /** Lines whose next read lacks only a free slot, oldest first. */
  readonly #queue = new Set<Line<T>>()
  /** Controllers that were never aborted. They are costly to make, and a finished read leaves no listener. */
  readonly #spare: AbortController[] = []
  #free: number
  #scheduled = false

  constructor(concurrency: number) {
    this.#free = concurrency
  }

  read(id: string, read: Line<T>['read'], signal: AbortSignal): Promise<T> {
    let leave = (): void => {}
    const answer = new Promise<T>((resolve, reject) => (leave = this.join(id, read, { resolve, reject })))
    return abortable(answer, signal).finally(leave)
  }

  /** Returns the function that stops waiting. The waiter is never called before that. */
  join(id: string, read: Line<T>['read'], waiter: ReadWaiter<T>): () => void {
    const line = this.#lines.get(id) ?? { id, read }
    this.#lines.set(id, line)
    const joined = (line.next ??= { waiters: new Set() })
    joined.waiters.add(waiter)
    this.#advance(line)
    return () => {
      if (!joined.waiters.delete(waiter) || joined.waiters.size > 0) return
      joined.controller?.abort()
      if (line.next !== joined) return
      line.next = undefined
      this.#advance(line)
    }
  }

  #advance(line: Line<T>): void {
    if (line.running) return
    if (line.next) {
      this.#queue.add(line)
    } else {
      this.#queue.delete(line)
      this.#lines.delete(line.id)
    }
    if (this.#scheduled || this.#queue.size === 0) return
    // Requests that the event loop has already received get to join first.
    this.#scheduled = true
    setImmediate(() => this.#startQueued())
  }

  #startQueued(): void {
    this.#scheduled = false
    for (const oldest of this.#queue) {
      if (this.#free === 0) break
      this.#queue.delete(oldest)
      this.#start(oldest)
    }
  }

  #start(line: Line<T>): void {
    const started = (line.running = line.next!)
    line.next = undefined
    this.#free--
    const controller = (started.controller = this.#spare.pop() ?? new AbortController())
    const finish = (tell: (waiter: ReadWaiter<T>) => void): void => {
      const waiters = [...started.waiters]
      started.waiters.clear()
      line.running = undefined
      this.#free++
      if (!controller.signal.aborted) this.#spare.push(controller)
      this.#advance(line)
      waiters.forEach(tell)
    }
    line.read(controller.signal).then(
      (value) => finish((waiter) => waiter.resolve(value)),
      (error: unknown) => finish((waiter) => waiter.reject(error)),
    )
  }
}

/**
 * Makes many callers cost one request at a time. A caller shares only a read that starts after its call, so its answer
 * is as fresh as that of a read of its own.
 *
 * @example
 * const readSettings = shareReads((signal) => client.get(ConfigMap, key, { signal }))
 * const settings = await readSettings(AbortSignal.timeout(2000))
 */
export function shareReads<T>(read: (signal: AbortSignal) => Promise<T>): (signal: AbortSignal) => Promise<T> {
  const reads = new SharedReads<T>(1)
  return (signal) => reads.read('', read, signal)
}
