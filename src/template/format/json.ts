// JSON as Go's encoding/json writes it.
import { checkBytes, escapeBounded, mapJoin, visit } from '../budget.js'
import { fail } from '../errors.js'
import { decodeExact, encode, hex } from '../values/bytes.js'
import { Dict, Int, List, Struct, type Value, isNothing, typeOf } from '../values/value.js'
import { show } from './print.js'

export interface JsonStyle {
  readonly escapesHtml: boolean
  readonly isIndented: boolean
}

const special = /["\\\u2028\u2029\p{Cs}]|[^ -\u{10ffff}]/gu
const specialOrHtml = /["\\<>&\u2028\u2029\p{Cs}]|[^ -\u{10ffff}]/gu

function escapeCharacter(character: string): string {
  const code = character.charCodeAt(0)
  if (code < 0x20 || character === '"' || character === '\\') return JSON.stringify(character).slice(1, -1)
  return `\\u${hex(code >= 0xd800 ? 0xfffd : code, 4)}`
}

function writeString(bytes: string, style: JsonStyle): string {
  const text = escapeBounded(decodeExact(bytes), style.escapesHtml ? specialOrHtml : special, escapeCharacter)
  checkBytes(text.length)
  return `"${encode(text)}"`
}

export function writeJson(value: Value, style: JsonStyle, depth = 0): string {
  visit(depth)
  if (isNothing(value)) return 'null'
  if (typeof value === 'string') return writeString(value, style)
  if (typeof value === 'number' && !Number.isFinite(value)) fail(`json: unsupported value: ${show(value)}`)
  if (typeof value !== 'object') return Object.is(value, -0) ? '-0' : String(value)
  if (value instanceof Int) return String(value.value)
  if ((value instanceof List || value instanceof Dict) && value.isNil) return 'null'

  const enclose = <T>(brackets: string, items: readonly T[], write: (item: T) => string): string => {
    if (items.length === 0) return brackets
    const outer = style.isIndented ? `\n${'  '.repeat(depth)}` : ''
    const inner = outer && `${outer}  `
    return brackets.charAt(0) + inner + mapJoin(items, `,${inner}`, write) + outer + brackets.charAt(1)
  }
  const object = (keys: readonly string[], entries: ReadonlyMap<string, Value>): string =>
    enclose('{}', keys, (key) => {
      return `${writeString(key, style)}:${style.isIndented ? ' ' : ''}${writeJson(entries.get(key), style, depth + 1)}`
    })

  if (value instanceof List) return enclose('[]', value.items, (item) => writeJson(item, style, depth + 1))
  if (value instanceof Dict) return object(value.sortedKeys(), value.entries)
  if (!(value instanceof Struct)) fail(`json: unsupported type: ${typeOf(value)}`)
  const text = value.jsonText()
  return text === undefined ? object([...value.fields.keys()], value.fields) : writeString(text, style)
}
