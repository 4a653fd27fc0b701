import type { IncomingMessage } from 'node:http'
import type { Duplex } from 'node:stream'
import { type SecureContext, connect } from 'node:tls'

/** Passes a WebSocket on as it is, as `exec` and `portForward` need. Only faults of the whole connection reach it. */
export function passUpgrade(
  request: IncomingMessage,
  client: Duplex,
  head: Buffer,
  url: string,
  secureContext: SecureContext,
): void {
  const { hostname: host, port } = new URL(url)
  const server = connect({ host, port: Number(port), secureContext })
  const headers = request.rawHeaders.map((text, at) => (at % 2 === 0 ? `${text}: ` : `${text}\r\n`))
  server.write(`${request.method} ${request.url} HTTP/1.1\r\n${headers.join('')}\r\n`)
  server.write(head)
  client.pipe(server).pipe(client)
  server.on('error', () => client.destroy())
  client.on('error', () => {}).on('close', () => server.destroy())
}
