import { randomUUID } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import type { IncomingMessage } from 'node:http'
import { createSecureServer } from 'node:http2'
import { Agent, createServer as createHttpsServer } from 'node:https'
import { createServer, type Socket } from 'node:net'
import { dirname, join, resolve } from 'node:path'
import { createSecureContext } from 'node:tls'
import { parse, stringify } from 'yaml'
import { ConfigError } from '../../core/errors.js'
import type { ControlPlane } from '../control-plane/control-plane.js'
import { listen, LOOPBACK } from '../control-plane/loopback.js'
import { Exchange, type Incoming, type Outgoing } from './exchange.js'
import { type ActiveFault, createFault, type Effect, type Intercept } from './faults.js'
import { createRelay, type Relay } from './relay.js'
import { describeRequest, matches, type ProxyRequest, userOf } from './request.js'
import { passUpgrade } from './upgrade.js'
import type { FaultOptions, FaultProxy, ProxyOptions } from './types.js'

// The API server's own limit, so that clients pool connections as they do without the proxy.
const STREAMS_PER_CONNECTION = 100

const adders = new WeakMap<FaultProxy, (effect: Effect, options: FaultOptions) => unknown>()

/** For the checker. A proxy takes one. */
export function intercept(proxy: FaultProxy, hook: Intercept): void {
  adders.get(proxy)?.({ type: 'intercept', intercept: hook }, {})
}

