import { once } from 'node:events'
import {
  createServer as createHttp2Server,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from 'node:http2'
import { createServer } from 'node:https'
import type { AddressInfo, Socket } from 'node:net'
import type { TLSSocket } from 'node:tls'
import type { Clock } from '../../core/clock.js'
import { ConfigError, toError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import { Connections, type OpenRequest } from '../../support/connections.js'
import type { CertificatePair } from '../certificates/types.js'
import { type Exchange, Http1Exchange, Http2Exchange, type OnReply } from './exchange.js'
import type { AdmissionServerOptions } from './types.js'

// The API server drops an idle connection after 90 s. Closing first would race with its next POST, which it does
// not retry.
const IDLE_MS = 120_000
const REQUEST_MS = 35_000
const WINDOW_BYTES = 4 << 20
/** Over HTTP/1.1, each API server opens one for each review that it has in flight. */
const MOST_CONNECTIONS = 1000
/** Node's default for HTTP/1.1. */
const HEADER_BYTES = 16 << 10
/** For the headers and the unread replies of all open requests. Their bodies have a budget of their own. */
const REQUESTS_BYTES = 96 << 20
const BYTES_PER_REQUEST = 8 << 10
/** A reply counts twice, for the text and for its bytes, up to this. A longer one answers a large body, which is counted. */
const COUNTED_REPLY_BYTES = 8 << 20

function weightOf(rawHeaders: readonly string[]): number {
  let bytes = BYTES_PER_REQUEST
  for (const text of rawHeaders) bytes += 2 * text.length
  return bytes
}

export interface Listener {
  readonly port: number
  /** New handshakes use this pair. */
  present(pair: CertificatePair): void
  /** Asks clients to move to new connections, which may reach other replicas. */
  shed(): void
  /** Stops listening, and resolves once requests have finished or the time is up. */
  close(timeoutMs: number): Promise<void>
}

export interface ListenerOptions extends Pick<AdmissionServerOptions, 'host' | 'tls'> {
  readonly port: number
  readonly pair: CertificatePair
  readonly clock: Clock
  readonly log: Logger
  readonly serve: (exchange: Exchange) => void
}

/** HTTPS with HTTP/2 and HTTP/1.1. The API server uses the first on loopback and the second through a Service. */
export async function listen({ port, host, tls, pair, clock, log, serve }: ListenerOptions): Promise<Listener> {
  const connections = new Connections({ maxConnections: MOST_CONNECTIONS, maxWeight: REQUESTS_BYTES, log, clock })
  const sessions = new Set<ServerHttp2Session>()
  let shedding = false
  let closing = false
  const isShedding = (): boolean => shedding

  function counted(exchange: Exchange, request: OpenRequest): void {
    exchange.onClose(() => connections.end(request))
    serve(exchange)
  }
  const countReply =
    (request: OpenRequest): OnReply =>
    (text) =>
      connections.grow(request, Math.min(2 * text.length, COUNTED_REPLY_BYTES))

  const http2 = createHttp2Server({
    settings: { maxConcurrentStreams: 250, initialWindowSize: WINDOW_BYTES, maxHeaderListSize: HEADER_BYTES },
    maxSessionMemory: 64,
  })
  http2.on('session', (session) => {
    const connection = connections.find(session.socket)
    session.on('stream', (stream: ServerHttp2Stream, headers: IncomingHttpHeaders, _flags: number, raw: string[]) => {
      const open = connections.begin(connection, weightOf(raw))
      if (open) counted(new Http2Exchange(stream, headers, countReply(open)), open)
      else stream.on('error', () => {}).destroy()
    })
    sessions.add(session.once('close', () => sessions.delete(session)))
    session.setLocalWindowSize(WINDOW_BYTES)
    session.setTimeout(IDLE_MS, () => session.destroy())
    if (closing) session.close()
  })

  const server = createServer(
    {
      ...tls,
      ...pair,
      ALPNProtocols: ['h2', 'http/1.1'],
      handshakeTimeout: REQUEST_MS,
      requestTimeout: REQUEST_MS,
      headersTimeout: REQUEST_MS,
      maxHeaderSize: HEADER_BYTES,
      keepAliveTimeout: IDLE_MS,
    },
    (request, response) => {
      const open = connections.begin(connections.find(request.socket), weightOf(request.rawHeaders))
      if (open) counted(new Http1Exchange(request, response, isShedding, countReply(open)), open)
    },
  )
  const [serveHttp1] = server.listeners('secureConnection') as [(socket: TLSSocket) => void]
  server.off('secureConnection', serveHttp1).on('secureConnection', (socket) => {
    if (socket.alpnProtocol === 'h2') http2.emit('connection', socket)
    else serveHttp1.call(server, socket)
  })
  server.on('connection', (socket: Socket) => connections.add(socket))

  try {
    await once(server.listen(port, host), 'listening')
  } catch (cause) {
    throw new ConfigError(`cannot serve webhooks: ${toError(cause).message}; choose another port or address`, { cause })
  }
  // Running out of file descriptors, for one, passes.
  server.on('error', (err) => log.error({ err }, 'could not accept a connection'))

  function shed(): void {
    shedding = true
    for (const session of sessions) session.close()
  }

  return {
    port: (server.address() as AddressInfo).port,
    present: (next) => server.setSecureContext({ ...tls, ...next }),
    shed,
    async close(timeoutMs) {
      closing = true
      shed()
      const cancel = clock.after(timeoutMs, () => connections.closeAll())
      await once(server.close(), 'close')
      cancel()
    },
  }
}
