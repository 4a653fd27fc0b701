import { decodeText as decode, plainLines } from '../../../support/text.js'
import {
  type Budget,
  finiteNumber,
  hasComment,
  KUBECTL,
  parseYamlAsync,
  YamlError,
  type YamlFile,
} from '../../../support/yaml/index.js'
import { PackageError } from '../errors.js'
import { LIMITS } from '../limits.js'

export function decodeText(bytes: Buffer): string {
  const text = decode(bytes)
  if (text === undefined) throw new PackageError('the file is not UTF-8 text; save it as UTF-8')
  return plainLines(text)
}

export const outputBudget = (): Budget => ({ bytes: LIMITS.outputBytes, spent: 0 })

// The budget bounds what aliases add.
const limits = { depth: LIMITS.nesting, documentBytes: LIMITS.documentBytes, aliases: Infinity, aliasedBytes: Infinity }

function number(value: bigint | number): number {
  const rounded = finiteNumber(value)
  // Bounds such as the largest int64 are common in CRDs, where the server rounds them too.
  if (typeof value === 'bigint' && !Number.isSafeInteger(rounded) && Math.abs(rounded) < 2 ** 63) {
    throw new Error(`the number ${value} is too large to keep exactly; quote it if it is text`)
  }
  return rounded
}

/** Reads YAML as kubectl does, within an App's limits. */
export async function parseFile(text: string, signal?: AbortSignal, budget = outputBudget()): Promise<YamlFile> {
  try {
    return await parseYamlAsync(text, { dialect: KUBECTL, number, limits, budget }, signal)
  } catch (error) {
    throw error instanceof YamlError ? new PackageError(error.message) : error
  }
}

export async function parseDocuments(text: string, budget?: Budget, signal?: AbortSignal): Promise<unknown[]> {
  return (await parseFile(text, signal, budget)).documents.map(({ value }) => value)
}

/** One line that every YAML reader takes for the same data: JSON, with what YAML forbids or folds escaped. */
export function toYaml(value: unknown): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  return `${JSON.stringify(value).replaceAll(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escape)}\n`
}

export async function hasYttAnnotations(text: string, signal?: AbortSignal): Promise<boolean> {
  return text.includes('#@') && hasComment(text, '#@', signal)
}