export async function startProxy({ admin, files }: ControlPlane, { http1Only }: ProxyOptions): Promise<FaultProxy> {
  const faults = new Set<ActiveFault>()
  const outages = new Set<ActiveFault>()
  const relays = new Set<Relay>()
  const exchanges = new Set<Exchange>()
  const requests: ProxyRequest[] = []
  // Each watch needs a connection of its own, and making a context for each is slow.
  const secureContext = createSecureContext({ ca: admin.ca })
  const upstream = { url: admin.url, agent: new Agent({ secureContext, keepAlive: true, timeout: 30_000 }) }

  function handle(incoming: Incoming & { method?: string; url?: string; socket: Socket }, outgoing: Outgoing): void {
    const { remotePort } = incoming.socket
    const relay = [...relays].find(({ innerPort }) => innerPort === remotePort)
    if (!relay) return void outgoing.destroy()
    const user = userOf(incoming.headers.authorization, admin.token)
    const exchange = new Exchange(
      describeRequest(incoming.method ?? '', incoming.url ?? '', user),
      relay,
      outgoing,
      faults,
    )
    requests.push(exchange.request)
    exchanges.add(exchange)
    outgoing.on('close', () => exchanges.delete(exchange))
    void exchange.run(incoming, upstream)
  }

  const tls = { cert: admin.ca, key: readFileSync(files.key), noDelay: true }
  const server = http1Only
    ? createHttpsServer({ ...tls, keepAliveTimeout: 0 }, handle)
    : createSecureServer(
        {
          ...tls,
          allowHTTP1: true,
          maxSessionMemory: 1024,
          settings: { maxConcurrentStreams: STREAMS_PER_CONNECTION },
        },
        handle,
      )
  server.on('upgrade', (request: IncomingMessage, socket: Socket, head: Buffer) => {
    requests.push(
      describeRequest(request.method ?? '', request.url ?? '', userOf(request.headers.authorization, admin.token)),
    )
    passUpgrade(request, socket, head, admin.url, secureContext)
  })
  const serverPort = await listen(server)
  const front = createServer({ noDelay: true }, (socket) => {
    const relay = createRelay(socket, serverPort)
    relays.add(relay)
    socket.on('close', () => relays.delete(relay))
    for (const outage of outages) relay.silence(outage.undone)
  })
  const url = `https://${LOOPBACK}:${await listen(front)}`

  const open = (): Exchange[] => [...exchanges].filter((exchange) => exchange.isOpen)
  const watches = (): Exchange[] => open().filter(({ request }) => request.verb === 'watch')

  function add(effect: Effect, options: FaultOptions, onOpen?: (exchange: Exchange) => void): ActiveFault {
    const fault = createFault(effect, options)
    faults.add(fault)
    fault.undone.addEventListener('abort', () => [faults, outages].forEach((set) => set.delete(fault)))
    if (onOpen) for (const exchange of open()) if (fault.claim(exchange.request)) onOpen(exchange)
    return fault
  }

  let stopped: Promise<void> | undefined
  async function stop(): Promise<void> {
    // Only the front is awaited: its relays take the inner server's connections with them.
    server.close()
    const closed = new Promise((done) => front.close(done))
    proxy.disconnect()
    upstream.agent.destroy()
    await closed
    proxy.clear()
  }

  const kubeconfigFor = (path: string): string => redirect(path, admin.url, url, files.directory)
  const proxy: FaultProxy = {
    url,
    kubeconfig: kubeconfigFor(files.kubeconfig),
    kubeconfigFor,
    requests,
    delay: (ms, options = {}) => add({ type: 'stall', stage: options.stage ?? 'response', ms }, options),
    hold: (options) => proxy.delay(Infinity, options),
    reset: (options = {}) =>
      add({ type: 'reset', stage: options.stage ?? 'request' }, options, ({ relay }) => relay.reset()),
    blackHole({ existingOnly, match, times } = {}) {
      const known = new Set(open().map(({ request }) => request))
      const fault = add(
        { type: 'blackHole' },
        { times, match: (request) => (!existingOnly || known.has(request)) && matches(match, request) },
      )
      for (const { request, relay } of open()) if (fault.claim(request)) relay.silence(fault.undone)
      if (!match && times === undefined) {
        for (const relay of relays) relay.silence(fault.undone)
        if (!existingOnly) outages.add(fault)
      }
      return fault
    },
    expire: ({ as = 'event', ...options } = {}) => add({ type: 'expire', as }, options, (watch) => watch.expire(as)),
    throttle: ({ retryAfterMs = 1000, ...options } = {}) =>
      add({ type: 'throttle', seconds: Math.ceil(retryAfterMs / 1000) }, options),
    fail: (code, options = {}) => add({ type: 'fail', code }, options),
    divert: (other, options = {}) => add({ type: 'divert', url: other.url }, options),
    partialDiscovery: ({ groups, match, times } = {}) =>
      add(
        { type: 'partialDiscovery', groups },
        { times, match: (request) => request.path === '/apis' && matches(match, request) },
      ),
    disconnect(match) {
      const chosen = match
        ? open()
            .filter(({ request }) => matches(match, request))
            .map(({ relay }) => relay)
        : relays
      for (const relay of chosen) relay.reset()
    },
    endWatches(match) {
      for (const watch of watches()) if (matches(match, watch.request)) watch.endWatch()
    },
    clear: () => faults.forEach((fault) => fault.undo()),
    get openWatches() {
      return watches().length
    },
    get openConnections() {
      return relays.size
    },
    stop: () => (stopped ??= stop()),
    [Symbol.asyncDispose]: () => proxy.stop(),
  }
  adders.set(proxy, add)
  return proxy
}

type Entry = Record<string, unknown>

/** Copies a kubeconfig into `directory`, with one server's address replaced. */
function redirect(path: string, from: string, to: string, directory: string): string {
  const config = parse(readFileSync(path, 'utf8')) as { clusters?: { cluster: Entry }[]; users?: { user?: Entry }[] }
  const clusters = (config.clusters ?? []).map(({ cluster }) => cluster).filter(({ server }) => server === from)
  if (clusters.length === 0) throw new ConfigError(`${path} does not point at this cluster, ${from}`)
  for (const cluster of clusters) cluster.server = to
  for (const entry of [...clusters, ...(config.users ?? []).map(({ user }) => user ?? {})]) {
    if (entry['client-certificate'] || entry['client-certificate-data']) {
      throw new ConfigError(`${path} uses a client certificate, which cannot pass through the proxy; use a token`)
    }
    for (const field of ['certificate-authority', 'tokenFile']) {
      if (typeof entry[field] === 'string') entry[field] = resolve(dirname(path), entry[field])
    }
  }
  const copy = join(directory, `kubeconfig-${randomUUID()}`)
  writeFileSync(copy, stringify(config, { lineWidth: 0 }), { mode: 0o600 })
  return copy
}
