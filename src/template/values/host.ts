// The border between JavaScript's values and the engine's. Everything that crosses it is copied.
import { allocate, bytesPerStep, checkBytes, sizes, spend, visit } from '../budget.js'
import { fail } from '../errors.js'
import { Time } from '../time/time.js'
import type { ParameterType, TypedFunction } from '../types.js'
import { decodeExact, encode, fromBuffer, toBuffer } from './bytes.js'
import {
  type Callable,
  Complex,
  Dict,
  Func,
  Int,
  List,
  Missing,
  Struct,
  type Value,
  anyType,
  int,
  wrap64,
} from './value.js'

/** Data marked with a Go type that JavaScript cannot express. Made by the members of `go`. */
export interface GoValue {
  readonly goType: string
}

class Marked implements GoValue {
  constructor(
    readonly goType: string,
    readonly build: (depth: number) => Value,
    /** Set if it stands in for a missing value. */
    readonly reason?: string,
  ) {}
}

/**
 * Gives data, or a function's result, a Go type other than the default one.
 *
 * @example
 * await renderTemplate('{{ repeat .Count "ab" }} {{ typeOf .Ratio }}', go.struct('main.Input', {
 *   Count: go.int(2),
 *   Ratio: go.float(1),
 * })) // 'abab float64'
 */
export const go = Object.freeze({
  /** An `int`, which Sprig's sizes and counts must be. An unmarked whole number is an `int64`. */
  int(value: number | bigint): GoValue {
    const whole = wrap64(BigInt(value))
    return new Marked('int', () => int(whole))
  },
  /** A `float64`, even if it is whole. */
  float(value: number): GoValue {
    return new Marked('float64', () => value)
  },
  /** A `map[string]string`: `index` gives `""` for an absent key, and Sprig's map functions refuse it. */
  stringMap(entries: Readonly<Record<string, string>>): GoValue {
    return new Marked('map[string]string', () => new Dict(() => importEntries(Object.entries(entries)), 'string'))
  },
  /** A struct: reading a field that it lacks fails, naming `type`. */
  struct(type: string, fields: Readonly<Record<string, unknown>>): GoValue {
    return new Marked(type, (depth) => new Struct(encode(type), importEntries(Object.entries(fields), depth + 1)))
  },
  /**
   * A function's result when it finds nothing. It is `standIn`, which `missingValues: 'refuse'` does not print.
   *
   * @example
   * const setting = (key: string) => process.env[key] ?? go.missing('', `there is no setting ${key}`)
   */
  missing(standIn: unknown, reason: string): GoValue {
    return new Marked(anyType, (depth) => importValue(standIn, depth), reason)
  },
  /** A nil `map[string]interface {}`: false, empty, and `null` in JSON. */
  nilMap: new Marked(`map[string]${anyType}`, () => new Dict(null)) as GoValue,
})

/** Maps and lists are copied a level at a time, when first read: a template pays only for what it looks at. */
export function importValue(data: unknown, depth = 0): Value {
  switch (typeof data) {
    case 'string':
      spend(data.length / (8 * bytesPerStep))
      return importText(data)
    case 'boolean':
      return data
    case 'number':
      return Number.isInteger(data) && Math.abs(data) < 2 ** 63 ? BigInt(data) : data
    case 'bigint':
      return wrap64(data) === data ? data : Number(data)
    case 'function':
      return new Func(importFunction(data as (...args: never[]) => unknown))
    case 'object':
      return data && importObject(data, depth)
    default:
      return null
  }
}

/** ASCII is shared with the caller. Other text is copied, and may triple. */
function importText(text: string): string {
  const bytes = encode(text)
  if (bytes.length === text.length) return bytes
  spend(bytes.length / bytesPerStep)
  allocate(bytes.length)
  return bytes
}

function importObject(data: object, depth: number): Value {
  if (Array.isArray(data)) {
    return new List(() => {
      spend(data.length)
      allocate(data.length * sizes.scalar)
      return Array.from(data, (item) => importValue(item))
    })
  }
  if (data instanceof Marked) {
    visit(depth)
    return data.build(depth)
  }
  if (data instanceof Uint8Array) return fromBuffer(data)
  if (data instanceof Date) return Number.isNaN(data.getTime()) ? null : Time.fromMilliseconds(data.getTime())
  return new Dict(() => importEntries(entriesOf(data)))
}

