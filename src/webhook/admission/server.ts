import { X509Certificate } from 'node:crypto'
import { createLogger } from '../../support/logger.js'
import { sleep, systemClock } from '../../core/clock.js'
import { ConfigError } from '../../core/errors.js'
import { type KubeObject, objectId } from '../../core/object.js'
import { conversionOf } from '../../resource/versions/conversion.js'
import { openCertificate } from '../certificates/source.js'
import type { CertificatePair } from '../certificates/types.js'
import { MAX_CONVERSION_BYTES, conversionEndpoint } from '../conversion/endpoint.js'
import { Bodies } from './bodies.js'
import { Endpoint, type EndpointOptions, TEXT } from './endpoint.js'
import type { Exchange } from './exchange.js'
import { dispatchers } from './in-process.js'
import type { Listener } from './listener.js'
import { type AdmissionMetrics, admissionMetrics } from './metrics.js'
import { Routes } from './routes.js'
import type { AdmissionReply, AdmissionRoute, AdmissionServer, AdmissionServerOptions } from './types.js'

const ANY = { name: '' }
const PROBES = ['/healthz', '/readyz']

/**
 * An HTTPS server for admission webhooks. Add it to a manager, or call `start()` and `stop()` yourself. One that
 * is never started, as for `review` or `configurations`, needs no options.
 *
 * @example
 * const server = createAdmissionServer({ certificate: { certFile: 'tls.crt', keyFile: 'tls.key' } })
 * server.mutate({ path: '/label', kind: Pod }, (request, ctx) => {
 *   const { metadata } = ctx.edit()
 *   metadata.labels = { ...metadata.labels, reviewed: 'yes' }
 * })
 * await server.start()
 */
export function createAdmissionServer(options: Partial<AdmissionServerOptions> = {}): AdmissionServer {
  const { port = 9443, host, tls, ready, shutdownDelayMs = 0, drainTimeoutMs = 10_000 } = options
  const { clock = systemClock, logger: log = createLogger('warn') } = options
  const endpoints = new Map<string, Pick<Endpoint, 'serve'>>()
  const conversionPaths = new Map<string, string>()
  const converted = new Set<string>()
  const routes = new Routes()
  const bodies = new Bodies(options.maxBodyBytes ?? 16 << 20, clock)
  const conversionBodies = new Bodies(MAX_CONVERSION_BYTES, clock)
  const closed = new AbortController()
  let metrics: AdmissionMetrics | undefined
  let listener: Listener | undefined
  let starting: Promise<void> | undefined
  let stopping: Promise<void> | undefined
  let started = false

  function expectFree(path: string): void {
    if (!/^\/[^?#\s]*$/.test(path)) throw new ConfigError(`a webhook's path must look like /name, not "${path}"`)
    if (endpoints.has(path) || PROBES.includes(path)) throw new ConfigError(`the path ${path} is already served`)
  }

  function onReply(reply: AdmissionReply): void {
    metrics?.replied(reply)
    options.onReply?.(reply)
  }

  function add(route: AdmissionRoute<KubeObject>, mutating: boolean, handler: unknown): void {
    const { path, kind } = route
    expectFree(path)
    routes.add(mutating ? 'mutating' : 'validating', route)
    const endpoint = new Endpoint({
      path,
      kind,
      mutating,
      handler: handler as EndpointOptions['handler'],
      bodies,
      emptyReviewCode: options.emptyReviewCode ?? 400,
      onReply,
      log: log.child({ path }),
      clock,
    })
    endpoints.set(path, endpoint)
  }

  function isReady(): boolean {
    try {
      return started && !stopping && (ready?.() ?? true)
    } catch (err) {
      log.error({ err }, 'the readiness check failed')
      return false
    }
  }

  function serve(exchange: Exchange): void {
    const { url } = exchange
    const mark = url.indexOf('?')
    const path = mark < 0 ? url : url.slice(0, mark)
    const endpoint = endpoints.get(path)
    if (endpoint) return endpoint.serve(exchange, mark < 0 ? '' : url.slice(mark + 1))
    exchange.body.resume()
    if (!PROBES.includes(path)) exchange.reply(404, TEXT, 'not found\n')
    else if (path === '/healthz' || isReady()) exchange.reply(200, TEXT, 'ok')
    else exchange.reply(503, TEXT, 'not ready')
  }

  function announce({ cert }: CertificatePair): void {
    const { validFrom, validTo } = new X509Certificate(cert)
    const served = { notBefore: new Date(validFrom), notAfter: new Date(validTo) }
    log.info(served, 'serving a certificate')
    metrics?.presented(served)
    options.onCertificate?.(served)
  }

  async function start(): Promise<void> {
    const { signal } = closed
    try {
      signal.throwIfAborted()
      if (!options.certificate) throw new ConfigError('an admission server needs the option `certificate` to start')
      if (options.registry) metrics = admissionMetrics(options.registry)
      const { listen } = await import('./listener.js')
      const certificate = await openCertificate(options.certificate, {
        log,
        clock,
        signal,
        conversionPaths,
        routes: (type) => routes.definitions(type),
      })
      const current = (listener = await listen({ port, host, tls, pair: certificate.pair, clock, log, serve }))
      announce(certificate.pair)
      await certificate.follow(current.port, (pair) => {
        current.present(pair)
        announce(pair)
      })
      started = true
    } catch (error) {
      closed.abort()
      await listener?.close(0)
      listener = undefined
      throw error
    }
  }

  async function stop(): Promise<void> {
    if (started && shutdownDelayMs > 0) {
      listener?.shed()
      await sleep(clock, shutdownDelayMs)
    }
    closed.abort()
    // Whoever called start() hears of its failure.
    await starting?.catch(() => {})
    await listener?.close(drainTimeoutMs)
    bodies.stop()
    conversionBodies.stop()
  }

  const server: AdmissionServer = {
    mutate: (route: AdmissionRoute<KubeObject>, handler: unknown) => add(route, true, handler),
    validate: (route, handler) => add(route, false, handler),
    convert({ path, kind }) {
      expectFree(path)
      const conversion = conversionOf(kind)
      endpoints.set(
        path,
        conversionEndpoint({ path, conversion, bodies: conversionBodies, onReply, log: log.child({ path }), clock }),
      )
      conversionPaths.set(kind.crd.metadata.name, path)
      converted.add(objectId(kind, ANY))
    },
    converts: (kind) => converted.has(objectId(kind, ANY)),
    configurations: (given) => routes.configurations(given),
    get port() {
      return listener?.port
    },
    start: () => (starting ??= start()),
    stop: () => (stopping ??= stop()),
  }
  dispatchers.set(server, serve)
  return server
}
