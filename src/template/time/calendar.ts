// The Gregorian calendar for any year. `Date` stops at 275,760, so dates move by whole 400-year cycles to fit it.

export const monthNames = 'January February March April May June July August September October November December'.split(
  ' ',
)
export const dayNames = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ')

const secondsPerCycle = 146_097n * 86_400n

export interface WallClock {
  year: number
  /** From 1. */
  month: number
  day: number
  hour: number
  minute: number
  second: number
}

export interface Civil extends WallClock {
  weekday: number
  yearDay: number
}

export function floorDivide(value: bigint, divisor: bigint): bigint {
  return value / divisor - (value % divisor < 0n ? 1n : 0n)
}

export function civilOf(seconds: bigint): Civil {
  const cycles = floorDivide(seconds, secondsPerCycle)
  const date = new Date(Number(seconds - cycles * secondsPerCycle) * 1000)
  const year = date.getUTCFullYear()
  return {
    year: year + Number(cycles) * 400,
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    weekday: date.getUTCDay(),
    yearDay: Math.floor((date.getTime() - Date.UTC(year, 0)) / 86_400_000) + 1,
  }
}

/** Seconds since 1970, were this UTC. A month or day out of range carries over. */
export function secondsOf({ year, month, day, hour, minute, second }: WallClock): bigint {
  const months = BigInt(year) * 12n + BigInt(month - 1) - 2000n * 12n
  const cycles = floorDivide(months, 4800n)
  const monthStart = BigInt(Date.UTC(2000, Number(months - cycles * 4800n)) / 1000)
  return cycles * secondsPerCycle + monthStart + BigInt(day - 1) * 86_400n + BigInt(hour * 3600 + minute * 60 + second)
}
