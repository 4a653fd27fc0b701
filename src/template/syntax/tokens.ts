import { exceed, maxNesting } from '../budget.js'
import { fail, locate } from '../errors.js'
import { quoteName } from '../format/quote.js'
import { encode, leadingRunes } from '../values/bytes.js'
import type { Lexer, Token, TokenKind } from './lexer.js'

/** The parser's view of the lexer: look-ahead, and errors about tokens. */
export class Tokens {
  /** The furthest token read, which is where Go reports a parse error. */
  furthest: Token = { kind: 'end', text: '', start: 0, end: 0 }
  /** Where the action being parsed began. */
  actionStart: number | undefined
  private readonly returned: Token[] = []
  private nesting = 0
  private count = 0

  constructor(
    private readonly lexer: Lexer,
    private readonly source: string,
    private readonly name: string,
    private readonly mostTokens: number,
  ) {}

  next(): Token {
    const returned = this.returned.pop()
    if (returned) return returned
    if (++this.count > this.mostTokens) exceed('tokens', `exceeded maximum number of tokens (${this.mostTokens})`)
    return (this.furthest = this.lexer.next())
  }

  giveBack(token: Token): Token {
    this.returned.push(token)
    return token
  }

  peek(): Token {
    return this.giveBack(this.next())
  }

  nextWord(): Token {
    let token = this.next()
    while (token.kind === 'space') token = this.next()
    return token
  }

  peekWord(): Token {
    return this.giveBack(this.nextWord())
  }

  expect(kind: TokenKind, context: string): Token {
    const token = this.nextWord()
    return token.kind === kind ? token : this.unexpected(token, context)
  }

  unexpected(token: Token, context: string): never {
    if (token.kind !== 'error') fail(`unexpected ${describeToken(token)} in ${context}`)
    const { line } = locate(this.source, this.actionStart ?? token.start)
    if (line === locate(this.source, token.start).line) fail(token.text)
    fail(`${token.text}${token.text.endsWith(' action') ? '' : ' in action'} started at ${encode(this.name)}:${line}`)
  }

  descend(): void {
    if (++this.nesting > maxNesting) exceed('depth', `exceeded maximum nesting of a template (${maxNesting})`)
  }

  ascend(): void {
    this.nesting--
  }
}

export function isSymbol(token: Token, text: string): boolean {
  return token.kind === 'symbol' && token.text === text
}

function describeToken({ kind, text }: Token): string {
  if (kind === 'end') return 'EOF'
  if (kind === 'keyword') return `<${text}>`
  const bytes = encode(text)
  return bytes.length > 10 ? `${quoteName(leadingRunes(bytes, 10))}...` : quoteName(bytes)
}
