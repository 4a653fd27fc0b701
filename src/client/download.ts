import { DeputyError, toError } from '../core/errors.js'
import { withEither } from '../core/signals.js'
import { proxyFromEnvironment } from '../support/proxy.js'
import { systemTrust } from '../support/trust.js'
import { readChunks } from './transport/responses.js'
import { Transport } from './transport/transport.js'

const MAX_REDIRECTS = 10
const STALL_MS = 60_000
const LIVENESS = { pingAfterMs: 30_000, pingTimeoutMs: 15_000 }

export interface DownloadOptions {
  /** Its proxy and certificate variables apply, as they do to the API server. */
  readonly env: NodeJS.ProcessEnv
  readonly signal?: AbortSignal | undefined
  /** The download ends if it throws. */
  readonly onChunk: (chunk: Buffer) => void
}

/** Resolves to where a redirect leads, or to nothing once the whole body has been passed on. */
async function get(url: URL, { env, signal, onChunk }: DownloadOptions): Promise<URL | undefined> {
  const endpoint = { url, proxy: proxyFromEnvironment(url, env), systemTrust: systemTrust(env) }
  const transport = new Transport(endpoint, LIVENESS)
  const stalled = new AbortController()
  const timer = setTimeout(() => stalled.abort(), STALL_MS)
  try {
    return await withEither(stalled.signal, signal, async (either) => {
      const request = { method: 'GET', path: url.pathname + url.search, headers: { 'user-agent': 'kube-deputy' } }
      const response = await transport.send({ ...request, body: undefined, signal: either }, undefined)
      const { status, headers, body } = response
      body.on('error', () => {})
      if (status >= 300 && status < 400 && headers.location) return new URL(headers.location, url)
      if (status !== 200) throw new Error(`HTTP ${status}`)
      await readChunks(response, (chunk) => {
        timer.refresh()
        onChunk(chunk)
      })
      either.throwIfAborted()
      return undefined
    })
  } catch (error) {
    throw stalled.signal.aborted ? new Error(`nothing arrived for ${STALL_MS / 1000} s`) : error
  } finally {
    clearTimeout(timer)
    transport.close()
  }
}

/** Gets a public file, following redirects. Node's own `fetch` would ignore `HTTPS_PROXY`. */
export async function download(address: string, options: DownloadOptions): Promise<void> {
  try {
    let url = new URL(address)
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const next = await get(url, options)
      if (!next) return
      if (next.protocol !== 'https:' && next.protocol !== url.protocol) throw new Error('it redirects away from HTTPS')
      url = next
    }
    throw new Error('it redirects too often')
  } catch (cause) {
    options.signal?.throwIfAborted()
    throw new DeputyError(`cannot fetch ${address}: ${toError(cause).message}`, { cause })
  }
}
