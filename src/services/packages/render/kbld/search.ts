import { stringify } from 'yaml'
import { isRecord, stringifyExactly, withBigInts, type YamlBudget } from '../../../../index.js'
import { PackageError } from '../../errors.js'
import { sizeText } from '../../limits.js'
import { parseDocuments } from '../yaml.js'
import { matchesImage, type SearchRule } from './config.js'

type Path = readonly (string | number)[]

export interface Search {
  readonly replace: (reference: string) => Promise<string>
  /** One for the whole step, so that long replacements and the aliases in embedded documents cannot add up unseen. */
  readonly budget: YamlBudget
  readonly signal: AbortSignal
}

function checkBudget({ spent, bytes }: YamlBudget): void {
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

/** A value with other texts in it. Parts in which none differs are shared with the original. */
function mapTexts(value: unknown, map: (text: string, path: Path) => string, path: (string | number)[] = []): unknown {
  if (typeof value === 'string') return map(value, path)
  if (!Array.isArray(value) && !isRecord(value)) return value
  const entries: [string | number, unknown][] = Array.isArray(value) ? [...value.entries()] : Object.entries(value)
  let changed = false
  for (const entry of entries) {
    path.push(entry[0])
    const mapped = mapTexts(entry[1], map, path)
    path.pop()
    changed ||= mapped !== entry[1]
    entry[1] = mapped
  }
  if (!changed) return value
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries)
}

/** A document in which each string that a rule finds has been replaced. The first rule that matches decides. */
export async function replaceImages(document: unknown, rules: readonly SearchRule[], search: Search): Promise<unknown> {
  // By their place among the document's strings.
  const found = new Map<number, { text: string; rule: SearchRule }>()
  let place = 0
  mapTexts(document, (text, path) => {
    const rule = text === '' ? undefined : rules.find((candidate) => matches(candidate, path, text))
    if (rule && !rule.updateStrategy?.none) found.set(place, { text, rule })
    place++
    return text
  })
  if (found.size === 0) return document
  for (const each of found.values()) each.text = await replaceText(each.text, each.rule, search)
  place = 0
  return mapTexts(document, (text) => found.get(place++)?.text ?? text)
}

async function replaceText(value: string, rule: SearchRule, search: Search): Promise<string> {
  const { json, yaml } = rule.updateStrategy ?? {}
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
