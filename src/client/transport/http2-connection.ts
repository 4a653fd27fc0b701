import { once } from 'node:events'
import { type ClientHttp2Session, connect, constants } from 'node:http2'
import type { Socket } from 'node:net'
import { onAbort } from '../../core/signals.js'
import { lettingGoOnClose } from '../../support/streams.js'
import { HEADERS_LIMIT, type HttpRequest, type HttpResponse, type Liveness, NotProcessed } from './exchange.js'

// Large windows keep a big list from stalling the watches beside it.
const STREAM_WINDOW = 4 << 20
const SESSION_WINDOW = 1 << 30
// Ids end at 2^31, after which Node fails every request on the session.
const LAST_STREAM_ID = 2 ** 30

/** One HTTP/2 connection, which pings its peer and holds the process open only while it has requests. */
export class Http2Connection {
  private readonly session: ClientHttp2Session
  private readonly requests = new Set<HttpRequest>()
  private streamLimit = 0
  /** Servers on Node count a cancelled stream for a moment longer, so its place is free once a later frame is answered. */
  private readonly cancels = { sent: 0, heard: 0 }
  private lastProcessedId = Infinity
  private usedSincePing = true
  private timer: NodeJS.Timeout | undefined

  constructor(
    url: URL,
    private readonly socket: Socket,
    private readonly liveness: Liveness,
    onClose: () => void,
  ) {
    this.session = connect(url.origin, {
      createConnection: () => socket,
      settings: { initialWindowSize: STREAM_WINDOW, enablePush: false },
      maxSessionMemory: 1024,
      maxSendHeaderBlockLength: HEADERS_LIMIT,
    })
      // Each stream reports the error to its own caller.
      .on('error', () => {})
      // Node queues silently past the server's limit, behind watches that never end.
      .on('remoteSettings', ({ maxConcurrentStreams = 100 }) => (this.streamLimit = maxConcurrentStreams))
      .on('goaway', (_code, lastStreamId: number) => (this.lastProcessedId = lastStreamId))
      .on('close', () => {
        clearTimeout(this.timer)
        socket.destroy()
        onClose()
      })
  }

  async opened(signal: AbortSignal): Promise<void> {
    await Promise.race([once(this.session, 'remoteSettings', { signal }), once(this.session, 'close')])
    if (this.session.destroyed) throw new Error('the server closed the connection')
    this.session.setLocalWindowSize(SESSION_WINDOW)
    this.session.unref()
    this.scheduleCheck()
  }

  get hasRoom(): boolean {
    const taken = this.requests.size + this.cancels.sent - this.cancels.heard
    return !this.session.closed && !this.session.destroyed && taken < this.streamLimit
  }

  send(request: HttpRequest): Promise<HttpResponse> {
    const { method, path, headers, body, signal } = request
    return new Promise((resolve, reject) => {
      const stream = this.session.request({ ':method': method, ':path': path, ...headers }, { endStream: !body })
      if (this.requests.add(request).size === 1) this.session.ref()
      this.usedSincePing = true
      let failure: Error | undefined
      let isAnswered = false
      const cancelsBefore = this.cancels.sent
      const unlisten = onAbort(signal, () => {
        if (!stream.closed) this.cancels.sent++
        stream.close(constants.NGHTTP2_CANCEL)
        stream.destroy()
      })
      lettingGoOnClose(stream)
        .on('response', (reply) => {
          isAnswered = true
          this.heard(cancelsBefore)
          resolve({ status: reply[':status'] ?? 0, headers: reply, body: stream })
        })
        .on('error', (error: Error) => (failure = error))
        .on('close', () => {
          unlisten()
          this.requests.delete(request)
          if (this.requests.size === 0 && !this.session.destroyed) this.session.unref()
          if (isAnswered) return
          const unseen = stream.rstCode === constants.NGHTTP2_REFUSED_STREAM || (stream.id ?? 0) > this.lastProcessedId
          reject(unseen ? new NotProcessed('the server is going away') : (failure ?? new Error('connection closed')))
        })
      if (body) stream.end(body)
      // Closing in the same tick would refuse the request, whose headers have yet to go out.
      if ((stream.id ?? 0) > LAST_STREAM_ID) stream.once('response', () => this.retire())
    })
  }

  /** Takes no more requests, and closes after the present ones. */
  retire(): void {
    this.session.close()
  }

  destroy(reason?: Error): void {
    this.session.destroy(reason)
    // A graceful end would wait for ever on a peer that is gone.
    this.socket.destroy()
  }

  private heard(cancels: number): void {
    this.cancels.heard = Math.max(this.cancels.heard, cancels)
  }

  private scheduleCheck(): void {
    clearTimeout(this.timer)
    this.timer = setTimeout(() => this.check(), this.liveness.pingAfterMs).unref()
  }

  private check(): void {
    if (this.requests.size === 0 && !this.usedSincePing) return this.destroy()
    this.usedSincePing = false
    if (this.session.closed || this.session.destroyed) {
      // After GOAWAY a connection cannot be pinged, so its watches move to one that can.
      for (const request of this.requests) request.onRetire?.()
      return this.scheduleCheck()
    }
    const { pingTimeoutMs } = this.liveness
    const cancelsBefore = this.cancels.sent
    let answered = false
    const giveUp = (): void => {
      if (!answered) this.destroy(new Error(`no answer to a ping within ${pingTimeoutMs} ms`))
    }
    // After a stalled event loop, timers fire before an answer that is already waiting has been read.
    this.timer = setTimeout(() => setImmediate(giveUp), pingTimeoutMs).unref()
    this.session.ping((error) => {
      answered = !error
      this.heard(cancelsBefore)
      if (!error || !this.session.destroyed) this.scheduleCheck()
    })
  }
}
