import { checkItems } from '../budget.js'
import { fail } from '../errors.js'
import { type WallClock, civilOf, dayNames, monthNames, secondsOf } from './calendar.js'
import { quoteBytes, second } from './duration.js'
import { splitLayout } from './layout.js'
import { Time } from './time.js'
import { type Zone, fixedZone, utc } from './zone.js'

type Numeric = readonly [field: keyof WallClock | 'yearDay', pattern: RegExp, lowest?: number, highest?: number]

const numerics: Readonly<Record<string, Numeric>> = {
  '2006': ['year', /^\d{4}/],
  '1': ['month', /^\d\d?/, 1, 12],
  '01': ['month', /^\d\d/, 1, 12],
  '2': ['day', /^\d\d?/],
  _2: ['day', /^ ?\d\d?/],
  '02': ['day', /^\d\d/],
  __2: ['yearDay', /^ {0,2}\d{1,3}/],
  '002': ['yearDay', /^\d{3}/],
  '15': ['hour', /^\d\d?/, 0, 23],
  '3': ['hour', /^\d\d?/, 0, 12],
  '03': ['hour', /^\d\d/, 0, 12],
  '4': ['minute', /^\d\d?/, 0, 59],
  '04': ['minute', /^\d\d/, 0, 59],
  '5': ['second', /^\d\d?/, 0, 59],
  '05': ['second', /^\d\d/, 0, 59],
}

const zoneName =
  /^(?:UTC|ChST|MeST|GMT(?:[+-]0*(?:1?\d|2[0-3])(?!\d))?|[+-](?=..)0*(?:1?\d|2[0-3])(?!\d)|(?:[A-Z]{3,4}T|WITA|[A-Z]{3})(?![A-Z]))/

/** Go's `time.ParseInLocation`. */
export function parseTime(layout: string, text: string, zone: Zone): Time {
  checkItems(text.length * 100)
  return new TimeParser(layout, text).parse(zone)
}

class TimeParser {
  private rest: string
  private element = ''
  private readonly found: Partial<WallClock & { yearDay: number }> = {}
  private nanosecond = 0
  private half: string | undefined
  private offset: number | undefined
  private abbreviation = ''
  private isUtc = false

  constructor(
    private readonly layout: string,
    private readonly text: string,
  ) {
    this.rest = text
  }

  parse(zone: Zone): Time {
    const parts = splitLayout(this.layout)
    parts.forEach((part, index) => {
      this.element = part
      if (index % 2 === 0) this.literal(part)
      else this.field(part, parts[index + 2] ?? '')
    })
    if (this.rest) this.reject(`extra text: ${quoteBytes(this.rest)}`)
    return this.place(secondsOf(this.wallClock()), zone)
  }

  private reject(reason: string): never {
    fail(`parsing time ${quoteBytes(this.text)}: ${reason}`)
  }

  private mismatch(): never {
    const [text, layout, rest, element] = [this.text, this.layout, this.rest, this.element].map(quoteBytes)
    fail(`parsing time ${text} as ${layout}: cannot parse ${rest} as ${element}`)
  }

  private take(pattern: RegExp): string {
    const text = pattern.exec(this.rest)?.[0] ?? this.mismatch()
    this.rest = this.rest.slice(text.length)
    return text
  }

  /** A run of spaces matches any other, or the end of the text. */
  private literal(expected: string): void {
    for (const [piece] of expected.matchAll(/ +|[^]/g)) {
      if (piece.startsWith(' ')) this.take(/^(?: +|$)/)
      else if (this.rest.startsWith(piece)) this.rest = this.rest.slice(1)
      else this.mismatch()
    }
  }

  private field(element: string, following: string): void {
    const numeric = numerics[element]
    if (numeric) {
      const [name, pattern, lowest = 0, highest = Infinity] = numeric
      const value = (this.found[name] = Number(this.take(pattern)))
      if (value < lowest || value > highest) this.reject(`${name} out of range`)
      // Seconds may have a fraction that the layout does not mention.
      if (name === 'second' && !/^[.,]/.test(following)) this.fraction('.9')
    } else if (element === '06') {
      const year = Number(this.take(/^[\d+-]\d/))
      this.found.year = year + (year >= 69 ? 1900 : 2000)
    } else if (element.startsWith('Jan')) this.found.month = this.name(monthNames, element === 'Jan') + 1
    else if (element.startsWith('Mon')) this.name(dayNames, element === 'Mon')
    else if (element === 'PM' || element === 'pm') this.half = this.take(element === 'PM' ? /^[AP]M/ : /^[ap]m/)
    else if (element === 'MST') {
      const name = this.take(zoneName)
      if (name === 'UTC') this.isUtc = true
      else this.abbreviation = name
    } else if (/^[.,]/.test(element)) this.fraction(element)
    else this.zoneOffset(element)
  }

