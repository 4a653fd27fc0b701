// Tools quote, escape, fold and cut what they print. So texts are compared by their letters and digits alone.
import { valuesIn } from './values.js'

/** A run of this many letters and digits from a value is taken for a part of it, wherever it stands. */
export const RUN = 12
/** A value with fewer is too common to look for in running text. */
export const SHORT = 4

/** Searching more would hold up other Apps. */
const MOST_BYTES = 4 << 20
const MOST_VALUES = 300_000
const MOST_SYMBOLS = 1000
/** Past this many characters searched, whatever may be a value counts as one. */
const MOST_SEARCHED = 64 << 20

/** The escapes of JSON, YAML, Go, URLs and HTML. */
export const ESCAPE = /\\{1,8}(?:u[\da-f]{4}|x[\da-f]{2}|[^])|(?:%[\da-f]{2}){1,99}|&(?:#\d{2,3}|amp|lt|gt|quot);/gi

export function unescaped(escape: string): string {
  if (escape.startsWith('%')) return Buffer.from(escape.replaceAll('%', ''), 'hex').toString()
  const [, code] = /^\\+[ux](.+)/i.exec(escape) ?? []
  return code ? String.fromCharCode(parseInt(code, 16)) : ' '
}

export const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []

function hashAt(text: string, start: number): number {
  let hash = 0
  for (let at = start; at < start + RUN; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193)
  return (hash ^ (hash >>> 15)) >>> 0
}

/** The values of some Secrets, ready to be searched for. */
export class KnownValues {
  /** The letters and digits of each. */
  readonly wholes = new Set<string>()
  /** Those that are mostly punctuation, as they are. */
  readonly symbols = new Set<string>()
  readonly #words: string
  readonly #vocabulary = new Set<string>()
  #searched = 0
  readonly #letters: string
  /** One bit for the hash of each run, which spares nearly every search. */
  readonly #filter: Uint8Array

  /** `undefined` if there are too many. `known` are texts that are no secret. */
  static of(contents: readonly Buffer[], known: readonly string[]): KnownValues | undefined {
    if (contents.reduce((sum, { length }) => sum + length, 0) > MOST_BYTES) return undefined
    const values = new Set<string>()
    let count = 0
    for (const content of contents) {
      for (const value of valuesIn(content)) {
        if (++count > MOST_VALUES) return undefined
        if (value && !known.includes(value.replace(/^["'](.*)["']$/, '$1')))
          values.add(value).add(value.replace(ESCAPE, unescaped))
      }
    }
    const found = new KnownValues(values)
    return found.symbols.size > MOST_SYMBOLS ? undefined : found
  }

  private constructor(values: ReadonlySet<string>) {
    const lines: string[] = []
    for (const value of values) {
      const words = wordsOf(value)
      const letters = words.join('')
      const bare = value.replace(/^["'](.*)["']$/, '$1')
      if (letters.length < SHORT && bare.length >= SHORT && /[^\w\s."'-]/.test(bare)) this.symbols.add(bare)
      if (letters.length < 2) continue
      this.wholes.add(letters)
      for (const word of words) this.#vocabulary.add(word)
      lines.push(` ${words.join(' ')} `)
    }
    this.#words = lines.join('\n')
    this.#letters = [...this.wholes].filter(({ length }) => length >= RUN).join('\n')
    this.#filter = new Uint8Array(this.#letters.length * 8 + 1024)
    for (let at = 0; at + RUN <= this.#letters.length; at++) {
      const hash = hashAt(this.#letters, at)
      this.#filter[(hash >>> 3) % this.#filter.length]! |= 1 << (hash & 7)
    }
  }

  hasRun(letters: string, start: number): boolean {
    const hash = hashAt(letters, start)
    const mayHave = (this.#filter[(hash >>> 3) % this.#filter.length] ?? 0) & (1 << (hash & 7))
    return mayHave !== 0 && this.#search(this.#letters, letters.slice(start, start + RUN))
  }

  /** Whether some of these words in a row are a whole value. */
  hasWholeAmong(words: readonly string[]): boolean {
    return words.some((_, start) =>
      words.slice(start).some((_, more) => this.wholes.has(words.slice(start, start + more + 1).join(''))),
    )
  }

  /** Whether a value has these words in a row. If they were cut, the last need only start one. */
  hasWords(words: readonly string[], isCut = false): boolean {
    const mayHave = words.slice(0, isCut ? -1 : undefined).every((word) => this.#vocabulary.has(word))
    return mayHave && this.#search(this.#words, ` ${words.join(' ')}${isCut ? '' : ' '}`)
  }

  #search(text: string, part: string): boolean {
    if (this.#searched > MOST_SEARCHED) return true
    const at = text.indexOf(part)
    this.#searched += at < 0 ? text.length : at
    return at >= 0
  }
}
