// Kubernetes stores 64-bit integers, and a JavaScript number keeps 53 bits of them. Programs still see a `number`; its
// digits are remembered beside it and put back when it is written. They are found in this order:
//
// 1. with the object or list that the number was read in, if that very one is written;
// 2. among the objects that the same run or review has read;
// 3. among all that the process has read. If those disagree, the write is refused.
//
// A number that was never read is the program's own, and is written as JavaScript prints it.
import { TerminalError } from './errors.js'

/** Stands for an integer past 2^53 in freshly parsed data, until `settleIntegers` replaces it. */
export class LongInteger {
  constructor(readonly digits: string) {}
}

type Container = Record<string, unknown>

const MAX_PLACES = 100_000
/** Spelt out, because V8 then skips ahead through the text: seven times quicker than with `{16}`. */
const SIXTEEN_DIGITS = new RegExp('\\d'.repeat(16))
const LONG_LITERAL = /[:,[]\s*-?\d{16}/
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g
/** No JSON that we read or write can hold this, since nobody else knows it. */
const MARK = `exact-${Math.random().toString(36).slice(2)}:`

const digitsIn = new WeakMap<object, Map<string, string>>()
/** By value, and then by the place where it was last read: an object's UID and a path. */
const digitsByValue = new Map<number, Map<string, string>>()
let placeCount = 0
let forgotSome = false

const isContainer = (value: unknown): value is Container => typeof value === 'object' && value !== null

/** Beyond 64 bits the server has only floats too. */
export function isLong(value: unknown): value is number {
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 63
}

/** False until the process meets such an integer, so that ordinary objects cost nothing. */
export function anyLongIntegers(): boolean {
  return placeCount > 0
}

export function mayHoldLongInteger(json: string): boolean {
  return SIXTEEN_DIGITS.test(json) && LONG_LITERAL.test(json)
}

/**
 * `JSON.parse`, remembering the digits of long integers.
 *
 * @example
 * const settings = parseExactly(configMap.data.settings)
 */
export function parseExactly(json: string): unknown {
  // First in any case, since the pattern below is quick only on text that is JSON.
  const rounded: unknown = JSON.parse(json)
  if (!mayHoldLongInteger(json)) return rounded
  const marked = json.replace(STRING_OR_NUMBER, (token) =>
    /^-?[1-9]\d*$/.test(token) && isLong(Number(token)) ? `"${MARK}${token}"` : token,
  )
  return settleIntegers(
    JSON.parse(marked, (_, value: unknown) =>
      typeof value === 'string' && value.startsWith(MARK) ? new LongInteger(value.slice(MARK.length)) : value,
    ),
  )
}

/** What stands for an integer in data that `settleIntegers` has yet to see. */
export function integerOf(value: bigint): number | LongInteger {
  return isLong(Number(value)) ? new LongInteger(String(value)) : Number(value)
}

/** Copies only the containers on the way to a value for which `replace` gives another. */
function replaceScalars(value: unknown, replace: (container: Container, key: string) => unknown): unknown {
  if (!isContainer(value)) return value
  let changed: Map<string, unknown> | undefined
  for (const key in value) {
    const child = value[key]
    const next = isContainer(child) ? replaceScalars(child, replace) : (replace(value, key) ?? child)
    if (!Object.is(next, child)) (changed ??= new Map()).set(key, next)
  }
  if (!changed) return value
  const entries = Object.entries(value).map(([key, child]) => [key, changed.get(key) ?? child] as const)
  return Array.isArray(value) ? entries.map(([, child]) => child) : Object.fromEntries(entries)
}

function bigIntAt(container: Container, key: string): bigint | undefined {
  const child = container[key]
  if (typeof child === 'bigint') return child
  const digits = isLong(child) && digitsAt(container, key)
  return digits ? BigInt(digits) : undefined
}

/**
 * The same data with its long integers as `bigint`, for code that computes with them. Other parts are not copied.
 *
 * @example
 * const { serial } = withBigInts(widget.spec) as { serial: number | bigint }
 */
export function withBigInts(value: unknown): unknown {
  return placeCount === 0 ? value : replaceScalars(value, bigIntAt)
}

/**
 * The reverse: each `bigint` in an object or list becomes a number that is written with all its digits.
 *
 * @example
 * await ctx.patch(Widget, key, fromBigInts({ spec: { serial: BigInt(serial) + 1n } }))
 */
export function fromBigInts(value: object): object {
  const marked = replaceScalars(value, (container, key) => {
    const exact = bigIntAt(container, key)
    return exact === undefined ? undefined : integerOf(exact)
  })
  return marked === value ? value : (settleIntegers(marked) as object)
}

/** Replaces each `LongInteger` with its number, in place. */
export function settleIntegers(value: unknown, place = ''): unknown {
  if (value instanceof LongInteger) return remember(value.digits, place)
  if (!isContainer(value)) return value
  const from = uidOf(value) ?? place
  for (const [key, child] of Object.entries(value)) {
    if (child instanceof LongInteger) digitsIn.set(value, (digitsIn.get(value) ?? new Map()).set(key, child.digits))
    const settled = isContainer(child) ? settleIntegers(child, `${from}/${key}`) : child
    if (settled !== child) value[key] = settled
  }
  return value
}

function uidOf({ metadata }: Container): string | undefined {
  return isContainer(metadata) && typeof metadata.uid === 'string' ? metadata.uid : undefined
}

function remember(digits: string, place: string): number {
  const value = Number(digits)
  const places = digitsByValue.get(value) ?? new Map<string, string>()
  // Without a UID, two places of one name may be in different objects.
  const id = place.startsWith('/') || !place ? `${digits}${place}` : place
  if (!places.has(id)) placeCount++
  digitsByValue.delete(value)
  digitsByValue.set(value, places.set(id, digits))
  for (const [oldest, { size }] of digitsByValue) {
    if (placeCount <= MAX_PLACES) break
    digitsByValue.delete(oldest)
    placeCount -= size
    forgotSome = true
  }
  return value
}

/** The digits of `container[key]`, if it was read there and has not been changed. */
export function digitsAt(container: object, key: string): string | undefined {
  const digits = digitsIn.get(container)?.get(key)
  return digits !== undefined && Number(digits) === (container as Container)[key] ? digits : undefined
}

/** For two containers whose numbers are equal: whether their digits are too, as far as they are known. */
export function sameDigits(left: object, right: object): boolean {
  if (placeCount === 0) return true
  const known = digitsIn.get(right)
  return !known || [...(digitsIn.get(left) ?? [])].every(([key, digits]) => (known.get(key) ?? digits) === digits)
}

/** Gives a shallow copy the digits of its original. */
export function withDigitsOf<T extends object>(original: unknown, copy: T): T {
  const digits = placeCount > 0 && isContainer(original) && digitsIn.get(original)
  if (digits) digitsIn.set(copy, digits)
  return copy
}

/** `structuredClone`, keeping the digits of long integers. */
export function cloneExactly<T>(value: T): T {
  const carry = (from: unknown, to: unknown): void => {
    if (!isContainer(from) || !isContainer(to)) return
    withDigitsOf(from, to)
    for (const key in from) carry(from[key], to[key])
  }
  const copy = structuredClone(value)
  if (placeCount > 0) carry(value, copy)
  return copy
}

/** A copy of `value` in which long integers that were copied from `sources` have their digits again. */
export function withDigitsFrom<T>(value: T, sources: Iterable<unknown>): T {
  if (placeCount === 0) return value
  const known = new Map<number, Map<string, string>>()
  const gather = (source: unknown, path: string): void => {
    if (!isContainer(source)) return
    for (const [key, child] of Object.entries(source)) {
      const digits = digitsAt(source, key)
      if (digits)
        known.set(child as number, (known.get(child as number) ?? new Map()).set(`${digits}${path}/${key}`, digits))
      gather(child, `${path}/${key}`)
    }
  }
  for (const source of sources) gather(source, '')
  const restore = (part: unknown, path: string): unknown => {
    if (!isContainer(part) || 'toJSON' in part) return part
    const entries = Object.entries(part).map(([key, child]) => [key, restore(child, `${path}/${key}`)] as const)
    const copy: object = Array.isArray(part) ? entries.map(([, child]) => child) : Object.fromEntries(entries)
    for (const [key, child] of entries) {
      const digits = isLong(child) && (digitsAt(part, key) ?? choose(known.get(child), `${path}/${key}`))
      if (digits) digitsIn.set(copy, (digitsIn.get(copy) ?? new Map()).set(key, digits))
    }
    return copy
  }
  return known.size ? (restore(value, '') as T) : value
}

/** The digits that all places agree on, or else all those with the same path, or with the same field name. */
function choose(places: Map<string, string> | undefined, path: string, uid = ''): string | undefined {
  const name = path.slice(path.lastIndexOf('/'))
  for (const ending of ['', uid + path, path, name]) {
    const found = new Set([...(places ?? [])].filter(([place]) => place.endsWith(ending)).map(([, digits]) => digits))
    if (found.size === 1) return [...found][0]
  }
  return undefined
}

/**
 * `JSON.stringify`, with the digits that long integers were read with. Throws if those are in doubt.
 *
 * @example
 * const data = { spec: stringifyExactly(widget.spec) }
 */
export function stringifyExactly(value: unknown): string {
  const json = JSON.stringify(value)
  if (placeCount === 0 || !mayHoldLongInteger(json)) return json
  const uid = isContainer(value) ? uidOf(value) : undefined
  const paths = new Map<unknown, string>()
  const marked = JSON.stringify(value, function (this: object, key, child: unknown) {
    const path = paths.has(this) ? `${paths.get(this)}/${key}` : ''
    if (isContainer(child)) paths.set(child, path)
    if (!isLong(child)) return child
    const places = digitsByValue.get(child)
    const digits = digitsAt(this, key) ?? choose(places, path, uid)
    if (digits) return MARK + digits
    if (!places && !forgotSome) return child
    throw new TerminalError(
      `the integer at ${path} is too long for a JavaScript number, and it is not known which digits it was read with: write the object or list that it was read in, and not a copy`,
    )
  })
  return marked.replace(new RegExp(`"${MARK}(-?\\d+)"`, 'g'), '$1')
}
