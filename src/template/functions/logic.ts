import { fail } from '../errors.js'
import { deepEqual } from '../values/equal.js'
import { type Functions, cheap, fn, variadic } from '../values/signature.js'
import { isTrue, kindOf, typeOf } from '../values/value.js'

export const logicFunctions: Functions = {
  default: cheap(variadic(['any'], 'any', (fallback, [given]) => (isTrue(given) ? given : fallback))),
  empty: cheap(fn(['any'], (value) => !isTrue(value))),
  coalesce: cheap(variadic([], 'any', (values) => values.find(isTrue) ?? null)),
  all: cheap(variadic([], 'any', (values) => values.every(isTrue))),
  any: cheap(variadic([], 'any', (values) => values.some(isTrue))),
  ternary: cheap(fn(['any', 'any', 'bool'], (yes, no, condition) => (condition ? yes : no))),
  fail: fn(['string'], fail),
  typeOf: cheap(fn(['any'], typeOf)),
  typeIs: cheap(fn(['string', 'any'], (type, value) => typeOf(value) === type)),
  typeIsLike: cheap(fn(['string', 'any'], (type, value) => [type, `*${type}`].includes(typeOf(value)))),
  kindOf: cheap(fn(['any'], kindOf)),
  kindIs: cheap(fn(['string', 'any'], (kind, value) => kindOf(value) === kind)),
  deepEqual: cheap(fn(['any', 'any'], (a, b) => deepEqual(a, b))),
}
