import {
  type Callable,
  type Dict,
  type Int,
  type List,
  type Result,
  type Struct,
  type Value,
  anyType,
} from './value.js'

/** What a standard function receives for each type of parameter. */
interface Parameters {
  any: Value
  string: string
  bool: boolean
  /** An `int` that is a size or position, so that its last digits do not matter once it is huge. */
  int: number
  /** An `int` with all its digits. */
  wideInt: bigint
  uint32: Int
  float64: number
  map: Dict
  list: List
  'time.Duration': Int
  'time.Time': Struct
  '*time.Location': Struct
  '*semver.Version': Struct
  'sprig.certificate': Struct
}

type Parameter = keyof Parameters
type Arguments<P extends readonly Parameter[]> = { -readonly [I in keyof P]: Parameters[P[I]] }

export type Functions = Readonly<Record<string, Callable>>

export const mapType = `map[string]${anyType}`
export const listType = `[]${anyType}`

const goTypes: Partial<Record<Parameter, string>> = { any: anyType, wideInt: 'int', map: mapType, list: listType }

function goType(parameter: Parameter): string {
  return goTypes[parameter] ?? parameter
}

function unwrap(value: Value, parameter: Parameter | undefined): unknown {
  if (parameter === 'int') return Number((value as Int).value)
  return parameter === 'wideInt' ? (value as Int).value : value
}

/** Declares a function. The evaluator has checked the arguments against `params` before `body` runs. */
export function fn<const P extends readonly Parameter[]>(params: P, body: (...args: Arguments<P>) => Result): Callable {
  return {
    params: params.map(goType),
    run: (args) => body(...(args.map((arg, index) => unwrap(arg, params[index])) as Arguments<P>)),
  }
}

/** Declares a function whose further arguments arrive as one array, since there may be too many to spread. */
export function variadic<const P extends readonly Parameter[], R extends Parameter>(
  params: P,
  rest: R,
  body: (...args: [...Arguments<P>, Parameters[R][]]) => Result,
): Callable {
  return {
    params: params.map(goType),
    rest: goType(rest),
    run(args) {
      const all = args.map((arg, index) => unwrap(arg, params[index] ?? rest))
      const further = all.splice(params.length) as Parameters[R][]
      return body(...(all as Arguments<P>), further)
    },
  }
}

export function cheap(callable: Callable): Callable {
  return { ...callable, isCheap: true }
}

export function mutating(callable: Callable): Callable {
  return { ...callable, mutates: true }
}

/** Looks a method up in a table of them, binding its receiver. */
export function methodFrom<T>(
  table: Readonly<Record<string, (receiver: T) => Callable>>,
  receiver: T,
  name: string,
): Callable | undefined {
  return Object.hasOwn(table, name) ? table[name]?.(receiver) : undefined
}
