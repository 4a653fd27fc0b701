// Finds the values within a Secret's data. It uses no parser, since a file that does not parse is the one that is quoted.
import { isUtf8 } from 'node:buffer'
import { decodeText, isRecord, type Kind, valueAt } from '../../../index.js'

export function valuesOf(secret: object): Buffer[] {
  const data = valueAt(secret, ['data'])
  const encoded = isRecord(data) ? Object.values(data) : []
  return encoded.flatMap((text) => (typeof text === 'string' ? Buffer.from(text, 'base64') : []))
}

/** These say nothing, and messages are full of them. */
const TRIVIAL = /^["']?(.?|true|false|null|yes|no|on|off|[|>][-+\d]*|---)["']?$/i
const KEY = /^("[^"]{0,253}"|'[^']{0,253}'|[\w./-]{1,253}) ?:(?:\s+|$|(?<=":))/
/** The keys whose values only say what a file is. In a kubeconfig, also those that name its parts. */
const TYPE_KEY = /^["']?(kind|apiVersion)["']?$/
const KUBECONFIG_KEY = /^["']?(kind|apiVersion|name|cluster|user|namespace|current-context)["']?$/
/** In flow style and JSON: a quoted text, with the colon that makes it a key, or a plain one. */
const FLOW_ITEM = /(?:"[^"\\]*(?:\\.[^"\\]*){0,9999}"?|'[^']*'?)(?: ?:)?|[^,{}[\]"']+/g

/** Text that the bytes decode to, if a person could have written it. */
export function readable(bytes: Buffer): string | undefined {
  const text = isUtf8(bytes) ? bytes.toString() : ''
  return text && !/[^\P{Cc}\s]/u.test(text) ? text : undefined
}

/** What stands after the key and the dashes of a line of YAML, or the whole of any other line. */
function valueIn(line: string, openKeys: RegExp): string {
  const rest = line.trim().replace(/^(- +){1,16}/, '')
  const [prefix = '', key = ''] = KEY.exec(rest) ?? []
  return openKeys.test(key) && /^["']?[\w./@:-]+["']?,?$/.test(rest.slice(prefix.length))
    ? ''
    : rest.slice(prefix.length)
}

function* inLine(line: string, openKeys: RegExp): Generator<string> {
  const value = valueIn(line, openKeys)
  if (/^[[{]/.test(value)) {
    let key = ''
    for (const [item] of value.matchAll(FLOW_ITEM)) {
      if (/["'] ?:$/.test(item)) key = openKeys.test(item.replace(/ ?:$/, '')) ? `${item} ` : ''
      else if (item.trim()) {
        yield valueIn(key + item, openKeys)
        key = ''
      }
    }
    if (/["\w] ?:[\s"]/.test(value)) return
  }
  yield value
  yield value.split(/\s#/, 1)[0] ?? ''
  // As in a file of environment variables, or `password:typo`.
  yield /^(?:export )?[\w.-]+ ?[=:](.*)/.exec(value)?.[1] ?? ''
}

/** What a tool prints once it has read a value as a number. */
function asNumber(value: string): string[] {
  if (!/^[-+]?(0[xo])?[\da-f_.]{4,40}$/i.test(value)) return []
  const number = Number(value.replaceAll('_', '').replace(/^0(?=[0-7]+$)/, '0o'))
  const exponential = number.toExponential().replace(/e([-+])(\d)$/, 'e$10$2')
  return Number.isNaN(number) ? [] : [String(number), ...(number >= 1e6 ? [exponential] : [])]
}

/** Each value in one entry of a Secret, which may be a password, a key or a whole file of values. */
export function* valuesIn(content: Buffer, depth = 0): Generator<string> {
  const text = decodeText(content)
  if (text === undefined) yield content.toString('base64')
  const whole = (text ?? content.toString('latin1')).trim()
  const isKubeconfig = ['contexts', 'clusters', 'users'].every((key) => new RegExp(`(^|")${key}"?:`, 'm').test(whole))
  const openKeys = isKubeconfig ? KUBECONFIG_KEY : TYPE_KEY
  // What looks like a key may be the start of a password.
  if (/^(?=\S*\d)\S{1,253}: [^\n]*$/.test(whole)) yield whole
  for (const [line] of whole.matchAll(/[^\r\n]+/g)) {
    let last: string | undefined
    for (const found of inLine(line, openKeys)) {
      const value = TRIVIAL.test(found.trim()) ? '' : found.trim()
      // Empty ones too, so that the caller can count the work.
      yield value === last ? '' : value
      if (value === last) continue
      last = value
      yield* asNumber(value)
      const decoded = depth === 0 && /^["']?[\w+/-]{6,}=*["']?$/.test(value) && Buffer.from(value, 'base64')
      if (decoded && readable(decoded)) yield* valuesIn(decoded, depth + 1)
    }
  }
}

export const isSecret = ({ apiVersion, kind }: Kind): boolean => apiVersion === 'v1' && kind === 'Secret'
