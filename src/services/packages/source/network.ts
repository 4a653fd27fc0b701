import { once } from 'node:events'
import { type ClientRequest, type OutgoingHttpHeaders, request, validateHeaderValue } from 'node:http'
import { connect, isIP, type Socket } from 'node:net'
import { connect as connectTls, rootCertificates } from 'node:tls'
import { addressOf, bypassesProxy } from '../../../support/proxy.js'
import { proxyLogin, tunnel } from '../../../support/tunnel.js'
import { PackageError, unsupported } from '../errors.js'
import type { StepContext } from '../settings.js'
import { pinnedLookup, resolveAllowed } from './addresses.js'

// Every HTTP connection to a source is opened here, so this is where the address rule, proxies and trust apply.

function proxyFor(url: URL, { proxies }: StepContext): URL | undefined {
  if (!proxies || bypassesProxy(url, proxies.noProxy)) return undefined
  return url.protocol === 'https:' ? proxies.https : proxies.http
}

/** Whether a list names this host, on every port or on this one. */
function isAmong(url: URL, hosts: readonly string[] = []): boolean {
  const { host, port } = addressOf(url)
  return [host, url.hostname, `${url.hostname}:${port}`].some((name) => hosts.includes(name))
}

/** Whether the operator has waived certificates for this host. */
export function isUnverified(url: URL, { unverifiedHosts }: StepContext): boolean {
  return isAmong(url, unverifiedHosts)
}

/** Whether the operator has waived encryption for this host. */
export function allowsPlain(url: URL, context: StepContext): boolean {
  return isAmong(url, context.plainHosts) || isUnverified(url, context)
}

export function mayGetLogin(url: URL, context: StepContext): boolean {
  return url.protocol === 'https:' || allowsPlain(url, context)
}

export function assertMayGetLogin(url: URL, context: StepContext): void {
  if (mayGetLogin(url, context)) return
  throw new PackageError(
    `the login is not sent to ${url.host} over plain HTTP; use TLS, or add that host to "dangerousAllowPlainHTTP" in the controller's settings`,
  )
}

/** Waits for a socket to come up. Its later errors are for whoever uses it. */
async function ready(socket: Socket, event: string, { signal }: StepContext): Promise<Socket> {
  try {
    await once(
      socket.on('error', () => {}),
      event,
      { signal },
    )
    return socket
  } catch (error) {
    socket.destroy()
    // One failure for each of a host's addresses comes without a message of its own.
    throw error instanceof AggregateError ? error.errors[0] : error
  }
}

function secure(socket: Socket, url: URL, context: StepContext): Promise<Socket> {
  const { host } = addressOf(url)
  const ca = context.extraCa === undefined ? undefined : [...rootCertificates, context.extraCa]
  const rejectUnauthorized = !isUnverified(url, context)
  const secured = connectTls({ socket, host, servername: isIP(host) ? undefined : host, ca, rejectUnauthorized })
  return ready(secured, 'secureConnect', context)
}

/** The proxy is the operator's, so its own address is not checked. It resolves names, so only a literal one can be. */
async function reachProxy(proxy: URL, target: URL, context: StepContext): Promise<Socket> {
  const { host } = addressOf(target)
  if (isIP(host)) context.checkAddress(host)
  const socket = await ready(connect(addressOf(proxy)), 'connect', context)
  return proxy.protocol === 'https:' ? secure(socket, proxy, context) : socket
}

/** A plain connection to a URL's host and port, directly or through a tunnel. */
export async function openSocket(url: URL, context: StepContext): Promise<Socket> {
  const proxy = proxyFor(url, context)
  if (!proxy) {
    const lookup = pinnedLookup(await resolveAllowed(url.hostname, context.checkAddress))
    return ready(connect({ ...addressOf(url), lookup }), 'connect', context)
  }
  const socket = await reachProxy(proxy, url, context)
  try {
    await tunnel(socket, proxy, addressOf(url), context.signal)
    return socket
  } catch (error) {
    socket.destroy()
    throw error
  }
}

interface RequestOptions {
  readonly method: string | undefined
  readonly headers: OutgoingHttpHeaders
  /** The `authorization` header is a token that anybody is given. */
  readonly isAnonymous?: boolean | undefined
}

/** Starts one request on a connection of its own. The caller ends it. */
export async function openRequest(
  url: URL,
  { method, headers, isAnonymous }: RequestOptions,
  context: StepContext,
): Promise<ClientRequest> {
  if (url.protocol !== 'https:' && url.protocol !== 'http:') {
    throw unsupported(`the scheme "${url.protocol}"`, 'use https or http')
  }
  // Checked before there is a socket to leak: a token from a Secret may hold a line break.
  for (const [name, value] of Object.entries(headers)) validateHeaderValue(name, String(value))
  const auth = url.username || url.password ? decodeURIComponent(`${url.username}:${url.password}`) : undefined
  if (auth || (headers.authorization && !isAnonymous)) assertMayGetLogin(url, context)
  const start = (socket: Socket, path: string, more = {}): ClientRequest =>
    request({
      method,
      path,
      headers: { ...headers, ...more, host: url.host, connection: 'close' },
      auth,
      signal: context.signal,
      createConnection: () => socket,
    })
  const path = url.pathname + url.search
  const proxy = proxyFor(url, context)
  // Proxies commonly refuse a tunnel to port 80, and expect the whole URL instead.
  if (url.protocol === 'http:' && proxy?.protocol.startsWith('http')) {
    return start(await reachProxy(proxy, url, context), url.origin + path, proxyLogin(proxy))
  }
  const socket = await openSocket(url, context)
  return start(url.protocol === 'https:' ? await secure(socket, url, context) : socket, path)
}
