import type { Registry } from 'prom-client'
import type { Logger } from '../../core/logger.js'
import {
  type HttpReply,
  type HttpServer,
  metricsReply,
  type Routes,
  serveHttp,
  textReply,
} from '../../support/http-server.js'
import type { ListenOptions } from '../api/index.js'
import type { Probe } from './checks.js'

export interface EndpointOptions {
  readonly probes?: ListenOptions | undefined
  readonly metrics?: ListenOptions | undefined
  readonly debug?: ListenOptions | undefined
  readonly debugRoutes: Routes
  readonly registry: Registry
  readonly log: Logger
  /** Why a probe fails, if it does. */
  readonly failures: (probe: Probe) => Promise<string[]>
}

/** The optional plain-HTTP ports for probes, metrics and inspection. */
export class Endpoints {
  probesPort: number | undefined
  metricsPort: number | undefined
  debugPort: number | undefined
  private readonly servers: HttpServer[] = []

  constructor(private readonly options: EndpointOptions) {}

  async start(): Promise<void> {
    const { probes, metrics, debug, debugRoutes, registry, failures } = this.options
    const metricsRoutes: Routes = { '/metrics': () => metricsReply(registry) }
    const answer = async (probe: Probe): Promise<HttpReply> => {
      const reasons = await failures(probe)
      return reasons.length ? textReply(503, reasons.join('\n')) : textReply(200, 'ok')
    }
    const probeRoutes: Routes = { '/healthz': () => answer('healthz'), '/readyz': () => answer('readyz') }
    const shared = probes && probes.port === metrics?.port && probes.host === metrics.host
    if (probes) this.probesPort = await this.listen('probes', probes, { ...probeRoutes, ...(shared && metricsRoutes) })
    if (metrics) this.metricsPort = shared ? this.probesPort : await this.listen('metrics', metrics, metricsRoutes)
    // It shows every tenant's object names, and asks for no credentials.
    if (debug)
      this.debugPort = await this.listen('the debug port', { ...debug, host: debug.host || '127.0.0.1' }, debugRoutes)
  }

  async stop(): Promise<void> {
    await Promise.all(this.servers.splice(0).map((server) => server.close()))
  }

  private async listen(purpose: string, { port, host }: ListenOptions, routes: Routes): Promise<number> {
    const server = await serveHttp({ purpose, port, host, routes, log: this.options.log })
    this.servers.push(server)
    return server.port
  }
}
