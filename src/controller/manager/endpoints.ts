import type { Registry } from 'prom-client'
import type { Logger } from '../../core/logger.js'
import { type HttpServer, metricsReply, type Routes, serveHttp, textReply } from '../../support/http-server.js'
import type { ListenOptions } from '../types.js'

export interface EndpointOptions {
  readonly probes?: ListenOptions | undefined
  readonly metrics?: ListenOptions | undefined
  readonly registry: Registry
  readonly log: Logger
  /** Why the process is not ready, if it is not. */
  readonly unreadiness: () => string[]
}

/** The optional plain-HTTP ports for probes and metrics. */
export class Endpoints {
  probesPort: number | undefined
  metricsPort: number | undefined
  private readonly servers: HttpServer[] = []

  constructor(private readonly options: EndpointOptions) {}

  async start(): Promise<void> {
    const { probes, metrics, registry, unreadiness } = this.options
    const metricsRoutes: Routes = { '/metrics': () => metricsReply(registry) }
    const probeRoutes: Routes = {
      '/healthz': () => textReply(200, 'ok'),
      '/readyz': () => {
        const reasons = unreadiness()
        return reasons.length ? textReply(503, reasons.join('\n')) : textReply(200, 'ok')
      },
    }
    const shared = probes && probes.port === metrics?.port && probes.host === metrics.host
    if (probes) this.probesPort = await this.listen('probes', probes, { ...probeRoutes, ...(shared && metricsRoutes) })
    if (metrics) this.metricsPort = shared ? this.probesPort : await this.listen('metrics', metrics, metricsRoutes)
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
