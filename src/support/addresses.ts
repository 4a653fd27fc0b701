import { BlockList, isIP } from 'node:net'
import { ConfigError } from '../core/errors.js'
import { addressOf } from './proxy.js'

/** Throws if an IP address may not be dialled. */
export type AddressCheck = (ip: string) => void

const familyOf = (ip: string): 'ipv4' | 'ipv6' => (isIP(ip) === 4 ? 'ipv4' : 'ipv6')

/** A block list also matches the IPv4-mapped form of its IPv4 ranges. */
function toList(ranges: readonly string[]): BlockList {
  const list = new BlockList()
  for (const range of ranges) {
    const [, ip = '', prefix] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? []
    const bits = isIP(ip) === 4 ? 32 : 128
    if (!isIP(ip) || Number(prefix) > bits) {
      throw new ConfigError(`"${range}" is not an address or a range; write something like 127.0.0.1 or 10.0.0.0/8`)
    }
    list.addSubnet(ip, Number(prefix ?? bits), familyOf(ip))
  }
  return list
}

/** A NAT64 gateway would dial the embedded address for us. */
function withNat64(...ranges: string[]): string[] {
  return ranges.flatMap((range) => {
    const [ip = '', prefix] = range.split('/')
    return isIP(ip) === 4 ? [range, `64:ff9b::${ip}/${96 + Number(prefix)}`] : [range]
  })
}

export const LOOPBACK = ['127.0.0.0/8', '::1']

const GUARDED = {
  // Dialling the unspecified address reaches this host too.
  'a loopback address': withNat64('127.0.0.0/8', '0.0.0.0/8', '::/96'),
  'a link-local address': withNat64('169.254.0.0/16', 'fe80::/10'),
  'a cloud metadata address': withNat64('100.100.100.200/32', 'fd00:ec2::/32', 'fd20:ce::254/128'),
}

export interface AddressRules {
  /** Ranges that may be dialled whatever else is said. Default: none. */
  readonly allow?: readonly string[] | undefined
  /** Ranges refused beside loopback, link-local and metadata addresses. Default: none. */
  readonly deny?: readonly string[] | undefined
}

/**
 * The rule for addresses that a tenant chooses. A refusal names `setting` as the way to allow the address.
 *
 * @example
 * const checkAddress = outbound.addressRule({ deny: ['10.0.0.0/8'] }, '--allow-addresses')
 */
export function addressRule({ allow = [], deny = [] }: AddressRules, setting: string): AddressCheck {
  const allowed = toList(allow)
  const refused = Object.entries({ ...GUARDED, 'in a range that the operator denies': deny }).map(
    ([what, ranges]) => [what, toList(ranges)] as const,
  )
  return (address) => {
    const ip = address.replace(/%.*/, '')
    if (!isIP(ip)) throw new ConfigError(`"${address}" is not an IP address`)
    if (allowed.check(ip, familyOf(ip))) return
    const [what] = refused.find(([, list]) => list.check(ip, familyOf(ip))) ?? []
    if (what) throw new ConfigError(`${ip} is ${what}, which is refused unless ${setting} covers it`)
  }
}

export function isOnLoopback(server: URL): boolean {
  const { host } = addressOf(server)
  return isIP(host) ? toList(LOOPBACK).check(host, familyOf(host)) : host === 'localhost'
}
