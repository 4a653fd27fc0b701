export type JsonObject = Record<string, unknown>

/**
 * Whether a value is an object, and neither `null` nor a list.
 *
 * @example
 * const replicas = isRecord(object.spec) ? object.spec.replicas : undefined
 */
export function isRecord(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Whether a value is an array or an object literal, as JSON makes them. */
function isPlain(value: unknown): value is JsonObject {
  if (typeof value !== 'object' || value === null) return false
  const prototype: unknown = Object.getPrototypeOf(value)
  return prototype === Object.prototype || prototype === Array.prototype || prototype === null
}

/**
 * Deep equality of JSON data, whatever the order of keys. Anything else is equal only to itself.
 *
 * @example
 * const rerunIf = (previous: Pod, current: Pod) => !jsonEqual(previous.spec, current.spec)
 */
export function jsonEqual(left: unknown, right: unknown): boolean {
  if (left === right) return true
  if (!isPlain(left) || !isPlain(right) || Array.isArray(left) !== Array.isArray(right)) return false
  const keys = Object.keys(left)
  return (
    keys.length === Object.keys(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && jsonEqual(left[key], right[key]))
  )
}

/** The short texts of one object that its model lacks. Times, names and addresses tend to recur in it. */
type Texts = Map<string, string>

const SHORT_TEXT = 64
/** V8's JSON parser already keeps one copy of each text up to this length. */
const INTERNED_TEXT = 10

function isShareable(value: unknown): boolean {
  return typeof value === 'string' ? value.length > INTERNED_TEXT : typeof value === 'object' && value !== null
}

/**
 * Freezes fresh data in place, after swapping each part for the equal part of `like`, which is already frozen.
 * Similar objects then cost only their differences.
 */
export function shareAndFreeze<T>(fresh: T, like: unknown): T {
  return share(fresh, like, new Map()) as T
}

function share(fresh: unknown, like: unknown, texts: Texts): unknown {
  if (fresh === like) return like
  if (typeof fresh === 'string') return fresh.length > SHORT_TEXT ? fresh : shareText(fresh, texts)
  if (!isPlain(fresh) || Object.isFrozen(fresh)) return fresh
  if (Array.isArray(fresh)) return shareArray(fresh, Array.isArray(like) ? like : undefined, texts)
  return shareRecord(fresh, isRecord(like) ? like : undefined, texts)
}

function shareText(fresh: string, texts: Texts): string {
  const known = texts.get(fresh)
  if (known === undefined) texts.set(fresh, fresh)
  return known ?? fresh
}

function shareArray(fresh: unknown[], like: readonly unknown[] | undefined, texts: Texts): readonly unknown[] {
  let same = like?.length === fresh.length
  for (let at = 0; at < fresh.length; at++) {
    const model = like?.[at]
    if ((fresh[at] = share(fresh[at], model, texts)) !== model) same = false
  }
  return same && like ? like : Object.freeze(fresh)
}

function shareRecord(fresh: JsonObject, like: JsonObject | undefined, texts: Texts): JsonObject {
  let same = like !== undefined
  let unmatched = 0
  for (const key in fresh) {
    // Every object inherits a `__proto__`, which must not be taken for data.
    const model = key === '__proto__' && !Object.hasOwn(like ?? {}, key) ? undefined : like?.[key]
    let value = fresh[key]
    if (isShareable(value)) fresh[key] = value = share(value, model, texts)
    if (value !== model || model === undefined) same = false
    unmatched++
  }
  if (same) for (const _ in like) unmatched--
  return same && like && unmatched === 0 ? like : Object.freeze(fresh)
}

const NOTHING = {}

/**
 * `{ ...base, ...more }`, for hot paths. On Node 20, a literal that starts with a spread and adds a field gets a hidden
 * class of its own each time, which slows down all code that reads it.
 */
export function extended<Base extends object, const More extends object>(
  base: Base | undefined,
  more: More,
): Omit<Base, keyof More> & More {
  return { ...NOTHING, ...base, ...more } as Omit<Base, keyof More> & More
}
