import { Failure, TemplateError, fail, locate } from '../errors.js'
import { quoteName } from '../format/quote.js'
import type { TemplateAction } from '../types.js'
import { decode, encode } from '../values/bytes.js'
import { Lexer, type Token } from './lexer.js'
import { parseString } from './literals.js'
import type { Control, Invocation, Pipeline, Statement } from './nodes.js'
import { PipelineParser, VariableScope } from './pipelines.js'
import { Tokens } from './tokens.js'

export interface Syntax {
  readonly name: string
  readonly mostTokens: number
  readonly delimiters: readonly [string, string]
  readonly isFunction: (name: string) => boolean
}

export interface Parsed {
  /** Every template in the text by its name, as a byte string. The text's own is among them. */
  readonly templates: ReadonlyMap<string, readonly Statement[]>
  readonly actions: readonly TemplateAction[]
}

/** A run of statements, and the `end` or `else` that stopped it. */
interface Section {
  readonly body: Statement[]
  readonly stop: 'end' | 'else'
}

export function parse(source: string, syntax: Syntax): Parsed {
  const tokens = new Tokens(
    new Lexer(source, ...syntax.delimiters, syntax.isFunction),
    source,
    syntax.name,
    syntax.mostTokens,
  )
  try {
    return new Parser(tokens, new PipelineParser(tokens, syntax.isFunction)).file(encode(syntax.name))
  } catch (error) {
    if (!(error instanceof Failure)) throw error
    const offset = tokens.furthest.start
    const message = `template: ${syntax.name}:${locate(source, offset).line}: ${decode(error.message)}`
    throw new TemplateError(message, { phase: 'parse', text: source, offset, limit: error.limit })
  }
}

function isBlank(body: readonly Statement[]): boolean {
  return body.every((node) => node.kind === 'text' && !/\P{White_Space}/u.test(decode(node.bytes)))
}

function isKeyword(token: Token, text: string): boolean {
  return token.kind === 'keyword' && token.text === text
}

class Parser {
  private readonly templates = new Map<string, Statement[]>()
  private readonly actions: TemplateAction[] = []
  private opening = 0
  private loops = 0

  constructor(
    private readonly tokens: Tokens,
    private readonly pipelines: PipelineParser,
  ) {}

  file(name: string): Parsed {
    const { tokens } = this
    const body: Statement[] = []
    while (tokens.peek().kind !== 'end') {
      const first = tokens.next()
      if (first.kind === 'open' && isKeyword(tokens.peekWord(), 'define')) {
        tokens.next()
        const defined = parseString(tokens.expect('string', 'define clause').text)
        tokens.expect('close', 'define clause')
        this.definition(defined, 'define clause')
        continue
      }
      const node = this.statement(first)
      if (typeof node === 'string') fail(`unexpected {{${node}}}`)
      body.push(node)
    }
    this.define(name, body)
    return { templates: this.templates, actions: Object.freeze(this.actions) }
  }

  private define(name: string, body: Statement[]): void {
    const earlier = this.templates.get(name)
    if (!earlier || isBlank(earlier)) this.templates.set(name, body)
    else if (!isBlank(body)) fail(`template: multiple definition of template ${quoteName(name)}`)
  }

  /** A defined template sees neither the variables nor the loops around it. */
  private definition(name: string, context: string): void {
    const outer = { scope: this.pipelines.scope, loops: this.loops }
    this.pipelines.scope = new VariableScope()
    this.loops = 0
    const { body, stop } = this.section()
    if (stop !== 'end') fail(`unexpected {{else}} in ${context}`)
    this.define(name, body)
    this.pipelines.scope = outer.scope
    this.loops = outer.loops
  }

  private section(): Section {
    const body: Statement[] = []
    this.tokens.descend()
    while (this.tokens.peekWord().kind !== 'end') {
      const node = this.statement(this.tokens.next())
      if (typeof node === 'string') {
        this.tokens.ascend()
        return { body, stop: node }
      }
      body.push(node)
    }
    return fail('unexpected EOF')
  }

  private statement(token: Token): Statement | Section['stop'] {
    if (token.kind === 'text') return { kind: 'text', at: token.start, bytes: encode(token.text) }
    if (token.kind !== 'open') this.tokens.unexpected(token, 'input')
    this.tokens.actionStart = this.opening = token.start
    const node = this.action()
    this.tokens.actionStart = undefined
    return node
  }

  private action(): Statement | Section['stop'] {
    const { tokens } = this
    const token = tokens.nextWord()
    const keyword = token.kind === 'keyword' ? token.text : ''
    switch (keyword) {
      case 'if':
      case 'with':
      case 'range':
        return this.control(keyword)
      case 'template':
      case 'block':
        return this.invocation(keyword)
      case 'break':
      case 'continue':
        tokens.expect('close', `{{${keyword}}}`)
        return this.loops > 0 ? { kind: keyword } : fail(`{{${keyword}}} outside {{range}}`)
      case 'end':
        tokens.expect('close', keyword)
        return keyword
      case 'else':
        if (!isKeyword(tokens.peekWord(), 'if') && !isKeyword(tokens.peekWord(), 'with'))
          tokens.expect('close', keyword)
        return keyword
      default:
        tokens.giveBack(token)
        return { kind: 'action', ...this.pipeline('print', 'command') }
    }
  }

  private pipeline(kind: TemplateAction['kind'], context: string): { pipeline: Pipeline; view: TemplateAction } {
    const functions = (this.pipelines.functions = [])
    const pipeline = this.pipelines.pipeline(context)
    const commands = pipeline.commands.map(({ head, at, end }) =>
      Object.freeze({ function: head.kind === 'function' ? head.text : undefined, start: at, end }),
    )
    const view: TemplateAction = Object.freeze({
      kind: kind === 'print' && pipeline.variables.length > 0 ? 'assign' : kind,
      start: this.opening,
      end: this.tokens.furthest.end,
      functions: Object.freeze(functions),
      commands: Object.freeze(commands),
    })
    this.actions.push(view)
    return { pipeline, view }
  }

  private control(kind: Control['kind']): Control {
    const mark = this.pipelines.scope.mark()
    const { pipeline } = this.pipeline(kind, kind)
    if (kind === 'range') this.loops++
    const { body, stop } = this.section()
    if (kind === 'range') this.loops--
    const otherwise = stop === 'else' ? this.alternative(kind) : []
    this.pipelines.scope.restore(mark)
    return { kind, pipeline, body, otherwise }
  }

  private alternative(kind: Control['kind']): Statement[] {
    if (kind !== 'range' && isKeyword(this.tokens.peek(), kind)) {
      this.tokens.next()
      this.tokens.descend()
      const chained = this.control(kind)
      this.tokens.ascend()
      return [chained]
    }
    const { body, stop } = this.section()
    return stop === 'end' ? body : fail('expected end; found {{else}}')
  }

  private invocation(keyword: 'template' | 'block'): Invocation {
    const context = `${keyword} clause`
    const token = this.tokens.expect('string', context)
    const name = parseString(token.text)
    const isBare = keyword === 'template' && this.tokens.peekWord().kind === 'close'
    if (isBare) this.tokens.next()
    const pipeline = isBare ? undefined : this.pipeline('template', context).pipeline
    if (keyword === 'block') {
      this.tokens.actionStart = undefined
      this.definition(name, context)
    }
    return { kind: 'template', at: token.start, name, pipeline }
  }
}
