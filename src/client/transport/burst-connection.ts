import type { IncomingHttpHeaders } from 'node:http'
import type { Socket } from 'node:net'
import { Readable } from 'node:stream'
import type { Client, Dispatcher } from 'undici'
import { toError } from '../../core/errors.js'
import { onAbort } from '../../core/signals.js'
import { undici } from '../../support/libraries.cjs'
import { type HttpRequest, type HttpResponse, NotProcessed } from './exchange.js'
import { BODY_BYTES } from './reply-limit.js'

/** Far below the time after which a server or a load balancer closes a connection, so that no write meets that. */
const IDLE_MS = 4000
/** A new connection may reach another API server, which spreads the load as GOAWAY does for HTTP/2. */
const REQUESTS_PER_CONNECTION = 5000
const NO_BODY = Readable.from([])

function loadClient(): typeof Client {
  // Whichever undici loads first provides the dispatcher of the program's `fetch`. This loads Node's own.
  Reflect.get(globalThis, 'Headers')
  return undici().Client
}

/** One HTTP/1.1 connection that is already dialled, for one small request at a time. It never dials again. */
export class BurstConnection {
  private readonly client: Client
  /** Until the first request. From then on undici closes it when idle. */
  private unused: NodeJS.Timeout | undefined

  /** `silenceMs` is how long a request may hear nothing before the peer is taken for dead. */
  constructor(
    origin: string,
    private readonly socket: Socket,
    silenceMs: number,
  ) {
    this.unused = setTimeout(() => socket.destroy(), IDLE_MS).unref()
    socket.on('error', () => {}).unref()
    this.client = new (loadClient())(origin, {
      connect: (_, done) =>
        queueMicrotask(() => {
          const isNew = this.unused && this.isOpen
          clearTimeout(this.unused)
          this.unused = undefined
          if (isNew) done(null, socket.ref())
          else done(new Error('connection closed'), null)
        }),
      keepAliveTimeout: IDLE_MS,
      keepAliveMaxTimeout: IDLE_MS,
      maxRequestsPerClient: REQUESTS_PER_CONNECTION,
      headersTimeout: silenceMs,
      bodyTimeout: silenceMs,
      maxResponseSize: BODY_BYTES,
      // The server's warnings are headers.
      maxHeaderSize: 1 << 20,
    })
  }

  get isOpen(): boolean {
    return !this.socket.destroyed
  }

  /** Resolves once the whole reply has arrived. */
  send({ method, path, headers, body, signal, onSend }: HttpRequest): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = []
      let status = 0
      let replyHeaders: IncomingHttpHeaders = {}
      let sent: Dispatcher.DispatchController | undefined
      const unlisten = onAbort(signal, () => sent?.abort(toError(signal.reason)))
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
        onResponseEnd() {
          unlisten()
          resolve({ status, headers: replyHeaders, body: NO_BODY, text: Buffer.concat(chunks).toString() })
        },
        onResponseError(_, error) {
          unlisten()
          reject(sent ? error : new NotProcessed(error.message))
        },
      }
      this.client.dispatch({ method, path, headers, body }, handler)
    })
  }

  destroy(reason?: Error): void {
    this.socket.destroy(reason)
  }
}
