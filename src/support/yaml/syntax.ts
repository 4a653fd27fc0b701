import type * as Yaml from 'yaml'
import { DeputyError } from '../../core/errors.js'
import { mebibytes } from '../../core/memory.js'
import { yaml } from '../libraries.cjs'
import { lexemes } from './lexemes.js'

export const TOKENS_PER_TURN = 20_000

export class YamlError extends DeputyError {
  constructor(
    readonly problem: string,
    readonly line: number,
    readonly column: number,
  ) {
    super(`line ${line}: ${problem}`)
  }
}

export class Positions {
  readonly lines = new (yaml().LineCounter)()

  lineAt(offset: number): number {
    return this.lines.linePos(offset).line
  }

  fail(offset: number, problem: string): never {
    const { line, col } = this.lines.linePos(offset)
    throw new YamlError(problem, line, col)
  }
}

/** Accidents of pasting, for which the parser's own message points nowhere. */
const ACCIDENTS: readonly [RegExp, string][] = [
  [/^\s*```/, 'remove the Markdown fence'],
  [/^\s*\/[/*]/, 'start comments with #'],
  [/\u00a0/, 'replace the no-break space with a plain one'],
]

function explain({ message, pos: [offset] }: Yaml.YAMLError, text: string): string {
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset) + 1).split('\n', 1)
  // Where the parser quotes the input, it does so after one of these.
  const unquoted = message.replace(/(?:: |\n|(?<=escape sequence| tag|directive|version) (?=[\\!%\d])).*/s, '')
  return ACCIDENTS.find(([sign]) => sign.test(line))?.[1] ?? unquoted
}

/** Yields each document with all its scalars as text, and after every turn the tokens of the current one so far. */
export function* composeDocuments(
  text: string,
  limits: { readonly depth: number; readonly documentBytes: number; readonly documentTokens: number },
  positions: Positions,
  { firstOnly, onToken }: { readonly firstOnly?: boolean; readonly onToken?: () => void },
): Generator<Yaml.Document.Parsed | number> {
  const { Composer, Parser } = yaml()
  const parser = new Parser(positions.lines.addNewLine)
  // The parser's own check for repeated keys takes quadratic time.
  const composer = new Composer({ schema: 'failsafe', uniqueKeys: false, resolveKnownTags: false })
  let documentStart = 0
  let tokens = 0
  let tokensBefore = 0

  function* checked(documents: Iterable<Yaml.Document.Parsed>): Generator<Yaml.Document.Parsed> {
    for (const document of documents) {
      const [error] = document.errors
      if (error) positions.fail(error.pos[0], `not valid YAML or JSON: ${explain(error, text)}`)
      yield document
    }
  }

  positions.lines.addNewLine(0)
  for (const lexeme of lexemes(text)) {
    onToken?.()
    for (const token of parser.next(lexeme)) {
      documentStart = parser.offset
      if (token.type === 'document') tokensBefore = tokens
      yield* checked(composer.next(token))
      if (firstOnly && token.type === 'document') return yield* checked(composer.end())
    }
    if (parser.stack.length > limits.depth && parser.stack.filter((token) => 'items' in token).length > limits.depth) {
      positions.fail(parser.offset, `nested more than ${limits.depth} levels deep`)
    }
    if (parser.offset - documentStart > limits.documentBytes) {
      positions.fail(documentStart, `the document is larger than the limit of ${mebibytes(limits.documentBytes)}`)
    }
    if (++tokens - tokensBefore > limits.documentTokens) {
      positions.fail(documentStart, `the document has more than the limit of ${limits.documentTokens} tokens; split it`)
    }
    if (tokens % TOKENS_PER_TURN === 0) yield tokens - tokensBefore
  }
  for (const token of parser.end()) yield* checked(composer.next(token))
  yield* checked(composer.end())
}
