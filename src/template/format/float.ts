// Go's text for a float64. JavaScript's own rounds ties up where Go rounds them to even, and stops at 100 digits.

/** The number 0.`digits` times ten to the `point`. Zero has no digits. */
export interface Digits {
  readonly digits: string
  readonly point: number
}

const view = new DataView(new ArrayBuffer(8))

/** The magnitude as `mantissa` times two to the `exponent`. */
function binaryParts(value: number): { mantissa: bigint; exponent: number } {
  view.setFloat64(0, Math.abs(value))
  const bits = view.getBigUint64(0)
  const biased = Number(bits >> 52n)
  const fraction = BigInt.asUintN(52, bits)
  return biased === 0
    ? { mantissa: fraction, exponent: -1074 }
    : { mantissa: fraction | (1n << 52n), exponent: biased - 1075 }
}

export function shortestDigits(value: number): Digits {
  if (value === 0) return { digits: '', point: 0 }
  const [mantissa = '', exponent] = Math.abs(value).toExponential().split('e')
  return { digits: mantissa.replace('.', ''), point: Number(exponent) + 1 }
}

/** Rounds to as many digits as `keep` asks for, given where the point is. */
function roundedDigits(value: number, keep: (point: number) => number): Digits {
  if (value === 0) return { digits: '', point: 0 }
  const { mantissa, exponent } = binaryParts(value)
  const exact = exponent >= 0 ? mantissa << BigInt(exponent) : mantissa * 5n ** BigInt(-exponent)
  const scale = Math.min(exponent, 0)
  const { length } = exact.toString()
  const dropped = Math.max(length - keep(length + scale), 0)
  const rounded = divideToEven(exact, 10n ** BigInt(dropped))
  if (rounded === 0n) return { digits: '', point: 0 }
  const text = rounded.toString()
  return { digits: text.replace(/0+$/, ''), point: text.length + dropped + scale }
}

function divideToEven(value: bigint, unit: bigint): bigint {
  const quotient = value / unit
  const twiceRest = (value % unit) * 2n
  return twiceRest > unit || (twiceRest === unit && quotient % 2n === 1n) ? quotient + 1n : quotient
}

function signedExponent(exponent: number, width: number): string {
  return (exponent < 0 ? '-' : '+') + String(Math.abs(exponent)).padStart(width, '0')
}

function scientific({ digits, point }: Digits, decimals = digits.length - 1): string {
  const fraction = decimals > 0 ? `.${digits.slice(1).padEnd(decimals, '0')}` : ''
  return `${digits[0] ?? '0'}${fraction}e${signedExponent(digits ? point - 1 : 0, 2)}`
}

function fixed({ digits, point }: Digits, decimals = digits.length - point): string {
  const whole = point > 0 ? digits.slice(0, point).padEnd(point, '0') : '0'
  const fraction = point >= 0 ? digits.slice(point) : '0'.repeat(-point) + digits
  return decimals > 0 ? `${whole}.${fraction.padEnd(decimals, '0')}` : whole
}

function general(value: number, precision: number | undefined): string {
  const significant = precision === undefined ? undefined : Math.max(precision, 1)
  const rounded = significant === undefined ? shortestDigits(value) : roundedDigits(value, () => significant)
  const exponent = rounded.point - 1
  return exponent < -4 || exponent >= (significant ?? 6) ? scientific(rounded) : fixed(rounded)
}

function hexadecimal(value: number, precision: number | undefined): string {
  let { mantissa, exponent } = binaryParts(value)
  const shift = 53 - mantissa.toString(2).length
  mantissa <<= BigInt(shift)
  exponent = value === 0 ? 0 : exponent + 52 - shift
  const places = Math.min(precision ?? 13, 13)
  const text = divideToEven(mantissa, 16n ** BigInt(13 - places)).toString(16)
  if (text.startsWith('2')) exponent++
  const fraction = precision === undefined ? text.slice(1).replace(/0+$/, '') : text.slice(1).padEnd(precision, '0')
  return `0x${value === 0 ? 0 : 1}${fraction && '.'}${fraction}p${signedExponent(exponent, 2)}`
}

/** A finite value without its sign, for one of the verbs `b e f g x`. No precision means the fewest exact digits. */
export function formatMagnitude(value: number, verb: string, precision?: number): string {
  if (verb === 'g') return general(value, precision)
  if (verb === 'x') return hexadecimal(value, precision)
  if (verb === 'b') {
    const { mantissa, exponent } = binaryParts(value)
    return `${mantissa}p${signedExponent(exponent, 1)}`
  }
  const layout = verb === 'e' ? scientific : fixed
  if (precision === undefined) return layout(shortestDigits(value))
  const keep = (point: number): number => precision + (verb === 'e' ? 1 : point)
  return layout(roundedDigits(value, keep), precision)
}

export function isNegative(value: number): boolean {
  return value < 0 || Object.is(value, -0)
}
