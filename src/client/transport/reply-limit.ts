import { heapLimitBytes } from '../../core/heap-limit.js'
import { checkByteLimit, mebibytes, parsedBytes } from '../../core/memory.js'

/** Far above a page of 500 large objects, and below the longest string. */
const BODY_BYTES = 480 << 20
const OBJECT_BYTES = 64 << 20
/** What keeping one more piece of a reply costs. A server may send each byte by itself. */
const BYTES_PER_CHUNK = 100

export class ReplyTooLarge extends Error {}

/** Of the replies that are under way from servers that nobody vouches for, in the whole process. */
const untrusted = new Set<ReplyLimit>()
let untrustedBytes = 0

/** How much memory the replies of one server may take. The clients of its accounts share it. */
export class ReplyLimit {
  /** `undefined` where only the length of a reply is limited, which costs no second look at it. */
  readonly maxBytes: number | undefined
  /** What its replies take now, if it is untrusted. */
  bytes = 0
  private readonly maxTogether: number
  private readonly meters = new Set<Meter>()

  constructor(
    maxReplyBytes?: number,
    readonly isUntrusted = false,
  ) {
    const given = checkByteLimit('maxReplyBytes', maxReplyBytes)
    const heap = isUntrusted ? heapLimitBytes() : Infinity
    this.maxBytes = given < Infinity ? given : isUntrusted ? Math.min(heap / 8, 128 << 20) : undefined
    this.maxTogether = Math.max(heap / 4, this.maxBytes ?? 0)
  }

  /** For a whole reply, or for one object after another. `abort` must end the reply. */
  meter(of: 'body' | 'objects', abort: (reason: Error) => void = () => {}): Meter {
    return new Meter(this, this.maxBytes ?? 2 * (of === 'body' ? BODY_BYTES : OBJECT_BYTES), abort)
  }

  /** When there is no room, the server that has the most loses its replies, so that it cannot crowd out the others. */
  count(meter: Meter, change: number): void {
    if (!this.isUntrusted) return
    this.bytes += change
    untrustedBytes += change
    if (meter.bytes > 0) this.meters.add(meter)
    else this.meters.delete(meter)
    if (this.meters.size > 0) untrusted.add(this)
    else untrusted.delete(this)
    while (change > 0 && untrustedBytes > this.maxTogether) {
      const largest = [...untrusted].reduce((most, each) => (each.bytes > most.bytes ? each : most))
      const reason = new ReplyTooLarge(
        `the replies that are under way would take more than ${mebibytes(this.maxTogether)} of memory together`,
      )
      for (const each of largest.meters) each.fail(reason)
    }
  }
}

/** The memory that one reply takes now. It must be ended. */
export class Meter {
  bytes = 0
  private failure: Error | undefined

  constructor(
    private readonly limit: ReplyLimit,
    private readonly maxBytes: number,
    private readonly abort: (reason: Error) => void,
  ) {}

  get weighs(): boolean {
    return this.limit.maxBytes !== undefined
  }

  /** Throws if the reply may not take this much. */
  set(bytes: number): void {
    if (this.failure) throw this.failure
    this.check(bytes)
    this.resize(bytes)
    if (this.failure) throw this.failure
  }

  /** For text that is still arriving. It and what is parsed from it will be in memory together. */
  arriving(length: number, chunks: number): void {
    this.set(2 * length + chunks * BYTES_PER_CHUNK)
  }

  /** The text of a whole value, unless parsing it would pass the limit. */
  text(json: Buffer): string {
    if (this.weighs) this.check(parsedBytes(json))
    return json.toString()
  }

  fail(reason: Error): void {
    this.failure = reason
    this.end()
    this.abort(reason)
  }

  end(): void {
    this.resize(0)
  }

  private check(bytes: number): void {
    if (bytes > this.maxBytes)
      throw new ReplyTooLarge(`the reply would take more than the limit of ${mebibytes(this.maxBytes)} of memory`)
  }

  private resize(bytes: number): void {
    const change = bytes - this.bytes
    this.bytes = bytes
    if (change !== 0) this.limit.count(this, change)
  }
}
