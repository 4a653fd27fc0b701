import { allocate, checkBytes, checkItems, joinBounded, mapJoin, sizes, spend } from '../budget.js'
import { fail } from '../errors.js'
import { show } from '../format/print.js'
import { quote } from '../format/quote.js'
import { decodeExact, encode, runeWidth } from '../values/bytes.js'
import { toStrings } from '../values/convert.js'
import { searcher } from '../values/search.js'
import { type Functions, cheap, fn, variadic } from '../values/signature.js'
import { type Callable, Dict, List, type Value, isNothing, stringList } from '../values/value.js'

/** Go's `strings.SplitN`: an empty separator splits between characters, and a negative `most` means all. */
function split(text: string, separator: string, most = -1): string[] {
  const parts: string[] = []
  if (most === 0 || (!text && !separator)) return parts
  const find = searcher(separator)
  let start = 0
  while (parts.length + 1 !== most) {
    const end = separator ? find(text, start) : start + runeWidth(text, start)
    if (end < 0 || end >= text.length) break
    checkItems(parts.push(text.slice(start, end)))
    start = end + separator.length
  }
  spend(parts.length)
  parts.push(text.slice(start))
  return parts
}

function numbered(parts: readonly string[]): Dict {
  // The keys, and the pairs that the map is made from.
  allocate(parts.length * 2 * sizes.scalar)
  return new Dict(new Map(parts.map((part, index) => [`_${index}`, part])), 'string')
}

function replace(old: string, replacement: string, text: string): string {
  return joinBounded(old ? split(text, old) : ['', ...split(text, ''), ''], replacement)
}

function repeat(count: number, text: string): string {
  if (count < 0) fail('strings: negative Repeat count')
  checkBytes(count * text.length)
  return text && text.repeat(count)
}

function indent(spaces: number, text: string): string {
  const margin = repeat(spaces, ' ')
  return margin + replace('\n', `\n${margin}`, text)
}

function trimWhere(bytes: string, isTrimmed: (character: string) => boolean): string {
  const text = decodeExact(bytes)
  let [start, end] = [0, text.length]
  for (const character of text) {
    if (!isTrimmed(character)) break
    checkItems((start += character.length))
  }
  while (end > start) {
    const width = (text.codePointAt(end - 2) ?? 0) > 0xffff ? 2 : 1
    if (!isTrimmed(text.slice(end - width, end))) break
    checkItems(text.length - (end -= width))
  }
  spend((start + text.length - end) / 2)
  return encode(text.slice(start, end))
}

const trimAll = fn(['string', 'string'], (characters, text) => {
  // To Go, every stray byte is the same character.
  checkItems(characters.length)
  const normal = (character: string): string => character.replace(/\p{Cs}/gu, '\ufffd')
  const set = new Set(normal(decodeExact(characters)))
  return trimWhere(text, (character) => set.has(normal(character)))
})

function substring(start: number, end: number, text: string): string {
  const outOfRange = (detail: string): never => fail(`runtime error: slice bounds out of range ${detail}`)
  if (start < 0 && end < 0) outOfRange(`[:${end}]`)
  if (start < 0 && end > text.length) outOfRange(`[:${end}] with length ${text.length}`)
  const stop = end < 0 || end > text.length ? text.length : end
  return start > stop ? outOfRange(`[${start}:${stop}]`) : text.slice(Math.max(start, 0), stop)
}

/** At most `width` bytes, showing the text from about `from`, with `...` for what is left out. */
function abbreviate(text: string, from: number, width: number): string {
  if (width < 4 || (from > 0 && width < 7) || text.length <= width) return text
  const room = width - 3
  const start = Math.min(from, text.length - room)
  if (start <= 4) return `${text.slice(0, room)}...`
  return start + room < text.length ? `...${text.slice(start, start + room - 3)}...` : `...${text.slice(-room)}`
}

