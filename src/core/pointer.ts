import { type JsonObject, extended, isRecord, jsonEqual } from './json.js'
import { ensure } from './maps.js'

/** The way to a value inside another: field names, and indexes of lists. */
export type Steps = readonly (string | number)[]

/**
 * A JSON pointer for a patch operation, with `~` and `/` in its segments escaped.
 *
 * @example
 * jsonPointer('metadata', 'labels', 'example.com/team') // '/metadata/labels/example.com~1team'
 */
export function jsonPointer(...segments: readonly (string | number)[]): string {
  return segments.map((segment) => `/${String(segment).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('')
}

export function stepsOf(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'))
}

export function childOf(value: unknown, step: string | number): unknown {
  const has = typeof value === 'object' && value !== null && Object.hasOwn(value, step)
  return has ? (value as JsonObject)[step] : undefined
}

/**
 * The value at the end of the steps, or `undefined`. Inherited properties are never found.
 *
 * @example
 * const image = valueAt(pod, ['spec', 'containers', 0, 'image'])
 */
export function valueAt(value: unknown, steps: Steps): unknown {
  return steps.reduce(childOf, value)
}

/**
 * A copy with another value at the end of the steps, or with none for `undefined`. The rest is shared.
 *
 * @example
 * const scaled = withValueAt(deployment, ['spec', 'replicas'], 3)
 */
export function withValueAt<T>(root: T, [step, ...rest]: Steps, value: unknown): T {
  if (step === undefined) return value as T
  if (value === undefined && childOf(root, step) === undefined) return root
  const inner = withValueAt(childOf(root, step), rest, value)
  if (Array.isArray(root)) return root.toSpliced(Number(step), 1, ...(inner === undefined ? [] : [inner])) as T
  const copy: JsonObject = extended(root as object, { [step]: inner })
  if (inner === undefined) delete copy[step]
  return copy as T
}

export type Edit = readonly [steps: Steps, value: unknown]

/**
 * Like `withValueAt` for each edit in turn, but it copies each part once, and an index means the item that had it at the
 * start. With `dropEmptied`, an object on the way to an edit goes too if it ends up empty.
 *
 * @example
 * const paused = withValuesAt(deployment, [[['spec', 'paused'], true], [['spec', 'replicas'], undefined]])
 */
export function withValuesAt<T>(root: T, edits: readonly Edit[], dropEmptied = false): T {
  const replacing = edits.findLastIndex(([steps]) => steps.length === 0)
  if (replacing !== -1) return withValuesAt(edits[replacing]?.[1] as T, edits.slice(replacing + 1), dropEmptied)
  if (edits.length === 0) return root
  const byStep = new Map<string, Edit[]>()
  for (const [[step, ...rest], value] of edits) ensure(byStep, String(step), () => []).push([rest, value])
  const isList = Array.isArray(root)
  const isNoItem = (step: string): boolean => !/^\d+$/.test(step) || childOf(root, step) === undefined
  if (isList ? [...byStep.keys()].some(isNoItem) : typeof root === 'string') {
    return edits.reduce<T>((edited, [steps, value]) => withValueAt(edited, steps, value), root)
  }
  const children = new Map<string, unknown>(Object.entries(root ?? {}))
  for (const [step, inner] of byStep) {
    const child = withValuesAt(childOf(root, step), inner, dropEmptied)
    const isEmptied =
      dropEmptied && inner.at(-1)?.[0].length !== 0 && isRecord(child) && Object.keys(child).length === 0
    if (child === undefined || isEmptied) children.delete(step)
    else children.set(step, child)
  }
  return (isList ? [...children.values()] : Object.fromEntries(children)) as T
}

/**
 * Where two values differ. A list that changed its length, or an object that came or went, counts whole.
 *
 * @example
 * differences({ spec: { replicas: 1 } }, { spec: { replicas: 2 } }) // [['spec', 'replicas']]
 */
export function differences(before: unknown, after: unknown, at: Steps = []): Steps[] {
  if (jsonEqual(before, after)) return []
  const sameShape = Array.isArray(before)
    ? Array.isArray(after) && before.length === after.length
    : isRecord(before) && isRecord(after)
  if (!sameShape) return [at]
  return Object.keys({ ...(before as object), ...(after as object) }).flatMap((key) =>
    differences(childOf(before, key), childOf(after, key), [...at, key]),
  )
}
