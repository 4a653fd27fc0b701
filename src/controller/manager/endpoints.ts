import { once } from 'node:events'
import { type Server, createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { Registry } from 'prom-client'
import { ConfigError, toError } from '../../core/errors.js'
import type { ListenOptions } from '../types.js'

type Reply = readonly [status: number, text: string, type?: string]
type Routes = Readonly<Record<string, () => Reply | Promise<Reply>>>

export interface EndpointOptions {
  readonly probes?: ListenOptions | undefined
  readonly metrics?: ListenOptions | undefined
  readonly registry: Registry
  /** Why the process is not ready, if it is not. */
  readonly unreadiness: () => string[]
}

/** The optional plain-HTTP ports for probes and metrics. */
export class Endpoints {
  probesPort: number | undefined
  metricsPort: number | undefined
  private readonly servers: Server[] = []

  constructor(private readonly options: EndpointOptions) {}

  async start(): Promise<void> {
    const { probes, metrics, registry, unreadiness } = this.options
    const metricsRoutes: Routes = { '/metrics': async () => [200, await registry.metrics(), registry.contentType] }
    const probeRoutes: Routes = {
      '/healthz': () => [200, 'ok'],
      '/readyz': () => {
        const reasons = unreadiness()
        return reasons.length ? [503, reasons.join('\n')] : [200, 'ok']
      },
    }
    const shared = probes && probes.port === metrics?.port && probes.host === metrics.host
    if (probes) this.probesPort = await this.listen(probes, shared ? { ...probeRoutes, ...metricsRoutes } : probeRoutes)
    if (metrics) this.metricsPort = shared ? this.probesPort : await this.listen(metrics, metricsRoutes)
  }

  async stop(): Promise<void> {
    const closed = this.servers.splice(0).map((server) => {
      const closing = once(server.close(), 'close')
      server.closeAllConnections()
      return closing
    })
    await Promise.all(closed)
  }

  private async listen({ port, host }: ListenOptions, routes: Routes): Promise<number> {
    const answer = async (path: string): Promise<Reply> => {
      try {
        return Object.hasOwn(routes, path) && routes[path] ? await routes[path]() : [404, 'not found']
      } catch (error) {
        return [500, toError(error).message]
      }
    }
    const server = createServer(({ url = '' }, response) => {
      void answer(url.split('?')[0] ?? '').then(([status, text, type = 'text/plain; charset=utf-8']) =>
        response.writeHead(status, { 'content-type': type }).end(text),
      )
    })
    await once(server.listen(port, host), 'listening').catch((error: unknown) => {
      throw new ConfigError(
        `cannot listen on ${host ?? ''}:${port} (${toError(error).message}): choose another address`,
      )
    })
    this.servers.push(server)
    return (server.address() as AddressInfo).port
  }
}
