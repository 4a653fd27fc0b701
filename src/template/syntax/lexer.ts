import { describeCharacter, quoteName } from '../format/quote.js'
import { encode } from '../values/bytes.js'

export type TokenKind =
  | 'text'
  | 'open'
  | 'close'
  | 'space'
  | 'keyword'
  | 'identifier'
  | 'field'
  | 'variable'
  | 'bool'
  | 'number'
  | 'character'
  | 'string'
  | 'symbol'
  | 'error'
  | 'end'

export interface Token {
  readonly kind: TokenKind
  /** The source text, or an error's message as a byte string. */
  readonly text: string
  readonly start: number
  readonly end: number
  /** For a closing delimiter with a trim marker: where the marker begins. */
  readonly markerStart?: number
}

const keywords = new Set('block break continue define else end if nil range template with'.split(' '))
const word = /[\p{L}\p{Nd}_]*/uy
const numeral =
  /[+-]?(?:0[xX][\da-fA-F_]*(?:\.[\da-fA-F_]*)?(?:[pP][+-]?[\d_]*)?|0[oO][0-7_]*(?:\.[0-7_]*)?|0[bB][01_]*(?:\.[01_]*)?|[\d_]*(?:\.[\d_]*)?(?:[eE][+-]?[\d_]*)?)i?/y

const unterminated: Readonly<Record<string, string>> = {
  '"': 'unterminated quoted string',
  "'": 'unterminated character constant',
  '`': 'unterminated raw quoted string',
}

function isSpace(character: string | undefined): boolean {
  return character === ' ' || character === '\n' || character === '\t' || character === '\r'
}

/** Reads one token at a time, so that the first fault in the text is the one reported. */
export class Lexer {
  private at = 0
  private isInAction = false
  private parentheses = 0

  constructor(
    private readonly source: string,
    private readonly left: string,
    private readonly right: string,
    private readonly isFunction: (name: string) => boolean,
  ) {}

  next(): Token {
    if (this.isInAction) return this.inAction()
    for (;;) {
      if (this.at >= this.source.length) return this.take('end', this.at)
      const token = this.source.startsWith(this.left, this.at) ? this.opening() : this.text()
      if (token) return token
    }
  }

  private take(kind: TokenKind, end: number): Token {
    const start = this.at
    this.at = end
    return { kind, text: this.source.slice(start, end), start, end }
  }

  private error(message: string, start = this.at): Token {
    this.at = this.source.length
    this.isInAction = false
    return { kind: 'error', text: message, start, end: start }
  }

  private trimsLeft(at: number): boolean {
    return this.source[at] === '-' && isSpace(this.source[at + 1])
  }

  private trimsRight(at: number): boolean {
    return isSpace(this.source[at]) && this.source[at + 1] === '-' && this.source.startsWith(this.right, at + 2)
  }

  private text(): Token | undefined {
    const open = this.source.indexOf(this.left, this.at)
    if (open < 0) return this.take('text', this.source.length)
    let end = open
    if (this.trimsLeft(open + this.left.length)) while (end > this.at && isSpace(this.source[end - 1])) end--
    const token = this.take('text', end)
    this.at = open
    return token.text ? token : undefined
  }

  private opening(): Token | undefined {
    const token = this.take('open', this.at + this.left.length)
    if (this.trimsLeft(this.at)) this.at += 2
    if (this.source.startsWith('/*', this.at)) return this.comment()
    this.isInAction = true
    this.parentheses = 0
    return token
  }

  private comment(): Token | undefined {
    const start = this.at
    const close = this.source.indexOf('*/', start + 2)
    if (close < 0) return this.error('unclosed comment')
    this.at = close + 2
    return this.closing() ? undefined : this.error('comment ends before closing delimiter', start)
  }

  private closing(): Token | undefined {
    const trims = this.trimsRight(this.at)
    if (!trims && !this.source.startsWith(this.right, this.at)) return undefined
    if (trims) this.at += 2
    const token = this.take('close', this.at + this.right.length)
    if (trims) while (isSpace(this.source[this.at])) this.at++
    this.isInAction = false
    return trims ? { ...token, markerStart: token.start - 2 } : token
  }

  private inAction(): Token {
    const { source, at } = this
    const close = this.closing()
    if (close) return this.parentheses > 0 ? this.error('unclosed left paren', at) : close
    const character = source[at]
    if (character === undefined) return this.error('unclosed action')
    if (isSpace(character)) {
      let end = at + 1
      while (isSpace(source[end]) && !this.trimsRight(end)) end++
      return this.take('space', end)
    }
    if (character === '"' || character === "'" || character === '`') return this.quoted(character)
    if (character === '$') return this.name('variable', at + 1)
    if (character === '.' && !/\d/.test(source[at + 1] ?? '0')) return this.name('field', at + 1)
    if ('+-.0123456789'.includes(character)) return this.number()
    if (this.match(word, at) > at) return this.name('identifier', at)
    return this.symbol(character)
  }

  private symbol(character: string): Token {
    if (character === ':') {
      return this.source[this.at + 1] === '=' ? this.take('symbol', this.at + 2) : this.error('expected :=')
    }
    if (character === '(') this.parentheses++
    if (character === ')' && --this.parentheses < 0) return this.error('unexpected right paren')
    if (character > ' ' && character <= '~') return this.take('symbol', this.at + 1)
    return this.error(`unrecognized character in action: ${describeCharacter(this.characterAt(this.at))}`)
  }

  private match(pattern: RegExp, at: number): number {
    pattern.lastIndex = at
    return pattern.test(this.source) ? pattern.lastIndex : at
  }

  private characterAt(at: number): string {
    return String.fromCodePoint(this.source.codePointAt(at) ?? 0)
  }

  private quoted(mark: string): Token {
    for (let at = this.at + 1; at < this.source.length; at++) {
      if (this.source[at] === mark) return this.take(mark === "'" ? 'character' : 'string', at + 1)
      if (mark === '`') continue
      if (this.source[at] === '\\') at++
      if (this.source[at] === '\n') break
    }
    return this.error(unterminated[mark] ?? '')
  }

  private endsWord(at: number): boolean {
    const next = this.source[at]
    return next === undefined || isSpace(next) || '.,|:()'.includes(next) || this.source.startsWith(this.right, at)
  }

  private name(kind: 'identifier' | 'field' | 'variable', from: number): Token {
    const end = kind !== 'identifier' && this.endsWord(from) ? from : this.match(word, from)
    if (!this.endsWord(end)) return this.error(`bad character ${describeCharacter(this.characterAt(end))}`)
    const text = this.source.slice(this.at, end)
    if (text === 'true' || text === 'false') return this.take('bool', end)
    // These two became keywords late, so a function of that name still wins.
    const isShadowed = (text === 'break' || text === 'continue') && this.isFunction(text)
    return this.take(text === '.' || (keywords.has(text) && !isShadowed) ? 'keyword' : kind, end)
  }

  private number(): Token {
    let end = this.match(numeral, this.at)
    const isComplex = this.source[end] === '+' || this.source[end] === '-'
    if (isComplex) end = this.match(numeral, end)
    if (this.match(word, end) > end) end += this.characterAt(end).length
    else if (!isComplex || this.source[end - 1] === 'i') return this.take('number', end)
    return this.error(`bad number syntax: ${quoteName(encode(this.source.slice(this.at, end)))}`)
  }
}
