import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'

export interface FileServer {
  readonly url: string
  /** By path. A query is ignored. */
  readonly files: Map<string, string>
  stop(): void
}

export async function startFileServer(): Promise<FileServer> {
  const files = new Map<string, string>()
  const server = createServer(({ url = '' }, response) => {
    const text = files.get(url.replace(/\?.*/, ''))
    response.writeHead(text === undefined ? 404 : 200).end(text)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return { url, files, stop: () => server.close().closeAllConnections() }
}
