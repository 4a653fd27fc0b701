// JSON as Go's encoding/json reads it: every number is a float64, and errors name the character.
import { visit } from '../budget.js'
import { fail } from '../errors.js'
import { quote } from '../format/quote.js'
import { decode, encode } from './bytes.js'
import { Dict, List, type Value } from './value.js'

export interface JsonResult {
  readonly value: Value
  /** A number was out of range. Go reads the rest, and leaves nil in its place. */
  readonly error: string | undefined
}

const words = new Map<string | undefined, Value>([
  ['t', true],
  ['f', false],
  ['n', null],
])

export function readJson(bytes: string): JsonResult {
  const reader = new JsonReader(bytes)
  const value = reader.document()
  return { value, error: reader.overflow }
}

class JsonReader {
  overflow: string | undefined
  private at = 0

  constructor(private readonly text: string) {}

  document(): Value {
    const value = this.value(0)
    return this.peek() === undefined ? value : this.unexpected('after top-level value')
  }

  private take(pattern: RegExp): string {
    pattern.lastIndex = this.at
    const start = this.at
    if (pattern.test(this.text)) this.at = pattern.lastIndex
    return this.text.slice(start, this.at)
  }

  private peek(): string | undefined {
    if (this.text.charCodeAt(this.at) <= 32) this.take(/[ \t\r\n]+/y)
    return this.text[this.at]
  }

  private skip(character: string): boolean {
    if (this.peek() !== character) return false
    this.at++
    return true
  }

  /** Where the text ends inside a token, Go reports a space. */
  private unexpected(place: string, atEnd?: ' '): never {
    const character = this.text[this.at] ?? atEnd ?? fail('unexpected end of JSON input')
    fail(`invalid character ${quote(encode(character), false, "'")} ${place}`)
  }

  private value(depth: number): Value {
    visit(depth)
    if (this.skip('{')) return this.object(depth)
    if (this.skip('[')) return this.array(depth)
    const first = this.peek()
    if (first === '"') return this.string()
    if (first && '-0123456789'.includes(first)) return this.number()
    if (!words.has(first)) this.unexpected('looking for beginning of value')
    const word = JSON.stringify(words.get(first))
    for (const letter of word) {
      if (this.text[this.at] !== letter) this.unexpected(`in literal ${word} (expecting '${letter}')`, ' ')
      this.at++
    }
    return words.get(first)
  }

  private object(depth: number): Dict {
    const entries = new Map<string, Value>()
    if (this.skip('}')) return new Dict(entries)
    do {
      if (this.peek() !== '"') this.unexpected('looking for beginning of object key string')
      const key = this.string()
      if (!this.skip(':')) this.unexpected('after object key')
      entries.set(key, this.value(depth + 1))
    } while (this.skip(','))
    return this.skip('}') ? new Dict(entries) : this.unexpected('after object key:value pair')
  }

  private array(depth: number): List {
    const items: Value[] = []
    if (this.skip(']')) return new List(items)
    do items.push(this.value(depth + 1))
    while (this.skip(','))
    return this.skip(']') ? new List(items) : this.unexpected('after array element')
  }

  private string(): string {
    const start = this.at++
    for (this.take(/[ !#-[\]-\xff]+/y); this.text[this.at] !== '"'; this.take(/[ !#-[\]-\xff]+/y)) {
      visit(0)
      if (!this.take(/\\/y)) this.unexpected('in string literal')
      const escape = this.take(/["\\/bfnrt]|u[\da-fA-F]{0,4}/y)
      if (!escape) this.unexpected('in string escape code', ' ')
      if (escape.startsWith('u') && escape.length < 5) this.unexpected('in \\u hexadecimal character escape', ' ')
    }
    const text = JSON.parse(decode(this.text.slice(start, ++this.at))) as string
    return encode(text.replace(/\p{Cs}/gu, '\ufffd'))
  }

  private number(): Value {
    const start = this.at
    this.take(/-/y)
    if (!this.take(/0|\d+/y)) this.unexpected('in numeric literal', ' ')
    if (this.take(/\./y) && !this.take(/\d+/y)) this.unexpected('after decimal point in numeric literal', ' ')
    if (this.take(/[eE][+-]?/y) && !this.take(/\d+/y)) this.unexpected('in exponent of numeric literal', ' ')
    const text = this.text.slice(start, this.at)
    if (Number.isFinite(Number(text))) return Number(text)
    this.overflow ??= `json: cannot unmarshal number ${text} into Go value of type float64`
    return null
  }
}
