import { fail } from '../errors.js'
import { quoteName } from '../format/quote.js'
import { codeOf, decode, encode, runeWidth } from '../values/bytes.js'
import { ifInt64, parseFloat64, parseIntegerLiteral } from '../values/numerals.js'
import { Complex, type Value, int } from '../values/value.js'

/** An untyped constant, in each type that can hold it exactly. */
export interface Numeral {
  /** What it is where any type will do; `undefined` if it overflows `int`. */
  readonly natural: Value
  readonly integer: bigint | undefined
  readonly float: number | undefined
}

const simpleEscapes = new Map(Object.entries({ a: 7, b: 8, f: 12, n: 10, r: 13, t: 9, v: 11, '\\': 92 }))
const escapePattern = /\\(?:[0-7]{3}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[^])/g

function escapeValue(escape: string, mark: string): number {
  const letter = escape.charAt(1)
  if (escape.length === 2) return letter === mark ? codeOf(mark) : (simpleEscapes.get(letter) ?? fail('invalid syntax'))
  const isOctal = letter >= '0' && letter <= '7'
  const code = isOctal ? parseInt(escape.slice(1), 8) : parseInt(escape.slice(2), 16)
  if (code > (isOctal ? 0xff : 0x10ffff) || (code >= 0xd800 && code <= 0xdfff)) fail('invalid syntax')
  return code
}

/** A quoted or raw string literal's value, as a byte string. */
export function parseString(text: string): string {
  const body = encode(text.slice(1, -1))
  if (text.startsWith('`')) return body.replaceAll('\r', '')
  return body.replace(escapePattern, (escape) => {
    const character = String.fromCodePoint(escapeValue(escape, '"'))
    return /^\\u/i.test(escape) ? encode(character) : character
  })
}

export function parseCharacter(text: string): Numeral {
  const body = encode(text.slice(1, -1))
  if (!body) fail('invalid syntax')
  const escape = body.startsWith('\\') ? body.match(escapePattern)?.[0] : undefined
  const code = escape ? escapeValue(escape, "'") : codeOf(decode(body))
  if (body.length !== (escape?.length ?? runeWidth(body, 0))) fail(`malformed character constant: ${encode(text)}`)
  return { natural: int(code), integer: BigInt(code), float: code }
}

function wholePart(value: number): bigint | undefined {
  return Number.isInteger(value) ? ifInt64(BigInt(value)) : undefined
}

function complexNumeral(real: number, imaginary: number): Numeral {
  const natural = new Complex(real, imaginary)
  if (imaginary !== 0) return { natural, integer: undefined, float: undefined }
  return { natural, integer: wholePart(real), float: real }
}

function parseComplex(text: string): Numeral {
  const body = text.slice(0, -1)
  const split = body.search(/(?<=[^eEpP]|0[xX][^pP]*[eE])[+-]/)
  if (split < 0) return complexNumeral(0, parseFloat64(body) ?? fail(`illegal number syntax: ${quoteName(text)}`))
  if (split === body.length - 1) fail('syntax error scanning complex number')
  const part = (digits: string): number =>
    parseFloat64(digits) ??
    fail(
      `strconv.ParseFloat: parsing ${quoteName(digits)}: ${Math.abs(Number(digits)) === Infinity ? 'value out of range' : 'invalid syntax'}`,
    )
  return complexNumeral(part(body.slice(0, split)), part(body.slice(split)))
}

export function parseNumber(text: string): Numeral {
  if (text.endsWith('i')) return parseComplex(text)
  const whole = parseIntegerLiteral(text)
  const integer = ifInt64(whole)
  // Go takes a signed hexadecimal integer with an "e" in it for a float.
  const looksLikeFloat = /[.eEpP]/.test(text) && !/^0x[^p]+$/i.test(text)
  if (integer !== undefined) {
    return { natural: looksLikeFloat ? Number(integer) : int(integer), integer, float: Number(integer) }
  }
  if (whole !== undefined && whole < 2n ** 64n && /^\d/.test(text)) {
    return { natural: undefined, integer: undefined, float: Number(whole) }
  }
  const float = parseFloat64(text) ?? fail(`illegal number syntax: ${quoteName(text)}`)
  if (!/[.eEpP]/.test(text)) fail(`integer overflow: ${quoteName(text)}`)
  return { natural: float, integer: wholePart(float), float }
}
