// The one YAML reader. It reads JSON too.
//
// - The `yaml` package finds the structure, and is loaded on first use. What a scalar, key or merge means is decided
//   by a `Dialect`.
// - Every input is read within limits, and is refused as soon as it passes one.
// - An error has a line, and never quotes a value, since that may be a secret.
import { setImmediate } from 'node:timers/promises'
import type { Document } from 'yaml'
import { plainLines } from '../text.js'
import { composeDocuments, lexemes, Positions, TOKENS_PER_TURN } from './syntax.js'
import { createConverter, type ConvertOptions, type Limits } from './values.js'

export { KUBECTL, TEXT_ONLY, YAML_V3, YAML_V3_ANY_KEYS } from './dialects.js'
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
  aliases: 10_000,
  aliasedNodes: Infinity,
  aliasedBytes: 16 * 2 ** 20,
}

/** Yields now and then, for a caller that wants to let other work run. */
function* read(text: string, options: YamlOptions): Generator<void, YamlFile> {
  const source = plainLines(text)
  const limits = { ...DEFAULT_LIMITS, ...options.limits }
  const positions = new Positions()
  const convert = createConverter(options, limits, positions)
  const documents: YamlFile['documents'][number][] = []
  for (const document of composeDocuments(source, limits, positions, options)) {
    if (document) documents.push({ document, value: convert(document.contents) })
    else yield
  }
  return { documents, source, lineAt: (offset) => positions.lineAt(offset) }
}

/** Throws `YamlError`. */
export function parseYaml(text: string, options: YamlOptions): YamlFile {
  const reading = read(text, options)
  for (;;) {
    const step = reading.next()
    if (step.done) return step.value
  }
}

/** The same, with pauses, so that a large input does not hold up the event loop and with it a Lease. */
export async function parseYamlAsync(text: string, options: YamlOptions, signal?: AbortSignal): Promise<YamlFile> {
  const reading = read(text, options)
  for (;;) {
    const step = reading.next()
    if (step.done) return step.value
    await setImmediate(undefined, { signal })
  }
}

/** Whether a comment starts with `prefix`, as opposed to those characters standing within a string. */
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
