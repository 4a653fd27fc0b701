// What each printf verb and flag does to one number or string. `undefined` means that the verb does not apply.
import { checkBytes } from '../budget.js'
import { characterOf, encode, leadingRunes, runeCount, toBuffer } from '../values/bytes.js'
import { formatMagnitude, isNegative } from './float.js'
import { canBackquote, isPrintable, quote } from './quote.js'

export interface Directive {
  readonly verb: string
  readonly width?: number | undefined
  readonly precision?: number | undefined
  readonly plus?: boolean
  readonly minus?: boolean
  readonly sharp?: boolean
  readonly space?: boolean
  readonly zero?: boolean
  /** `%#v` */
  readonly goSyntax?: boolean
  /** `%+v` */
  readonly fieldNames?: boolean
  /** Within the report of a bad verb, where `String` methods are not used. */
  readonly isRaw?: boolean
}

export function pad(bytes: string, directive: Directive, mayUseZeros = true): string {
  if (!directive.width) return bytes
  const missing = Math.max(directive.width - runeCount(bytes), 0)
  if (directive.minus) return bytes + ' '.repeat(missing)
  return (directive.zero && mayUseZeros ? '0' : ' ').repeat(missing) + bytes
}

function signOf(negative: boolean, { plus, space }: Directive): string {
  return negative ? '-' : plus ? '+' : space ? ' ' : ''
}

const radixes: Readonly<Record<string, number>> = { v: 10, d: 10, b: 2, o: 8, O: 8, x: 16, X: 16 }

export function formatInteger(value: bigint, directive: Directive): string | undefined {
  const { verb, precision, sharp } = directive
  if (verb === 'c') return pad(encode(characterOf(Number(value))), directive)
  if (verb === 'q') return pad(quote(encode(characterOf(Number(value))), directive.plus, "'"), directive)
  if (verb === 'U') return pad(codePoint(value, directive), directive, false)
  const radix = radixes[verb]
  if (!radix) return undefined
  if (precision === 0 && value === 0n) return pad('', directive, false)
  const sign = signOf(value < 0n, directive)
  const zeroWidth = directive.zero && !directive.minus ? (directive.width ?? 0) - sign.length : 0
  let digits = (value < 0n ? -value : value).toString(radix).padStart(precision ?? zeroWidth, '0')
  if (sharp && radix === 8 && !digits.startsWith('0')) digits = `0${digits}`
  if (sharp && (radix === 2 || radix === 16)) digits = `0${verb}${digits}`
  if (verb === 'O') digits = `0o${digits}`
  return pad(sign + (verb === 'X' ? digits.toUpperCase() : digits), directive, false)
}

function codePoint(value: bigint, { precision = 0, sharp }: Directive): string {
  const digits = BigInt.asUintN(64, value).toString(16).toUpperCase()
  const name = `U+${digits.padStart(Math.max(precision, 4), '0')}`
  const character = sharp && value >= 0n && value <= 0x10ffffn ? String.fromCodePoint(Number(value)) : ''
  return isPrintable(character) ? `${name} '${encode(character)}'` : name
}

export function formatFloat(value: number, directive: Directive): string | undefined {
  const { verb } = directive
  if (!'vbeEfFgGxX'.includes(verb)) return undefined
  const sign = signOf(isNegative(value), directive)
  if (Number.isNaN(value)) return pad(`${sign}NaN`, directive, false)
  if (!Number.isFinite(value)) return pad(`${sign || '+'}Inf`, directive, false)
  const style = verb === 'v' ? 'g' : verb.toLowerCase()
  const precision = directive.precision ?? (style === 'e' || style === 'f' ? 6 : undefined)
  let text = formatMagnitude(value, style, precision)
  if (directive.sharp && style !== 'b') text = withPoint(text, style === 'g' || verb === 'x' ? (precision ?? 6) : 0)
  if ('EGX'.includes(verb)) text = text.toUpperCase()
  if (directive.zero && !directive.minus) text = text.padStart((directive.width ?? 0) - sign.length, '0')
  return pad(sign + text, directive, false)
}

/** The `#` flag: always a decimal point, and zeros up to `significant` digits. */
function withPoint(text: string, significant: number): string {
  const exponentAt = text.indexOf(text.startsWith('0x') ? 'p' : 'e')
  const mantissa = exponentAt < 0 ? text : text.slice(0, exponentAt)
  const present = mantissa === '0' ? 1 : mantissa.replace('.', '').replace(/^0+/, '').length
  const zeros = '0'.repeat(Math.max(significant - present, 0))
  return mantissa + (mantissa.includes('.') ? '' : '.') + zeros + text.slice(mantissa.length)
}

export function formatString(bytes: string, directive: Directive): string | undefined {
  const { verb, precision } = directive
  if (verb === 'x' || verb === 'X') return pad(hexDump(bytes.slice(0, precision), directive), directive)
  if (verb !== 'v' && verb !== 's' && verb !== 'q') return undefined
  const shown = precision === undefined ? bytes : leadingRunes(bytes, precision)
  if (verb !== 'q' && !(verb === 'v' && directive.goSyntax)) return pad(shown, directive)
  return pad(directive.sharp && canBackquote(shown) ? `\`${shown}\`` : quote(shown, directive.plus), directive)
}

function hexDump(bytes: string, { verb, sharp, space }: Directive): string {
  checkBytes(bytes.length * (space ? (sharp ? 5 : 3) : 2) - 1)
  const prefix = sharp && bytes ? '0x' : ''
  const digits = toBuffer(bytes).toString('hex')
  const text = prefix + (space ? digits.replace(/..(?!$)/g, `$& ${prefix}`) : digits)
  return verb === 'X' ? text.toUpperCase() : text
}
