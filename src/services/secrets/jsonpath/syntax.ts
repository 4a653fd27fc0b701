// kubectl's JSONPath. It predates RFC 9535, and no library reads its field names, such as `.db-login.data.tls\.crt`.
import { TerminalError } from '../../../index.js'

export type Step =
  | { readonly type: 'field'; readonly name: string }
  | { readonly type: 'children' | 'descendants' }
  | { readonly type: 'literal'; readonly value: string | number | bigint | boolean }
  | { readonly type: 'index'; readonly at: number }
  | { readonly type: 'slice'; readonly from: number; readonly to: number | undefined; readonly step: number }
  | { readonly type: 'union'; readonly paths: readonly Path[] }
  | { readonly type: 'filter'; readonly left: Path; readonly operator?: string; readonly right: Path }

export type Path = readonly Step[]

export const LONGEST_PATH = 2048
export const QUOTED = String.raw`"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`

const NAME = String.raw`(?:\\.|[^ \t\r\n.,[\]$@{}\\])`
const TOKEN = new RegExp(
  [
    '[ @$]',
    String.raw`(?<descent>\.\.)(?<below>(?=[\p{L}\p{Nd}_])${NAME}+)?`,
    String.raw`\.(?<field>${NAME}+)`,
    String.raw`\[\?\((?<filter>(?:${QUOTED}|[^()"'\n])+)\)\]`,
    String.raw`\[(?<selection>[^\]\n]+)\]`,
    `(?<quoted>${QUOTED})`,
    String.raw`(?<scalar>[+-]?\d+(?:\.\d*)?|(?:true|false)\b)`,
  ].join('|'),
  'guy',
)
const COMPARISON = /^(?<left>[^!<>=]+)(?<operator>[!<>=]+)(?<right>.+)$/s
const ESCAPES: Readonly<Record<string, string>> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }

function malformed(why: string): never {
  throw new TerminalError(`the path is malformed: ${why}`)
}

const field = (name: string): Step =>
  name === '*' ? { type: 'children' } : { type: 'field', name: name.replaceAll('\\', '') }

function unquote(quoted: string): string {
  return quoted.slice(1, -1).replaceAll(/\\(x[0-7][\da-fA-F]|u[\da-fA-F]{4}|.)/g, (_, code: string) => {
    if (code.length > 1) return String.fromCharCode(parseInt(code.slice(1), 16))
    return /["'\\]/.test(code) ? code : (ESCAPES[code] ?? malformed('a string has an unknown escape'))
  })
}

function scalarOf(text: string): number | bigint | boolean {
  if (/^[tf]/.test(text)) return text === 'true'
  return text.includes('.') ? Number(text) : BigInt(text)
}

function filterOf(text: string): Step {
  const { left = text, operator, right = '' } = COMPARISON.exec(text)?.groups ?? {}
  if (operator && !/^(?:[<>]=?|[=!]=)$/.test(operator)) malformed(`${operator} is not an operator`)
  return { type: 'filter', left: parsePath(left), operator, right: parsePath(right) }
}

function selectionOf(text: string): Path {
  const parts = text.split(',')
  if (parts.length > 1) return [{ type: 'union', paths: parts.map((part) => selectionOf(part.trim())) }]
  // A dot divides even a quoted name, unless it is escaped.
  if (/^'[^']+'$/.test(text)) return parsePath(`.${text.slice(1, -1)}`)
  if (/^-?\d+$/.test(text)) return [{ type: 'index', at: Number(text) }]
  const [slice, from, to, step] = /^(-?\d+)?:(-?\d+)?(?::(\d+)?)?$/.exec(text === '*' ? ':' : text) ?? []
  if (!slice || Number(step) === 0) malformed('brackets must hold an index, a slice, a quoted name or a filter')
  return [{ type: 'slice', from: Number(from ?? 0), to: to ? Number(to) : undefined, step: Number(step ?? 1) }]
}

export function parsePath(text: string): Path {
  if (text.length > LONGEST_PATH) malformed(`it is longer than ${LONGEST_PATH} characters`)
  let end = 0
  const path = [...text.matchAll(TOKEN)].flatMap(({ 0: token, groups = {} }): Path => {
    end += token.length
    const { descent, below, filter, selection, quoted, scalar } = groups
    if (descent) return [{ type: 'descendants' }, ...(below ? [field(below)] : [])]
    if (groups.field) return [field(groups.field)]
    if (filter) return [filterOf(filter)]
    if (selection) return selectionOf(selection)
    if (quoted) return [{ type: 'literal', value: unquote(quoted) }]
    return scalar ? [{ type: 'literal', value: scalarOf(scalar) }] : []
  })
  return end < text.length ? malformed(`it cannot be read from character ${end + 1} on`) : path
}
