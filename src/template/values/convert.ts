// Sprig's lenient conversions, which give zero for whatever they cannot read.
import { bytesPerStep, checkBytes, spend } from '../budget.js'
import { show } from '../format/print.js'
import { ifInt64, parseFloat64, parseIntegerLiteral } from './numerals.js'
import { List, type Value, integerOf, isNothing, truncate64, wrap64 } from './value.js'

function plainInteger(value: Value): bigint {
  return value === true ? 1n : (integerOf(value) ?? 0n)
}

export function integerIn(text: string): bigint | undefined {
  return ifInt64(parseIntegerLiteral(text.replace(/^([-+]?\d*)\.\d*$/, '$1')))
}

export function toInteger(value: Value): bigint {
  if (typeof value === 'number') return truncate64(value)
  if (typeof value === 'string') return integerIn(value) ?? 0n
  return wrap64(plainInteger(value))
}

export function toFloat(value: Value): number {
  if (typeof value === 'string') return parseFloat64(value) ?? 0
  return typeof value === 'number' ? value : Number(plainInteger(value))
}

/** A list's items, or a lone value, as strings. Nils are left out. */
export function toStrings(value: Value): string[] {
  let size = 0
  return (value instanceof List ? value.items : [value])
    .filter((item) => !isNothing(item))
    .map((item) => {
      const text = show(item)
      checkBytes((size += text.length))
      spend(text.length / bytesPerStep)
      return text
    })
}
