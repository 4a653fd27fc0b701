import { setImmediate } from 'node:timers/promises'
import { Failure } from './errors.js'
import type { TemplateLimits } from './types.js'

export const defaultLimits: Required<TemplateLimits> = {
  source: 2 * 2 ** 20,
  tokens: 250_000,
  steps: 10_000_000,
  busyMs: 10_000,
  depth: 1000,
  bytes: 16 * 2 ** 20,
  items: 1_000_000,
  memory: 256 * 2 ** 20,
}

/** Bounds recursion over syntax and values, so it is tied to the JavaScript stack and cannot be raised. */
export const maxNesting = 500

/** Whatever allocates pays in steps, so the steps since memory was last measured bound its growth. */
export const bytesPerStep = 32

/** What values take in V8, about. A `scalar` is a boxed integer, and more than a string's header. */
export const sizes = { list: 96, item: 8, map: 256, entry: 56, scalar: 64, text: 24 }

const sliceMs = 5

/** Time is charged only as far as the process really ran, so that a throttled pod does not fail honest renders. */
export function processCpuMs(): number {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}

// Paused renders share one queue, so that a turn of the event loop runs one slice however many renders are long.
let lastTurn: Promise<void> = Promise.resolve()

/** What one render has used, and what it may. */
export class Budget {
  steps = 0
  /** Values walked by the current operation, which cannot pause. */
  visits = 0
  /** Bytes that the current operation has set aside. */
  allocated = 0
  busyMs = 0
  private cpuAtResume: number | undefined
  private resumedAt = performance.now()
  private sliceStart = this.resumedAt

  constructor(
    readonly limits: Required<TemplateLimits>,
    readonly now: () => number = Date.now,
    readonly signal?: AbortSignal,
  ) {}

  spend(steps: number): void {
    this.steps += steps
    if (this.steps > this.limits.steps) exceed('steps', `exceeded maximum number of steps (${this.limits.steps})`)
  }

  /** Whether the render should let other work run. */
  get sliceIsOver(): boolean {
    return performance.now() - this.sliceStart >= sliceMs
  }

  async pause(): Promise<void> {
    this.suspend()
    await (lastTurn = lastTurn.then(() => setImmediate()))
    this.resume()
    this.sliceStart = this.resumedAt
    this.signal?.throwIfAborted()
  }

  suspend(): void {
    const now = performance.now()
    const cpu = this.cpuAtResume === undefined ? sliceMs : processCpuMs() - this.cpuAtResume
    this.spendTime(Math.min(now - this.resumedAt, cpu))
  }

  spendTime(ms: number): void {
    this.busyMs += ms
    if (this.busyMs > this.limits.busyMs) exceed('busyMs', `exceeded maximum running time (${this.limits.busyMs} ms)`)
  }

  resume(): void {
    this.resumedAt = performance.now()
    // Reading CPU time is a system call, which short renders are spared: they pay for a slice at most.
    if (this.busyMs >= sliceMs) this.cpuAtResume = processCpuMs()
    activate(this)
  }
}

// Only one render runs between two awaits. Keeping its budget here spares every function and formatter a parameter.
let active = new Budget(defaultLimits)

export function activate(budget: Budget): void {
  active = budget
}

export function activeBudget(): Budget {
  return active
}

export function spend(steps: number): void {
  active.spend(steps)
}

/** Call for lists and maps, so that one operation cannot pass the limit before memory is measured. */
export function allocate(bytes: number): void {
  checkMemory((active.allocated += bytes))
}

export function checkMemory(bytes: number): void {
  const { memory } = active.limits
  if (bytes > memory) exceed('memory', `exceeded maximum memory (${memory} bytes)`)
}

/** Call before building a string whose size the template chooses. */
export function checkBytes(size: number): void {
  const { bytes } = active.limits
  if (size > bytes) exceed('bytes', `exceeded maximum string size (${bytes} bytes)`)
}

/** Call before building a list whose size the template chooses. */
export function checkItems(count: number): void {
  const { items } = active.limits
  if (count > items) exceed('items', `exceeded maximum number of items (${items})`)
}

/** Call for each value that a recursive walk reaches. A map may hold itself, and a list may hold another twice. */
export function visit(depth: number): void {
  if (depth > maxNesting) exceed('depth', `exceeded maximum nesting of a value (${maxNesting})`)
  checkItems(++active.visits)
  active.spend(1)
}

export function exceed(limit: keyof TemplateLimits, message: string): never {
  throw new Failure(message, { limit })
}

/** Joins strings, refusing before it builds one past the limit. */
export function joinBounded(parts: readonly string[], separator = ''): string {
  let size = separator.length * (parts.length - 1)
  for (const part of parts) size += part.length
  checkBytes(size)
  return parts.join(separator)
}

/** `joinBounded(items.map(...))`, refusing as soon as the parts made so far are too large. */
export function mapJoin<T>(items: readonly T[], separator: string, render: (item: T, index: number) => string): string {
  let text = ''
  for (let index = 0; index < items.length; index++) {
    text += (index > 0 ? separator : '') + render(items[index] as T, index)
    checkBytes(text.length)
  }
  spend(text.length / (4 * bytesPerStep))
  return text
}

const pieceLength = 2 ** 16

/** Replaces single characters a piece at a time, so that a huge text is refused before all its matches are made. */
export function escapeBounded(text: string, pattern: RegExp, escape: (character: string) => string): string {
  if (text.length <= pieceLength) return text.replace(pattern, escape)
  let result = ''
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = start + pieceLength + Number((text.codePointAt(start + pieceLength - 1) ?? 0) > 0xffff)
    result += text.slice(start, end).replace(pattern, (character) => {
      visit(0)
      return escape(character)
    })
  }
  return result
}
