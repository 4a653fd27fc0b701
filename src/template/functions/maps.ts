import { checkItems, spend, visit } from '../budget.js'
import { fail } from '../errors.js'
import { show } from '../format/print.js'
import { type Functions, cheap, fn, mapType, mutating, variadic } from '../values/signature.js'
import {
  type Callable,
  Dict,
  List,
  type Value,
  anyType,
  isNothing,
  isTrue,
  stringList,
  typeOf,
} from '../values/value.js'
import { withMustForms } from './must.js'

function dict(pairs: readonly Value[]): Dict {
  const entries = new Map<string, Value>()
  for (let at = 0; at < pairs.length; at += 2) entries.set(show(pairs[at]), at + 1 < pairs.length ? pairs[at + 1] : '')
  return new Dict(entries)
}

function set(map: Dict, key: string, value: Value): Dict {
  if (map.isNil) fail('assignment to entry in nil map')
  checkItems(map.entries.set(key, value).size)
  return map
}

function unset(map: Dict, key: string): Dict {
  map.entries.delete(key)
  return map
}

function subset(map: Dict, keys: readonly string[]): Dict {
  return new Dict(new Map(keys.filter((key) => map.entries.has(key)).map((key) => [key, map.entries.get(key)])))
}

function omit(map: Dict, keys: readonly string[]): Dict {
  const copy = new Dict(new Map(map.entries))
  for (const key of keys) copy.entries.delete(key)
  return copy
}

function keysOf(maps: readonly Dict[]): List {
  checkItems(maps.reduce((sum, map) => sum + map.entries.size, 0))
  return stringList(maps.flatMap((map) => map.sortedKeys()))
}

function assertType<T extends Value>(value: Value, type: string): T {
  if (typeOf(value) === type) return value as T
  return fail(`interface conversion: ${anyType} is ${isNothing(value) ? 'nil' : typeOf(value)}, not ${type}`)
}

function dig(args: readonly Value[]): Value {
  if (args.length < 3) fail('dig needs at least three arguments')
  let found: Value = assertType<Dict>(args.at(-1), mapType)
  for (const key of args.slice(0, -2).map((step) => assertType<string>(step, 'string'))) {
    found = assertType<Dict>(found, mapType).entries.get(key)
    if (found === undefined) return args.at(-2)
  }
  return found
}

/** Maps merge key by key. Anything else replaces what is there if that is empty, or if `overwrites`. */
function mergeInto(target: Dict, source: Dict, overwrites: boolean, depth: number): void {
  if (target === source) return
  for (const [key, value] of source.entries) {
    visit(depth)
    const present = target.entries.get(key)
    const areMaps = present instanceof Dict && value instanceof Dict
    if (areMaps && !present.isNil) mergeInto(present, value, overwrites, depth + 1)
    if (isTrue(present) ? areMaps || !overwrites : isNothing(value) && !overwrites) continue
    if (target.elementType !== anyType && source.elementType === anyType) {
      fail(`reflect.Value.SetMapIndex: value of type ${anyType} is not assignable to type ${target.elementType}`)
    }
    spend(1)
    set(target, key, value)
  }
}

function merging(overwrites: boolean): Callable {
  return variadic(['map'], 'map', (first, sources) => {
    const target = first.isNil && sources.some((source) => !source.isNil) ? new Dict(new Map()) : first
    for (const source of sources) mergeInto(target, source, overwrites, 0)
    return target
  })
}

function deepCopy(value: Value, depth: number): Value {
  visit(depth)
  const copy = (item: Value): Value => deepCopy(item, depth + 1)
  if (value instanceof List && !value.isNil) return new List(value.items.map(copy), value.elementType)
  if (!(value instanceof Dict) || value.isNil) return value
  return new Dict(new Map([...value.entries].map(([key, item]) => [key, copy(item)])), value.elementType)
}

export const mapFunctions: Functions = {
  dict: cheap(variadic([], 'any', dict)),
  get: cheap(fn(['map', 'string'], ({ entries }, key) => (entries.has(key) ? entries.get(key) : ''))),
  set: mutating(fn(['map', 'string', 'any'], set)),
  unset: mutating(fn(['map', 'string'], unset)),
  hasKey: fn(['map', 'string'], ({ entries }, key) => entries.has(key)),
  pluck: variadic(['string'], 'map', (key, maps) => {
    return new List(maps.filter(({ entries }) => entries.has(key)).map(({ entries }) => entries.get(key)))
  }),
  // Go's order is random. A sorted one keeps two renders of the same data alike.
  keys: variadic([], 'map', keysOf),
  values: fn(['map'], (map) => new List(map.sortedKeys().map((key) => map.entries.get(key)))),
  pick: variadic(['map'], 'string', subset),
  omit: variadic(['map'], 'string', omit),
  dig: cheap(variadic([], 'any', dig)),
  ...withMustForms({
    merge: mutating(merging(false)),
    mergeOverwrite: mutating(merging(true)),
    deepCopy: fn(['any'], (value) =>
      isNothing(value) ? fail('reflect: call of reflect.Value.Type on zero Value') : deepCopy(value, 0),
    ),
  }),
}
