import { lookup } from 'node:dns/promises'
import { once } from 'node:events'
import { type Socket, connect as connectTcp, isIP } from 'node:net'
import { type ConnectionOptions, checkServerIdentity, connect as connectTls } from 'node:tls'
import { abortable } from '../../core/signals.js'
import type { ClientCertificate } from '../config/credentials.js'
import { addressOf } from '../../support/proxy.js'
import { tunnel } from '../../support/tunnel.js'
import type { Trust } from '../../support/trust.js'

/** A server's address and how to trust it. It holds no credentials for that server. */
export interface Endpoint {
  readonly url: URL
  /** The server's own authorities. Default: `systemTrust`. */
  readonly trust?: Trust | undefined
  /** For a proxy, and for a server without authorities of its own. */
  readonly systemTrust?: Trust | undefined
  readonly insecure?: boolean | undefined
  readonly serverName?: string | undefined
  readonly proxy?: URL | undefined
  readonly checkAddress?: ((ip: string) => void) | undefined
}

export interface DialOptions {
  readonly certificate: ClientCertificate | undefined
  readonly protocols: string[]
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

/** Opens one connection, through the proxy and TLS where the endpoint has them. */
export async function dial(endpoint: Endpoint, { certificate, protocols, signal }: DialOptions): Promise<Socket> {
  const { url, proxy, checkAddress, systemTrust, trust = systemTrust } = endpoint
  const target = addressOf(url)
  const firstHop = addressOf(proxy ?? url)
  // The address that was checked is the one dialled, so a second DNS answer cannot replace it.
  const host = checkAddress ? (await abortable(lookup(firstHop.host), signal)).address : firstHop.host
  checkAddress?.(host)
  const tcp = connectTcp({ host, port: firstHop.port, noDelay: true })
  let socket = tcp
  try {
    await once(socket, 'connect', { signal })
    if (proxy?.protocol === 'https:') {
      socket = secure(socket, firstHop.host, { ca: systemTrust?.() })
      await once(socket, 'secureConnect', { signal })
    }
    if (proxy) await tunnel(socket, proxy, target, signal)
    if (url.protocol === 'http:') return socket
    const { insecure, serverName = target.host } = endpoint
    const ca = trust?.()
    socket = secure(socket, serverName, { ca, rejectUnauthorized: !insecure, ALPNProtocols: protocols, ...certificate })
    await once(socket, 'secureConnect', { signal })
    return socket
  } catch (error) {
    socket.on('error', () => {}).destroy()
    tcp.destroy()
    throw signal.aborted ? signal.reason : error
  }
}
