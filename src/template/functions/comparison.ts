import { spend } from '../budget.js'
import { fail } from '../errors.js'
import { formatValue, show } from '../format/print.js'
import { deepEqual } from '../values/equal.js'
import { type Functions, cheap, fn, variadic } from '../values/signature.js'
import { Dict, Func, List, Struct, type Value, integerOf, isNothing, kindOf, typeOf } from '../values/value.js'

/** Values of one family can be compared. All integers are one family, but floats are another. */
function familyOf(value: Value): string | undefined {
  if (integerOf(value) !== undefined) return 'integer'
  const kind = kindOf(value)
  return ['string', 'bool', 'float64', 'complex128'].includes(kind) ? kind : undefined
}

function incompatible(a: Value, b: Value): never {
  fail(`incompatible types for comparison: ${typeOf(a)} and ${typeOf(b)}`)
}

function isNil(value: Value): boolean {
  return isNothing(value) || ((value instanceof List || value instanceof Dict) && value.isNil)
}

function isComparable(value: Value): boolean {
  if (value instanceof Struct) return [...value.fields.values()].every(isComparable)
  return !(value instanceof List || value instanceof Dict || value instanceof Func)
}

function equal(a: Value, b: Value): boolean {
  if (isNothing(a) || isNothing(b)) return isNil(a) === isNil(b)
  const family = familyOf(a)
  if (family !== familyOf(b)) incompatible(a, b)
  if (family) return family === 'integer' ? integerOf(a) === integerOf(b) : deepEqual(a, b)
  if (kindOf(a) !== kindOf(b)) fail(`non-comparable types ${asText(a)}: ${typeOf(a)}, ${typeOf(b)}: ${show(b)}`)
  if (isNil(a) || isNil(b)) return isNil(a) === isNil(b)
  if (!isComparable(b)) fail(`non-comparable type ${asText(b)}: ${typeOf(b)}`)
  return kindOf(a) === 'ptr' ? a === b : deepEqual(a, b)
}

function less(a: Value, b: Value): boolean {
  const family = familyOf(a)
  if (!family || !familyOf(b)) fail('invalid type for comparison')
  if (family !== familyOf(b)) incompatible(a, b)
  if (family === 'bool' || family === 'complex128') fail('invalid type for comparison')
  if (typeof a === 'string') spend(a.length / 1024)
  return ((integerOf(a) ?? a) as bigint | number | string) < ((integerOf(b) ?? b) as bigint | number | string)
}

function asText(value: Value): string {
  return formatValue(value, { verb: 's' })
}

export const comparisons: Functions = {
  eq: cheap(
    variadic(['any'], 'any', (a, others) =>
      others.length > 0 ? others.some((b) => equal(a, b)) : fail('missing argument for comparison'),
    ),
  ),
  ne: cheap(fn(['any', 'any'], (a, b) => !equal(a, b))),
  lt: cheap(fn(['any', 'any'], less)),
  le: cheap(fn(['any', 'any'], (a, b) => less(a, b) || equal(a, b))),
  gt: cheap(fn(['any', 'any'], (a, b) => !less(a, b) && !equal(a, b))),
  ge: cheap(fn(['any', 'any'], (a, b) => !less(a, b))),
}
