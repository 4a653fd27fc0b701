import type { TemplateLimits } from './types.js'

interface Details {
  readonly phase: 'parse' | 'execute'
  readonly text: string
  readonly offset: number
  readonly limit?: keyof TemplateLimits | undefined
  readonly cause?: unknown
}

/** A template failed to parse or render. The message is in Go's wording, and may quote the template's data. */
export class TemplateError extends Error {
  override readonly name = 'TemplateError'
  readonly phase: 'parse' | 'execute'
  /** Counted from 1. */
  readonly line: number
  /** As Go counts it: in bytes, from 0. */
  readonly column: number
  /** The same place, as an index into the template's text. */
  readonly offset: number
  /** The limit that was passed, if that is the reason. */
  readonly limit: keyof TemplateLimits | undefined

  constructor(message: string, details: Details) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause })
    const { line, column } = locate(details.text, details.offset)
    this.phase = details.phase
    this.line = line
    this.column = column
    this.offset = details.offset
    this.limit = details.limit
  }
}

/** A fault that does not know its place in the template yet. Its message is a byte string. */
export class Failure extends Error {
  readonly limit: keyof TemplateLimits | undefined

  constructor(message: string, options: { limit?: keyof TemplateLimits | undefined; cause?: unknown } = {}) {
    super(message, { cause: options.cause })
    this.limit = options.limit
  }
}

export function fail(message: string): never {
  throw new Failure(message)
}

/** For the Sprig functions that hide their errors. A limit is never hidden. */
export function attempt<T>(work: () => T, recover: (message: string) => T): T {
  try {
    return work()
  } catch (error) {
    if (error instanceof Failure && !error.limit) return recover(error.message)
    throw error
  }
}

export function locate(text: string, offset: number): { line: number; column: number } {
  let line = 1
  let lineStart = 0
  for (let at = text.indexOf('\n'); at >= 0 && at < offset; at = text.indexOf('\n', at + 1)) {
    line++
    lineStart = at + 1
  }
  return { line, column: Buffer.byteLength(text.slice(lineStart, offset)) }
}
