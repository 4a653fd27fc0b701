import { allocate, checkItems, joinBounded, sizes, spend } from '../budget.js'
import { fail } from '../errors.js'
import { show } from '../format/print.js'
import { toFloat, toInteger } from '../values/convert.js'
import { ifInt64, parseDigits, splitSign } from '../values/numerals.js'
import { type Functions, fn, variadic } from '../values/signature.js'
import { type Callable, List, type Value, int, wrap64 } from '../values/value.js'
import { add, calculate, divide, multiply, subtract } from './decimal.js'

/** Digits with an optional sign and no prefix; `undefined` for anything else. */
function parseSigned(text: string, base: '' | '0o' = ''): bigint | undefined {
  const [isNegative, digits] = splitSign(text)
  const value = parseDigits(digits, base)
  return value !== undefined && isNegative ? -value : value
}

/** Go's `Atoi` with its error ignored: 0 for bad syntax, but the nearest int64 if the digits overflow first. */
export function atoi(text: string): bigint {
  const leading = parseSigned(/^[+-]?\d*/.exec(text)?.[0] ?? '') ?? 0n
  const value = leading >= 2n ** 64n || leading <= -(2n ** 64n) ? leading : (parseSigned(text) ?? 0n)
  return ifInt64(value) ?? (value < 0n ? -(2n ** 63n) : 2n ** 63n - 1n)
}

function binary(operation: (a: bigint, b: bigint) => bigint): Callable {
  return fn(['any', 'any'], (a, b) => wrap64(operation(toInteger(a), toInteger(b))))
}

function folding(operation: (a: bigint, b: bigint) => bigint): Callable {
  return variadic(['any'], 'any', (first, rest) =>
    rest.reduce<bigint>((total, next) => wrap64(operation(total, toInteger(next))), toInteger(first)),
  )
}

/** In Go an infinity beats NaN. */
function extreme(pick: (a: number, b: number) => number, winner: number): Callable {
  return variadic(['any'], 'any', (first, rest) =>
    rest.map(toFloat).reduce((a, b) => (a === winner || b === winner ? winner : pick(a, b)), toFloat(first)),
  )
}

function decimal(operation: typeof add): Callable {
  return variadic(['any'], 'any', (first, rest) => calculate(operation, toFloat(first), rest.map(toFloat)))
}

function divisor(value: bigint): bigint {
  return value === 0n ? fail('runtime error: integer divide by zero') : value
}

/** By repeated squaring, which rounds as Go's `math.Pow` does. */
function powerOfTen(exponent: number): number {
  if (Math.abs(exponent) > 308) return 10 ** exponent
  let result = 1
  for (let rest = Math.abs(exponent), square = 10; rest > 0; rest >>= 1, square *= square)
    if (rest & 1) result *= square
  return exponent < 0 ? 1 / result : result
}

function round(value: Value, places: number, [threshold = 0.5]: number[]): number {
  const scale = powerOfTen(places)
  const scaled = toFloat(value) * scale
  return (scaled % 1 >= threshold ? Math.ceil(scaled) : Math.floor(scaled)) / scale
}

function steps(start: bigint, stop: bigint, step: bigint): bigint[] {
  const isUpward = step > 0n
  if (step === 0n || (isUpward ? stop <= start : stop >= start)) return []
  const count = Number((stop - start + step + (isUpward ? -1n : 1n)) / step)
  checkItems(count)
  spend(count * 2)
  allocate(count * sizes.scalar)
  const values: bigint[] = []
  for (let value = start; values.length < count; value += step) values.push(value)
  return values
}

function intList(values: readonly bigint[]): List {
  return new List(values.map(int), 'int')
}

/** Like the shell's `seq`: LAST, FIRST LAST, or FIRST STEP LAST. */
function sequence(args: readonly bigint[]): string {
  const last = args.at(-1)
  if (last === undefined || args.length > 3) return ''
  const first = args.length > 1 ? (args[0] as bigint) : 1n
  const direction = last < first ? -1n : 1n
  const step = args.length === 3 ? (args[1] as bigint) : direction
  return joinBounded(steps(first, wrap64(last + direction), step).map(String), ' ')
}

const max = folding((a, b) => (b > a ? b : a))

export const numberFunctions: Functions = {
  int: fn(['any'], (value) => int(toInteger(value))),
  int64: fn(['any'], toInteger),
  float64: fn(['any'], toFloat),
  atoi: fn(['string'], (text) => int(atoi(text))),
  toDecimal: fn(['any'], (value) => ifInt64(parseSigned(show(value), '0o')) ?? 0n),
  add: variadic([], 'any', (values) => wrap64(values.reduce<bigint>((sum, value) => sum + toInteger(value), 0n))),
  add1: fn(['any'], (value) => wrap64(toInteger(value) + 1n)),
  sub: binary((a, b) => a - b),
  mul: folding((a, b) => a * b),
  div: binary((a, b) => a / divisor(b)),
  mod: binary((a, b) => a % divisor(b)),
  max,
  biggest: max,
  min: folding((a, b) => (b < a ? b : a)),
  addf: variadic([], 'any', (values) => calculate(add, 0, values.map(toFloat))),
  add1f: fn(['any'], (value) => calculate(add, toFloat(value), [1])),
  subf: decimal(subtract),
  mulf: decimal(multiply),
  divf: decimal(divide),
  maxf: extreme(Math.max, Infinity),
  minf: extreme(Math.min, -Infinity),
  ceil: fn(['any'], (value) => Math.ceil(toFloat(value))),
  floor: fn(['any'], (value) => Math.floor(toFloat(value))),
  round: variadic(['any', 'int'], 'float64', round),
  until: fn(['wideInt'], (count) => intList(steps(0n, count, count < 0n ? -1n : 1n))),
  untilStep: fn(['wideInt', 'wideInt', 'wideInt'], (start, stop, step) => intList(steps(start, stop, step))),
  seq: variadic([], 'wideInt', sequence),
}
