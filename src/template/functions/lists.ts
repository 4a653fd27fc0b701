import { bytesPerStep, checkItems, spend } from '../budget.js'
import { fail } from '../errors.js'
import { show } from '../format/print.js'
import { toInteger } from '../values/convert.js'
import { deepEqual } from '../values/equal.js'
import { type Functions, cheap, fn, listType, variadic } from '../values/signature.js'
import { type Callable, List, type Value, isNothing, isTrue, kindOf } from '../values/value.js'
import { withMustForms } from './must.js'

export const nilDereference = 'runtime error: invalid memory address or nil pointer dereference'

/** `complaint` is Sprig's message, with `%s` for the kind of what was given. */
function itemsOf(value: Value, complaint: string): Value[] {
  if (value instanceof List) return value.items
  return fail(isNothing(value) ? nilDereference : complaint.replace('%s', kindOf(value)))
}

function unary(verb: string, body: (items: Value[]) => Value): Callable {
  return cheap(fn(['any'], (list) => body(itemsOf(list, `Cannot ${verb} on type %s`))))
}

function unique(items: readonly Value[]): Value[] {
  // Equal values print alike, so only those that do need comparing.
  const groups = new Map<string, Value[]>()
  return items.filter((item) => {
    const key = show(item === 0 ? 0 : item)
    spend(1 + key.length / bytesPerStep)
    const group = groups.get(key) ?? []
    if (group.some((seen) => deepEqual(seen, item))) return false
    group.push(item)
    groups.set(key, group)
    return true
  })
}

function slice(list: Value, bounds: readonly Value[]): Value {
  const items = itemsOf(list, 'list should be type of slice or array but %s')
  if (items.length === 0) return null
  const [start = 0, end = items.length] = bounds.map((bound) => Number(toInteger(bound)))
  if (start < 0 || end < start || end > items.length) fail('reflect.Value.Slice: slice index out of bounds')
  return new List(items.slice(start, end), (list as List).elementType)
}

function chunk(size: number, list: Value): List {
  const items = itemsOf(list, 'Cannot chunk type %s')
  const count = Math.floor((items.length - 1) / size) + 1
  if (!Number.isFinite(count) || count < 0) fail('runtime error: makeslice: len out of range')
  if (size < 0 && count > 0 && items.length % size === 0) fail('runtime error: makeslice: len out of range')
  const piece = (_: unknown, index: number): List =>
    new List(size < 0 ? items : items.slice(index * size, (index + 1) * size))
  spend(count * 2)
  return new List(Array.from({ length: count }, piece), listType)
}

function concat(lists: readonly Value[]): List {
  const parts = lists.map((list) => itemsOf(list, 'Cannot concat type %s as list'))
  const total = parts.reduce((sum, part) => sum + part.length, 0)
  checkItems(total)
  return new List(total > 0 ? parts.flat() : null)
}

const list = cheap(variadic([], 'any', (items) => new List(items)))
const append = cheap(fn(['any', 'any'], (to, item) => new List([...itemsOf(to, 'Cannot push on type %s'), item])))

export const listFunctions: Functions = {
  list,
  tuple: list,
  concat: variadic([], 'any', concat),
  ...withMustForms({
    append,
    push: append,
    prepend: cheap(fn(['any', 'any'], (to, item) => new List([item, ...itemsOf(to, 'Cannot prepend on type %s')]))),
    first: unary('find first', (items) => items[0] ?? null),
    last: unary('find last', (items) => items.at(-1) ?? null),
    rest: unary('find rest', (items) => new List(items.length > 0 ? items.slice(1) : null)),
    initial: unary('find initial', (items) => new List(items.length > 0 ? items.slice(0, -1) : null)),
    reverse: unary('find reverse', (items) => new List(items.toReversed())),
    compact: unary('compact', (items) => new List(items.filter(isTrue))),
    uniq: unary('find uniq', (items) => new List(unique(items))),
    without: variadic(['any'], 'any', (from, unwanted) => {
      const items = itemsOf(from, 'Cannot find without on type %s')
      return new List(items.filter((item) => !unwanted.some((other) => deepEqual(item, other))))
    }),
    has: fn(['any', 'any'], (wanted, within) => {
      return !isNothing(within) && itemsOf(within, 'Cannot find has on type %s').some((item) => deepEqual(item, wanted))
    }),
    slice: variadic(['any'], 'any', slice),
    chunk: fn(['int', 'any'], chunk),
  }),
}
