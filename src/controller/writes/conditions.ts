import type { Condition, KubeObject } from '../../core/object.js'
import { shorten, timestamp } from '../../core/text.js'

export type ConditionInput = Pick<Condition, 'type' | 'status' | 'reason'> & { readonly message?: string }

/** The most that the server takes. */
const MESSAGE_BYTES = 32_768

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
  wanted: readonly ConditionInput[],
  object: KubeObject,
  now: number,
): Condition[] {
  const byType = new Map(present.map((condition) => [condition.type, condition]))
  for (const input of wanted) byType.set(input.type, completeCondition(input, present, object, now))
  return [...byType.values()]
}
