// URLs as Go's net/url splits them. The WHATWG parser will not do: it normalises, and needs a base for relative ones.
import { isIPv4, isIPv6 } from 'node:net'
import { checkItems, escapeBounded } from '../budget.js'
import { attempt, fail } from '../errors.js'
import { quote } from '../format/quote.js'
import { hex } from '../values/bytes.js'
import { type Functions, fn } from '../values/signature.js'
import { Dict, isNothing, kindOf } from '../values/value.js'
import { nilDereference } from './lists.js'

const partNames = ['scheme', 'host', 'path', 'query', 'opaque', 'fragment', 'userinfo'] as const
type Url = Record<(typeof partNames)[number], string>

const unsafeIn = {
  host: /[^\w.~!$&'()*+,;=:[\]<>"-]/g,
  userinfo: /[^\w.~$&+,;=-]/g,
  path: /[^\w.~$&+,/:;=@-]/g,
  fragment: /[^\w.~$&+,/:;=?@!()*-]/g,
}

export function percentEncode(bytes: string, unsafe: RegExp): string {
  return escapeBounded(bytes, unsafe, (byte) => `%${hex(byte.charCodeAt(0), 2).toUpperCase()}`)
}

/** A host may escape only what is not ASCII, and an IPv6 zone only what a host could hold. */
function percentDecode(text: string, part?: 'host' | 'zone'): string {
  const isUnsafe = (byte: string): boolean => byte.search(unsafeIn.host) === 0
  return text.replace(part ? /%[^]{0,2}|[^\w.\x80-\xff-]/g : /%[^]{0,2}/g, (piece) => {
    if (!piece.startsWith('%')) return isUnsafe(piece) ? fail(`invalid character ${quote(piece)} in host name`) : piece
    const byte = String.fromCharCode(parseInt(piece.slice(1), 16))
    const isRefused = part === 'host' ? byte < '\x80' : part === 'zone' && byte !== ' ' && isUnsafe(byte)
    return /^%[\da-f]{2}$/i.test(piece) && (!isRefused || byte === '%')
      ? byte
      : fail(`invalid URL escape ${quote(piece)}`)
  })
}

function cut(text: string, at: number): [before: string, after: string | undefined] {
  return at < 0 ? [text, undefined] : [text.slice(0, at), text.slice(at + 1)]
}

function checkPort(port: string): void {
  if (!/^(:\d*)?$/.test(port)) fail(`invalid port ${quote(port)} after host`)
}

function parseHost(host: string, scheme: string): string {
  if (host.lastIndexOf('[') > 0) fail('invalid IP-literal')
  if (!host.startsWith('[')) {
    const colon = scheme === 'http' || scheme === 'https' ? host.indexOf(':') : host.lastIndexOf(':')
    if (colon >= 0) checkPort(host.slice(colon))
    return percentDecode(host, 'host')
  }
  const [inside, port = fail("missing ']' in host")] = cut(host.slice(1), host.lastIndexOf(']') - 1)
  checkPort(port)
  const zoneAt = inside.search(/%25|$/)
  const address = percentDecode(inside.slice(0, zoneAt), 'host')
  const zone = percentDecode(inside.slice(zoneAt), 'zone')
  if (isIPv4(address) && !zone) fail('invalid IP-literal')
  if (!isIPv6(address) || zone === '%') fail(`invalid host: ParseAddr(${quote(address + zone)}): unable to parse IP`)
  return `[${address}${zone}]${port}`
}

function parseUserinfo(text: string): string {
  if (/[^\w.:~!$&'()*+,;=%@-]/.test(text)) fail('net/url: invalid userinfo')
  const parts = cut(text, text.indexOf(':')).filter((part) => part !== undefined)
  return parts.map((part) => percentEncode(percentDecode(part), unsafeIn.userinfo)).join(':')
}

function parseReference(text: string): Omit<Url, 'fragment'> {
  if (/[^ -~\x80-\xff]/.test(text)) fail('net/url: invalid control character in URL')
  if (text.startsWith(':')) fail('missing protocol scheme')
  const [, name = '', rest = '', query = ''] = /^(?:([a-z][a-z\d+.-]*):)?([^?]*)\??([^]*)$/i.exec(text) ?? []
  const url = { scheme: name.toLowerCase(), host: '', path: '', query, opaque: '', userinfo: '' }
  if (name && !rest.startsWith('/')) return { ...url, opaque: rest }
  if (/^[^/:]*:/.test(rest)) fail('first path segment in URL cannot contain colon')
  if (!rest.startsWith('//') || (!name && rest.startsWith('///'))) return { ...url, path: percentDecode(rest) }
  const [, authority = '', path = ''] = /^\/\/([^/]*)([^]*)$/.exec(rest) ?? []
  const at = authority.lastIndexOf('@')
  const host = parseHost(authority.slice(at + 1), url.scheme)
  return { ...url, host, userinfo: at < 0 ? '' : parseUserinfo(authority.slice(0, at)), path: percentDecode(path) }
}

function parseUrl(text: string, complaint: string): Url {
  checkItems(text.length)
  const [reference, fragment = ''] = cut(text, text.indexOf('#'))
  const blame = (what: string) => (message: string) => fail(`${complaint}: parse ${quote(what)}: ${message}`)
  const url = attempt(() => parseReference(reference), blame(reference))
  return { ...url, fragment: attempt(() => percentDecode(fragment), blame(text)) }
}

function urlParse(text: string): Dict {
  const url = parseUrl(text, 'unable to parse url')
  const hostname = url.host.replace(/:\d*$/, '').replace(/^\[([^]*)\]$/, '$1')
  return new Dict(new Map(Object.entries({ ...url, hostname })))
}

function hierarchy({ scheme, host, path, userinfo }: Url): string {
  const escaped = path === '*' ? path : percentEncode(path, unsafeIn.path)
  if (!scheme && !host && !userinfo) return /^[^/:]*:/.test(escaped) ? `./${escaped}` : escaped
  if (!host && !path && !userinfo) return ''
  const user = userinfo && `${parseUrl(`proto://${userinfo}@host`, 'unable to parse userinfo in dict').userinfo}@`
  const slash = host && path && !path.startsWith('/') ? '/' : ''
  return `//${user}${percentEncode(host, unsafeIn.host)}${slash}${escaped}`
}

function urlJoin({ entries }: Dict): string {
  const part = (name: string): [string, string] => {
    const value = entries.has(name) ? entries.get(name) : ''
    if (typeof value === 'string') return [name, value]
    if (isNothing(value)) fail(nilDereference)
    return fail(`unable to parse ${name} key, must be of type string, but ${kindOf(value)} found`)
  }
  const url = Object.fromEntries(partNames.map(part)) as Url
  const { scheme, opaque, query, fragment } = url
  const middle = hierarchy(url)
  const end = (query && `?${query}`) + (fragment && `#${percentEncode(fragment, unsafeIn.fragment)}`)
  return (scheme && `${scheme}:`) + (opaque || middle) + end
}

export const urlFunctions: Functions = { urlParse: fn(['string'], urlParse), urlJoin: fn(['map'], urlJoin) }
