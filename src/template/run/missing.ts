// Follows what a render makes of a missing value, for `missingValues: 'refuse'`. Every value stays the one that Go
// would have, so a test, a comparison or a default works as ever. Only printing one, converted or not, fails.
import { spend } from '../budget.js'
import { fail } from '../errors.js'
import { quote } from '../format/quote.js'
import { mustName } from '../functions/must.js'
import { standardFunctions } from '../functions/table.js'
import { integerIn } from '../values/convert.js'
import { deepEqual } from '../values/equal.js'
import { parseFloat64 } from '../values/numerals.js'
import { type Callable, Dict, List, Missing, type Value, integerOf, isNothing, isTrue } from '../values/value.js'
import type { PendingCall } from './pending-call.js'
import { collectionsIn } from './sensitivity.js'
import { type Slot, unbox } from './slots.js'

const ROLES = {
  tests: `eq ne lt le gt ge not empty all any has hasKey contains hasPrefix hasSuffix regexMatch semverCompare deepEqual
    typeIs typeIsLike typeOf kindIs kindOf`,
  chooses: 'default coalesce ternary dig',
  selects: 'index get first last',
  builds: 'list tuple dict',
  adds: 'append push prepend set',
  merges: 'merge mergeOverwrite',
  reshapes: 'concat rest initial reverse compact uniq without slice unset pick omit values pluck deepCopy',
  measures: 'len keys',
  readsIntegers: 'int int64 atoi add add1 sub mul div mod max min',
  readsFloats: 'float64 addf add1f subf mulf divf maxf minf ceil floor round',
  decodes: 'b64dec b32dec',
  parses: 'fromJson',
}

/** Any other function converts its arguments. */
const roles = new Map<Callable | undefined, keyof typeof ROLES>(
  Object.entries(ROLES).flatMap(([role, names]) =>
    names
      .split(/\s+/)
      .flatMap((name) => [name, mustName(name)])
      .map((name) => [standardFunctions.get(name), role as keyof typeof ROLES] as const),
  ),
)

const is = ({ callable }: PendingCall, name: string): boolean =>
  callable === standardFunctions.get(name) || callable === standardFunctions.get(mustName(name))

const isCollection = (value: Value): value is Dict | List => value instanceof Dict || value instanceof List
const membersOf = (collection: Dict | List): Value[] =>
  collection instanceof Dict ? [...collection.entries.values()] : collection.items
const noEntry = (key: string): string => `map has no entry for key ${quote(key)}`

export function refuse(reason: string): never {
  return fail(`${reason}, and the template gives no default`)
}

/** The position of the argument that the function hands on. */
function chosenBy(call: PendingCall, result: Value): number {
  const { args, missing } = call
  if (is(call, 'default')) return isTrue(args[1]) ? 1 : 0
  if (is(call, 'ternary')) return args[2] ? 0 : 1
  if (is(call, 'dig')) return result === args.at(-2) ? args.length - 2 : NaN
  return isNothing(result) ? (missing?.keys().next().value ?? NaN) : args.findIndex(isTrue)
}

/** Sprig gives zero, nil or the text of an error for what it cannot read. */
function misreading({ name, callable, args }: PendingCall, result: Value): string | undefined {
  const role = roles.get(callable)
  const lacks = (read: (text: string) => unknown): boolean =>
    args.some((arg) => isNothing(arg) || isCollection(arg) || (typeof arg === 'string' && read(arg) === undefined))
  const readInteger =
    callable === standardFunctions.get('atoi') ? (text: string) => /^[-+]?\d+$/.exec(text)?.[0] : integerIn
  if (role === 'readsIntegers' ? lacks(readInteger) : role === 'readsFloats' && lacks(parseFloat64))
    return `${name} was given a value that is not a number`
  if (role === 'decodes' && /^illegal base\d\d data at input byte \d+$/.test(result as string))
    return `${name} was given ${result as string}`
  const isBadJson = role === 'parses' && isNothing(result) && (args[0] as string).trim() !== 'null'
  return isBadJson ? `${name} was given text that is not JSON` : undefined
}

export class MissingValues {
  /** The missing values that were put into each map or list. A member that equals one is taken for it. */
  private members: WeakMap<Dict | List, Missing[]> | undefined

