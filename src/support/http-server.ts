import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type RequestListener } from 'node:http'
import { Server as HttpsServer } from 'node:https'
import type { AddressInfo, Socket } from 'node:net'
import type { SecureContextOptions } from 'node:tls'
import type { Registry } from 'prom-client'
import { ConfigError, toError } from '../core/errors.js'
import type { Logger } from '../core/logger.js'
import { Connections } from './connections.js'

const MOST_CONNECTIONS = 256
/** Each can hold a whole page of metrics. */
const MOST_REQUESTS = 32

export interface HttpRequest {
  readonly query: URLSearchParams
  readonly headers: IncomingHttpHeaders
}

export interface HttpReply {
  readonly status: number
  readonly contentType: string
  readonly body: string
}

/** What it throws is logged, and the caller gets a 500 without the reason. */
export type Route = (request: HttpRequest) => HttpReply | Promise<HttpReply>

/** By exact path. */
export type Routes = Readonly<Record<string, Route>>

export interface HttpServerOptions {
  /** What the port is for, such as `metrics`, for messages. */
  readonly purpose: string
  /** 0 picks a free port. */
  readonly port: number
  /** Default: all interfaces. */
  readonly host?: string | undefined
  readonly routes: Routes
  /** Default: plain HTTP. */
  readonly tls?: SecureContextOptions | undefined
  readonly log: Logger
}

export interface HttpServer {
  readonly port: number
  /** New handshakes use these settings. It does nothing on plain HTTP. */
  setTls(tls: SecureContextOptions): void
  /** Frees the port, and cuts requests in progress. */
  close(): Promise<void>
}

export function textReply(status: number, body: string): HttpReply {
  return { status, contentType: 'text/plain; charset=utf-8', body }
}

export function jsonReply(value: unknown, status = 200): HttpReply {
  return { status, contentType: 'application/json', body: JSON.stringify(value) }
}

export async function metricsReply(registry: Registry): Promise<HttpReply> {
  return { status: 200, contentType: registry.contentType, body: await registry.metrics() }
}

async function answer({ routes, log }: HttpServerOptions, { url = '', headers }: IncomingMessage): Promise<HttpReply> {
  const [path = ''] = url.split('?', 1)
  const route = Object.hasOwn(routes, path) ? routes[path] : undefined
  if (!route) return textReply(404, 'not found')
  try {
    return await route({ query: new URLSearchParams(url.slice(path.length)), headers })
  } catch (err) {
    log.error({ err, path }, 'cannot answer a request')
    return textReply(500, 'internal error; see the log')
  }
}

/** The server behind every port that only reports: probes, metrics and debug pages. */
export async function serveHttp(options: HttpServerOptions): Promise<HttpServer> {
  const { purpose, port, host, tls, log } = options
  const connections = new Connections({ maxConnections: MOST_CONNECTIONS, maxWeight: MOST_REQUESTS, log })
  const listener: RequestListener = (request, response) => {
    const open = connections.begin(connections.find(request.socket), 1)
    if (!open) return
    response.on('close', () => connections.end(open))
    void answer(options, request).then(({ status, contentType, body }) =>
      response.writeHead(status, { 'content-type': contentType }).end(body),
    )
  }
  const server = tls ? new HttpsServer(tls, listener) : createServer(listener)
  server.on('connection', (socket: Socket) => connections.add(socket))
  try {
    await once(server.listen(port, host), 'listening')
  } catch (cause) {
    const reason = toError(cause).message
    throw new ConfigError(`cannot serve ${purpose} on ${host ?? ''}:${port}: ${reason}; choose another address`, {
      cause,
    })
  }
  // Running out of file descriptors, for one, passes.
  server.on('error', (err) => log.error({ err, purpose }, 'could not accept a connection'))

  return {
    port: (server.address() as AddressInfo).port,
    setTls(next) {
      if (server instanceof HttpsServer) server.setSecureContext(next)
    },
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  }
}
