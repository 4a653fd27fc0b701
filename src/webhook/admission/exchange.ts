import type { IncomingMessage, ServerResponse } from 'node:http'
import type { IncomingHttpHeaders, ServerHttp2Stream } from 'node:http2'
import type { Readable } from 'node:stream'
import { lettingGoOnClose } from '../../support/streams.js'

/** One request and its reply, over either version of HTTP. */
export interface Exchange {
  readonly method: string
  readonly url: string
  readonly contentType: string | undefined
  readonly contentLength: string | undefined
  readonly traceparent?: string | string[] | undefined
  readonly body: Readable
  /** Does nothing if the client has gone. */
  reply(code: number, contentType: string, text: string): void
  /** Calls back when the exchange is over, answered or not. */
  onClose(callback: () => void): void
}

/** Counts a reply, which stays in memory until the client has read it. False means that the client has been cut off. */
export type OnReply = (text: string) => boolean

/** Node sets aside three bytes for each character of a text that waits to be sent. */
const payloadOf = (text: string): string | Buffer => (text.length > 4096 ? Buffer.from(text) : text)

/** Uses the stream directly: Node's HTTP/1 look-alike on top of it adds two more streams to every request. */
export class Http2Exchange implements Exchange {
  readonly method: string
  readonly url: string
  readonly contentType: string | undefined
  readonly contentLength: string | undefined
  readonly traceparent: string | string[] | undefined
  readonly body: ServerHttp2Stream
  readonly #onReply: OnReply

  constructor(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, onReply: OnReply) {
    this.#onReply = onReply
    this.method = headers[':method'] ?? ''
    this.url = headers[':path'] ?? ''
    this.contentType = headers['content-type']
    this.contentLength = headers['content-length']
    this.traceparent = headers.traceparent
    this.body = lettingGoOnClose(stream)
  }

  reply(code: number, contentType: string, text: string): void {
    const stream = this.body
    if (stream.destroyed || stream.closed || !this.#onReply(text)) return
    stream.respond({ ':status': code, 'content-type': contentType })
    if (!stream.writableEnded) stream.end(payloadOf(text))
    // Or a client that never ends its body would keep the stream for good. The reply is sent first.
    if (!stream.readableEnded && !stream.endAfterHeaders)
      stream.once('finish', () => setImmediate(() => stream.close()))
  }

  onClose(callback: () => void): void {
    this.body.on('close', callback)
  }
}

export class Http1Exchange implements Exchange {
  readonly method: string
  readonly url: string
  readonly contentType: string | undefined
  readonly contentLength: string | undefined
  readonly traceparent: string | string[] | undefined
  readonly body: IncomingMessage
  readonly #response: ServerResponse
  readonly #isClosing: () => boolean
  readonly #onReply: OnReply

  constructor(request: IncomingMessage, response: ServerResponse, isClosing: () => boolean, onReply: OnReply) {
    this.method = request.method ?? ''
    this.url = request.url ?? ''
    this.contentType = request.headers['content-type']
    this.contentLength = request.headers['content-length']
    this.traceparent = request.headers.traceparent
    this.body = request
    this.#response = response
    this.#isClosing = isClosing
    this.#onReply = onReply
  }

  reply(code: number, contentType: string, text: string): void {
    if (!this.#onReply(text)) return
    const headers = ['content-type', contentType, 'content-length', String(Buffer.byteLength(text))]
    if (this.#isClosing()) headers.push('connection', 'close')
    this.#response.writeHead(code, headers).end(payloadOf(text))
  }

  onClose(callback: () => void): void {
    this.#response.on('close', callback)
  }
}