  /** Why printing this, or what is made of it, would be a mistake. */
  problemIn(slot: Slot): string | undefined {
    if (slot instanceof Missing) return slot.reason
    if (!this.members) return undefined
    for (const collection of collectionsIn(unbox(slot))) {
      if (!this.members.get(collection)?.length) continue
      for (const value of membersOf(collection)) {
        const member = this.member(collection, value)
        if (member instanceof Missing) return member.reason
      }
    }
    return undefined
  }

  /** What was read out of `collection`. */
  member(collection: Slot, found: Slot): Slot {
    const value = unbox(found)
    if (collection instanceof Missing) return collection.with(value)
    const whole = unbox(collection)
    const candidates = isCollection(whole) ? this.members?.get(whole) : undefined
    return candidates?.find((each) => deepEqual(each.value, value))?.with(value) ?? found
  }

  field(receiver: Slot, name: string, found: Slot): Slot {
    const whole = unbox(receiver)
    const isAbsent = whole === undefined || (whole instanceof Dict && !whole.entries.has(name))
    if (isAbsent && !(receiver instanceof Missing)) return new Missing(unbox(found), noEntry(name))
    return this.member(receiver, found)
  }

  /** The missing value behind the failure of a call, if there is one. */
  blame(call: PendingCall, word: (reason: string) => string): string | undefined {
    const inherited = call.missing?.values().next().value?.reason
    if (inherited !== undefined || !is(call, 'index')) return inherited
    const selected = this.selected(call, undefined, word)
    return selected instanceof Missing ? selected.reason : undefined
  }

  /** `word` passes a reason that quotes the call's arguments, or replaces it. */
  result(call: PendingCall, result: Value | Missing, word: (reason: string) => string): Slot {
    const { callable, args, missing } = call
    const value = unbox(result)
    const role = roles.get(callable)
    if (role === 'tests') return value
    if (role === 'chooses') return missing?.get(chosenBy(call, value))?.with(value) ?? value
    if (role === 'selects') return this.selected(call, value, word)
    if (role === 'builds' || role === 'adds' || role === 'merges' || role === 'reshapes')
      return this.collected(call, value)

    let reason = missing?.values().next().value?.reason
    if (this.members && role !== 'measures') for (const arg of args) reason ??= this.problemIn(arg)
    reason ??= misreading(call, value)
    if (reason !== undefined) return new Missing(value, reason, true)
    return result instanceof Missing ? new Missing(value, word(result.reason)) : value
  }

  private selected(call: PendingCall, result: Value, word: (reason: string) => string): Slot {
    const [whole, ...keys] = call.args
    const inherited = call.missing?.values().next().value
    if (inherited) return inherited.with(result)
    if (keys.length === 0 && whole instanceof List && whole.items.length === 0 && !is(call, 'index'))
      return new Missing(result, `${call.name} was given an empty list`)
    let [parent, current] = [whole, whole]
    for (const key of keys) {
      parent = current
      if (parent instanceof Dict && typeof key === 'string') {
        current = parent.entries.get(key)
        if (current === undefined) return new Missing(result, word(noEntry(key)))
      } else {
        current = parent instanceof List ? parent.items[Number(integerOf(key))] : undefined
      }
    }
    return this.member(parent, result)
  }

  /** A missing value may be kept in a map or list, to be tested later or dropped. */
  private collected(call: PendingCall, result: Value): Slot {
    const { callable, args, missing } = call
    const role = roles.get(callable)
    const members: Missing[] = []
    for (const [at, each] of missing ?? []) {
      const isKey = is(call, 'dict') && at % 2 === 0
      if ((role === 'builds' && !isKey) || (role === 'adds' && at === args.length - 1)) members.push(each)
      else if (role === 'merges' && !each.isConverted) continue
      else if (at > 0 && (is(call, 'without') || is(call, 'omit') || is(call, 'unset'))) continue
      // The result of a change in place is usually thrown away.
      else return callable.mutates ? refuse(each.reason) : new Missing(result, each.reason, true)
    }
    if (role !== 'builds')
      for (const arg of args) if (isCollection(arg)) members.push(...(this.members?.get(arg) ?? []))
    if (members.length === 0 || !isCollection(result)) return result
    // Only those that are still there, since the limit on memory counts nothing else.
    const present = new Set(membersOf(result).map((value) => value ?? null))
    spend(present.size / 4 + members.length)
    const kept = members.filter(({ value }) => present.delete(value ?? null))
    ;(this.members ??= new WeakMap()).set(result, kept)
    return result
  }
}
