import { activeBudget } from '../budget.js'
import { attempt } from '../errors.js'
import { Duration, hour, minute, parseDuration, second } from '../time/duration.js'
import { parseTime } from '../time/parse.js'
import { Time } from '../time/time.js'
import { loadZone, localZone, utc } from '../time/zone.js'
import { type Functions, fn } from '../values/signature.js'
import { Int, type Value, wrap64 } from '../values/value.js'
import { atoi } from './numbers.js'

function now(): Time {
  return Time.fromMilliseconds(activeBudget().now())
}

/** A time, or seconds since 1970. Sprig takes anything else, a float or a string too, to mean now. */
function timeOf(value: Value): Time {
  if (value instanceof Time) return value
  const seconds = value instanceof Int && value.type === 'int' ? value.value : value
  return typeof seconds === 'bigint' ? new Time(seconds * second, utc) : now()
}

function format(layout: string, date: Value, zone = 'Local'): string {
  return timeOf(date)
    .in(loadZone(zone) ?? utc)
    .format(layout)
}

function durationOrZero(text: string): bigint {
  return attempt(
    () => parseDuration(text),
    () => 0n,
  )
}

function duration(value: Value): string {
  const seconds = typeof value === 'string' ? atoi(value) : typeof value === 'bigint' ? value : 0n
  return new Duration(wrap64(seconds * second)).describe()
}

const day = 24n * hour
const roughUnits = Object.entries({ y: 365n * day, mo: 30n * day, d: day, h: hour, m: minute, s: second })

function durationRound(value: Value): string {
  const span =
    value instanceof Time ? now().since(value).value : typeof value === 'string' ? durationOrZero(value) : value
  const { magnitude } = new Duration(typeof span === 'bigint' ? span : 0n)
  const unit = roughUnits.find(([, size]) => magnitude > size)
  return unit ? `${magnitude / unit[1]}${unit[0]}` : '0s'
}

const dateInZone = fn(['string', 'any', 'string'], format)
const dateModify = fn(['string', 'time.Time'], (change, time) => (time as Time).add(durationOrZero(change)))
const mustDateModify = fn(['string', 'time.Time'], (change, time) => (time as Time).add(parseDuration(change)))

export const dateFunctions: Functions = {
  now: fn([], now),
  ago: fn(['any'], (date) => now().since(timeOf(date)).round(second).describe()),
  date: fn(['string', 'any'], format),
  dateInZone,
  date_in_zone: dateInZone,
  htmlDate: fn(['any'], (date) => format('2006-01-02', date)),
  htmlDateInZone: fn(['any', 'string'], (date, zone) => format('2006-01-02', date, zone)),
  dateModify,
  date_modify: dateModify,
  mustDateModify,
  must_date_modify: mustDateModify,
  duration: fn(['any'], duration),
  durationRound: fn(['any'], durationRound),
  toDate: fn(['string', 'string'], (layout, text) =>
    attempt(
      () => parseTime(layout, text, localZone()),
      () => Time.zero,
    ),
  ),
  mustToDate: fn(['string', 'string'], (layout, text) => parseTime(layout, text, localZone())),
  unixEpoch: fn(['time.Time'], (time) => String((time as Time).seconds)),
}
