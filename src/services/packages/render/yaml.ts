import {
  decodeText as decode,
  hasComment,
  KUBECTL,
  parseYaml,
  parseYamlAsync,
  parseYamlValues,
  plainLines,
  stringifyExactly,
  type YamlBudget,
  YamlError,
  type YamlFile,
} from '../../../index.js'
import { PackageError } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'

export function decodeText(bytes: Buffer): string {
  const text = decode(bytes)
  if (text === undefined) throw new PackageError('the file is not UTF-8 text; save it as UTF-8')
  return plainLines(text)
}

export const outputBudget = (): YamlBudget => ({
  bytes: LIMITS.outputBytes,
  spent: 0,
  values: { most: LIMITS.outputValues, spent: 0 },
})

// The budget bounds what aliases add.
const limits = {
  depth: LIMITS.nesting,
  documentBytes: LIMITS.documentBytes,
  documentTokens: LIMITS.documentTokens,
  aliases: Infinity,
  aliasedBytes: Infinity,
}

function refuse(error: unknown): never {
  throw error instanceof YamlError ? new PackageError(error.message) : error
}

/** With its syntax trees, which are all kept at once. So the limit on one document's tokens holds for the whole file. */
export function parseFile(text: string, signal?: AbortSignal): Promise<YamlFile> {
  let tokens = 0
  const onToken = (): void => {
    if (++tokens <= LIMITS.documentTokens) return
    throw new PackageError(`the file has more than the limit of ${LIMITS.documentTokens} tokens; split it`)
  }
  return parseYamlAsync(text, { dialect: KUBECTL, limits, budget: outputBudget(), onToken }, signal).catch(refuse)
}

/** Reads YAML as kubectl does, within an App's limits. */
export function parseDocuments(text: string, budget = outputBudget(), signal?: AbortSignal): Promise<unknown[]> {
  return parseYamlValues(text, { dialect: KUBECTL, limits, budget }, signal).catch(refuse)
}

/** `JSON.parse`, for text with no more than about so many values. */
export function parseJson(text: string, mostValues: number): unknown {
  const separators = /[,[{]/g
  for (let count = 0; separators.test(text);) {
    if (++count > mostValues) throw new PackageError(`it has more than the limit of ${mostValues} values`)
  }
  return JSON.parse(text)
}

/** The first document of the YAML in an annotation or a kapp Config's ConfigMap. */
export function parseShortText(text: string): unknown {
  const bytes = LIMITS.kappConfigBytes
  if (text.length > bytes) throw new PackageError(`the text is larger than the limit of ${sizeText(bytes)}`)
  const { documents } = parseYaml(text, { dialect: KUBECTL, limits, budget: { bytes: 2 * bytes, spent: 0 } })
  return documents.find(({ value }) => value !== null)?.value ?? {}
}

/** One line that every YAML reader takes for the same data: JSON, with what YAML forbids or folds escaped. */
export function toYaml(value: unknown): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  return `${stringifyExactly(value).replaceAll(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape)}\n`
}

export async function hasYttAnnotations(text: string, signal?: AbortSignal): Promise<boolean> {
  return text.includes('#@') && hasComment(text, '#@', signal)
}
