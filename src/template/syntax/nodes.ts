import { quoteName } from '../format/quote.js'
import type { TemplateAction } from '../types.js'
import { encode } from '../values/bytes.js'
import type { Numeral } from './literals.js'

interface Placed {
  /** The index into the source that errors point at. */
  readonly at: number
}

export type Literal = Placed & { readonly text: string } & (
    | { readonly kind: 'nil' }
    | { readonly kind: 'bool'; readonly value: boolean }
    | { readonly kind: 'string'; readonly value: string }
    | { readonly kind: 'number'; readonly value: Numeral }
  )

/** `.a.b` has no receiver; `$x.a` and `(f).a` have one. */
export interface Selection extends Placed {
  readonly kind: 'selection'
  readonly receiver: Operand | undefined
  readonly fields: readonly string[]
}

export type Operand =
  | Literal
  | Selection
  | Pipeline
  | (Placed & { readonly kind: 'dot'; readonly text: string })
  | (Placed & { readonly kind: 'function' | 'variable'; readonly text: string })

export interface Command extends Placed {
  readonly kind: 'command'
  readonly head: Operand
  readonly args: readonly Operand[]
  readonly end: number
}

export interface Pipeline extends Placed {
  readonly kind: 'pipeline'
  readonly variables: readonly string[]
  /** `=` rather than `:=`. */
  readonly isAssignment: boolean
  readonly commands: readonly Command[]
}

export interface Control {
  readonly kind: 'if' | 'with' | 'range'
  readonly pipeline: Pipeline
  readonly body: readonly Statement[]
  readonly otherwise: readonly Statement[]
}

export interface Invocation extends Placed {
  readonly kind: 'template'
  readonly name: string
  readonly pipeline: Pipeline | undefined
}

export interface Text extends Placed {
  readonly kind: 'text'
  readonly bytes: string
}

export type Statement =
  | Text
  | Control
  | Invocation
  | { readonly kind: 'action'; readonly pipeline: Pipeline; readonly view: TemplateAction }
  | { readonly kind: 'break' | 'continue' }

/** What an error can point at. */
export type Located = Operand | Command | Invocation | Text

/** The node as Go writes it in an error, as a byte string. */
export function describe(node: Located): string {
  switch (node.kind) {
    case 'selection':
      return `${node.receiver ? describeOperand(node.receiver) : ''}.${node.fields.join('.')}`
    case 'command':
      return [node.head, ...node.args].map(describeOperand).join(' ')
    case 'pipeline': {
      const declared = node.variables.length ? `${node.variables.join(', ')} ${node.isAssignment ? '=' : ':='} ` : ''
      return encode(declared) + node.commands.map(describe).join(' | ')
    }
    case 'template':
      return `{{template ${quoteName(node.name)}${node.pipeline ? ` ${describe(node.pipeline)}` : ''}}}`
    case 'text':
      return quoteName(node.bytes.slice(0, 20))
    default:
      return encode(node.text)
  }
}

function describeOperand(node: Operand): string {
  return node.kind === 'pipeline' ? `(${describe(node)})` : describe(node)
}
