import type { Change } from '../../tracking/dependencies.js'
import { isRecord, jsonEqual } from '../../core/json.js'
import { type Steps, childOf, stepsOf } from '../../core/pointer.js'
import type { Write } from '../runs/write-log.js'

/** Stands for a part of an object that a write replaced whole. */
export const ANYTHING = Symbol('anything')

const BOOKKEEPING = { metadata: { resourceVersion: ANYTHING, generation: ANYTHING, managedFields: ANYTHING } }

/** The parts of an object that JSON patch operations can touch. A list counts whole, since its indexes shift. */
export function touchedByOperations(operations: readonly { path?: string; from?: string; op?: string }[]): unknown[] {
  const pointers = operations
    .filter(({ op }) => op !== 'test')
    .flatMap(({ op, path = '', from = '' }) => (op === 'move' ? [path, from] : [path]))
  return pointers.map((pointer) => {
    const steps = stepsOf(pointer)
    const list = steps.findIndex((step) => /^(\d+|-)$/.test(step))
    return (list === -1 ? steps : steps.slice(0, list)).reduceRight<unknown>(
      (inner, step) => ({ [step]: inner }),
      ANYTHING,
    )
  })
}

/** Whether a write can have changed a field. At the top, `sent` may be a list of alternatives. */
export function wasSent(sent: unknown, steps: Steps): boolean {
  const within = (part: unknown, [step, ...rest]: Steps): boolean =>
    isRecord(part) && step !== undefined ? within(childOf(part, step), rest) : part !== undefined
  return [sent].flat().some((part) => within(part, steps))
}

function contains(whole: unknown, part: unknown): boolean {
  if (Array.isArray(part))
    return Array.isArray(whole) && part.every((item) => whole.some((other) => contains(other, item)))
  if (isRecord(part))
    return Object.entries(part).every(([key, value]) => contains(isRecord(whole) ? whole[key] : undefined, value))
  // The server leaves out zero values.
  return whole === part || (!part && !whole) || part === undefined
}

function listWithin(before: readonly unknown[], after: readonly unknown[], sent: readonly unknown[]): boolean {
  const isOurs = (item: unknown): boolean => sent.some((ours) => contains(item, ours))
  if (after.length < before.length) return after.every(isOurs)
  return after.every((item, at) => jsonEqual(item, before[at]) || isOurs(item))
}

/** Whether all that differs lies in what was sent. */
function differsOnlyWithin(before: unknown, after: unknown, sent: readonly unknown[]): boolean {
  if (sent.includes(ANYTHING) || jsonEqual(before, after)) return true
  if (sent.length === 0) return false
  const [left, right] = [before ?? {}, after ?? {}]
  if (isRecord(left) && isRecord(right) && sent.every(isRecord)) {
    return Object.keys({ ...left, ...right }).every((key) =>
      differsOnlyWithin(
        left[key],
        right[key],
        sent.map((part) => part[key]).filter((part) => part !== undefined),
      ),
    )
  }
  return !Array.isArray(after) || listWithin(Array.isArray(before) ? before : [], after, sent.flat())
}

/**
 * Whether a change is only the echo of these writes. The version alone cannot tell: a write that changes nothing is
 * answered with the version of someone else's change, and a cache can merge that change with ours.
 */
export function isEcho({ previous, current }: Change, writes: readonly Write[]): boolean {
  const ours = writes.filter(({ uid }) => uid === (current ?? previous)?.metadata.uid)
  if (!ours.some(({ version }) => version === current?.metadata.resourceVersion)) return false
  return (
    !previous || !current || differsOnlyWithin(previous, current, [BOOKKEEPING, ...ours.flatMap(({ sent }) => sent)])
  )
}
