import { fail } from '../errors.js'
import { quoteName } from '../format/quote.js'
import { encode } from '../values/bytes.js'
import type { Token } from './lexer.js'
import { parseCharacter, parseNumber, parseString } from './literals.js'
import { type Command, type Operand, type Pipeline, describe } from './nodes.js'
import { type Tokens, isSymbol } from './tokens.js'

const constants = new Set(['bool', 'dot', 'nil', 'number', 'string'])
const operandStarts = new Set(['bool', 'character', 'field', 'identifier', 'number', 'string', 'variable'])

/** The variables that may be named at a point in a template. */
export class VariableScope {
  private readonly known = new Set(['$'])
  private readonly order: string[] = []

  has(name: string): boolean {
    return this.known.has(name)
  }

  add(name: string): void {
    if (!this.known.has(name)) this.order.push(name)
    this.known.add(name)
  }

  mark(): number {
    return this.order.length
  }

  restore(mark: number): void {
    for (const name of this.order.splice(mark)) this.known.delete(name)
  }
}

/** Parses what stands inside one action. */
export class PipelineParser {
  scope = new VariableScope()
  /** The functions named since this was last emptied. */
  functions: string[] = []

  constructor(
    private readonly tokens: Tokens,
    private readonly isFunction: (name: string) => boolean,
  ) {}

  /** Reads up to and including the closing delimiter or parenthesis. */
  pipeline(context: string, isNested = false): Pipeline {
    const at = this.tokens.peekWord().start
    const declared = this.declarations(context)
    const commands: Command[] = []
    for (;;) {
      const token = this.tokens.nextWord()
      if (isNested ? isSymbol(token, ')') : token.kind === 'close') break
      if (!startsOperand(token)) this.tokens.unexpected(token, context)
      this.tokens.giveBack(token)
      commands.push(this.command(token.start))
    }
    if (commands.length === 0) fail(`missing value for ${context}`)
    const constant = commands.findIndex(({ head }, index) => index > 0 && constants.has(head.kind))
    if (constant > 0) fail(`non executable command in pipeline stage ${constant + 1}`)
    return { kind: 'pipeline', at, ...declared, commands }
  }

  private declarations(context: string): { variables: string[]; isAssignment: boolean } {
    const { tokens } = this
    const variables: string[] = []
    while (tokens.peekWord().kind === 'variable') {
      const variable = tokens.next()
      const adjacent = tokens.peek()
      const sign = tokens.peekWord()
      if (sign.kind !== 'symbol' || ![':=', '=', ','].includes(sign.text)) {
        if (adjacent.kind === 'space') tokens.giveBack(adjacent)
        tokens.giveBack(variable)
        break
      }
      tokens.next()
      variables.push(variable.text)
      this.scope.add(variable.text)
      if (sign.text !== ',') return { variables, isAssignment: sign.text === '=' }
      if (context !== 'range' || variables.length > 1) fail(`too many declarations in ${context}`)
      const second = tokens.peekWord()
      if (second.kind !== 'variable' && !endsCommand(second)) fail('range can only initialize variables')
    }
    return { variables, isAssignment: false }
  }

  private command(at: number): Command {
    const { tokens } = this
    const head = this.operand()
    const args: Operand[] = []
    for (;;) {
      const end = tokens.peek().markerStart ?? tokens.peek().start
      const isSpaced = tokens.peek().kind === 'space'
      const token = tokens.peekWord()
      if (isSpaced && startsOperand(token)) {
        args.push(this.operand())
        continue
      }
      if (isSymbol(token, '|')) tokens.next()
      else if (!endsCommand(token)) tokens.unexpected(token, 'operand')
      return { kind: 'command', at, head, args, end }
    }
  }

  private operand(): Operand {
    const term = this.term(this.tokens.nextWord())
    const { kind, start: at } = this.tokens.peek()
    if (kind !== 'field') return term
    const isField = term.kind === 'selection'
    const fields = isField ? [...term.fields] : []
    while (this.tokens.peek().kind === 'field') fields.push(encode(this.tokens.next().text.slice(1)))
    if (constants.has(term.kind)) fail(`unexpected . after term ${quoteName(describe(term))}`)
    return { kind: 'selection', at, receiver: isField ? undefined : term, fields }
  }

  private term({ kind, text, start: at }: Token): Operand {
    switch (kind) {
      case 'identifier':
        if (!this.isFunction(text)) fail(`function ${quoteName(encode(text))} not defined`)
        this.functions.push(text)
        return { kind: 'function', at, text }
      case 'variable':
        if (!this.scope.has(text)) fail(`undefined variable ${quoteName(encode(text))}`)
        return { kind, at, text }
      case 'field':
        return { kind: 'selection', at, receiver: undefined, fields: [encode(text.slice(1))] }
      case 'keyword':
        return text === '.' ? { kind: 'dot', at, text } : { kind: 'nil', at, text }
      case 'bool':
        return { kind, at, text, value: text === 'true' }
      case 'string':
        return { kind, at, text, value: parseString(text) }
      case 'number':
      case 'character':
        return { kind: 'number', at, text, value: kind === 'number' ? parseNumber(text) : parseCharacter(text) }
      default: {
        this.tokens.descend()
        const nested = this.pipeline('parenthesized pipeline', true)
        this.tokens.ascend()
        return nested
      }
    }
  }
}

function startsOperand(token: Token): boolean {
  if (token.kind === 'keyword') return token.text === '.' || token.text === 'nil'
  return operandStarts.has(token.kind) || isSymbol(token, '(')
}

function endsCommand(token: Token): boolean {
  return token.kind === 'close' || isSymbol(token, ')')
}
