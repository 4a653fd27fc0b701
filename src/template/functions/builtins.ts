// The functions of text/template itself. Its `slice` is absent, because Sprig's takes that name.
import { escapeBounded, mapJoin } from '../budget.js'
import { fail } from '../errors.js'
import { show, sprint } from '../format/print.js'
import { sprintf } from '../format/printf.js'
import { codeOf, decodeExact, encode, hex } from '../values/bytes.js'
import { type Functions, cheap, fn, variadic } from '../values/signature.js'
import {
  type Callable,
  Dict,
  Func,
  Int,
  List,
  Struct,
  type Value,
  anyType,
  int,
  integerOf,
  isNothing,
  isTrue,
  typeOf,
} from '../values/value.js'
import { comparisons } from './comparison.js'
import { percentEncode } from './url.js'

/** A pointer is followed before its type is named. */
function typeBehind(value: Value): string {
  return value instanceof Struct ? value.type.replace('*', '') : typeOf(value)
}

function position(key: Value, length: number): number {
  const index =
    integerOf(key) ?? fail(`cannot index slice/array with ${isNothing(key) ? 'nil' : `type ${typeOf(key)}`}`)
  if (index < 0 || index > length) fail(`index out of range: ${index}`)
  return Number(index)
}

function indexOnce(item: Value, key: Value): Value {
  if (isNothing(item)) fail('index of nil pointer')
  if (item instanceof Dict) {
    if (isNothing(key)) fail('value is nil; should be of type string')
    if (typeof key !== 'string') fail(`value has type ${typeOf(key)}; should be string`)
    return item.entries.get(key) ?? item.zero
  }
  if (item instanceof List) {
    const index = position(key, item.items.length)
    return index < item.items.length ? item.items[index] : fail('reflect: slice index out of range')
  }
  if (typeof item !== 'string') fail(`can't index item of type ${typeBehind(item)}`)
  const index = position(key, item.length)
  return index < item.length
    ? new Int(BigInt(item.charCodeAt(index)), 'uint8')
    : fail('reflect: string index out of range')
}

function length(item: Value): number {
  if (typeof item === 'string') return item.length
  if (item instanceof List) return item.items.length
  if (item instanceof Dict) return item.entries.size
  return fail(isNothing(item) ? 'reflect: call of reflect.Value.Type on zero Value' : `len of type ${typeBehind(item)}`)
}

/** `call`, whose errors quote its first argument as it is written. */
export function callNamed(written: string | undefined): Callable {
  return {
    params: [anyType],
    rest: anyType,
    run([callee, ...args], context) {
      if (callee instanceof Func) return callee.callable.run(args, context)
      if (isNothing(callee)) fail('call of nil')
      const name = written ?? (typeof callee === 'string' ? callee : `<${typeOf(callee)} Value>`)
      return fail(`non-function ${name} of type ${typeOf(callee)}`)
    },
  }
}

function escaper(escape: (bytes: string) => string): Callable {
  return variadic([], 'any', (values) => escape(sprint(values.map((value) => value ?? '<no value>'))))
}

// oxlint-disable-next-line no-control-regex -- Go replaces NUL too.
const htmlSpecial = /["'&<>]|\0/g
const htmlEntities: Readonly<Record<string, string>> = {
  '"': '&#34;',
  "'": '&#39;',
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
}

function escapeJavaScript(bytes: string): string {
  const escaped = escapeBounded(
    decodeExact(bytes),
    /[\\'"<>&=]|[^\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cs} \x7f]/gu,
    (character) => ('\\\'"'.includes(character) ? `\\${character}` : `\\u${hex(codeOf(character), 4).toUpperCase()}`),
  )
  return encode(escaped)
}

/** The evaluator short-circuits these two, and only calls them under another name. */
function logical(stopsAt: boolean): Callable {
  return variadic(['any'], 'any', (first, rest) => rest.reduce((a, b) => (isTrue(a) === stopsAt ? a : b), first))
}

export const builtins: Functions = {
  ...comparisons,
  and: logical(false),
  or: logical(true),
  not: cheap(fn(['any'], (value) => !isTrue(value))),
  call: callNamed(undefined),
  index: cheap(
    variadic(['any'], 'any', (item, keys) =>
      isNothing(item) ? fail('index of untyped nil') : keys.reduce(indexOnce, item),
    ),
  ),
  len: cheap(fn(['any'], (item) => int(length(item)))),
  print: variadic([], 'any', sprint),
  println: variadic([], 'any', (values) => `${mapJoin(values, ' ', show)}\n`),
  printf: variadic(['string'], 'any', sprintf),
  html: escaper((bytes) => escapeBounded(bytes, htmlSpecial, (mark) => htmlEntities[mark] ?? encode('\ufffd'))),
  js: escaper(escapeJavaScript),
  urlquery: escaper((bytes) => percentEncode(bytes, /[^\w.~ -]/g).replaceAll(' ', '+')),
}