  private name(names: readonly string[], isShort: boolean): number {
    const spelled = names.map((name) => (isShort ? name.slice(0, 3) : name).toLowerCase())
    return spelled.indexOf(this.take(new RegExp(`^(?:${spelled.join('|')})`, 'i')).toLowerCase())
  }

  private fraction(element: string): void {
    const text = this.take(element.endsWith('9') ? /^(?:[.,]\d+)?/ : new RegExp(`^[.,]\\d{${element.length - 1}}`))
    if (text) this.nanosecond = Number(text.slice(1, 10).padEnd(9, '0'))
  }

  private zoneOffset(element: string): void {
    if (element.startsWith('Z') && this.rest.startsWith('Z')) {
      this.take(/^Z/)
      this.isUtc = true
      return
    }
    const shape = element.slice(1)
    if (!new RegExp(`^[^]${shape.replace(/\d/g, '[^]')}`).test(this.rest)) this.mismatch()
    // Go reports a part that is too large before a missing sign, or a later part that is no number.
    const parts = [...shape.matchAll(/\d\d/g)].map(({ index }) => this.rest.slice(index + 1, index + 3))
    const bad = parts.findIndex((digits) => !/^\d\d$/.test(digits))
    const [hours = 0, minutes = 0, seconds = 0] = parts.slice(0, bad < 0 ? undefined : bad).map(Number)
    const excess = seconds > 60 ? 'second' : minutes > 60 ? 'minute' : hours > 24 ? 'hour' : undefined
    if (excess) this.reject(`time zone offset ${excess} out of range`)
    const text = this.take(new RegExp(`^[+-]${shape.replace(/\d/g, '\\d')}`))
    this.offset = (text.startsWith('-') ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds) || 0
  }

  private wallClock(): WallClock {
    const { yearDay, ...found } = this.found
    const wall = { year: 0, month: 1, day: 1, hour: 0, minute: 0, second: 0, ...found }
    if (this.half)
      wall.hour = /^p/i.test(this.half)
        ? wall.hour < 12
          ? wall.hour + 12
          : wall.hour
        : wall.hour === 12
          ? 0
          : wall.hour
    if (yearDay === undefined) return civilOf(secondsOf(wall)).day === wall.day ? wall : this.reject('day out of range')
    const counted = civilOf(secondsOf({ ...wall, month: 1, day: yearDay }))
    if (counted.year !== wall.year) this.reject('day-of-year out of range')
    for (const name of ['month', 'day'] as const) {
      if ((found[name] ?? counted[name]) !== counted[name]) this.reject(`day-of-year does not match ${name}`)
    }
    return counted
  }

  private place(wall: bigint, local: Zone): Time {
    const { offset, abbreviation } = this
    const at = (seconds: bigint, zone: Zone): Time => new Time(seconds * second + BigInt(this.nanosecond), zone)
    if (this.isUtc) return at(wall, utc)
    if (offset !== undefined) {
      const instant = wall - BigInt(offset)
      const isLocal = local.offsetAt(instant) === offset && ['', local.abbreviationAt(instant)].includes(abbreviation)
      return at(instant, isLocal ? local : fixedZone(abbreviation, offset))
    }
    const instant = local.instantOf(wall)
    if (!abbreviation) return at(instant, local)
    // The abbreviation may be that of the other half of the year.
    const season = [0n, 120n, -120n]
      .map((days) => instant + days * 86_400n)
      .find((when) => local.abbreviationAt(when) === abbreviation)
    if (season !== undefined) return at(wall - BigInt(local.offsetAt(season)), local)
    return at(wall, fixedZone(abbreviation, abbreviation.startsWith('GMT') ? Number(abbreviation.slice(3)) * 3600 : 0))
  }
}
