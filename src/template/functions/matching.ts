// Finds a pattern's matches as Go's regexp does: here when that is sure to be brief, and otherwise off the thread.
import type { RE2JS } from 're2js'
import { activeBudget, allocate, checkItems, spend } from '../budget.js'
import { type Result, type Value } from '../values/value.js'
import { re2js } from './libraries.cjs'
import { offThread } from './worker.js'

type Library = typeof import('re2js')

interface Search {
  readonly pattern: string
  readonly text: string
  /** Negative for all. */
  readonly most: number
  readonly wantsGroups: boolean
  /** Past this many groups in all, the search stops. */
  readonly mostSpans: number
  readonly patienceMs: number
}

export interface Matches {
  /** Why the pattern is invalid, if it is. */
  readonly error?: string
  /** For each match, the start and end of each group; -1 for one that took no part. */
  readonly spans: readonly (readonly number[])[]
  readonly names: Readonly<Record<string, number>>
}

/** Also runs in the worker, so it uses only its parameters. Gives `undefined` if it runs out of patience. */
function scan(library: Library, search: Search, cache?: Map<string, RE2JS>): Matches | undefined {
  const { pattern, text, most } = search
  const deadline = performance.now() + search.patienceMs
  let compiled = cache?.get(pattern)
  try {
    compiled ??= library.RE2JS.compile(pattern)
  } catch (error) {
    if (!(error instanceof library.RE2JSException)) throw error
    return { error: error.message, spans: [], names: {} }
  }
  cache?.set(pattern, compiled)
  const matcher = compiled.matcher(text)
  const groups = search.wantsGroups ? compiled.groupCount() + 1 : 1
  const spans: number[][] = []
  for (let from = 0, previousEnd = -1; spans.length !== most && from <= text.length && matcher.find(from);) {
    const span: number[] = []
    for (let group = 0; group < groups; group++) span.push(matcher.start(group), matcher.end(group))
    const end = matcher.end(0)
    // An empty match right after another does not count.
    if (end !== previousEnd) spans.push(span)
    from = end > from ? end : end + ((text.codePointAt(end) ?? 0) > 0xffff ? 2 : 1)
    previousEnd = end
    if (spans.length * groups > search.mostSpans) break
    if (spans.length !== most && performance.now() > deadline) return undefined
  }
  return { spans, names: { ...compiled.namedGroups() } }
}

/** An upper estimate of the compiled size, made without compiling, which may itself be the slow part. */
function sizeOf(pattern: string): number {
  let repeats = 1
  for (const [, low, high] of pattern.matchAll(/\{(\d+)(?:,(\d*))?\}/g)) repeats *= Number(high || low) || 1
  const classes = pattern.match(/\\p|\(\?\w*i/gi)?.length ?? 0
  return (pattern.length + 1) * Math.min(repeats, 1000) + classes * (pattern.length + 200)
}

/** It exists in the worker, in transit and here. */
const bytesPerSpan = 256
const inlineSize = 50_000
const inlineWork = 4_000_000
const inlinePatienceMs = 25
const cache = new Map<string, RE2JS>()

/** Forgets the oldest patterns, so that all together are no larger than the largest one may be. */
function makeRoom(size: number): void {
  let total = [...cache.values()].reduce((sum, compiled) => sum + compiled.programSize(), size)
  for (const [pattern, compiled] of cache) {
    if (cache.size < 64 && total <= inlineSize) return
    total -= compiled.programSize()
    cache.delete(pattern)
  }
}

export function withMatches(
  wanted: Pick<Search, 'pattern' | 'text' | 'most' | 'wantsGroups'>,
  use: (matches: Matches) => Value,
): Result {
  const { pattern, text } = wanted
  const { items, memory } = activeBudget().limits
  const search = { ...wanted, mostSpans: Math.min(items, memory / bytesPerSpan), patienceMs: inlinePatienceMs }
  const finish = (matches: Matches): Value => {
    const count = (matches.spans.length * (matches.spans[0]?.length ?? 0)) / 2
    checkItems(count)
    allocate(count * bytesPerSpan)
    spend(count * 2)
    return use(matches)
  }
  spend(8 + pattern.length + text.length / 16)
  const size = cache.get(pattern)?.programSize() ?? sizeOf(pattern)
  if (size <= inlineSize && size * text.length <= inlineWork) {
    if (!cache.has(pattern)) makeRoom(size)
    const matches = scan(re2js(), search, cache)
    if (matches) return finish(matches)
  }
  return offThread('re2js', scan, { ...search, patienceMs: Infinity }).then(
    (matches) => () => finish(matches as Matches),
  )
}
