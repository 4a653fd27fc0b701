import type { IncomingHttpHeaders } from 'node:http'
import type { Readable } from 'node:stream'
import type { Signal } from '../../core/signals.js'

/** What the API server takes, the URL included. */
export const HEADERS_LIMIT = 1 << 20
/** Leaves room for the other headers. Past theirs, HTTP/2 ends the connection for every request on it. */
export const URL_LIMIT = 1_000_000

/** One HTTP request, whatever the protocol. */
export interface HttpRequest {
  readonly method: string
  readonly path: string
  readonly headers: Readonly<Record<string, string | string[]>>
  readonly body: string | undefined
  /** Aborting it also ends the response's body. */
  readonly signal: Signal
  /** Asks for a WebSocket with one of these subprotocols. */
  readonly protocols?: readonly string[] | undefined
  /** Called just before the bytes leave. It may abort the signal. */
  readonly onSend?: (() => void) | undefined
  /** Set on a watch. Asks its owner to end it, because its connection is being retired. */
  readonly onRetire?: (() => void) | undefined
}

export interface HttpResponse {
  readonly status: number
  readonly headers: IncomingHttpHeaders
  readonly body: Readable
  /** From `ws`, whose types are not named here because users' compilers read this file and lack them. */
  readonly webSocket?: object
}

export interface Liveness {
  readonly pingAfterMs: number
  readonly pingTimeoutMs: number
}

/** The server never processed the request, so any method is safe to send again. */
export class NotProcessed extends Error {}

/** No connection could be made. */
export class DialFailed extends Error {}
