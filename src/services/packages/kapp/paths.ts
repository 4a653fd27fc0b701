import { RE2JS } from 're2js'
import { z } from 'zod'
import { isRecord, type Steps, valueAt } from '../../../index.js'

const REGEX_CHARACTERS = 256

const regex = z.string().transform((source, context) => {
  try {
    // Counted repeats multiply, so the compiled size is bounded too.
    const compiled = source.length <= REGEX_CHARACTERS ? RE2JS.compile(source) : undefined
    if (compiled && compiled.programSize() <= 4 * REGEX_CHARACTERS) return compiled
    context.addIssue('the regular expression is too large')
  } catch {
    context.addIssue('this is not a regular expression')
  }
  return z.NEVER
})

export const pathSchema = z
  .array(
    z.union(
      [z.string(), z.object({ index: z.int().min(0) }), z.object({ allIndexes: z.literal(true) }), z.object({ regex })],
      'use a key, {index: n}, {allIndexes: true} or {regex: text}',
    ),
  )
  .min(1)

/** The way to some fields of an object, as a kapp Config writes it. */
export type Path = Readonly<z.infer<typeof pathSchema>>

/** For the built-in rules: keys between dots, with `*` for every item of a list. */
export function dotted(text: string): Path {
  return text.split('.').map((key) => (key === '*' ? { allIndexes: true } : key))
}

/** The places that a path names in a value. Maps on the way need not exist, but list items must. */
export function placesOf([part, ...rest]: Path, value: unknown, live?: unknown): Steps[] {
  if (part === undefined) return [[]]
  return stepsFor(part, value, live).flatMap((step) =>
    placesOf(rest, valueAt(value, [step]), counterpart(value, live, step)).map((steps) => [step, ...steps]),
  )
}

function stepsFor(part: Path[number], value: unknown, live: unknown): Steps {
  if (typeof part === 'string') return value == null || isRecord(value) ? [part] : []
  if ('regex' in part) {
    const keys = [value, live].flatMap((each) => (isRecord(each) ? Object.keys(each) : []))
    return [...new Set(keys)].filter((key) => part.regex.matcher(key).find())
  }
  if (!Array.isArray(value)) return []
  return 'index' in part ? (part.index < value.length ? [part.index] : []) : [...value.keys()]
}

const nameOf = (item: unknown): unknown => valueAt(item, ['name']) ?? valueAt(item, ['metadata', 'name'])

const indexes = new WeakMap<object, ReadonlyMap<unknown, unknown>>()

/** The first item of this name. The list must not change afterwards, since it is indexed only once. */
export function itemNamed(list: readonly unknown[], name: unknown): unknown {
  const index = indexes.get(list) ?? new Map(list.map((item) => [nameOf(item), item] as const).reverse())
  indexes.set(list, index)
  return index.get(name)
}

/** Items that have names are paired by name, so that a new order gives none of them another's values. */
function counterpart(value: unknown, live: unknown, step: string | number): unknown {
  const name = Array.isArray(value) ? nameOf(valueAt(value, [step])) : undefined
  if (name === undefined || !Array.isArray(live) || nameOf(valueAt(live, [step])) === name) return valueAt(live, [step])
  return itemNamed(live, name)
}

/** What the live object has in the place of a part of the manifest. */
export function liveValueAt(value: unknown, live: unknown, [step, ...rest]: Steps): unknown {
  return step === undefined ? live : liveValueAt(valueAt(value, [step]), counterpart(value, live, step), rest)
}
