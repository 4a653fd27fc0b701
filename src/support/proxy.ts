import { BlockList, isIP } from 'node:net'
import { ConfigError } from '../core/errors.js'

const DEFAULT_PORTS: Record<string, number> = { 'http:': 80, 'https:': 443, 'socks5:': 1080, 'socks5h:': 1080 }

export interface Address {
  readonly host: string
  readonly port: number
}

export function addressOf(url: URL): Address {
  return { host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port) || (DEFAULT_PORTS[url.protocol] ?? 0) }
}

export function parseProxyUrl(text: string, where: string): URL {
  const address = text.includes('://') ? text : `http://${text}`
  const url = URL.canParse(address) ? new URL(address) : undefined
  if (url && url.protocol in DEFAULT_PORTS) return url
  throw new ConfigError(`${where} must be an http, https or socks5 address`)
}

function inNetwork(host: string, network: string, bits: number): boolean {
  const version = isIP(host)
  if (!version || version !== isIP(network) || !(bits <= (version === 4 ? 32 : 128))) return false
  const family = version === 4 ? 'ipv4' : 'ipv6'
  const networks = new BlockList()
  networks.addSubnet(network, bits, family)
  return networks.check(host, family)
}

function isExempt({ host, port }: Address, entry: string): boolean {
  if (entry === '*') return true
  const [network = '', bits] = entry.split('/')
  if (bits !== undefined) return inNetwork(host, network, Number(bits))
  const [, name = entry, onlyPort] = /^\[(.+)\](?::(\d+))?$/.exec(entry) ?? /^([^:]+):(\d+)$/.exec(entry) ?? []
  if (onlyPort && Number(onlyPort) !== port) return false
  if (isIP(name)) return inNetwork(host, name, isIP(name) === 4 ? 32 : 128)
  const suffix = name.replace(/^\*/, '')
  return suffix.startsWith('.') ? host.endsWith(suffix) : host === suffix || host.endsWith(`.${suffix}`)
}

/** Whether an entry of a list such as `NO_PROXY` covers a server. By Go's rules, loopback is never proxied. */
export function bypassesProxy(server: URL, noProxy: string): boolean {
  const entries = `localhost,127.0.0.0/8,::1,${noProxy}`.toLowerCase().split(/[\s,]+/)
  return entries.some((entry) => entry && isExempt(addressOf(server), entry))
}

/** The proxy that the environment sets for a server. */
export function proxyFromEnvironment(server: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY'
  const proxy = env[variable] || env[variable.toLowerCase()]
  if (!proxy || bypassesProxy(server, env.NO_PROXY || env.no_proxy || '')) return undefined
  return parseProxyUrl(proxy, variable)
}
