// Go's quoting of strings and characters. Byte strings in and out.
import { escapeBounded } from '../budget.js'
import { codeOf, decodeExact, encode, hex } from '../values/bytes.js'

const named: Readonly<Record<string, string>> = {
  '\x07': '\\a',
  '\b': '\\b',
  '\f': '\\f',
  '\n': '\\n',
  '\r': '\\r',
  '\t': '\\t',
  '\v': '\\v',
  '\\': '\\\\',
}

const printable = /^[\p{L}\p{M}\p{N}\p{P}\p{S} ]$/u
const needsEscape = /["'\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu
const needsAsciiEscape = /["'\\]|[^ -~]/gu

export function isPrintable(character: string): boolean {
  return printable.test(character)
}

/** For a name in an error message. It may run outside any render, so it is cut short instead of charged for. */
export function quoteName(bytes: string): string {
  return quote(bytes.slice(0, 4096))
}

export function quote(bytes: string, asciiOnly = false, mark = '"'): string {
  const body = escapeBounded(decodeExact(bytes), asciiOnly ? needsAsciiEscape : needsEscape, (character) => {
    if (character === '"' || character === "'") return character === mark ? `\\${mark}` : character
    const code = codeOf(character)
    if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) return named[character] ?? `\\x${hex(code & 0xff, 2)}`
    return code > 0xffff ? `\\U${hex(code, 8)}` : `\\u${hex(code, 4)}`
  })
  return mark + encode(body) + mark
}

export function canBackquote(bytes: string): boolean {
  return !/[^\t -~\x80-\u{10ffff}]|[`\ufeff\p{Cs}]/u.test(decodeExact(bytes))
}

/** `U+0041 'A'`, as `%#U` prints it. */
export function describeCharacter(character: string): string {
  const name = `U+${hex(codeOf(character), 4).toUpperCase()}`
  return isPrintable(character) ? `${name} '${encode(character)}'` : name
}
