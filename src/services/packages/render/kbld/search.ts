import { stringify } from 'yaml'
import { stringifyExactly, withBigInts, withDigitsOf } from '../../../../core/exact-numbers.js'
import { isRecord } from '../../../../core/json.js'
import type { Budget } from '../../../../support/yaml/index.js'
import { PackageError } from '../../errors.js'
import { sizeText } from '../../limits.js'
import { parseDocuments } from '../yaml.js'
import { matchesImage, type SearchRule } from './config.js'

type Path = readonly (string | number)[]

export interface Search {
  readonly replace: (reference: string) => Promise<string>
  /** One for the whole step, so that long replacements and the aliases in embedded documents cannot add up unseen. */
  readonly budget: Budget
  readonly signal: AbortSignal
}

function checkBudget({ spent, bytes }: Budget): void {
  if (spent > bytes) throw new PackageError(`the output is larger than the limit of ${sizeText(bytes)}`)
}

function matches({ keyMatcher, valueMatcher }: SearchRule, path: Path, value: string): boolean {
  if (valueMatcher && !matchesImage(valueMatcher, value)) return false
  if (!keyMatcher) return true
  if (keyMatcher.name) return keyMatcher.name === path.at(-1)
  return (
    keyMatcher.path?.length === path.length &&
    keyMatcher.path.every((part, at) => {
      if (typeof part === 'string') return part === path[at]
      return 'index' in part ? part.index === path[at] : typeof path[at] === 'number'
    })
  )
}

/** A copy of a document in which each string that a rule finds has been replaced. The first rule that matches decides. */
export async function replaceImages(
  value: unknown,
  rules: readonly SearchRule[],
  search: Search,
  path: Path = [],
): Promise<unknown> {
  if (Array.isArray(value) || isRecord(value)) {
    const entries: [string | number, unknown][] = Array.isArray(value) ? [...value.entries()] : Object.entries(value)
    for (const entry of entries) entry[1] = await replaceImages(entry[1], rules, search, [...path, entry[0]])
    return withDigitsOf(value, Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries))
  }
  if (typeof value !== 'string' || value === '') return value
  const rule = rules.find((candidate) => matches(candidate, path, value))
  const { none, json, yaml } = rule?.updateStrategy ?? {}
  if (!rule || none) return value
  const embedded = json ?? yaml
  if (embedded) return replaceEmbedded(value, Boolean(yaml), embedded.searchRules ?? [], search)
  const replaced = await search.replace(value)
  search.budget.spent += replaced.length
  checkBudget(search.budget)
  return replaced
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text)
    return true
  } catch {
    return false
  }
}

/** As in kbld, text that is not in the stated format is left alone, and JSON stays JSON under either strategy. */
async function replaceEmbedded(
  text: string,
  mayBeYaml: boolean,
  rules: readonly SearchRule[],
  search: Search,
): Promise<string> {
  const asJson = isJson(text)
  if (!asJson && !mayBeYaml) return text
  const documents = await parseDocuments(text, search.budget, search.signal).catch((error: unknown) => {
    checkBudget(search.budget)
    if (error instanceof PackageError) return []
    throw error
  })
  let found = false
  const noting: Search = { ...search, replace: (reference) => ((found = true), search.replace(reference)) }
  const replaced: unknown[] = []
  for (const document of documents) if (document !== null) replaced.push(await replaceImages(document, rules, noting))
  if (!found) return text
  return asJson ? stringifyExactly(replaced[0]) : replaced.map((document) => `---\n${asKbldWrites(document)}`).join('')
}

/** Block YAML with sorted keys. Quoting suits readers of YAML 1.1 and 1.2 alike. */
export function asKbldWrites(value: unknown): string {
  return stringify(withBigInts(value), { compat: 'yaml-1.1', sortMapEntries: true, indentSeq: false, lineWidth: 0 })
}
