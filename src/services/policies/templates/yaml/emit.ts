import { YAML_V3 } from '../../../../index.js'

export type Path = readonly (string | number)[]
export type Style = 'double' | 'block' | 'single' | 'plain'

/** Where a string is about to be written. */
export interface Place {
  readonly path: Path
  readonly role: 'key' | 'value' | 'item'
  /** The column of a block's lines. */
  readonly indent: number
}

/** Gives the text to write for a string, or `undefined` to have it written as usual. */
export type StringHook = (text: string, place: Place) => string | undefined

const UNPRINTABLE = /[^\n\t\x20-\x7e\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/
const NEEDS_QUOTES = /^(?:[#,[\]{}&*!|>'"%@` ]|[-?](?: |$)|---|\.\.\.)|:(?: |$)| #| $/
const ESCAPES = new Map(
  Array.from('\0\x07\b\t\n\v\f\r\x1b"\\\x85\u2028\u2029', (char, i) => [char, `\\${'0abtnvfre"\\NLP'[i]}`]),
)
const LONGEST_SIMPLE_KEY = 128

export function styleOf(text: string): Style {
  if (UNPRINTABLE.test(text)) return 'double'
  if (text.includes('\n')) return / (?:\n|$)/.test(text) ? 'double' : 'block'
  if (text.includes('\t') || YAML_V3.resemblesOtherType(text)) return 'double'
  return NEEDS_QUOTES.test(text) ? 'single' : 'plain'
}

function escapeChar(char: string): string {
  const short = ESCAPES.get(char)
  if (short !== undefined || !UNPRINTABLE.test(char)) return short ?? char
  const code = char.codePointAt(0) ?? 0
  const [letter, width] = code > 0xffff ? ['U', 8] : code > 0xff ? ['u', 4] : ['x', 2]
  return `\\${letter}${code.toString(16).toUpperCase().padStart(width, '0')}`
}

export function doubleQuoted(text: string): string {
  return `"${text.replace(/[^ !#-[\]-~]/gu, escapeChar)}"`
}

export function blockHeader(text: string): string {
  const chomping = !text.endsWith('\n') ? '-' : text === '\n' || text.endsWith('\n\n') ? '+' : ''
  return `|${/^[ \n]/.test(text) ? '2' : ''}${chomping}`
}

/** What follows the header, up to but without the last line's newline. */
export function blockLines(text: string, indent: number): string {
  const margin = ' '.repeat(indent)
  const lines = (text.endsWith('\n') ? text.slice(0, -1) : text).split('\n')
  return lines.map((line) => `\n${line && margin}${line}`).join('')
}

function emitString(text: string, indent: number): string {
  const style = styleOf(text)
  if (style === 'block') return blockHeader(text) + blockLines(text, indent)
  if (style === 'single') return `'${text.replaceAll("'", "''")}'`
  return style === 'plain' ? text : doubleQuoted(text)
}

const isDigit = (char: string | undefined): boolean => char !== undefined && char >= '0' && char <= '9'
const isLetter = (char: string): boolean => /\p{L}/u.test(char)
const digitsAt = (text: string, from: number): string => /^\d*/.exec(text.slice(from))?.[0] ?? ''

/** yaml.v3's order of keys, such as `_x`, `B`, `a2`, `a10`. It is the order in which a definition's fields run. */
export function compareKeys(a: string, b: string): number {
  let at = 0
  while (at < a.length && a[at] === b[at]) at++
  const [x, y] = [a[at], b[at]]
  if (x === undefined || y === undefined) return a.length - b.length
  const byChar = x < y ? -1 : 1
  if (isLetter(x) && isLetter(y)) return byChar
  // A letter ends a number, so there it comes first.
  if (isLetter(x) || isLetter(y)) return isLetter(x) === isDigit(a[at - 1]) ? -1 : 1
  let start = at
  while (isDigit(a[start - 1])) start--
  const [m, n] = [digitsAt(a, start), digitsAt(b, start)]
  return Number(m) - Number(n) || m.length - n.length || byChar
}

function entriesOf(value: unknown): [string, unknown][] {
  if (typeof value !== 'object' || value === null || value instanceof Date) return []
  return Object.entries(value)
}

/**
 * Block-style YAML as Go's yaml.v3 writes it at an indent of two, without the final newline. Integers are `bigint`.
 * Unlike there, a string keeps its leading newline.
 */
export function emitYaml(root: unknown, hook?: StringHook): string {
  function scalar(value: unknown, place: Place): string {
    if (typeof value === 'string') return hook?.(value, place) ?? emitString(value, place.indent)
    if (typeof value === 'number') return YAML_V3.formatFloat(value)
    if (typeof value === 'bigint' || typeof value === 'boolean') return String(value)
    if (value instanceof Date) return value.toISOString().replace(/\.?0*Z$/, 'Z')
    return value == null ? 'null' : Array.isArray(value) ? '[]' : '{}'
  }

  function entry(key: string, value: unknown, path: Path, indent: number): string {
    const inner = indent + 2
    const hooked = hook?.(key, { path, role: 'key', indent: inner })
    // Bare, this key would merge another mapping in.
    const name = hooked ?? (key === '<<' ? doubleQuoted(key) : emitString(key, inner))
    if (hooked === undefined && (key.includes('\n') || Buffer.byteLength(key) > LONGEST_SIMPLE_KEY)) {
      return `? ${name}\n${' '.repeat(indent)}: ${node(value, { path, role: 'value', indent: inner })}`
    }
    const gap = entriesOf(value).length > 0 ? `\n${' '.repeat(inner)}` : ' '
    return `${name}:${gap}${node(value, { path, role: 'value', indent: inner })}`
  }

  /** The first line comes without its margin, so that it can follow a dash. */
  function node(value: unknown, place: Place): string {
    const entries = entriesOf(value)
    if (entries.length === 0) return scalar(value, { ...place, indent: place.indent || 2 })
    const { path, indent } = place
    const lines = Array.isArray(value)
      ? value.map((item, i) => `- ${node(item, { path: [...path, i], role: 'item', indent: indent + 2 })}`)
      : entries.sort(([a], [b]) => compareKeys(a, b)).map(([key, item]) => entry(key, item, [...path, key], indent))
    return lines.join(`\n${' '.repeat(indent)}`)
  }

  return node(root, { path: [], role: 'item', indent: 0 })
}
