// Kubernetes stores 64-bit integers, and a JavaScript number keeps 53 bits of them. An integer that a number would
// print with other digits is therefore a `bigint`. It carries its own digits, so nothing is remembered anywhere.

/** Spelt out, because V8 then skips ahead through the text: seven times quicker than with `{16}`. */
const SIXTEEN_DIGITS = new RegExp('\\d'.repeat(16))
const LONG_LITERAL = /(?:^|[:,[])\s*-?\d{16}/
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g
/** No JSON that we read or write can hold this, since nobody else knows it. */
const MARK = `exact-${Math.random().toString(36).slice(2)}:`
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, 'g')

/** Beyond 64 bits the server has only floats too. */
export function isLong(value: unknown): value is number {
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) <= 2 ** 63
}

/** An integer as it stands in data: a number, unless that would change its digits. */
export function integerOf(value: bigint): number | bigint {
  const number = Number(value)
  return isLong(number) && String(number) !== String(value) ? value : number
}

/**
 * `JSON.parse`, with a `bigint` for each integer whose digits a number would change.
 *
 * @example
 * const { id } = parseExactly('{"id":9007199254740993}') as { id: bigint }
 */
export function parseExactly(json: string): unknown {
  // First in any case, since the pattern below is quick only on text that is JSON.
  const rounded: unknown = JSON.parse(json)
  if (!SIXTEEN_DIGITS.test(json) || !LONG_LITERAL.test(json)) return rounded
  const marked = json.replace(STRING_OR_NUMBER, (token) =>
    /^-?[1-9]\d*$/.test(token) && isLong(Number(token)) ? `"${MARK}${token}"` : token,
  )
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === 'string' && value.startsWith(MARK) ? integerOf(BigInt(value.slice(MARK.length))) : value,
  )
}

/**
 * `JSON.stringify` that also takes `bigint`.
 *
 * @example
 * const text = stringifyExactly({ id: 9007199254740993n })
 */
export function stringifyExactly(
  value: unknown,
  replacer?: (key: string, value: unknown) => unknown,
  indent?: number,
): string {
  try {
    return JSON.stringify(value, replacer, indent)
  } catch (error) {
    if (!(error instanceof TypeError)) throw error
  }
  const marking = (key: string, given: unknown): unknown => {
    const child = replacer ? replacer(key, given) : given
    return typeof child === 'bigint' ? MARK + child : child
  }
  return JSON.stringify(value, marking, indent).replace(MARKED, '$1')
}

/** A copy with other scalars. The parts in which none changes are shared. */
export function mapScalars(value: unknown, map: (scalar: unknown) => unknown): unknown {
  if (typeof value !== 'object' || value === null) return map(value)
  const entries = Object.entries(value)
  const mapped = entries.map(([, child]) => mapScalars(child, map))
  if (mapped.every((child, at) => child === entries[at]?.[1])) return value
  return Array.isArray(value) ? mapped : Object.fromEntries(entries.map(([key], at) => [key, mapped[at]]))
}

/**
 * Data in which every integer past 2^53 is a `bigint`, for code that computes with them.
 *
 * @example
 * const { size } = withBigInts(spec) as { size: number | bigint }
 */
export function withBigInts(value: unknown): unknown {
  return mapScalars(value, (scalar) => (isLong(scalar) ? BigInt(String(scalar)) : scalar))
}

/**
 * Data as the server would give it back, in which a `bigint` is a number wherever that has the same digits.
 *
 * @example
 * const spec = fromBigInts({ size: 3n })
 */
export function fromBigInts(value: unknown): unknown {
  return mapScalars(value, (scalar) => (typeof scalar === 'bigint' ? integerOf(scalar) : scalar))
}
