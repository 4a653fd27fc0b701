import { stringifyExactly } from '../../core/exact-numbers.js'
import { isRecord } from '../../core/json.js'
import { childOf } from '../../core/pointer.js'
import type { Condition, KubeObject } from '../../core/object.js'
import { shorten, timestamp } from '../../core/text.js'

export type ConditionInput = Pick<Condition, 'type' | 'status' | 'reason'> & { readonly message?: string }

/** The most that the server takes. */
const MESSAGE_BYTES = 32_768

/** By type. `undefined` removes one. */
export type WantedConditions = ReadonlyMap<string, ConditionInput | undefined>

export function conditionsOf(status: unknown): readonly Condition[] {
  const conditions = childOf(status, 'conditions')
  return Array.isArray(conditions) ? conditions : []
}

/** `object` is the version that was reconciled, whose generation the condition is about. */
export function completeCondition(
  { type, status, reason, message = '' }: ConditionInput,
  present: readonly Condition[],
  object: KubeObject,
  now: number,
): Condition {
  const unchanged = present.find((other) => other.type === type && other.status === status)
  const lastTransitionTime = unchanged?.lastTransitionTime ?? timestamp(now)
  const { generation } = object.metadata
  const condition = { type, status, reason, message: shorten(message, MESSAGE_BYTES), lastTransitionTime }
  return generation === undefined ? condition : { ...condition, observedGeneration: generation }
}

/** Each wanted condition replaces the one of its type, in place, or is added at the end. */
export function mergeConditions(
  present: readonly Condition[],
  wanted: WantedConditions,
  object: KubeObject,
  now: number,
): Condition[] {
  const byType = new Map(present.map((condition) => [condition.type, condition]))
  for (const [type, input] of wanted) {
    if (input) byType.set(type, completeCondition(input, present, object, now))
    else byType.delete(type)
  }
  return [...byType.values()]
}

/**
 * A part of a status in which each condition that was `completed` has the time of the stored one in its place, if their
 * status is the same, and otherwise `now`. Only here is it known which list a condition is in.
 */
export function withTransitionTimes(
  part: unknown,
  stored: unknown,
  completed: ReadonlySet<string>,
  now: string,
): unknown {
  if (Array.isArray(part)) {
    if (!mayHoldCondition(part, completed)) return part
    const others = counterpartsOf(part, Array.isArray(stored) ? stored : [])
    return part.map((item, at) => withTransitionTimes(item, others[at], completed, now))
  }
  if (!isRecord(part) || !mayHoldCondition(part, completed)) return part
  if (completed.has(markOf(part))) {
    const kept = childOf(stored, 'status') === part.status && childOf(stored, 'lastTransitionTime')
    return { ...part, lastTransitionTime: kept || now }
  }
  const fields = Object.entries(part)
  return Object.fromEntries(
    fields.map(([name, child]) => [name, withTransitionTimes(child, childOf(stored, name), completed, now)]),
  )
}

/** Tells a condition that `ctx.condition` gave from one that was read, even after it has been copied. */
export function markOf({
  type,
  status,
  lastTransitionTime,
  observedGeneration,
}: Partial<Record<keyof Condition, unknown>>): string {
  return stringifyExactly([type, status, lastTransitionTime, observedGeneration])
}

function mayHoldCondition(part: unknown, completed: ReadonlySet<string>): boolean {
  if (typeof part !== 'object' || part === null) return false
  if ('lastTransitionTime' in part) return completed.has(markOf(part))
  return Object.values(part).some((child) => mayHoldCondition(child, completed))
}

/** What says which item this is: a condition's type, and otherwise its texts, which the server may have added to. */
function identityOf(item: unknown, path = ''): string[] {
  if (typeof item === 'string') return [`${path}=${item}`]
  if (!isRecord(item)) return typeof item === 'number' && /port$/i.test(path) ? [`${path}=${item}`] : []
  if ('lastTransitionTime' in item) return [`${path}/type=${String(item.type)}`]
  return Object.entries(item).flatMap(([name, child]) => identityOf(child, `${path}/${name}`))
}

/** For each item, the stored one that it stands for: one that has its identity, or else the one left in its place. */
function counterpartsOf(items: readonly unknown[], stored: readonly unknown[]): unknown[] {
  const free = new Map(stored.map((other, at) => [at, new Set(identityOf(other))]))
  const found = items.map((item, own) => {
    const identity = identityOf(item)
    const fits = (at: number): boolean => free.has(at) && identity.every((text) => free.get(at)?.has(text))
    const at = fits(own) ? own : [...free.keys()].find(fits)
    if (at !== undefined) free.delete(at)
    return at
  })
  // An item whose texts change, such as a message, is still the same item. A condition of another type is not.
  const isSame = (item: unknown, at: number): boolean =>
    free.has(at) && items.length === stored.length && childOf(item, 'lastTransitionTime') === undefined
  return items.map((item, at) => stored[found[at] ?? (isSame(item, at) ? at : -1)])
}
