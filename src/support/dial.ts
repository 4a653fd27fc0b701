// Every connection to a server that a user names is opened here, so this is where address rules and proxies apply.
import type { LookupAddress } from 'node:dns'
import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { type LookupFunction, type Socket, connect as connectTcp, isIP } from 'node:net'
import { type ConnectionOptions, checkServerIdentity, connect as connectTls } from 'node:tls'
import { abortable } from '../core/signals.js'
import type { AddressCheck } from './addresses.js'
import type { Authorities } from './authorities.js'
import { addressOf } from './proxy.js'
import { tunnel } from './tunnel.js'

/** A server's address and how to trust it. It holds no credentials for that server. */
export interface Endpoint {
  readonly url: URL
  /** The server's own authorities. Default: `systemAuthorities`. */
  readonly authorities?: Authorities | undefined
  /** For a proxy, and for a server without authorities of its own. */
  readonly systemAuthorities?: Authorities | undefined
  readonly insecure?: boolean | undefined
  readonly serverName?: string | undefined
  readonly proxy?: URL | undefined
  readonly insecureProxy?: boolean | undefined
  /** A proxy's own address is not checked. It resolves names itself, so behind one only a literal address is. */
  readonly checkAddress?: AddressCheck | undefined
}

export interface DialOptions {
  readonly certificate?: Pick<ConnectionOptions, 'cert' | 'key'> | undefined
  readonly protocols?: string[]
  /** Stops short of the server's TLS, or already at the proxy, for a caller that speaks the rest itself. */
  readonly until?: 'tcp' | 'proxy' | undefined
  readonly signal: AbortSignal
}

function secure(socket: Socket, name: string, options: ConnectionOptions): Socket {
  return connectTls({
    socket,
    // An IP address may not be sent as the server name, but the certificate must still match it.
    servername: isIP(name) ? undefined : name,
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    // As in Go, a trusted certificate ends the chain even if it is an intermediate one.
    allowPartialTrustChain: true,
    ...options,
  })
}

type Addresses = readonly [LookupAddress, ...LookupAddress[]]

/** Resolves a host once. Dial only what this returns, so that a second answer from DNS cannot differ. */
export async function resolveAllowed(host: string, check: AddressCheck): Promise<Addresses> {
  const found = await lookup(host.replace(/^\[(.*)\]$/, '$1'), { all: true })
  let refusal: unknown = new Error(`${host} has no address`)
  const [first, ...rest] = found.filter(({ address }) => {
    try {
      check(address)
      return true
    } catch (error) {
      refusal = error
      return false
    }
  })
  if (!first) throw refusal
  return [first, ...rest]
}

function pinnedLookup(addresses: Addresses): LookupFunction {
  const [{ address, family }] = addresses
  return (_host, { all }, answer) =>
    process.nextTick(() => (all ? answer(null, [...addresses]) : answer(null, address, family)))
}

/** Opens one connection, through the proxy and TLS where the endpoint has them. Its later errors are for its user. */
export async function dial(
  endpoint: Endpoint,
  { certificate, protocols, until, signal }: DialOptions,
): Promise<Socket> {
  const { url, proxy, checkAddress, systemAuthorities, authorities = systemAuthorities } = endpoint
  const target = addressOf(url)
  const firstHop = addressOf(proxy ?? url)
  if (proxy && isIP(target.host)) checkAddress?.(target.host)
  const allowed = !proxy && checkAddress && (await abortable(resolveAllowed(target.host, checkAddress), signal))
  const tcp = connectTcp({ ...firstHop, noDelay: true, ...(allowed && { lookup: pinnedLookup(allowed) }) })
  let socket = tcp
  const ready = (event: string): Promise<unknown> =>
    once(
      socket.on('error', () => {}),
      event,
      { signal },
    )
  try {
    await ready('connect')
    if (proxy?.protocol === 'https:') {
      socket = secure(socket, firstHop.host, { ca: systemAuthorities?.(), rejectUnauthorized: !endpoint.insecureProxy })
      await ready('secureConnect')
    }
    if (until === 'proxy') return socket
    if (proxy) await tunnel(socket, proxy, target, signal)
    if (until === 'tcp' || url.protocol === 'http:') return socket
    const { insecure, serverName = target.host } = endpoint
    const ca = authorities?.()
    socket = secure(socket, serverName, { ca, rejectUnauthorized: !insecure, ALPNProtocols: protocols, ...certificate })
    await ready('secureConnect')
    return socket
  } catch (error) {
    socket.destroy()
    tcp.destroy()
    // One failure for each of a host's addresses comes without a message of its own.
    throw signal.aborted ? signal.reason : error instanceof AggregateError ? error.errors[0] : error
  }
}
