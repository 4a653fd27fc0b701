import { systemClock } from '../core/clock.js'
import { ConfigError } from '../core/errors.js'
import { TokenBucket } from '../core/rate-limit.js'
import { ApiClient } from './api/api-client.js'
import { Discovery } from './api/discovery.js'
import { type Surroundings, findConnection, processSurroundings } from './config/find-connection.js'
import { parseServer } from './config/kubeconfig.js'
import { proxyFromEnvironment } from '../support/proxy.js'
import { systemAuthorities } from '../support/authorities.js'
import { ReplyLimit } from './transport/reply-limit.js'
import { Requester, TENANT_RETRY_WAIT_MS } from './transport/requester.js'
import { Transport } from './transport/transport.js'
import type { Client, ConnectOptions } from './types.js'

/**
 * Makes a live client. It reads its configuration at once, throwing `ConfigError`, and dials on first use.
 *
 * @example
 * const client = connect()
 * const settings = await client.get(ConfigMap, { namespace: 'team-a', name: 'settings' })
 */
export function connect(options: ConnectOptions = {}): Client {
  return connectIn(processSurroundings(), options)
}

export function connectIn(surroundings: Surroundings, options: ConnectOptions): ApiClient {
  const { clock = systemClock, fieldManager = 'kube-deputy', checkAddress, rateLimit, onWarning } = options
  const { pingAfterMs = 30_000, pingTimeoutMs = 15_000, requestTimeoutMs: timeoutMs = 70_000 } = options
  const isUntrusted = options.untrustedKubeconfig !== undefined
  const replyLimit = new ReplyLimit(options.maxReplyBytes, isUntrusted)
  const bucket = rateLimit && new TokenBucket(rateLimit, clock)
  const { endpoint, credentials, headers, namespace } = findConnection(options, surroundings, clock)
  const url = options.server ? parseServer(options.server, 'the server option') : endpoint.url
  const proxy = checkAddress ? undefined : (endpoint.proxy ?? proxyFromEnvironment(url, surroundings.env))
  const route = { url, proxy, checkAddress, systemAuthorities: systemAuthorities(surroundings.env) }
  const transport = new Transport({ ...endpoint, ...route }, { pingAfterMs, pingTimeoutMs })
  const requester = new Requester({
    transport,
    // As in kubectl, credentials never travel unencrypted.
    credentials: url.protocol === 'https:' ? credentials : { current: () => ({}) },
    headers: { 'user-agent': encodeURIComponent(fieldManager), ...headers },
    throttle: bucket && (() => bucket.book()),
    observers: new Set(),
    timeoutMs,
    maxRetryWaitMs: isUntrusted ? TENANT_RETRY_WAIT_MS : Infinity,
    replyLimit,
    clock,
    onWarning,
  })
  const discovery = new Discovery((request) => requester.json(request), replyLimit.maxBytes)
  return new ApiClient({ requester, discovery, namespace, fieldManager, onClose: () => transport.close() })
}

/** The client's implementation, for the layers that share its connections. */
export function internals(client: Client): ApiClient {
  if (client instanceof ApiClient) return client
  throw new ConfigError('the client must come from connect()')
}
