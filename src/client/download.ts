import { DeputyError, toError } from '../core/errors.js'
import { withEither } from '../core/signals.js'
import { systemAuthorities } from '../support/authorities.js'
import { followRedirects } from '../support/http-client.js'
import { proxyFromEnvironment } from '../support/proxy.js'
import { readChunks } from './transport/responses.js'
import { Transport } from './transport/transport.js'

const STALL_MS = 60_000
const LIVENESS = { pingAfterMs: 30_000, pingTimeoutMs: 15_000 }

export interface DownloadOptions {
  /** Its proxy and certificate variables apply, as they do to the API server. */
  readonly env: NodeJS.ProcessEnv
  readonly signal?: AbortSignal | undefined
  /** The download ends if it throws. */
  readonly onChunk: (chunk: Buffer) => void
}

/** Gets a public file, over HTTP/2 where the host offers it. */
export async function download(address: string, { env, signal, onChunk }: DownloadOptions): Promise<void> {
  const stalled = new AbortController()
  const timer = setTimeout(() => stalled.abort(), STALL_MS)
  const transports: Transport[] = []
  try {
    await withEither(stalled.signal, signal, async (either) => {
      const { response } = await followRedirects(new URL(address), async (url) => {
        const endpoint = { url, proxy: proxyFromEnvironment(url, env), systemAuthorities: systemAuthorities(env) }
        const transport = new Transport(endpoint, LIVENESS)
        transports.push(transport)
        const request = { method: 'GET', path: url.pathname + url.search, headers: { 'user-agent': 'kube-deputy' } }
        const reply = await transport.send({ ...request, body: undefined, signal: either }, undefined)
        reply.body.on('error', () => {})
        return { ...reply, statusCode: reply.status, destroy: () => transport.close() }
      })
      if (response.status !== 200) throw new Error(`HTTP ${response.status}`)
      await readChunks(response, (chunk) => {
        timer.refresh()
        onChunk(chunk)
      })
      either.throwIfAborted()
    })
  } catch (cause) {
    signal?.throwIfAborted()
    const problem = stalled.signal.aborted ? `nothing arrived for ${STALL_MS / 1000} s` : toError(cause).message
    throw new DeputyError(`cannot fetch ${address}: ${problem}`, { cause })
  } finally {
    clearTimeout(timer)
    for (const transport of transports) transport.close()
  }
}
