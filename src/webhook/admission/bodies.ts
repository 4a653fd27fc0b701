import type { Clock } from '../../core/clock.js'
import { parsedBytes } from '../../core/memory.js'
import type { Exchange } from './exchange.js'

export interface Refusal {
  readonly code: 408 | 413 | 503
  readonly message: string
}

/** A body that takes up memory: on its way in, or parsed and under review. */
interface Held {
  bytes: number
  readonly deadline: number
  readonly refuse: (refusal: Refusal) => void
}

const LEAST_BUDGET = 64 << 20
/** What a stream costs before any of its body has come. */
const STREAM_BYTES = 8 << 10
const CHUNK_BYTES = 256
/** Smaller reviews are neither weighed nor refused for lack of room. */
const SMALL_BODY = 32 << 10
const SWEEP_MS = 1000

const BUSY: Refusal = { code: 503, message: 'too many large reviews are in progress' }
const LATE: Refusal = { code: 408, message: 'the body did not arrive before the deadline' }

/** Reads the bodies of one server within one budget. When it runs out, the largest unfinished body gives way. */
export class Bodies {
  private readonly unfinished = new Set<Held>()
  private readonly budget: number
  private arriving = 0
  private reviewed = 0
  private cancelSweep: (() => void) | undefined

  constructor(
    private readonly maxBodyBytes: number,
    private readonly clock: Clock,
  ) {
    this.budget = Math.max(LEAST_BUDGET, 4 * maxBodyBytes)
  }

  /** Calls back once, unless the client goes away. After a refusal the rest of the body is not kept. */
  read(exchange: Exchange, deadline: number, callback: (body: string | Refusal) => void): void {
    const { body } = exchange
    const { maxBodyBytes } = this
    if (Number(exchange.contentLength) > maxBodyBytes) return callback(this.tooLarge())
    let chunks: Buffer[] = []
    let length = 0
    const release = (): void => {
      chunks = []
      if (this.unfinished.delete(held)) this.arriving -= held.bytes
    }
    const refuse = (refusal: Refusal): void => {
      body.off('data', onData).off('end', onEnd)
      release()
      callback(refusal)
    }
    const onData = (chunk: Buffer): void => {
      if ((length += chunk.length) > maxBodyBytes) return refuse(this.tooLarge())
      // A chunk keeps alive all that was read from the socket with it.
      const kept = chunk.buffer === chunks.at(-1)?.buffer ? 0 : chunk.buffer.byteLength
      chunks.push(chunk)
      this.charge(held, kept + CHUNK_BYTES)
    }
    const onEnd = (): void => {
      const whole = chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks, length)
      release()
      callback((length > SMALL_BODY && this.reserve(exchange, parsedBytes(whole))) || whole.toString())
    }
    const held: Held = { bytes: 0, deadline, refuse }
    this.unfinished.add(held)
    body.on('data', onData).on('end', onEnd)
    exchange.onClose(release)
    this.charge(held, STREAM_BYTES)
    // One timer serves all bodies, since nearly all end at once.
    this.cancelSweep ??= this.clock.after(SWEEP_MS, () => this.sweep())
  }

  stop(): void {
    this.cancelSweep?.()
    this.cancelSweep = undefined
  }

  private tooLarge(): Refusal {
    return { code: 413, message: `the body is larger than ${this.maxBodyBytes} bytes` }
  }

  private charge(held: Held, bytes: number): void {
    held.bytes += bytes
    this.arriving += bytes
    while (this.arriving > this.budget) {
      let largest: Held | undefined
      for (const other of this.unfinished) if (!largest || other.bytes > largest.bytes) largest = other
      largest?.refuse(BUSY)
    }
  }

  /** Sets memory aside for a parsed review until it is answered. */
  private reserve(exchange: Exchange, bytes: number): Refusal | undefined {
    if (bytes > this.budget) return { code: 413, message: `parsing the body would take over ${this.budget} bytes` }
    if (this.reviewed + bytes > this.budget) return BUSY
    this.reviewed += bytes
    exchange.onClose(() => (this.reviewed -= bytes))
    return undefined
  }

  private sweep(): void {
    const now = this.clock.monotonic()
    for (const held of this.unfinished) if (held.deadline <= now) held.refuse(LATE)
    this.cancelSweep = this.unfinished.size > 0 ? this.clock.after(SWEEP_MS, () => this.sweep()) : undefined
  }
}
