import { Agent, request as startRequest } from 'node:http'
import type { Socket } from 'node:net'
import { onAbort } from '../../core/signals.js'
import type { HttpRequest, HttpResponse } from './exchange.js'
import { addressOf } from '../../support/proxy.js'

/** Kept-alive HTTP/1.1 connections, for servers and proxies that offer nothing better. */
export class Http1Pool {
  // The time-out closes idle connections before a load balancer drops them unannounced.
  private readonly agent = new Agent({ keepAlive: true, maxFreeSockets: 32, timeout: 20_000 })

  constructor(
    private readonly url: URL,
    open: () => Promise<Socket>,
  ) {
    const createConnection = (_: unknown, done: (error: unknown, socket?: Socket) => void): void => {
      open().then((socket) => done(null, socket), done)
    }
    Object.assign(this.agent, { createConnection })
  }

  send({ method, path, headers, body, signal, onSend }: HttpRequest): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      const { agent, url } = this
      const outgoing = startRequest({ ...addressOf(url), agent, method, path, headers: { host: url.host, ...headers } })
      outgoing
        // Connecting takes time, and nothing has been written yet.
        .on('socket', () => onSend?.())
        .on('response', (reply) => resolve({ status: reply.statusCode ?? 0, headers: reply.headers, body: reply }))
        .on('error', reject)
        .on(
          'close',
          onAbort(signal, () => outgoing.destroy()),
        )
        .end(body)
    })
  }

  /** Closes the idle connections, so that new requests dial afresh. */
  retire(): void {
    for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy()
  }

  destroy(): void {
    this.agent.destroy()
  }
}