function wrap(text: string, columns: number, newline: string, splitsWords: boolean): string {
  const width = Math.max(columns, 1)
  const lines: string[] = []
  let start = 0
  while (text.length - start > width) {
    const space = text[start] === ' ' ? 0 : text.slice(start, start + width + 1).lastIndexOf(' ')
    const end = space >= 0 ? start + space : splitsWords ? start + width : text.indexOf(' ', start + width)
    if (end < 0) break
    if (end > start) checkItems(lines.push(text.slice(start, end)))
    start = space < 0 && splitsWords ? end : end + 1
  }
  spend(lines.length)
  lines.push(text.slice(start))
  return joinBounded(lines, newline || '\n')
}

// `nospace` and `initials` take each byte for a Latin-1 character in Sprig, which garbles other text. So do these.
const latin1Spaces = /[\t-\r \x85\xa0]+/g

function withoutSpaces(text: string): string {
  checkItems(text.length / 4)
  const kept = text.replace(latin1Spaces, '')
  return kept.length === text.length ? text : encode(kept)
}

function initials(text: string): string {
  checkItems(text.length / 4)
  return encode(text.replace(/([^\t-\r \x85\xa0])[^\t-\r \x85\xa0]*/g, '$1').replace(latin1Spaces, ''))
}

function spaced(render: (text: string) => string): Callable {
  const isPresent = (value: Value): boolean => !isNothing(value)
  return variadic([], 'any', (values) => mapJoin(values.filter(isPresent), ' ', (value) => render(show(value))))
}

function asStringList(value: Value): List {
  return value instanceof List && value.elementType === 'string' ? value : stringList(toStrings(value))
}

function sortAlpha(value: Value): List {
  if (!(value instanceof List)) return stringList([show(value)])
  // As in Sprig, a list that already holds strings is sorted in place.
  const list = asStringList(value)
  spend(list.items.length * 4)
  ;(list.items as string[]).sort()
  return list
}

export const textFunctions: Functions = {
  hello: fn([], () => 'Hello!'),
  toString: fn(['any'], show),
  toStrings: fn(['any'], asStringList),
  sortAlpha: fn(['any'], sortAlpha),
  join: fn(['string', 'any'], (separator, list) => joinBounded(toStrings(list), separator)),
  split: fn(['string', 'string'], (separator, text) => numbered(split(text, separator))),
  splitn: fn(['string', 'int', 'string'], (separator, most, text) => numbered(split(text, separator, most))),
  splitList: fn(['string', 'string'], (separator, text) => stringList(split(text, separator))),
  cat: spaced((text) => text),
  quote: spaced(quote),
  squote: spaced((text) => `'${text}'`),
  contains: fn(['string', 'string'], (part, text) => searcher(part)(text, 0) >= 0),
  hasPrefix: fn(['string', 'string'], (prefix, text) => text.startsWith(prefix)),
  hasSuffix: fn(['string', 'string'], (suffix, text) => text.endsWith(suffix)),
  plural: cheap(fn(['string', 'string', 'int'], (one, many, count) => (count === 1 ? one : many))),
  repeat: fn(['int', 'string'], repeat),
  replace: fn(['string', 'string', 'string'], replace),
  indent: fn(['int', 'string'], indent),
  nindent: fn(['int', 'string'], (spaces, text) => `\n${indent(spaces, text)}`),
  trim: fn(['string'], (text) => trimWhere(text, (character) => /\p{White_Space}/u.test(character))),
  trimAll,
  trimall: trimAll,
  trimPrefix: fn(['string', 'string'], (prefix, text) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimSuffix: fn(['string', 'string'], (suffix, text) =>
    text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text,
  ),
  trunc: cheap(fn(['int', 'string'], (count, text) => (count < 0 ? text.slice(count) : text.slice(0, count)))),
  substr: cheap(fn(['int', 'int', 'string'], substring)),
  abbrev: fn(['int', 'string'], (width, text) => abbreviate(text, 0, width)),
  abbrevboth: fn(['int', 'int', 'string'], (from, width, text) => abbreviate(text, from, width)),
  wrap: fn(['int', 'string'], (width, text) => wrap(text, width, '\n', false)),
  wrapWith: fn(['int', 'string', 'string'], (width, newline, text) => wrap(text, width, newline, true)),
  nospace: fn(['string'], withoutSpaces),
  initials: fn(['string'], initials),
}
