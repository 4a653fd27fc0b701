import type { WebSocket } from 'ws'
import type { Liveness } from '../transport/exchange.js'
import type { Requester } from '../transport/requester.js'
import type { RawRequest } from '../types.js'

export const V4 = 'v4.channel.k8s.io'
/** The same, but a channel can be closed. */
export const V5 = 'v5.channel.k8s.io'

const CLOSE_CHANNEL = 255
const PIECE_BYTES = 32 << 10

/** Kubernetes' numbered streams over one WebSocket: the first byte of a message is its channel. */
export class Channels {
  private sent = 0

  constructor(
    private readonly socket: WebSocket,
    private readonly liveness: Liveness,
  ) {}

  /** Resolves once the data has left. After the socket has closed it does nothing, and `read` tells why. */
  async write(channel: number, data: Uint8Array): Promise<void> {
    for (let at = 0; at < data.length && this.isOpen; at += PIECE_BYTES) {
      const message = Buffer.concat([Uint8Array.of(channel), data.subarray(at, at + PIECE_BYTES)])
      this.sent++
      await new Promise((resolve) => this.socket.send(message, resolve))
    }
  }

  get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN
  }

  end(channel: number): Promise<void> {
    return this.write(CLOSE_CHANNEL, Uint8Array.of(channel))
  }

  /** Passes on each message, waiting for what `visit` returns. Resolves to whether the server closed in good order. */
  async read(visit: (channel: number, data: Buffer) => unknown): Promise<boolean> {
    const { socket } = this
    let stopWatching = (): void => {}
    let visited: Promise<unknown> = Promise.resolve()
    let waiting = 0
    try {
      return await new Promise((resolve, reject) => {
        stopWatching = this.watchLiveness(reject)
        socket.on('message', (message: Buffer) => {
          // Messages that were already read keep coming after a pause, so they are queued.
          if (++waiting > 1) socket.pause()
          visited = visited.then(async () => {
            if (message.length > 1) await visit(message[0]!, message.subarray(1))
            if (--waiting === 0) socket.resume()
          })
          visited.catch(reject)
        })
        socket.on('error', reject).on('close', (code) => void visited.then(() => resolve(code === 1000), reject))
        socket.resume()
      })
    } finally {
      stopWatching()
    }
  }

  /** A server answers no ping while a command leaves its input unread, so silence counts only once that is drained. */
  private watchLiveness(onDead: (error: Error) => void): () => void {
    const { socket } = this
    const { pingAfterMs, pingTimeoutMs } = this.liveness
    let drained = 0
    let deadline: NodeJS.Timeout | undefined
    const alive = (): void => {
      clearTimeout(deadline)
      deadline = undefined
    }
    const expire = (): void => {
      alive()
      if (drained === this.sent && !socket.isPaused) onDead(new Error(`no answer to a ping within ${pingTimeoutMs} ms`))
    }
    const pinging = setInterval(() => {
      socket.ping(String(this.sent))
      deadline ??= setTimeout(expire, pingTimeoutMs)
    }, pingAfterMs)
    socket.on('message', alive).on('pong', (echo) => {
      drained = Number(echo.toString())
      alive()
    })
    return () => {
      clearInterval(pinging)
      alive()
    }
  }
}

/** Opens channels for as long as `use` takes. An error of its own that is no `DeputyError` counts as a broken stream. */
export function withChannels<T>(
  requester: Requester,
  request: RawRequest & { readonly protocols: readonly string[] },
  use: (channels: Channels) => Promise<T>,
): Promise<T> {
  const { liveness } = requester.options.transport
  return requester.session(request, undefined, ({ webSocket }) => use(new Channels(webSocket as WebSocket, liveness)))
}
