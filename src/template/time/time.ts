import { fail } from '../errors.js'
import { fn, methodFrom } from '../values/signature.js'
import { type Callable, Int, Struct, int, wrap64 } from '../values/value.js'
import { civilOf, dayNames, floorDivide, monthNames, secondsOf } from './calendar.js'
import { Duration, second } from './duration.js'
import { type Reading, formatLayout } from './layout.js'
import { type Zone, localZone, utc } from './zone.js'

/** The start of the year 1, which is Go's zero time. */
const origin = -62_135_596_800n * second

/** Go's `time.Time`. */
export class Time extends Struct {
  static readonly zero = new Time(origin, utc)

  constructor(
    /** Since 1970. */
    readonly nanoseconds: bigint,
    readonly zone: Zone,
  ) {
    super('time.Time')
  }

  static fromMilliseconds(milliseconds: number): Time {
    return new Time(BigInt(Math.trunc(milliseconds)) * 1_000_000n, localZone())
  }

  get seconds(): bigint {
    return floorDivide(this.nanoseconds, second)
  }

  get milliseconds(): number {
    return Number(floorDivide(this.nanoseconds, 1_000_000n))
  }

  read(): Reading {
    const { seconds, zone } = this
    const offset = zone.offsetAt(seconds)
    const nanosecond = Number(this.nanoseconds - seconds * second)
    const abbreviation = (): string => zone.abbreviationAt(seconds)
    return { ...civilOf(seconds + BigInt(offset)), nanosecond, offset, abbreviation }
  }

  format(layout: string): string {
    return formatLayout(layout, this.read())
  }

  add(nanoseconds: bigint): Time {
    return new Time(this.nanoseconds + nanoseconds, this.zone)
  }

  in(zone: Zone): Time {
    return new Time(this.nanoseconds, zone)
  }

  since(earlier: Time): Duration {
    return Duration.saturating(this.nanoseconds - earlier.nanoseconds)
  }

  override describe(): string {
    return this.format('2006-01-02 15:04:05.999999999 -0700 MST')
  }

  override jsonText(): string {
    const { year } = this.read()
    if (year >= 0 && year <= 9999) return this.format('2006-01-02T15:04:05.999999999Z07:00')
    return fail('json: error calling MarshalJSON for type time.Time: Time.MarshalJSON: year outside of range [0,9999]')
  }

  override method(name: string): Callable | undefined {
    return methodFrom(methods, this, name)
  }
}

/** A `time.Month` or `time.Weekday`: a number that prints as a name. */
class CalendarName extends Int {
  override get kind(): string {
    return 'int'
  }

  override withValue(value: bigint): Int {
    return new CalendarName(value, this.type)
  }

  override describe(): string {
    const index = Number(this.value)
    return (this.type === 'time.Month' ? monthNames[index - 1] : dayNames[index]) ?? `%!Month(${index})`
  }

  override method(name: string): Callable | undefined {
    return name === 'String' ? fn([], () => this.describe()) : undefined
  }
}

type Method = (time: Time) => Callable

function part(name: Exclude<keyof Reading, 'abbreviation'>): Method {
  return (time) => fn([], () => int(time.read()[name]))
}

function comparison(answer: (sign: number) => boolean | Int): Method {
  return (time) => fn(['time.Time'], (other) => answer(Math.sign(Number(time.since(other as Time).value))))
}

function unixIn(unit: bigint): Method {
  return (time) => fn([], () => wrap64(floorDivide(time.nanoseconds, unit)))
}

function rounding(isToNearest: boolean): Method {
  return (time) =>
    fn(['time.Duration'], ({ value: unit }) => {
      if (unit <= 0n) return time
      const shifted = time.nanoseconds - origin + (isToNearest ? unit / 2n : 0n)
      return new Time(origin + floorDivide(shifted, unit) * unit, time.zone)
    })
}

function addDate(time: Time, years: number, months: number, days: number): Time {
  const now = time.read()
  const wall = secondsOf({ ...now, year: now.year + years, month: now.month + months, day: now.day + days })
  return new Time(wrap64(time.zone.instantOf(wall)) * second + BigInt(now.nanosecond), time.zone)
}

const methods: Record<string, Method> = {
  String: (time) => fn([], () => time.describe()),
  Format: (time) => fn(['string'], (layout) => time.format(layout)),
  Year: part('year'),
  YearDay: part('yearDay'),
  Day: part('day'),
  Hour: part('hour'),
  Minute: part('minute'),
  Second: part('second'),
  Nanosecond: part('nanosecond'),
  Month: (time) => fn([], () => new CalendarName(BigInt(time.read().month), 'time.Month')),
  Weekday: (time) => fn([], () => new CalendarName(BigInt(time.read().weekday), 'time.Weekday')),
  Unix: unixIn(second),
  UnixMilli: unixIn(1_000_000n),
  UnixMicro: unixIn(1000n),
  UnixNano: unixIn(1n),
  IsZero: (time) => fn([], () => time.nanoseconds === origin),
  Before: comparison((sign) => sign < 0),
  After: comparison((sign) => sign > 0),
  Equal: comparison((sign) => sign === 0),
  Compare: comparison(int),
  Add: (time) => fn(['time.Duration'], ({ value }) => time.add(value)),
  AddDate: (time) => fn(['int', 'int', 'int'], (years, months, days) => addDate(time, years, months, days)),
  Sub: (time) => fn(['time.Time'], (other) => time.since(other as Time)),
  Round: rounding(true),
  Truncate: rounding(false),
  UTC: (time) => fn([], () => time.in(utc)),
  Local: (time) => fn([], () => time.in(localZone())),
  In: (time) => fn(['*time.Location'], (zone) => time.in(zone as Zone)),
  Location: (time) => fn([], () => time.zone),
}
