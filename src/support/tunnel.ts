import { once } from 'node:events'
import { request } from 'node:http'
import type { IncomingMessage } from 'node:http'
import type { Socket } from 'node:net'
import type { Address } from './proxy.js'

function loginOf(proxy: URL): [string, string] {
  return [decodeURIComponent(proxy.username), decodeURIComponent(proxy.password)]
}

/** The header with the login in an HTTP proxy's URL, if it has one. */
export function proxyLogin(proxy: URL): { 'proxy-authorization'?: string } {
  if (!proxy.username) return {}
  return { 'proxy-authorization': `Basic ${Buffer.from(loginOf(proxy).join(':')).toString('base64')}` }
}

async function httpConnect(socket: Socket, proxy: URL, { host, port }: Address, signal: AbortSignal): Promise<void> {
  const path = `${host.includes(':') ? `[${host}]` : host}:${port}`
  const headers = { host: path, ...proxyLogin(proxy) }
  const asking = request({ method: 'CONNECT', path, headers, createConnection: () => socket })
  const [reply] = (await once(asking.end(), 'connect', { signal })) as [IncomingMessage]
  if (reply.statusCode !== 200) throw new Error(`the proxy ${proxy.host} answered ${reply.statusCode} to CONNECT`)
}

async function socksConnect(socket: Socket, proxy: URL, { host, port }: Address, signal: AbortSignal): Promise<void> {
  const read = async (size: number): Promise<Buffer> => {
    for (;;) {
      const bytes = socket.read(size) as Buffer | null
      if (bytes?.length === size) return bytes
      if (bytes || socket.readableEnded) throw new Error(`the proxy ${proxy.host} closed the connection`)
      await once(socket, 'readable', { signal })
    }
  }
  const ask = async (bytes: number[], size: number): Promise<Buffer> => {
    socket.write(Buffer.from(bytes))
    return read(size)
  }
  const counted = (text: string): number[] => [Buffer.byteLength(text), ...Buffer.from(text)]
  const [, method] = await ask(proxy.username ? [5, 2, 0, 2] : [5, 1, 0], 2)
  const [, refused] = method === 2 ? await ask([1, ...loginOf(proxy).flatMap(counted)], 2) : [0, method]
  if (refused) throw new Error(`the proxy ${proxy.host} refused the login`)
  const [, failure, , addressType, firstByte = 0] = await ask([5, 1, 0, 3, ...counted(host), port >> 8, port & 255], 5)
  if (failure) throw new Error(`the proxy ${proxy.host} could not connect (SOCKS code ${failure})`)
  // The rest of the bound address and its port.
  await read((addressType === 1 ? 3 : addressType === 4 ? 15 : firstByte) + 2)
}

/** Turns a connection to a proxy into one to the target. */
export function tunnel(socket: Socket, proxy: URL, target: Address, signal: AbortSignal): Promise<void> {
  return (proxy.protocol.startsWith('socks') ? socksConnect : httpConnect)(socket, proxy, target, signal)
}
