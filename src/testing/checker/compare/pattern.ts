import { isRecord, jsonEqual, type JsonObject } from '../../../core/json.js'

/** What several samples have in common. The order of a list never counts. */
export type Pattern =
  | { readonly type: 'value'; readonly value: unknown }
  | { readonly type: 'varies' }
  | { readonly type: 'list'; readonly items: readonly Example[] }
  | {
      readonly type: 'record'
      readonly fields: ReadonlyMap<string, Example>
      /** The entries whose keys are generated, as `{ key, value }`. Absent where even their number varies. */
      readonly generated: readonly Example[] | undefined
    }

/** A pattern with its first sample, to show what is missing. */
export interface Example {
  readonly pattern: Pattern
  readonly sample: unknown
}

/** `*` stands for an item of a list, or an entry with a generated key. */
export type Path = readonly string[]

export interface Difference {
  readonly path: Path
  /** `undefined` where there is nothing. */
  readonly expected: unknown
  readonly actual: unknown
}

export interface Match {
  readonly differences: Difference[]
  /** What stands in the places that vary. */
  readonly variables: { readonly path: Path; readonly value: unknown }[]
}

interface Entry {
  readonly key: string
  readonly value: unknown
}

export function learn(samples: readonly unknown[]): Example {
  return { pattern: patternOf(samples), sample: samples[0] }
}

function patternOf(samples: readonly unknown[]): Pattern {
  if (samples.every(isRecord)) {
    const shared = Object.keys(samples[0] ?? {}).filter((key) => samples.every((each) => Object.hasOwn(each, key)))
    const fields = new Map(shared.map((key) => [key, learn(samples.map((each) => each[key]))]))
    return { type: 'record', fields, generated: learnItems(samples.map((each) => otherEntries(each, fields))) }
  }
  const items = samples.every(Array.isArray) ? learnItems(samples) : undefined
  if (items) return { type: 'list', items }
  return samples.every((each) => jsonEqual(each, samples[0]))
    ? { type: 'value', value: samples[0] }
    : { type: 'varies' }
}

function otherEntries(record: JsonObject, fields: ReadonlyMap<string, unknown>): Entry[] {
  return Object.entries(record).flatMap(([key, value]) => (fields.has(key) ? [] : { key, value }))
}

function learnItems(lists: readonly (readonly unknown[])[]): Example[] | undefined {
  const [first = []] = lists
  if (lists.some(({ length }) => length !== first.length)) return undefined
  const models = first.map((item) => learn([item]))
  const aligned = lists.map((list) => (jsonEqual(list, first) ? list : pair(models, list).map((at) => list[at])))
  return first.map((_, at) => learn(aligned.map((list) => list[at])))
}

/** For each example, the index of the item that is most like it, or -1 if none is left. The closest pairs come first. */
function pair(examples: readonly Example[], items: readonly unknown[]): number[] {
  const candidates = examples.flatMap((example, left) =>
    items.map((item, right) => {
      const { differences, variables } = match(example, item)
      return { left, right, distance: differences.length, looseness: variables.length }
    }),
  )
  // A strict pattern chooses first, or one that matches anything could take its item.
  candidates.sort(
    (a, b) =>
      a.distance - b.distance || a.looseness - b.looseness || Math.abs(a.left - a.right) - Math.abs(b.left - b.right),
  )
  const chosen = examples.map(() => -1)
  const taken = new Set<number>()
  for (const { left, right } of candidates) {
    if (chosen[left] !== -1 || taken.has(right)) continue
    chosen[left] = right
    taken.add(right)
  }
  return chosen
}

export function match(example: Example, actual: unknown, path: Path = []): Match {
  const result: Match = { differences: [], variables: [] }
  matchInto(result, example, actual, path)
  return result
}

function matchInto(result: Match, { pattern, sample }: Example, actual: unknown, path: Path): void {
  if (pattern.type === 'varies' && actual !== undefined) {
    result.variables.push({ path, value: actual })
  } else if (pattern.type === 'list' && Array.isArray(actual)) {
    matchItems(result, pattern.items, actual, [...path, '*'])
  } else if (pattern.type === 'record' && isRecord(actual)) {
    for (const [key, field] of pattern.fields)
      matchInto(result, field, Object.hasOwn(actual, key) ? actual[key] : undefined, [...path, key])
    matchEntries(result, pattern.generated, otherEntries(actual, pattern.fields), path)
  } else if (pattern.type !== 'value' || !jsonEqual(pattern.value, actual)) {
    result.differences.push({ path, expected: sample, actual })
  }
}

function matchItems(result: Match, examples: readonly Example[], items: readonly unknown[], path: Path): void {
  const inOrder =
    examples.length === items.length && examples.every((each, at) => match(each, items[at]).differences.length === 0)
  const chosen = inOrder ? examples.map((_, at) => at) : pair(examples, items)
  for (const [at, example] of examples.entries()) matchInto(result, example, items[chosen[at] ?? -1], path)
  for (const [at, actual] of items.entries())
    if (!chosen.includes(at)) result.differences.push({ path, expected: undefined, actual })
}

function matchEntries(
  result: Match,
  examples: readonly Example[] | undefined,
  entries: readonly Entry[],
  path: Path,
): void {
  if (!examples) return void result.variables.push({ path: [...path, '*'], value: undefined })
  const chosen = pair(examples, entries)
  for (const [at, { pattern, sample }] of examples.entries()) {
    const entry = entries[chosen[at] ?? -1]
    const value = (pattern.type === 'record' && pattern.fields.get('value')) as Example
    if (entry) result.variables.push({ path: [...path, '*'], value: entry.key })
    matchInto(result, value, entry?.value, [...path, entry ? '*' : (sample as Entry).key])
  }
  for (const [at, { key, value }] of entries.entries())
    if (!chosen.includes(at)) result.differences.push({ path: [...path, key], expected: undefined, actual: value })
}
