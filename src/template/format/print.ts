import { mapJoin, visit } from '../budget.js'
import { encode } from '../values/bytes.js'
import { Complex, Dict, Func, Int, List, Struct, type Value, anyType, isNothing, typeOf } from '../values/value.js'
import { type Directive, formatFloat, formatInteger, formatString, pad } from './scalars.js'

const plain: Directive = { verb: 'v' }

/** As `%v` prints it. */
export function show(value: Value): string {
  if (typeof value === 'string') return value
  return typeof value === 'bigint' ? value.toString() : formatValue(value, plain)
}

/** Go's `print`: a space goes between two operands when neither is a string. */
export function sprint(values: readonly Value[]): string {
  const isSpaced = (index: number): boolean =>
    index > 0 && typeof values[index] !== 'string' && typeof values[index - 1] !== 'string'
  return mapJoin(values, '', (value, index) => (isSpaced(index) ? ' ' : '') + show(value))
}

export function formatValue(value: Value, directive: Directive, depth = 0): string {
  visit(depth)
  const { verb } = directive
  if (isNothing(value)) {
    if (depth > 0) return directive.goSyntax ? `${anyType}(nil)` : '<nil>'
    return verb === 'v' || verb === 'T' ? pad('<nil>', directive) : `%!${encode(verb)}(<nil>)`
  }
  const text =
    verb === 'T' ? formatString(typeOf(value), { ...directive, verb: 's' }) : tryVerb(value, directive, depth)
  if (text !== undefined) return text
  return `%!${encode(verb)}(${typeOf(value)}=${formatValue(value, { ...directive, verb: 'v', isRaw: true }, depth)})`
}

function tryVerb(value: NonNullable<Value>, directive: Directive, depth: number): string | undefined {
  const { verb } = directive
  if (verb === 'p' || verb === 'w') return undefined
  if (typeof value === 'string') return formatString(value, directive)
  if (typeof value === 'bigint') return formatInteger(value, directive)
  if (typeof value === 'number') return formatFloat(value, directive)
  if (typeof value === 'boolean') return verb === 'v' || verb === 't' ? pad(String(value), directive) : undefined
  if (value instanceof Func) return pad('<func>', directive)
  if (value instanceof Complex) {
    const real = formatFloat(value.real, directive)
    return real && `(${real}${formatFloat(value.imaginary, { ...directive, plus: true })}i)`
  }
  if (value instanceof List || value instanceof Dict) return formatCollection(value, directive, depth + 1)
  const description = 'vsqxX'.includes(verb) && !directive.goSyntax && !directive.isRaw ? value.describe() : undefined
  if (description !== undefined) return formatString(description, directive)
  if (value instanceof Int) {
    const isHex = verb === 'v' && directive.goSyntax && value.kind.startsWith('u')
    return formatInteger(value.value, isHex ? { ...directive, verb: 'x', sharp: true } : directive)
  }
  return formatStruct(value, directive, depth + 1)
}

function formatCollection(value: List | Dict, directive: Directive, depth: number): string {
  const { goSyntax } = directive
  if (goSyntax && value.isNil) return `${typeOf(value)}(nil)`
  const separator = goSyntax ? ', ' : ' '
  const inner = (item: Value): string => formatValue(item, directive, depth)
  const body =
    value instanceof List
      ? mapJoin(value.items, separator, inner)
      : mapJoin(value.sortedKeys(), separator, (key) => `${inner(key)}:${inner(value.entries.get(key))}`)
  if (goSyntax) return `${typeOf(value)}{${body}}`
  return value instanceof List ? `[${body}]` : `map[${body}]`
}

function formatStruct(value: Struct, directive: Directive, depth: number): string {
  const { goSyntax, fieldNames } = directive
  const body = mapJoin(
    [...value.fields],
    goSyntax ? ', ' : ' ',
    ([name, field]) => (goSyntax || fieldNames ? `${name}:` : '') + formatValue(field, directive, depth),
  )
  return `${value.isPointer ? '&' : ''}${goSyntax ? value.type.replace('*', '') : ''}{${body}}`
}
