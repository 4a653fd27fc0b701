import { parseExactly } from '../../core/exact-numbers.js'
import type { KubeObject } from '../../core/object.js'
import { type Meter, ReplyLimit } from './reply-limit.js'

const NEWLINE = 0x0a
const QUOTE = 0x22
const COMMA = 0x2c
const BACKSLASH = 0x5c
const OPEN_BRACKET = 0x5b
const CLOSE_BRACKET = 0x5d
const OPEN_BRACE = 0x7b
const CLOSE_BRACE = 0x7d
/** Inside the list, and inside its `items`. */
const ITEM_DEPTH = 2
const MANAGED_FIELDS = ',"managedFields":['

export function parseJson(text: string): unknown {
  try {
    return parseExactly(text)
  } catch {
    // The parser's message would quote the text, which may be a Secret.
    throw new Error('the reply is cut short or is not JSON')
  }
}

/**
 * Parses an object or a watch event, but may leave the object's `managedFields` empty: they are often half of the
 * work. The cut is a guess that the parser then proves, since a wrong end leaves a quote or a bracket unpaired. They
 * are kept where one of the managers in `unlessBy` has applied the object.
 */
export function parseSkippingManagedFields(text: string, isEvent: boolean, unlessBy?: ReadonlySet<string>): unknown {
  const found = text.indexOf(MANAGED_FIELDS)
  const end = found === -1 ? -1 : text.indexOf('}]', found)
  if (end === -1 || text[found + MANAGED_FIELDS.length] !== '{') return parseJson(text)
  if (unlessBy?.size && isAppliedBy(text.slice(found, end), unlessBy)) return parseJson(text)
  try {
    const value: unknown = parseExactly(text.slice(0, found + MANAGED_FIELDS.length) + text.slice(end + 1))
    const object = (isEvent ? (value as { object: unknown }).object : value) as KubeObject
    // No server sends an empty list there, so this is the one that was cut, and not a namesake in someone's data.
    if (object.metadata.managedFields?.length === 0) return value
  } catch {}
  return parseJson(text)
}

function isAppliedBy(entries: string, managers: ReadonlySet<string>): boolean {
  for (const manager of managers)
    if (entries.includes(`"manager":${JSON.stringify(manager)},"operation":"Apply"`)) return true
  return false
}

/** The start of a value that a chunk ended in, perhaps inside a character. */
class Remainder {
  private parts: Buffer[] = []
  private size = 0

  constructor(private readonly meter: Meter) {}

  keep(chunk: Buffer, start: number): void {
    if (start === chunk.length) return
    this.parts.push(chunk.subarray(start))
    this.size += chunk.length - start
  }

  /** `beside` is the length of other text that is kept for the same reply. */
  weigh(beside = 0): void {
    this.meter.arriving(this.size + beside, this.parts.length)
  }

  finish(chunk: Buffer, start: number, end: number): string {
    if (this.size === 0 && !this.meter.weighs) return chunk.toString('utf8', start, end)
    const text = this.meter.text(Buffer.concat([...this.parts, chunk.subarray(start, end)]))
    this.parts = []
    this.size = 0
    return text
  }
}

/** Splits a watch into lines. An unfinished last line is dropped. */
export class LineSplitter {
  private readonly remainder: Remainder

  constructor(meter = new ReplyLimit().meter('objects')) {
    this.remainder = new Remainder(meter)
  }

  push(chunk: Buffer): string[] {
    const lines: string[] = []
    let start = 0
    for (let end; (end = chunk.indexOf(NEWLINE, start)) !== -1; start = end + 1) {
      const line = this.remainder.finish(chunk, start, end)
      if (line) lines.push(line)
    }
    this.remainder.keep(chunk, start)
    this.remainder.weigh()
    return lines
  }
}

/** Parses a list item by item, so that no page is ever in memory whole. */
export class ListSplitter {
  private readonly remainder: Remainder
  /** The list so far, with a 0 in the place of each item. */
  private envelope = ''
  private depth = 0
  private inItems = false
  private inString = false
  /** 1 when the last chunk ended between a backslash and what it escapes. */
  private skip = 0
  /** What seems to stand between two items, such as `},{"metadata":`. Null once that has proved wrong. */
  private seam: Buffer | null | undefined

  constructor(
    private readonly parse = parseJson,
    private readonly meter = new ReplyLimit().meter('objects'),
  ) {
    this.remainder = new Remainder(meter)
  }

  push(chunk: Buffer): unknown[] {
    const items: unknown[] = []
    let start = 0
    for (let at = this.skip; (at = this.nextEdge(chunk, at)) !== -1; at++) {
      if (this.depth === ITEM_DEPTH) {
        items.push(this.parse(this.remainder.finish(chunk, start, at + 1)))
        start = at + 1
      } else {
        this.envelope += `${chunk.toString('latin1', start, at)}0`
        start = this.takeGuessedItem(chunk, at, items)
        at = Math.max(at, start - 1)
      }
    }
    if (this.inItems && this.depth > ITEM_DEPTH) this.remainder.keep(chunk, start)
    else this.envelope += chunk.toString('latin1', start)
    this.remainder.weigh(this.envelope.length)
    return items
  }

  /** Parses what surrounds the items. Throws unless the list was whole. */
  end(): unknown {
    return parseJson(this.meter.text(Buffer.from(this.envelope, 'latin1')))
  }

  /**
   * Searching for the seam is far faster than counting brackets, and only a whole item parses, which proves the
   * guess. Returns where the item ends, or `start` to leave it to the count.
   */
  private takeGuessedItem(chunk: Buffer, start: number, items: unknown[]): number {
    if (this.seam === undefined) this.seam = Buffer.from([CLOSE_BRACE, COMMA, ...chunk.subarray(start, start + 12)])
    const end = this.seam ? chunk.indexOf(this.seam, start) + 1 : 0
    if (end === 0) return start
    try {
      items.push(this.parse(this.remainder.finish(chunk, start, end)))
      this.depth = ITEM_DEPTH
      return end
    } catch {
      this.seam = null
      return start
    }
  }

  /** The position of the next bracket that opens or closes an item, or -1. */
  private nextEdge(chunk: Buffer, from: number): number {
    const { length } = chunk
    let { depth, inString } = this
    let edge = -1
    let at = from
    while (at < length && edge === -1) {
      let byte = chunk[at++]
      if (inString) {
        while (byte !== QUOTE && byte !== BACKSLASH && at < length) byte = chunk[at++]
        if (byte === QUOTE) inString = false
        else if (byte === BACKSLASH) at++
      } else if (byte === QUOTE) {
        inString = true
      } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        if (++depth === ITEM_DEPTH) this.inItems = byte === OPEN_BRACKET
        else if (depth === ITEM_DEPTH + 1 && this.inItems) edge = at - 1
      } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
        if (--depth === ITEM_DEPTH && this.inItems) edge = at - 1
      }
    }
    this.depth = depth
    this.inString = inString
    this.skip = at > length ? 1 : 0
    return edge
  }
}
