import type { Client } from '../../client/index.js'
import {
  type RunningWebhook,
  SYSTEM_NAMESPACES,
  type WebhookServiceOptions,
} from '../../services/shared/webhook-service.js'
import { runWebhookService } from '../../tools/serve/index.js'
import type { CertificateSource } from '../../webhook/index.js'
import { flag, type Flag, type FlagValues } from './flags.js'
import { logFlags, serviceLogger } from './log.js'
import { tlsFlags, tlsOptions } from './tls.js'

const commonFlags = {
  port: flag.port(443, 'the HTTPS port, for /mutate, /healthz and /readyz'),
  'metrics-port': flag.port(9999, 'the plain HTTP port, for /metrics'),
  'bind-address': flag.optional('the address of both ports; empty means all interfaces'),
  kubeconfig: flag.optional("a kubeconfig's path; empty means KUBECONFIG, the home kubeconfig, then the pod's account"),
  'kube-api': flag.optional("replaces the API server's address"),
  'in-cluster': flag.boolean(true, 'issue a certificate and keep it in --tls-secret; false serves --tls-cert'),
  'tls-cert': flag.string('/etc/webhook/certs/tls.crt', 'the certificate file, reloaded when it changes'),
  'tls-key': flag.string('/etc/webhook/certs/tls.key', 'its key file'),
  ...tlsFlags,
  'tls-hosts': flag.list([], 'more names or IP addresses for an issued certificate'),
  'webhook-config-name': flag.optional(
    'the MutatingWebhookConfiguration whose caBundle to keep; empty means --service-name',
  ),
  consistency: flag.choice(
    ['strict', 'cached'],
    'strict',
    'strict reads the account for each review; cached only on a miss',
  ),
  'cache-fallback': flag.boolean(false, 'answer from the cache, with a warning, when the account cannot be read'),
  'on-unresolved': flag.choice(['warn', 'deny'], 'deny', 'what a request gets whose account cannot be resolved'),
  'system-namespaces': flag.list(SYSTEM_NAMESPACES, 'where such a request is admitted all the same, with a warning'),
  'service-account-lookup-grace-period': flag.duration('0', 'how long to wait for an account that does not exist yet'),
  'shutdown-delay': flag.duration('5s', 'how long to keep serving, unready, after SIGTERM'),
  ...logFlags,
}

type WebhookFlags = typeof commonFlags & Record<'namespace' | 'service-name' | 'tls-secret', Flag<string>>

/** The serving flags of a webhook service. `name` is the default of its Service and its Secret. */
export function webhookFlags(name: string, namespace: string): WebhookFlags {
  return {
    namespace: flag.string(
      namespace,
      `where its Service and Secret are${namespace ? '' : "; empty means the pod's own"}`,
    ),
    'service-name': flag.string(name, 'the Service that an issued certificate is for'),
    'tls-secret': flag.string(name, 'the Secret that holds an issued certificate'),
    ...commonFlags,
  }
}

function certificateOf(flags: FlagValues<WebhookFlags>, client: Client): CertificateSource {
  if (!flags['in-cluster']) return { certFile: flags['tls-cert'], keyFile: flags['tls-key'] }
  const namespace = flags.namespace || client.namespace
  return {
    client,
    secret: { namespace, name: flags['tls-secret'] },
    service: { namespace, name: flags['service-name'] },
    hosts: flags['tls-hosts'],
    registrations: [{ type: 'mutating', name: flags['webhook-config-name'] ?? flags['service-name'] }],
  }
}

/** Runs a webhook service as the flags say, until a signal stops it. */
export function runWebhook(
  name: string,
  flags: FlagValues<WebhookFlags>,
  start: (options: WebhookServiceOptions) => Promise<RunningWebhook>,
): Promise<void> {
  const connection = { kubeconfig: flags.kubeconfig, server: flags['kube-api'], fieldManager: name }
  return runWebhookService(connection, serviceLogger(flags), (parts) =>
    start({
      ...parts,
      serving: {
        certificate: certificateOf(flags, parts.client),
        port: flags.port,
        host: flags['bind-address'],
        tls: tlsOptions(flags),
        shutdownDelayMs: flags['shutdown-delay'],
      },
      metricsPort: flags['metrics-port'],
      consistency: flags.consistency,
      cacheFallback: flags['cache-fallback'],
      onUnresolved: flags['on-unresolved'],
      systemNamespaces: flags['system-namespaces'],
      graceMs: flags['service-account-lookup-grace-period'],
    }),
  )
}
