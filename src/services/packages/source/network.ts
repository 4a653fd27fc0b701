import type { ClientRequest, OutgoingHttpHeaders } from 'node:http'
import type { Socket } from 'node:net'
import { rootCertificates } from 'node:tls'
import { outbound } from '../../../index.js'
import { PackageError, unsupported } from '../errors.js'
import type { StepContext } from '../settings.js'

// Every HTTP connection to a source is opened here, so this is where the address rule, proxies and trust apply.

function proxyFor(url: URL, { proxies }: StepContext): URL | undefined {
  if (!proxies || outbound.bypassesProxy(url, proxies.noProxy)) return undefined
  return url.protocol === 'https:' ? proxies.https : proxies.http
}

/** Whether a list names this host, on every port or on this one. */
function isAmong(url: URL, hosts: readonly string[] = []): boolean {
  const { host, port } = outbound.addressOf(url)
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

function endpointOf(url: URL, context: StepContext): outbound.Endpoint {
  const { checkAddress, extraCa } = context
  const proxy = proxyFor(url, context)
  return {
    url,
    proxy,
    checkAddress,
    insecure: isUnverified(url, context),
    insecureProxy: proxy && isUnverified(proxy, context),
    systemAuthorities: () => extraCa && [...rootCertificates, extraCa].join('\n'),
  }
}

/** A plain connection to a URL's host and port, directly or through a tunnel. */
export function openSocket(url: URL, context: StepContext): Promise<Socket> {
  return outbound.dial(endpointOf(url, context), { signal: context.signal, until: 'tcp' })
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
  if (url.username || url.password || (headers.authorization && !isAnonymous)) assertMayGetLogin(url, context)
  return outbound.startRequest(endpointOf(url, context), { method, headers, signal: context.signal })
}
