import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { type IncomingMessage, request as plainRequest } from 'node:http'
import { request as secureRequest } from 'node:https'
import { type AddressInfo, createServer, type Server } from 'node:net'
import { text } from 'node:stream/consumers'

export const LOOPBACK = '127.0.0.1'

export async function listen(server: Server, port = 0): Promise<number> {
  await once(server.listen(port, LOOPBACK), 'listening')
  return (server.address() as AddressInfo).port
}

/**
 * A port that is free now. It lies below the range that systems hand to outgoing connections, so none of those
 * takes it before the server binds it, or while the server restarts.
 */
export async function freePort(): Promise<number> {
  for (let tries = 1; ; tries++) {
    const server = createServer()
    try {
      const port = await listen(server, randomInt(15_000, 30_000))
      await once(server.close(), 'close')
      return port
    } catch (error) {
      if (tries === 100) throw error
    }
  }
}

interface CallOptions {
  readonly ca?: string
  readonly token?: string
  /** Makes the request a POST. */
  readonly body?: object
}

/** One request on a connection of its own. Resolves to the text of a 200, and rejects otherwise. */
export async function call(url: string, { ca, token, body }: CallOptions = {}): Promise<string> {
  const request = (ca ? secureRequest : plainRequest)(url, {
    method: body ? 'POST' : 'GET',
    headers: token ? { authorization: `Bearer ${token}` } : {},
    agent: false,
    timeout: 15_000,
    ca,
  })
  request.on('timeout', () => request.destroy(new Error(`no answer from ${url}`))).on('error', () => {})
  const [response] = (await once(request.end(body && JSON.stringify(body)), 'response')) as [IncomingMessage]
  const reply = await text(response)
  if (response.statusCode === 200) return reply
  throw new Error(`${url} answered ${response.statusCode}: ${reply.replace(/^\[\+].*\n/gm, '').replaceAll('\n', ' ')}`)
}
