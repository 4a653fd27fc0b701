import { spend, visit } from '../budget.js'
import { Complex, Dict, Int, List, Struct, type Value, isNothing, typeOf } from './value.js'

/** Go's `reflect.DeepEqual`: an `int` never equals an `int64`, nor a nil list an empty one. */
export function deepEqual(a: Value, b: Value, depth = 0): boolean {
  visit(depth)
  if (typeof a === 'string' && typeof b === 'string' && a.length === b.length) spend(a.length / 1024)
  if (a === b || (isNothing(a) && isNothing(b))) return true
  if (typeof a !== 'object' || typeof b !== 'object' || typeOf(a) !== typeOf(b)) return false
  if (a instanceof Int && b instanceof Int) return a.value === b.value
  if (a instanceof Complex && b instanceof Complex) return a.real === b.real && a.imaginary === b.imaginary
  if (a instanceof List && b instanceof List) {
    if (a.isNil !== b.isNil || a.items.length !== b.items.length) return false
    return a.items.every((item, index) => deepEqual(item, b.items[index], depth + 1))
  }
  if (a instanceof Dict && b instanceof Dict) return a.isNil === b.isNil && sameEntries(a.entries, b.entries, depth)
  if (a instanceof Struct && b instanceof Struct) {
    return a.describe() === b.describe() && sameEntries(a.fields, b.fields, depth)
  }
  return false
}

function sameEntries(a: ReadonlyMap<string, Value>, b: ReadonlyMap<string, Value>, depth: number): boolean {
  if (a.size !== b.size) return false
  for (const [key, value] of a) if (!b.has(key) || !deepEqual(value, b.get(key), depth + 1)) return false
  return true
}
