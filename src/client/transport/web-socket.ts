import type { Socket } from 'node:net'
import { Readable } from 'node:stream'
import { WebSocket } from 'ws'
import { onAbort } from '../../core/signals.js'
import type { HttpRequest, HttpResponse } from './exchange.js'

const MAX_MESSAGE_BYTES = 16 << 20

/** Asks for a WebSocket on a connection that is already dialled. It comes paused, so that no message is missed. */
export function upgrade(
  socket: Socket,
  origin: string,
  request: HttpRequest,
  timeoutMs: number,
): Promise<HttpResponse> {
  const { path, headers, protocols = [], signal } = request
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => socket.destroy(new Error(`no answer within ${timeoutMs} ms`)), timeoutMs)
    const unlisten = onAbort(signal, () => socket.destroy())
    socket.on('error', reject).once('close', () => {
      clearTimeout(timer)
      unlisten()
    })
    signal.throwIfAborted()
    const webSocket = new WebSocket(origin + path, [...protocols], {
      headers: headers as Record<string, string>,
      createConnection: () => socket,
      perMessageDeflate: false,
      maxPayload: MAX_MESSAGE_BYTES,
    })
    webSocket
      .on('error', reject)
      .on('unexpected-response', (_, reply) => {
        reply.once('close', () => socket.destroy())
        const status = reply.statusCode ?? 0
        if (status >= 400) return resolve({ status, headers: reply.headers, body: reply })
        socket.destroy(new Error(`the server answered ${status} instead of opening a WebSocket`))
      })
      .on('open', () => {
        clearTimeout(timer)
        webSocket.pause()
        resolve({ status: 101, headers: {}, body: Readable.from([]), webSocket })
      })
  })
}
