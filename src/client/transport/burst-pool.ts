import type { IncomingHttpHeaders } from 'node:http'
import { createRequire } from 'node:module'
import type { Socket } from 'node:net'
import { Readable } from 'node:stream'
import type { Dispatcher, Pool } from 'undici'
import type { Clock } from '../../core/clock.js'
import { toError } from '../../core/errors.js'
import { onAbort } from '../../core/signals.js'
import { BODY_LIMIT, type HttpRequest, type HttpResponse, type Liveness, NotProcessed } from './exchange.js'

const WINDOW_MS = 1000
/** Below this many in a window, loading undici and shaking hands would cost more than they save. */
const LEAST_REQUESTS = 32
const MAX_CONNECTIONS = 16
const REST_MS = 60_000
/** Far below the time after which a server or a load balancer closes a connection, so that no write meets that. */
const IDLE_MS = 4000
/** New connections may reach other API servers, which spreads the load as GOAWAY does for HTTP/2. */
const REQUESTS_PER_CONNECTION = 5000
/** The API server gives up on a write after 34 s, so a longer silence means that it is gone. */
const LEAST_SILENCE_MS = 45_000
const NO_BODY = Readable.from([])

/** Not undici's entry point, which loads far more and replaces the dispatcher of the program's own `fetch`. */
function loadPool(): typeof Pool {
  return createRequire(import.meta.url)('undici/lib/dispatcher/pool.js') as typeof Pool
}

/**
 * HTTP/1.1 connections beside an HTTP/2 one, for bursts of requests about single objects, which cost less CPU that way.
 * They are never needed: when all are busy, and for a while after one has failed, requests go over HTTP/2.
 */
export class BurstPool {
  private current: Pool | undefined
  /** With those that are retired but still have requests. */
  private readonly pools = new Set<Pool>()
  private running = 0
  private inWindow = 0
  private windowEnd = -Infinity
  private burstEnd = -Infinity
  private restEnd = -Infinity

  constructor(
    private readonly origin: string,
    private readonly open: () => Promise<Socket>,
    private readonly liveness: Liveness,
    private readonly clock: Clock,
  ) {}

  get isInUse(): boolean {
    return this.running > 0 || this.clock.monotonic() < this.burstEnd
  }

  /** Counts a request, and tells whether to send it here. */
  admits(): boolean {
    const now = this.clock.monotonic()
    if (now >= this.windowEnd) [this.windowEnd, this.inWindow] = [now + WINDOW_MS, 0]
    if (++this.inWindow >= LEAST_REQUESTS) this.burstEnd = this.windowEnd + WINDOW_MS
    return now < this.burstEnd && now >= this.restEnd && this.running < MAX_CONNECTIONS
  }

  /** Resolves once the whole reply has arrived. */
  send({ method, path, headers, body, signal, onSend }: HttpRequest): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = []
      let status = 0
      let replyHeaders: IncomingHttpHeaders = {}
      let sent: Dispatcher.DispatchController | undefined
      const unlisten = onAbort(signal, () => {
        reject(signal.reason)
        sent?.abort(toError(signal.reason))
      })
      const fail = (error: Error): void => {
        unlisten()
        this.running--
        if (!signal.aborted) this.restEnd = this.clock.monotonic() + REST_MS
        reject(sent ? error : new NotProcessed(error.message))
      }
      const handler: Dispatcher.DispatchHandler = {
        onRequestStart(controller) {
          onSend?.()
          if (signal.aborted) controller.abort(toError(signal.reason))
          else sent = controller
        },
        onResponseStart(_, code, received) {
          status = code
          replyHeaders = received
        },
        onResponseData: (_, chunk) => void chunks.push(chunk),
        onResponseEnd: () => {
          unlisten()
          this.running--
          resolve({ status, headers: replyHeaders, body: NO_BODY, text: Buffer.concat(chunks).toString() })
        },
        onResponseError: (_, error) => fail(error),
      }
      this.running++
      try {
        ;(this.current ??= this.createPool()).dispatch({ method, path, headers, body }, handler)
      } catch (error) {
        fail(toError(error))
      }
    })
  }

  /** Closes the connections after their present requests, so that new requests dial afresh. */
  retire(): void {
    const { current } = this
    this.current = undefined
    current?.close(() => this.pools.delete(current))
  }

  destroy(reason = new Error('connection closed')): void {
    this.current = undefined
    for (const pool of this.pools) pool.destroy(reason, () => this.pools.delete(pool))
  }

  private createPool(): Pool {
    const silenceMs = Math.max(this.liveness.pingAfterMs + this.liveness.pingTimeoutMs, LEAST_SILENCE_MS)
    const pool = new (loadPool())(this.origin, {
      connect: (_, done) =>
        void this.open().then(
          (socket) => done(null, socket),
          (error: unknown) => done(toError(error), null),
        ),
      connections: MAX_CONNECTIONS,
      keepAliveTimeout: IDLE_MS,
      keepAliveMaxTimeout: IDLE_MS,
      maxRequestsPerClient: REQUESTS_PER_CONNECTION,
      headersTimeout: Math.ceil(silenceMs),
      bodyTimeout: Math.ceil(silenceMs),
      maxResponseSize: BODY_LIMIT,
      // The server's warnings are headers.
      maxHeaderSize: 1 << 20,
    })
    this.pools.add(pool)
    return pool
  }
}
