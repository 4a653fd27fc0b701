import { allocate, checkItems, sizes, spend } from '../budget.js'

/**
 * A Go value. `undefined` is "no value", `null` a nil interface, `string` a byte string, `bigint` an int64 and
 * `number` a float64. Nothing here holds an object of the caller's that a template could reach.
 */
export type Value = undefined | null | boolean | string | bigint | number | Int | Complex | List | Dict | Struct | Func

export const anyType = 'interface {}'

/** A promise may give a function that builds the value: it runs once the render is active again, and is charged to it. */
export type Result = Value | Missing | Promise<Value | (() => Value | Missing)>

const longestReason = 512

/** The value that stands in for one that was not found. `isConverted` once a function has made something else of it. */
export class Missing {
  /** A byte string that names what was not found. */
  readonly reason: string

  constructor(
    readonly value: Value,
    reason: string,
    readonly isConverted = false,
  ) {
    // A key can be as long as any string, and a mere slice would keep all of it alive.
    const isLong = reason.length > longestReason
    this.reason = isLong ? `${Buffer.from(reason.slice(0, longestReason - 3), 'latin1').toString('latin1')}...` : reason
  }

  with(value: Value): Missing {
    return new Missing(value, this.reason, this.isConverted)
  }
}

/** A function or method. `params` and `rest` are Go's type names. */
export interface Callable {
  readonly params: readonly string[]
  readonly rest?: string | undefined
  /** It hands strings on without reading them, so their size is not charged for. */
  readonly isCheap?: boolean
  /** Whether its result is sensitive, even if its arguments are not. */
  readonly isSensitive?: ((args: Value[]) => boolean) | undefined
  /** It changes its first argument in place. */
  readonly mutates?: boolean
  run(args: Value[], context: unknown): Result
}

/** An integer of any type but int64. */
export class Int {
  constructor(
    readonly value: bigint,
    readonly type = 'int',
  ) {}

  get kind(): string {
    return this.type
  }

  /** What its `String` method returns, if it has one. */
  describe(): string | undefined {
    return undefined
  }

  method(_name: string): Callable | undefined {
    return undefined
  }

  withValue(value: bigint): Int {
    return new Int(value, this.type)
  }
}

export class Complex {
  constructor(
    readonly real: number,
    readonly imaginary: number,
  ) {}
}

/** A slice. `source` is `null` for a nil one, and a function for one that is converted when first read. */
export class List {
  readonly isNil: boolean

  constructor(
    private source: Value[] | (() => Value[]) | null,
    readonly elementType = anyType,
  ) {
    this.isNil = source === null
    if (!Array.isArray(source)) return
    checkItems(source.length)
    spend(source.length / 4)
    allocate(sizes.list + source.length * sizes.item)
  }

  get isLoaded(): boolean {
    return typeof this.source !== 'function'
  }

  get items(): Value[] {
    if (typeof this.source === 'function') this.source = this.source()
    return this.source ?? []
  }
}

/** A map with string keys. `source` is as for `List`. */
export class Dict {
  readonly isNil: boolean

  constructor(
    private source: Map<string, Value> | (() => Map<string, Value>) | null,
    readonly elementType = anyType,
  ) {
    this.isNil = source === null
    if (!(source instanceof Map)) return
    spend(4 + source.size * 2)
    allocate(sizes.map + source.size * sizes.entry)
  }

  get isLoaded(): boolean {
    return typeof this.source !== 'function'
  }

  get entries(): Map<string, Value> {
    if (typeof this.source === 'function') this.source = this.source()
    return this.source ?? new Map()
  }

  /** What Go gives for an absent key. */
  get zero(): Value {
    return this.elementType === 'string' ? '' : null
  }

  sortedKeys(): string[] {
    spend(this.entries.size)
    return [...this.entries.keys()].sort()
  }
}

/** A struct, or a pointer to one. */
export class Struct {
  constructor(
    readonly type: string,
    readonly fields: ReadonlyMap<string, Value> = new Map(),
  ) {}

  get isPointer(): boolean {
    return this.type.startsWith('*')
  }

  /** Whether `fields` are unexported: printed, but not readable. */
  get isOpaque(): boolean {
    return false
  }

  describe(): string | undefined {
    return undefined
  }

  /** The string that stands for it in JSON, if one does. */
  jsonText(): string | undefined {
    return undefined
  }

  method(_name: string): Callable | undefined {
    return undefined
  }
}

/** A function in the data, for `call`. */
export class Func {
  constructor(readonly callable: Callable) {}
}

export function int(value: number | bigint): Int {
  return new Int(BigInt(value))
}

export function stringList(items: string[] | null): List {
  return new List(items, 'string')
}

export function isNothing(value: Value): value is null | undefined {
  return value === undefined || value === null
}

/** The value of an integer of any type. */
export function integerOf(value: Value): bigint | undefined {
  return typeof value === 'bigint' ? value : value instanceof Int ? value.value : undefined
}

/** As `%T` prints it. */
export function typeOf(value: Value): string {
  if (value instanceof List) return `[]${value.elementType}`
  if (value instanceof Dict) return `map[string]${value.elementType}`
  if (value instanceof Int || value instanceof Struct) return value.type
  if (value instanceof Func) return `func(...${anyType}) ${anyType}`
  return isNothing(value) ? '<nil>' : kindOf(value)
}

export function kindOf(value: Value): string {
  if (typeof value === 'string') return 'string'
  if (typeof value === 'boolean') return 'bool'
  if (typeof value === 'bigint') return 'int64'
  if (typeof value === 'number') return 'float64'
  if (value instanceof Int) return value.kind
  if (value instanceof List) return 'slice'
  if (value instanceof Dict) return 'map'
  if (value instanceof Struct) return value.isPointer ? 'ptr' : 'struct'
  if (value instanceof Complex) return 'complex128'
  return value instanceof Func ? 'func' : 'invalid'
}

/** What `if` makes of it. */
export function isTrue(value: Value): boolean {
  if (typeof value === 'number') return value !== 0
  if (value instanceof Int) return value.value !== 0n
  if (value instanceof List) return value.items.length > 0
  if (value instanceof Dict) return value.entries.size > 0
  if (value instanceof Complex) return value.real !== 0 || value.imaginary !== 0
  return Boolean(value)
}

export function wrap64(value: bigint): bigint {
  return BigInt.asIntN(64, value)
}

/** Go's conversion on amd64, where whatever does not fit becomes the lowest int64. */
export function truncate64(value: number): bigint {
  return Math.abs(value) < 2 ** 63 ? BigInt(Math.trunc(value)) : -(2n ** 63n)
}
