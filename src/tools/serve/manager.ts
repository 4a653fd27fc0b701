import { join } from 'node:path'
import {
  type AdmissionServer,
  type CertificateSource,
  type Client,
  connect,
  createAdmissionServer,
  createManager,
  type ListenOptions,
  type Manager,
  type ManagerOptions,
  systemClock,
} from '../../index.js'
import type { TlsSettings } from '../../support/tls-settings.js'
import { secureMetricsServer } from './secure-metrics.js'
import { resolveTls, type TlsChoice } from './tls-profile.js'
import { withTraceExport } from './trace-export.js'

type Deployed = 'logger' | 'leaderElection' | 'probes' | 'metrics' | 'debug'

/** What a service decides for itself. */
export interface ServiceSettings extends Omit<ManagerOptions, 'client' | Deployed> {
  /** Default: none. */
  readonly rateLimit?: { readonly perSecond: number; readonly burst: number } | undefined
}

/** The same, with what its deployment decides. */
export interface ServiceManagerOptions extends ServiceSettings, Pick<ManagerOptions, Deployed> {
  readonly kubeconfig: string | undefined
  /** If given, metrics are served over TLS with the certificate there, to callers whom the API server authorises. */
  readonly metricsCertDir: string | undefined
  readonly tls: TlsChoice
}

export interface WebhookServerOptions extends ListenOptions {
  /** Holds `tls.crt` and `tls.key`. */
  readonly certDir: string
  /** If given, a certificate is issued for this Service instead, and kept in the Secret `<service>-cert`. */
  readonly service: string | undefined
  /** The ValidatingWebhookConfiguration whose `caBundle` follows an issued certificate. */
  readonly configuration: string | undefined
  readonly shutdownDelayMs: number
}

export interface ServiceManager {
  readonly manager: Manager
  /** An admission server that starts and stops with the manager, and shares its log, metrics and TLS settings. */
  readonly addWebhookServer: (options: WebhookServerOptions) => Promise<AdmissionServer>
  /** `manager.run()`, and then closes the client. */
  readonly run: () => Promise<void>
}

function certificateOf({ certDir, service, configuration }: WebhookServerOptions, client: Client): CertificateSource {
  if (!service) return { certFile: join(certDir, 'tls.crt'), keyFile: join(certDir, 'tls.key') }
  const { namespace } = client
  return {
    client,
    secret: { namespace, name: `${service}-cert` },
    service: { namespace, name: service },
    registrations: configuration ? [{ type: 'validating', name: configuration }] : [],
  }
}

/** A manager with a client of its own, not yet started. */
export function createServiceManager(options: ServiceManagerOptions): ServiceManager {
  const { kubeconfig, rateLimit, metrics, metricsCertDir: certDir, tls: choice, ...rest } = options
  const client = connect({ kubeconfig, fieldManager: options.name, rateLimit })
  const manager = createManager({ ...rest, client, metrics: certDir === undefined ? metrics : undefined })
  const { registry, log: logger } = manager

  const ended = new AbortController()
  // A listening server cannot change its TLS settings, so the process ends and its Deployment starts another.
  function onChange(): void {
    logger.info({}, "OpenShift's TLS profile has changed; stopping, to restart with it")
    void manager.stop()
  }
  const watch = { onChange, clock: options.clock ?? systemClock, signal: ended.signal }
  let resolved: Promise<TlsSettings> | undefined
  const tls = (): Promise<TlsSettings> => (resolved ??= resolveTls(choice, client, logger, watch))
  if (metrics && certDir !== undefined) manager.add(secureMetricsServer(manager, { address: metrics, certDir, tls }))

  return {
    manager,
    async addWebhookServer(serving) {
      const { host, port, shutdownDelayMs } = serving
      const certificate = certificateOf(serving, client)
      const server = createAdmissionServer({
        host,
        port,
        certificate,
        shutdownDelayMs,
        tls: await tls(),
        registry,
        logger,
      })
      manager.add(server)
      return server
    },
    run: () =>
      withTraceExport(options.name, logger, () => manager.run()).finally(() => {
        ended.abort()
        client.close()
      }),
  }
}
