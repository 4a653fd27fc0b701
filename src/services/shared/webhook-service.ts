import type { Registry } from 'prom-client'
import {
  type AdmissionServer,
  type AdmissionServerOptions,
  type Client,
  type Consistency,
  type Logger,
  type MetricsServer,
  serveMetrics,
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
  /** Lets the cache answer after a failed read, with a warning. Default false: the request is unresolved. */
  readonly cacheFallback?: boolean | undefined
  /** What an unresolved request gets. Default `deny`. */
  readonly onUnresolved?: 'warn' | 'deny' | undefined
  /** Where it is admitted all the same, because the cluster needs them in order to start. Default `kube-system`. */
  readonly systemNamespaces?: readonly string[] | undefined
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

export const SYSTEM_NAMESPACES = ['kube-system']

/** Whether an unresolved request is refused, given the namespaces that it concerns. */
export type UnresolvedPolicy = (...namespaces: (string | undefined)[]) => boolean

export function unresolvedPolicy(options: WebhookServiceOptions): UnresolvedPolicy {
  const { onUnresolved = 'deny', systemNamespaces = SYSTEM_NAMESPACES } = options
  return (...namespaces) => onUnresolved === 'deny' && !systemNamespaces.some((name) => namespaces.includes(name))
}

/** Half of what is left, so that the answer still arrives in time. */
export function lookupBudgetMs(timeLeftMs: number): number {
  // Whole seconds where possible, because Node keeps a list of timers for each distinct delay.
  const half = timeLeftMs / 2
  return half > 2000 ? Math.round(half / 1000) * 1000 : half
}

/** Opens the ports. If that fails, everything is closed again. */
export async function startWebhook(options: WebhookServiceOptions, parts: WebhookParts): Promise<RunningWebhook> {
  const { server, registry, pages, close } = parts
  const { metricsPort: port, logger: log } = options
  const { host } = options.serving
  let metrics: MetricsServer | undefined
  async function stop(): Promise<void> {
    await server.stop()
    await metrics?.close()
    close()
  }
  try {
    if (port !== undefined) metrics = await serveMetrics({ registry, pages, port, host, logger: log })
    await server.start()
  } catch (error) {
    await stop()
    throw error
  }
  const ports = { port: server.port ?? 0, metricsPort: metrics?.port }
  log.info(ports, 'listening')
  return { ...ports, stop }
}
