import type { Registry } from 'prom-client'
import type { Logger } from '../core/logger.js'
import { jsonReply, metricsReply, type Route, serveHttp } from './http-server.js'
import { createLogger } from './logger.js'

export interface ServeMetricsOptions {
  readonly registry: Registry
  /** 0 picks a free port. */
  readonly port: number
  /** Default: all interfaces. */
  readonly host?: string | undefined
  /** More pages by their paths, each giving JSON. */
  readonly pages?: ReadonlyMap<string, () => unknown> | undefined
  readonly logger?: Logger | undefined
}

export interface MetricsServer {
  readonly port: number
  close(): Promise<void>
}

/**
 * Serves `/metrics` over plain HTTP, for a program without a manager, such as a webhook.
 *
 * @example
 * const metrics = await serveMetrics({ registry, port: 8080 })
 */
export function serveMetrics({
  registry,
  port,
  host,
  pages,
  logger = createLogger(),
}: ServeMetricsOptions): Promise<MetricsServer> {
  const jsonRoutes = [...(pages ?? [])].map(([path, page]): [string, Route] => [path, () => jsonReply(page())])
  const routes = { ...Object.fromEntries(jsonRoutes), '/metrics': () => metricsReply(registry) }
  return serveHttp({ purpose: 'metrics', port, host, routes, log: logger })
}
