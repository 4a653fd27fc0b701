import { type Client, connect } from '../../client/index.js'
import { createLogger } from '../../support/logger.js'
import type { Manager, ManagerOptions } from '../../controller/index.js'
import { ConfigError } from '../../core/errors.js'
import { createManager } from '../../index.js'
import { flag, type Flag, type FlagValues } from './flags.js'
import { logFlags } from './log.js'
import { createConsoleLogger, type Level } from '../../support/console-logger.js'
import { secureMetricsServer } from '../manager/secure-metrics.js'
import { optionalTlsFlags, resolveTls, type TlsSettings } from '../manager/tls-profile.js'

/** Takes zap's verbosity numbers too, as existing manifests pass them. */
function parseLevel(text: string): Level {
  if (/^\d+$/.test(text)) return Number(text) > 0 ? 'debug' : 'info'
  const level = text.toLowerCase()
  if (level === 'debug' || level === 'info' || level === 'warn' || level === 'error') return level
  throw new Error('use debug, info, warn, error or a verbosity number')
}

const logLevel: Flag<Level> = flag.custom('level', 'info', 'debug, info, warn, error, or 1 for debug', parseLevel)

/** The flags of every service that is a manager. */
export const managerFlags = {
  kubeconfig: flag.optional("a kubeconfig's path; default: KUBECONFIG, ~/.kube/config, then the pod's account"),
  'leader-elect': flag.boolean(true, 'work only while holding a Lease, so that replicas can stand by'),
  'leader-election-namespace': flag.optional("the Lease's namespace; default: the pod's or the context's"),
  'metrics-bind-address': flag.address(':8383', 'where to serve /metrics; 0 turns it off'),
  'secure-metrics': flag.boolean(false, 'serve /metrics over TLS, to callers whom the API server authorises'),
  'metrics-cert-dir': flag.string('/var/run/metrics-cert', 'holds tls.crt and tls.key for --secure-metrics'),
  'health-probe-bind-address': flag.address(':8081', 'where to serve /healthz and /readyz; 0 turns it off'),
  ...optionalTlsFlags,
  ...logFlags,
  'log-level': logLevel,
  'log-encoder': flag.choice(['json', 'console'], 'json', 'the format of log lines'),
}

export interface ServiceManagerOptions extends Omit<
  ManagerOptions,
  'client' | 'logger' | 'leaderElection' | 'probes' | 'metrics'
> {
  /** The Lease's name. Default: `name`. */
  readonly lease?: string
  /** Default: none. `CONTROLLER_CONFIG_QPS` and `CONTROLLER_CONFIG_BURST` replace its parts. */
  readonly rateLimit?: { readonly perSecond: number; readonly burst: number }
}

export interface ServiceManager {
  readonly manager: Manager
  /** The settings for any other TLS server of this process. */
  readonly tls: () => Promise<TlsSettings>
  /** `manager.run()`, and then closes the client. */
  readonly run: () => Promise<void>
}

function positiveFromEnv(name: string): number | undefined {
  const text = process.env[name]?.trim()
  if (!text) return undefined
  const value = Number(text)
  if (value > 0 && Number.isFinite(value)) return value
  throw new ConfigError(`invalid value ${JSON.stringify(text)} for ${name}: use a number above 0`)
}

function connectAs(name: string, kubeconfig: string | undefined, limit: ServiceManagerOptions['rateLimit']): Client {
  const perSecond = positiveFromEnv('CONTROLLER_CONFIG_QPS') ?? limit?.perSecond
  const burst = positiveFromEnv('CONTROLLER_CONFIG_BURST') ?? limit?.burst
  const rateLimit = perSecond ? { perSecond, burst: Math.ceil(burst ?? perSecond * 2) } : undefined
  return connect({ kubeconfig, fieldManager: name, rateLimit })
}

/**
 * A manager that is set up as the flags say, and not yet started.
 *
 * @example
 * const { manager, run } = serviceManager(flags, { name: 'deputy-packages' })
 * addPackages(manager)
 * await run()
 */
export function serviceManager(
  flags: FlagValues<typeof managerFlags>,
  { lease, rateLimit, ...options }: ServiceManagerOptions,
): ServiceManager {
  const level = flags.v >= 4 ? 'debug' : flags['log-level']
  const logger = flags['log-encoder'] === 'console' ? createConsoleLogger(level) : createLogger(level)
  const client = connectAs(options.name, flags.kubeconfig, rateLimit)
  const metrics = flags['metrics-bind-address']
  const manager = createManager({
    ...options,
    client,
    logger,
    leaderElection: flags['leader-elect'] && { name: lease, namespace: flags['leader-election-namespace'] },
    probes: flags['health-probe-bind-address'],
    metrics: flags['secure-metrics'] ? undefined : metrics,
  })

  let resolved: Promise<TlsSettings> | undefined
  const tls = (): Promise<TlsSettings> => (resolved ??= resolveTls(flags, client, logger))
  if (metrics && flags['secure-metrics']) {
    manager.add(secureMetricsServer(manager, { address: metrics, certDir: flags['metrics-cert-dir'], tls }))
  }
  return { manager, tls, run: () => manager.run().finally(() => client.close()) }
}
