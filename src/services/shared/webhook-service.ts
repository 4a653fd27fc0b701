import { once } from 'node:events'
import { createServer, type Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import type { Registry } from 'prom-client'
import {
  type AdmissionServer,
  type AdmissionServerOptions,
  type Client,
  ConfigError,
  type Consistency,
  type Logger,
} from '../../index.js'

/** What the webhook services have in common. */
export interface WebhookServiceOptions {
  readonly client: Client
  readonly logger: Logger
  readonly serving: Pick<AdmissionServerOptions, 'certificate' | 'port' | 'host' | 'tls' | 'shutdownDelayMs'>
  /** Where its metrics go. Default: a new registry. */
  readonly registry?: Registry | undefined
  /** Plain HTTP, on the serving host. Default: no port is opened. */
  readonly metricsPort?: number | undefined
  /** Default `strict`. */
  readonly consistency?: Consistency | undefined
  /** Default true: after a failed read the cache answers, with a warning. Otherwise the account is unresolved. */
  readonly cacheFallback?: boolean | undefined
  /** How long to wait for an account that the server does not have yet. Default 0. */
  readonly graceMs?: number | undefined
}

export interface RunningWebhook {
  readonly port: number
  readonly metricsPort: number | undefined
  stop(): Promise<void>
}

export interface WebhookParts {
  readonly server: AdmissionServer
  readonly registry: Registry
  /** More pages for the metrics port, each giving JSON. */
  readonly pages?: ReadonlyMap<string, () => unknown> | undefined
  /** Closes whatever the handlers use, once the last review has been answered. */
  readonly close: () => void
}

/** Half of what is left, so that an answer from the cache still arrives in time. */
export function lookupBudgetMs(timeLeftMs: number): number {
  // Whole seconds where possible, because Node keeps a list of timers for each distinct delay.
  const half = timeLeftMs / 2
  return half > 2000 ? Math.round(half / 1000) * 1000 : half
}

async function serveMetrics({ registry, pages }: WebhookParts, port: number, host?: string): Promise<Server> {
  async function render(path: string): Promise<[code: number, type: string, text: string]> {
    if (path === '/metrics') return [200, registry.contentType, await registry.metrics()]
    const page = pages?.get(path)
    return page ? [200, 'application/json', JSON.stringify(page())] : [404, 'text/plain', 'not found\n']
  }
  const server = createServer((request, response) => {
    render(request.url?.split('?')[0] ?? '').then(
      ([code, type, text]) => response.writeHead(code, { 'content-type': type }).end(text),
      (error: unknown) => response.writeHead(500, { 'content-type': 'text/plain' }).end(`${String(error)}\n`),
    )
  })
  try {
    await once(server.listen(port, host), 'listening')
    return server
  } catch (cause) {
    throw new ConfigError(`cannot serve metrics: ${(cause as Error).message}; choose another --metrics-port`, { cause })
  }
}

/** Opens the ports. If that fails, everything is closed again. */
export async function startWebhook(options: WebhookServiceOptions, parts: WebhookParts): Promise<RunningWebhook> {
  const { server, close } = parts
  let metrics: Server | undefined
  async function stop(): Promise<void> {
    await server.stop()
    metrics?.close().closeAllConnections()
    close()
  }
  try {
    if (options.metricsPort !== undefined)
      metrics = await serveMetrics(parts, options.metricsPort, options.serving.host)
    await server.start()
  } catch (error) {
    await stop()
    throw error
  }
  const ports = { port: server.port ?? 0, metricsPort: (metrics?.address() as AddressInfo | undefined)?.port }
  options.logger.info(ports, 'listening')
  return { ...ports, stop }
}
