import type { Socket } from 'node:net'
import type { TLSSocket } from 'node:tls'
import { toError } from '../../core/errors.js'
import { abortable, onAbort } from '../../core/signals.js'
import type { ClientCertificate } from '../config/credentials.js'
import { type Endpoint, dial } from '../../support/dial.js'
import { DialFailed, type HttpRequest, type HttpResponse, type Liveness, NotProcessed } from './exchange.js'
import { Http1Pool } from './http1.js'
import { Http2Connection } from './http2-connection.js'

// Each 401 on a shared connection can turn away its neighbours once.
const MAX_RESENDS = 50
// The API server gives a kubelet 30 s to accept its connection.
const UPGRADE_TIMEOUT_MS = 60_000

/** Pooled HTTP/2 to one server, or HTTP/1.1 where that is all it offers. */
export class Transport {
  private readonly connections = new Set<Http2Connection>()
  private readonly closing = new AbortController()
  private http1: Http1Pool | undefined
  private growing: Promise<void> | undefined
  private certificate: ClientCertificate | undefined

  constructor(
    readonly endpoint: Endpoint,
    readonly liveness: Liveness,
  ) {
    if (endpoint.url.protocol === 'http:') this.fallBack()
  }

  get canPing(): boolean {
    return !this.http1
  }

  async send(request: HttpRequest, certificate: ClientCertificate | undefined): Promise<HttpResponse> {
    if (certificate?.cert !== this.certificate?.cert) {
      this.certificate = certificate
      for (const connection of [...this.connections, this.http1]) connection?.retire()
    }
    if (request.protocols) return this.upgrade(request)
    for (let resends = 0; ;) {
      request.onSend?.()
      request.signal.throwIfAborted()
      const connection = this.http1 ?? this.withRoom()
      try {
        if (connection) return await connection.send(request)
        await abortable((this.growing ??= this.grow().finally(() => (this.growing = undefined))), request.signal)
      } catch (error) {
        if (!(error instanceof NotProcessed) || ++resends > MAX_RESENDS) throw error
      }
    }
  }

  close(): void {
    this.closing.abort()
    for (const connection of [...this.connections, this.http1]) connection?.destroy()
  }

  /** A WebSocket takes an HTTP/1.1 connection to itself. */
  private async upgrade(request: HttpRequest): Promise<HttpResponse> {
    const { upgrade } = await import('./web-socket.js')
    const upgrading = this.open(['http/1.1'], (socket) => socket).then((socket) => {
      request.onSend?.()
      return upgrade(socket, this.endpoint.url.origin, request, UPGRADE_TIMEOUT_MS)
    })
    return abortable(upgrading, request.signal)
  }

  private withRoom(): Http2Connection | undefined {
    for (const connection of this.connections) if (connection.hasRoom) return connection
    return undefined
  }

  private grow(): Promise<void> {
    return this.open(['h2', 'http/1.1'], async (socket, signal) => {
      if ((socket as TLSSocket).alpnProtocol !== 'h2') {
        socket.destroy()
        return this.fallBack()
      }
      const connection: Http2Connection = new Http2Connection(this.endpoint.url, socket, this.liveness, () =>
        this.connections.delete(connection),
      )
      this.connections.add(connection)
      await connection.opened(signal).catch((error: unknown) => {
        connection.destroy()
        throw error
      })
    })
  }

  private fallBack(): void {
    this.http1 = new Http1Pool(this.endpoint.url, () => this.open(['http/1.1'], (socket) => socket))
  }

  private async open<T>(protocols: string[], use: (socket: Socket, signal: AbortSignal) => T | Promise<T>): Promise<T> {
    const { pingTimeoutMs } = this.liveness
    const attempt = new AbortController()
    const { signal } = attempt
    const timer = setTimeout(() => attempt.abort(new Error(`no answer within ${pingTimeoutMs} ms`)), pingTimeoutMs)
    const unlisten = onAbort(this.closing.signal, () => attempt.abort(new Error('the client is closed')))
    try {
      return await use(await dial(this.endpoint, { certificate: this.certificate, protocols, signal }), signal)
    } catch (error) {
      const cause = toError(signal.aborted ? signal.reason : error) as NodeJS.ErrnoException
      throw new DialFailed(cause.message || cause.code, { cause })
    } finally {
      clearTimeout(timer)
      unlisten()
    }
  }
}
