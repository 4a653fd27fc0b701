// Sprig's float arithmetic is done in decimal, so that `addf 0.1 0.2` is 0.3.
import { spend } from '../budget.js'
import { fail } from '../errors.js'
import { shortestDigits } from '../format/float.js'
import { show } from '../format/print.js'

/** `units` times ten to the `exponent`. */
interface Decimal {
  readonly units: bigint
  readonly exponent: number
}

type Operation = (a: Decimal, b: Decimal) => Decimal

const quotientPlaces = 16

function decimalOf(value: number): Decimal {
  if (!Number.isFinite(value)) fail(`Cannot create a Decimal from ${show(value)}`)
  const { digits, point } = shortestDigits(value)
  return { units: BigInt(digits) * (value < 0 ? -1n : 1n), exponent: point - digits.length }
}

function unitsAt({ units, exponent }: Decimal, lower: number): bigint {
  spend(exponent - lower)
  return units * 10n ** BigInt(exponent - lower)
}

export const add: Operation = (a, b) => {
  const exponent = Math.min(a.exponent, b.exponent)
  return { units: unitsAt(a, exponent) + unitsAt(b, exponent), exponent }
}

export const subtract: Operation = (a, b) => add(a, { ...b, units: -b.units })

export const multiply: Operation = (a, b) => ({ units: a.units * b.units, exponent: a.exponent + b.exponent })

/** Rounds half away from zero. */
export const divide: Operation = (a, b) => {
  if (b.units === 0n) fail('decimal division by 0')
  const scaled = { ...a, exponent: a.exponent + quotientPlaces }
  const exponent = Math.min(scaled.exponent, b.exponent)
  const doubled = (2n * unitsAt(scaled, exponent)) / unitsAt(b, exponent)
  return { units: (doubled + (doubled < 0n ? -1n : 1n)) / 2n, exponent: -quotientPlaces }
}

export function calculate(operation: Operation, first: number, rest: readonly number[]): number {
  // The digits can grow with every operand.
  spend(rest.length ** 2)
  const { units, exponent } = rest.reduce((total, next) => operation(total, decimalOf(next)), decimalOf(first))
  return Number(`${units}e${exponent}`)
}
