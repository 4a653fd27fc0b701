import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { Duplex } from 'node:stream'
import { LIMITS } from '../limits.js'
import type { StepContext } from '../settings.js'
import { parseUrl, tooLarge } from './download.js'
import { openRequest, openSocket } from './network.js'

/**
 * Runs `work` with the URL of a short-lived HTTP proxy. Git dials and follows redirects by itself, so this is where
 * the address rule, the operator's proxy and the download limit meet every connection that it makes.
 */
export async function withEgressProxy<T>(context: StepContext, work: (proxyUrl: string) => Promise<T>): Promise<T> {
  const sockets = new Set<Duplex>()
  let received = 0
  let failure: unknown
  let closed = false

  const fail = (error: unknown): void => {
    failure ??= error
    for (const socket of sockets) socket.destroy()
  }
  const track = (socket: Duplex): void => {
    sockets.add(socket)
    socket.on('error', () => socket.destroy()).on('close', () => sockets.delete(socket))
    if (closed) socket.destroy()
  }
  const count = (chunk: Buffer): void => {
    received += chunk.length
    if (received > LIMITS.downloadBytes) fail(tooLarge())
  }
  const forward = async (incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> => {
    const { method, headers } = incoming
    const upstream = await openRequest(parseUrl(incoming.url ?? ''), { method, headers }, context)
    upstream.on('socket', track).on('response', (response) => {
      outgoing.writeHead(response.statusCode ?? 502, response.rawHeaders)
      response.on('error', fail).on('data', count).pipe(outgoing)
    })
    incoming.pipe(upstream.on('error', fail))
  }
  const tunnel = async (incoming: IncomingMessage, client: Duplex): Promise<void> => {
    const socket = await openSocket(parseUrl(`https://${incoming.url}`), context)
    track(socket)
    client.write('HTTP/1.1 200 OK\r\n\r\n')
    socket.on('error', () => client.destroy())
    client.pipe(socket).on('data', count).pipe(client)
  }

  const server = createServer((incoming, outgoing) => void forward(incoming, outgoing).catch(fail))
  server.on('connect', (incoming, client) => void tunnel(incoming, client).catch(fail)).on('connection', track)
  await once(server.listen(0, '127.0.0.1'), 'listening')
  try {
    return await work(`http://127.0.0.1:${(server.address() as AddressInfo).port}`)
  } catch (error) {
    // Git only knows that the proxy hung up.
    throw failure ?? error
  } finally {
    closed = true
    for (const socket of sockets) socket.destroy()
    server.close()
  }
}
