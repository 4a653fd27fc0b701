// Go's rules for reading numbers from text. `undefined` means bad syntax or out of range.
import { wrap64 } from './value.js'

/** Long enough for any 64-bit number in binary, and short enough that BigInt is quick. */
const mostDigits = 64

const digitPatterns: Readonly<Record<string, RegExp>> = {
  '': /^\d+$/,
  '0b': /^[01]+$/,
  '0o': /^[0-7]+$/,
  '0x': /^[\da-f]+$/i,
}

/** Digits alone, in the base that `prefix` names. */
export function parseDigits(digits: string, prefix: '' | '0b' | '0o' | '0x' = ''): bigint | undefined {
  if (!digitPatterns[prefix]?.test(digits)) return undefined
  const significant = digits.replace(/^0+(?=.)/, '')
  return significant.length > mostDigits ? 2n ** 70n : BigInt(prefix + significant)
}

function withoutUnderscores(text: string): string | undefined {
  if (!text.includes('_')) return text
  const misplaced = /^0x/i.test(text) ? /(?<![\da-f]|^0x)_|_(?![\da-f])/i : /(?<!\d|^0[bo])_|_(?!\d)/i
  return misplaced.test(text) ? undefined : text.replaceAll('_', '')
}

export function splitSign(text: string): [isNegative: boolean, rest: string] {
  return [text.startsWith('-'), /^[+-]/.test(text) ? text.slice(1) : text]
}

/** An integer literal of any size, with its base prefix and underscores. */
export function parseIntegerLiteral(text: string): bigint | undefined {
  const [isNegative, rest] = splitSign(text)
  const plain = withoutUnderscores(rest)?.toLowerCase()
  if (plain === undefined) return undefined
  const prefix = (['0b', '0o', '0x'] as const).find((candidate) => plain.startsWith(candidate))
  const value = prefix ? parseDigits(plain.slice(2), prefix) : parseDigits(plain, plain.startsWith('0') ? '0o' : '')
  return value !== undefined && isNegative ? -value : value
}

export function ifInt64(value: bigint | undefined): bigint | undefined {
  return value !== undefined && wrap64(value) === value ? value : undefined
}

export function parseFloat64(text: string): number | undefined {
  if (/^nan$/i.test(text)) return NaN
  const [isNegative, rest] = splitSign(text)
  if (/^inf(inity)?$/i.test(rest)) return isNegative ? -Infinity : Infinity
  const plain = withoutUnderscores(rest) ?? ''
  const value = /^(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(plain) ? Number(plain) : parseHexFloat(plain)
  if (value === undefined || !Number.isFinite(value)) return undefined
  return isNegative ? -value : value
}

function parseHexFloat(text: string): number | undefined {
  const [, whole = '', fraction = '', power] = /^0x([\da-f]*)(?:\.([\da-f]*))?p([+-]?\d+)$/i.exec(text) ?? []
  if (!whole && !fraction) return undefined
  const digits = (whole + fraction).replace(/^0+/, '')
  if (!digits) return 0
  const kept = digits.slice(0, 32)
  const exponent = Number(power) + 4 * (digits.length - kept.length - fraction.length)
  // Two halves, because the power alone may be out of range when the product is not.
  const half = Math.trunc(exponent / 2)
  return Number(BigInt(`0x${kept}`)) * 2 ** half * 2 ** (exponent - half)
}
