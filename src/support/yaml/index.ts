// The one YAML reader. It reads JSON too.
//
// - The `yaml` package finds the structure, and is loaded on first use. What a scalar, key or merge means is decided
//   by a `Dialect`.
// - Every input is read within limits, and is refused as soon as it passes one.
// - An error has a line, and never quotes a value, since that may be a secret.
import { setImmediate } from 'node:timers/promises'
import type { Document } from 'yaml'
import { createLimiter } from '../../core/limiter.js'
import { plainLines } from '../text.js'
import { lexemes } from './lexemes.js'
import { composeDocuments, Positions, TOKENS_PER_TURN } from './syntax.js'
import { createConverter, type ConvertOptions, type Limits } from './values.js'

export { KUBECTL, TEXT_ONLY, YAML_V3 } from './dialects.js'
export { formatFloat, parseInteger, resemblesOtherType, resolvePlain } from './scalars.js'
export { YamlError } from './syntax.js'
export { type Budget, finiteNumber } from './values.js'

export interface YamlOptions extends ConvertOptions {
  readonly limits?: Partial<Limits>
  /** Stops after the first document, so that nothing in a later one is an error. */
  readonly firstOnly?: boolean
  /** Called for each token. It may throw, to bound the work on several texts together. */
  readonly onToken?: () => void
}

export interface YamlFile {
  /** An empty document has the value `null`. */
  readonly documents: readonly { readonly value: unknown; readonly document: Document.Parsed }[]
  /** The text with LF line ends and no byte order mark. The ranges of nodes index into it. */
  readonly source: string
  readonly lineAt: (offset: number) => number
}

const DEFAULT_LIMITS: Limits = {
  depth: 200,
  documentBytes: Infinity,
  documentTokens: Infinity,
  aliases: 10_000,
  aliasedNodes: Infinity,
  aliasedBytes: 16 * 2 ** 20,
}

type Parsed = YamlFile['documents'][number]

/** Yields now and then, for a caller that wants to let other work run, with the tokens of the current document. */
function* read(
  text: string,
  options: YamlOptions,
  onDocument: (parsed: Parsed) => void,
): Generator<number, Omit<YamlFile, 'documents'>> {
  const source = plainLines(text)
  const limits = { ...DEFAULT_LIMITS, ...options.limits }
  const positions = new Positions()
  const convert = createConverter(options, limits, positions)
  for (const document of composeDocuments(source, limits, positions, options)) {
    if (typeof document === 'number') yield document
    else onDocument({ document, value: convert(document.contents) })
  }
  return { source, lineAt: (offset) => positions.lineAt(offset) }
}

/**
 * Reads YAML as the given dialect does, within limits. Throws `YamlError`.
 *
 * @example
 * const [first] = parseYaml(text, { dialect: YAML_V3 }).documents
 */
export function parseYaml(text: string, options: YamlOptions): YamlFile {
  const documents: Parsed[] = []
  const reading = read(text, options, (parsed) => documents.push(parsed))
  for (;;) {
    const step = reading.next()
    if (step.done) return { ...step.value, documents }
  }
}

const LARGE_DOCUMENT_TOKENS = 2 * TOKENS_PER_TURN
/** They share one thread anyway, so this costs no time, and the process needs the memory of only one. */
const oneLargeDocument = createLimiter(1)

async function readWithPauses<T>(reading: Generator<number, T>, signal: AbortSignal | undefined): Promise<T> {
  let step = reading.next()
  const isLarge = (): boolean => !step.done && step.value > LARGE_DOCUMENT_TOKENS
  const advance = async (): Promise<void> => {
    await setImmediate(undefined, { signal })
    step = reading.next()
  }
  const finishDocument = async (): Promise<void> => {
    while (isLarge()) await advance()
  }
  while (!step.done) await (isLarge() ? oneLargeDocument(finishDocument) : advance())
  return step.value
}

/**
 * Like `parseYaml`, with pauses, so that a large input does not hold up the event loop and with it a Lease.
 *
 * @example
 * const { documents } = await parseYamlAsync(text, { dialect: KUBECTL }, ctx.signal)
 */
export async function parseYamlAsync(text: string, options: YamlOptions, signal?: AbortSignal): Promise<YamlFile> {
  const documents: Parsed[] = []
  return {
    ...(await readWithPauses(
      read(text, options, (parsed) => documents.push(parsed)),
      signal,
    )),
    documents,
  }
}

/**
 * Like `parseYamlAsync`, but it lets go of each document's syntax tree, which is many times the size of its value.
 *
 * @example
 * const manifests = await parseYamlValues(text, { dialect: KUBECTL }, ctx.signal)
 */
export async function parseYamlValues(text: string, options: YamlOptions, signal?: AbortSignal): Promise<unknown[]> {
  const values: unknown[] = []
  await readWithPauses(
    read(text, options, ({ value }) => values.push(value)),
    signal,
  )
  return values
}

/**
 * Whether a comment starts with `prefix`, as opposed to those characters standing within a string.
 *
 * @example
 * const isYttTemplate = await hasComment(text, '#@')
 */
export async function hasComment(text: string, prefix: `#${string}`, signal?: AbortSignal): Promise<boolean> {
  let previous = ''
  let tokens = 0
  for (const lexeme of lexemes(text)) {
    // The lexer announces a scalar's text with this control character.
    if (lexeme.startsWith(prefix) && previous !== '\x1f') return true
    previous = lexeme
    if (++tokens % TOKENS_PER_TURN === 0) await setImmediate(undefined, { signal })
  }
  return false
}
