// Go's date layouts, which spell a format by how it would show Mon Jan 2 15:04:05 MST 2006.
import { checkItems, spend } from '../budget.js'
import { type Civil, dayNames, monthNames } from './calendar.js'

const element =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|0[1-6]|002|15|2006|_2(?!006)|__2|[1-5]|PM|pm|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0+|9+)(?!\d))/

/** Literal text at the even positions, and elements at the odd ones. */
export function splitLayout(layout: string): string[] {
  checkItems(layout.length * 100)
  spend(layout.length)
  return layout.split(element)
}

export interface Reading extends Civil {
  readonly nanosecond: number
  readonly offset: number
  abbreviation(): string
}

function padded(value: number, width: number, filler = '0'): string {
  return (value < 0 ? '-' : '') + String(Math.abs(value)).padStart(width, filler)
}

const writers: Readonly<Record<string, (reading: Reading) => string | number | undefined>> = {
  January: ({ month }) => monthNames[month - 1],
  Jan: ({ month }) => monthNames[month - 1]?.slice(0, 3),
  Monday: ({ weekday }) => dayNames[weekday],
  Mon: ({ weekday }) => dayNames[weekday]?.slice(0, 3),
  MST: (reading) => reading.abbreviation() || writeOffset('-0700', reading.offset),
  '2006': ({ year }) => padded(year, 4),
  '06': ({ year }) => padded(Math.max(year, 0) % 100, 2),
  '1': ({ month }) => month,
  '01': ({ month }) => padded(month, 2),
  '2': ({ day }) => day,
  _2: ({ day }) => padded(day, 2, ' '),
  '02': ({ day }) => padded(day, 2),
  __2: ({ yearDay }) => padded(yearDay, 3, ' '),
  '002': ({ yearDay }) => padded(yearDay, 3),
  '15': ({ hour }) => padded(hour, 2),
  '3': ({ hour }) => hour % 12 || 12,
  '03': ({ hour }) => padded(hour % 12 || 12, 2),
  '4': ({ minute }) => minute,
  '04': ({ minute }) => padded(minute, 2),
  '5': ({ second }) => second,
  '05': ({ second }) => padded(second, 2),
  PM: ({ hour }) => (hour < 12 ? 'AM' : 'PM'),
  pm: ({ hour }) => (hour < 12 ? 'am' : 'pm'),
}

function writeOffset(style: string, offset: number): string {
  if (offset === 0 && style.startsWith('Z')) return 'Z'
  const size = Math.abs(offset)
  const parts = [Math.trunc(size / 3600), Math.trunc(size / 60) % 60, size % 60]
  return (offset <= -60 ? '-' : '+') + style.slice(1).replace(/\d\d/g, () => padded(parts.shift() ?? 0, 2))
}

function writeFraction(style: string, nanosecond: number): string {
  const text = style.charAt(0) + padded(nanosecond, 9).slice(0, style.length - 1)
  return style.endsWith('9') ? text.replace(/[.,]?0*$/, '') : text
}

export function formatLayout(layout: string, reading: Reading): string {
  const write = (part: string): string | number | undefined => {
    if (/^[-Z]/.test(part)) return writeOffset(part, reading.offset)
    return /^[.,]/.test(part) ? writeFraction(part, reading.nanosecond) : writers[part]?.(reading)
  }
  return splitLayout(layout)
    .map((part, index) => (index % 2 === 0 ? part : write(part)))
    .join('')
}
