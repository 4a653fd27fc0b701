import { checkItems } from '../budget.js'
import { fail } from '../errors.js'
import { hex } from '../values/bytes.js'
import { parseDigits, splitSign } from '../values/numerals.js'
import { fn, methodFrom } from '../values/signature.js'
import { type Callable, Int, wrap64 } from '../values/value.js'

export const second = 1_000_000_000n
export const minute = 60n * second
export const hour = 60n * minute
const longest = 2n ** 63n - 1n

const units = new Map([
  ['ns', 1n],
  ['us', 1000n],
  ['\xc2\xb5s', 1000n],
  ['\xce\xbcs', 1000n],
  ['ms', 1_000_000n],
  ['s', second],
  ['m', minute],
  ['h', hour],
])

/** Go's `time.Duration`: nanoseconds. */
export class Duration extends Int {
  constructor(value: bigint) {
    super(value, 'time.Duration')
  }

  /** A span too long for 64 bits becomes the longest one. */
  static saturating(value: bigint): Duration {
    return new Duration(value > longest ? longest : value < -longest ? -longest - 1n : value)
  }

  override get kind(): string {
    return 'int64'
  }

  override withValue(value: bigint): Int {
    return new Duration(value)
  }

  override method(name: string): Callable | undefined {
    return methodFrom(methods, this, name)
  }

  get magnitude(): bigint {
    return this.value < 0n ? -this.value : this.value
  }

  override describe(): string {
    const size = this.magnitude
    const sign = this.value < 0n ? '-' : ''
    if (size === 0n) return '0s'
    if (size < 1000n) return `${sign}${size}ns`
    if (size < 1_000_000n) return `${sign}${decimal(size, 3)}\xc2\xb5s`
    if (size < second) return `${sign}${decimal(size, 6)}ms`
    const hours = size >= hour ? `${size / hour}h` : ''
    const minutes = size >= minute ? `${(size / minute) % 60n}m` : ''
    return `${sign}${hours}${minutes}${decimal(size % minute, 9)}s`
  }

  /** To the nearest multiple of `unit`, with halves away from zero. */
  round(unit: bigint): Duration {
    if (unit <= 0n) return this
    const size = ((this.magnitude * 2n + unit) / (unit * 2n)) * unit
    return Duration.saturating(this.value < 0n ? -size : size)
  }
}

function decimal(value: bigint, places: number): string {
  const digits = value.toString().padStart(places + 1, '0')
  return `${digits.slice(0, -places)}.${digits.slice(-places)}`.replace(/\.?0*$/, '')
}

function inUnits(unit: bigint): (duration: Duration) => Callable {
  return ({ value }) => fn([], () => Number(value / unit) + Number(value % unit) / Number(unit))
}

const methods: Record<string, (duration: Duration) => Callable> = {
  String: (duration) => fn([], () => duration.describe()),
  Abs: ({ magnitude }) => fn([], () => Duration.saturating(magnitude)),
  Hours: inUnits(hour),
  Minutes: inUnits(minute),
  Seconds: inUnits(second),
  Milliseconds: ({ value }) => fn([], () => value / 1_000_000n),
  Microseconds: ({ value }) => fn([], () => value / 1000n),
  Nanoseconds: ({ value }) => fn([], () => value),
  Round: (duration) => fn(['time.Duration'], (unit) => duration.round(unit.value)),
  Truncate: ({ value }) =>
    fn(['time.Duration'], (unit) => new Duration(unit.value > 0n ? value - (value % unit.value) : value)),
}

/** The time package's own quoting, which writes every byte outside ASCII in hexadecimal. */
export function quoteBytes(bytes: string): string {
  return `"${bytes.replace(/["\\]/g, '\\$&').replace(/[^ -\x7f]/g, (byte) => `\\x${hex(byte.charCodeAt(0), 2)}`)}"`
}

export function parseDuration(text: string): bigint {
  checkItems(text.length * 8)
  const invalid = (): never => fail(`time: invalid duration ${quoteBytes(text)}`)
  const [isNegative, rest] = splitSign(text)
  if (rest === '0') return 0n
  if (!rest) invalid()
  let total = 0n
  for (const [term, whole = '', fraction = '', name = ''] of rest.matchAll(/(\d*)(?:\.(\d*))?([^\d.]*)/g)) {
    if (!term) break
    const count = parseDigits(whole) ?? 0n
    if ((!whole && !fraction) || count > longest + 1n) invalid()
    if (!name) fail(`time: missing unit in duration ${quoteBytes(text)}`)
    const unit = units.get(name) ?? fail(`time: unknown unit ${quoteBytes(name)} in duration ${quoteBytes(text)}`)
    const kept = fraction.slice(0, 18)
    total += count * unit + BigInt(Math.trunc(Number(kept) * (Number(unit) / 10 ** kept.length)))
    if (total > longest + 1n) invalid()
  }
  return isNegative ? wrap64(-total) : total > longest ? invalid() : total
}
