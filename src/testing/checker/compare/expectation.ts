import { stringifyExactly } from '../../../core/exact-numbers.js'
import { isRecord } from '../../../core/json.js'
import { ensure } from '../../../core/maps.js'
import type { State } from './normalize.js'
import { type Difference, type Example, type Match, type Path, learn, match } from './pattern.js'

/** The state after each step. A schedule has none for a step that its fault outlasts. */
export type Outcome = readonly (State | undefined)[]

/** By place, the random texts that stand there. */
type Identifiers = ReadonlyMap<string, ReadonlySet<string>>

const DIFFERENCES_SHOWN = 8
const VALUE_SHOWN = 200

function placeOf([kind = '', ...rest]: Path): string {
  const [subject, fields] =
    kind === 'snapshot' ? [['the snapshot'], rest] : [[kind, ...rest.slice(0, 1)], rest.slice(1)]
  return [...subject, ...(fields.length > 0 ? [`/${fields.join('/')}`] : [])].join(' ')
}

function show(value: unknown, path: Path): string {
  if (path[0] === 'Secret' && path[2] === 'data') return '(hidden)'
  const text = stringifyExactly(value)
  return text.length > VALUE_SHOWN ? `${text.slice(0, VALUE_SHOWN)}...` : text
}

function describe({ path, expected, actual }: Difference): string[] {
  const present = expected === undefined ? actual : expected
  const isObjects = path[0] !== 'snapshot'
  if (isObjects && path.length === 1 && isRecord(present))
    return Object.keys(present).flatMap((name) => describe({ path: [...path, name], expected, actual }))
  const place = placeOf(path)
  if (expected !== undefined && actual !== undefined)
    return [`${place} is ${show(actual, path)}, and without faults ${show(expected, path)}`]
  const detail = isObjects && path.length === 2 ? '' : `: ${show(present, path)}`
  return [`${place} is ${actual === undefined ? 'missing' : 'extra'}${detail}`]
}

function identifiersOf({ variables }: Match): Identifiers {
  const found = new Map<string, Set<string>>()
  for (const { path, value } of variables) {
    // Digits alone may be a resource version, which moves on whenever a run is repeated.
    if (typeof value === 'string' && /\D/.test(value)) ensure(found, placeOf(path), () => new Set()).add(value)
  }
  return found
}

function within(inner: ReadonlySet<string> | undefined, outer: ReadonlySet<string> | undefined): boolean {
  return inner !== undefined && [...inner].every((value) => outer?.has(value))
}

/**
 * What runs without faults agree on. Besides the values that are equal, that includes how random values relate: an ID
 * that is in two places, or a password that stays the same from one step to the next.
 */
export class Expectation {
  private readonly examples: readonly Example[]
  /** By run, and then by step. */
  private readonly matches: readonly (readonly Match[])[]
  private readonly identifiers: readonly (readonly Identifiers[])[]

  constructor(samples: readonly (readonly State[])[]) {
    this.examples = (samples[0] ?? []).map((_, step) => learn(samples.map((states) => states[step])))
    this.matches = samples.map((states) => this.examples.map((example, step) => match(example, states[step])))
    this.identifiers = this.matches.map((matches) => matches.map(identifiersOf))
  }

  get varying(): string[] {
    return [...new Set(this.matches.flat().flatMap(({ variables }) => variables.map(({ path }) => placeOf(path))))]
  }

  /** What differs at the first step where anything does. */
  differenceOf(outcome: Outcome): string | undefined {
    let before: Identifiers | undefined
    for (const [step, example] of this.examples.entries()) {
      const state = outcome[step]
      const matched = state && match(example, state)
      const now = matched && identifiersOf(matched)
      const lines = matched?.differences.flatMap(describe) ?? []
      if (now && lines.length === 0) lines.push(...this.brokenRelations(step, now, before))
      const more = lines.length > DIFFERENCES_SHOWN ? [`and ${lines.length - DIFFERENCES_SHOWN} more`] : []
      if (lines.length > 0)
        return `after step ${step + 1}, ${[...lines.slice(0, DIFFERENCES_SHOWN), ...more].join('; ')}`
      before = now
    }
    return undefined
  }

  private brokenRelations(step: number, now: Identifiers, before: Identifiers | undefined): string[] {
    const always = (inner: [number, string], outer: [number, string]): boolean =>
      this.identifiers.every((steps) => within(steps[inner[0]]?.get(inner[1]), steps[outer[0]]?.get(outer[1])))
    const lines: string[] = []
    const places = [...now.keys()]
    for (const [at, place] of places.entries()) {
      const isBroken = (inner: string, outer: string): boolean =>
        !within(now.get(inner), now.get(outer)) && always([step, inner], [step, outer])
      for (const other of places.slice(at + 1)) {
        if (isBroken(place, other) || isBroken(other, place))
          lines.push(`${place} does not agree with ${other}, as it does without faults`)
      }
      if (before?.has(place) && !within(before.get(place), now.get(place)) && always([step - 1, place], [step, place]))
        lines.push(`${place} has changed since step ${step}, and without faults it stays the same`)
    }
    return lines
  }
}
