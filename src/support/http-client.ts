// Plain HTTP/1.1 requests to servers other than Kubernetes. Node's own `fetch` knows neither proxies nor address rules.
import { once } from 'node:events'
import {
  type ClientRequest,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  request,
  validateHeaderValue,
} from 'node:http'
import { DeputyError } from '../core/errors.js'
import { type Endpoint, dial } from './dial.js'
import { proxyLogin } from './tunnel.js'

const MAX_REDIRECTS = 10
const REDIRECTS = [301, 302, 303, 307, 308]

export interface RequestOptions {
  readonly method?: string | undefined
  readonly headers: OutgoingHttpHeaders
  readonly signal: AbortSignal
}

/** Without the login and the query, which may hold secrets. */
export function urlText({ protocol, host, pathname }: URL): string {
  return `${protocol}//${host}${pathname}`
}

/** Starts one request on a connection of its own. The caller ends it. */
export async function startRequest(
  endpoint: Endpoint,
  { method, headers, signal }: RequestOptions,
): Promise<ClientRequest> {
  const { url, proxy } = endpoint
  // Checked before there is a socket to leak: a token from a Secret may hold a line break.
  for (const [name, value] of Object.entries(headers)) validateHeaderValue(name, String(value))
  const auth = url.username || url.password ? decodeURIComponent(`${url.username}:${url.password}`) : undefined
  // Proxies commonly refuse a tunnel to port 80, and expect the whole URL instead.
  const forwarder = url.protocol === 'http:' && proxy?.protocol.startsWith('http') ? proxy : undefined
  const socket = await dial(endpoint, { signal, until: forwarder && 'proxy' })
  return request({
    method,
    path: (forwarder ? url.origin : '') + url.pathname + url.search,
    headers: { ...headers, ...(forwarder && proxyLogin(forwarder)), host: url.host, connection: 'close' },
    auth,
    signal,
    createConnection: () => socket,
  })
}

/** Asks `open` for each address, until a reply is no redirect. None may lead from HTTPS to anything else. */
export async function followRedirects<
  Response extends Pick<IncomingMessage, 'statusCode' | 'headers'> & { destroy(): unknown },
>(start: URL, open: (url: URL) => Promise<Response>): Promise<{ url: URL; response: Response }> {
  let url = start
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await open(url)
    const { location } = response.headers
    if (!location || !REDIRECTS.includes(response.statusCode ?? 0)) return { url, response }
    response.destroy()
    if (!URL.canParse(location, url.href)) throw new DeputyError(`${urlText(url)} redirects to a url that is not valid`)
    const next = new URL(location, url)
    if (url.protocol === 'https:' && next.protocol !== 'https:') {
      throw new DeputyError(`${urlText(url)} redirects to ${urlText(next)}, which is not encrypted`)
    }
    url = next
  }
  throw new DeputyError(`${urlText(start)} redirects more than ${MAX_REDIRECTS} times`)
}

/** Ends a request without a body. A failure after the headers is reported by the reply's body. */
export async function responseTo(outgoing: ClientRequest): Promise<IncomingMessage> {
  const [response] = await once(outgoing.on('error', () => {}).end(), 'response')
  return response as IncomingMessage
}