function entriesOf(data: object): [unknown, unknown][] {
  if (data instanceof Map) return [...data]
  const prototype: unknown = Object.getPrototypeOf(data)
  if (prototype === Object.prototype || prototype === null) return Object.entries(data)
  // Of a class instance only the stored data is read, so that none of its behaviour can be set off.
  return Object.entries(Object.getOwnPropertyDescriptors(data))
    .filter(([, { enumerable, value }]) => enumerable && typeof value !== 'function')
    .map(([key, { value }]) => [key, value])
}

function importEntries(entries: [unknown, unknown][], depth = 0): Map<string, Value> {
  const imported = new Map<string, Value>()
  for (const [key, data] of entries) {
    if (data === undefined) continue
    imported.set(encode(String(key)), importValue(data, depth))
  }
  spend(entries.length)
  allocate(sizes.map + entries.length * sizes.entry)
  return imported
}

function exportValue(value: Value, isExact: boolean, total: { bytes: number }, depth = 0): unknown {
  visit(depth)
  if (typeof value === 'string') {
    checkBytes((total.bytes += value.length))
    spend(value.length / bytesPerStep)
    return decodeExact(value)
  }
  if (value instanceof Int) return exportValue(value.value, isExact, total, depth)
  if (typeof value === 'bigint') return isExact || !Number.isSafeInteger(Number(value)) ? value : Number(value)
  if (typeof value !== 'object' || value === null) return value ?? null
  if (value instanceof Complex || value instanceof Func) fail('cannot pass a complex number or a function')
  const inner = (item: Value): unknown => exportValue(item, isExact, total, depth + 1)
  if (value instanceof List) return value.isNil ? null : value.items.map(inner)
  if (value instanceof Time) return new Date(value.milliseconds)
  if (value instanceof Struct && value.isOpaque) return inner(value.describe())
  if (value instanceof Dict && value.isNil) return null
  const entries = value instanceof Dict ? value.entries : value.fields
  return Object.fromEntries([...entries].map(([key, item]) => [inner(key), inner(item)]))
}

const goTypes: Readonly<Record<ParameterType, string>> = {
  string: 'string',
  bytes: 'string',
  int: 'int',
  float: 'float64',
  bool: 'bool',
  any: anyType,
  exact: anyType,
}

function goType(type: ParameterType): string {
  if (Object.hasOwn(goTypes, type)) return goTypes[type]
  throw new TypeError(`unknown parameter type "${type}": use one of ${Object.keys(goTypes).join(', ')}`)
}

function exportArgument(value: Value, type: ParameterType | undefined): unknown {
  if (type === 'bytes') return toBuffer(value as string)
  if (type === 'int') return Number((value as Int).value)
  return exportValue(value, type === 'exact', { bytes: 0 })
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as { then?: unknown } | null | undefined)?.then === 'function'
}

function importResult(data: unknown): Value | Missing {
  const value = importValue(data)
  return data instanceof Marked && data.reason !== undefined ? new Missing(value, encode(data.reason)) : value
}

export function importFunction(custom: ((...args: never[]) => unknown) | TypedFunction<never>): Callable {
  const typed: TypedFunction<never> =
    typeof custom === 'function' ? { params: [], rest: 'any', call: (_, ...args) => custom(...args) } : custom
  const { sensitive } = typed
  const exportAll = (args: Value[]): never[] =>
    args.map((arg, index) => exportArgument(arg, typed.params[index] ?? typed.rest)) as never[]
  return {
    params: typed.params.map(goType),
    rest: typed.rest && goType(typed.rest),
    isSensitive: (args) => (typeof sensitive === 'function' ? sensitive(...exportAll(args)) : sensitive === true),
    run(args, context) {
      const result = typed.call(context as never, ...exportAll(args))
      return isThenable(result)
        ? Promise.resolve(result).then((data) => () => importResult(data))
        : importResult(result)
    },
  }
}
