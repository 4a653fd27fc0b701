import { ConfigError } from '../../core/errors.js'
import { createConsoleLogger } from '../../support/console-logger.js'
import { type LogLevel, createLogger, levelFromEnv } from '../../support/logger.js'
import { createServiceManager, type ServiceManager, type ServiceSettings } from '../../tools/serve/index.js'
import { flag, type Flag, type FlagValues } from './flags.js'
import { logFlags } from './log.js'
import { optionalTlsFlags } from './tls.js'

/** Takes zap's verbosity numbers too, as existing manifests pass them. */
function parseLevel(text: string): LogLevel {
  if (/^\d+$/.test(text)) return Number(text) > 0 ? 'debug' : 'info'
  const level = text.toLowerCase()
  if (level === 'debug' || level === 'info' || level === 'warn' || level === 'error') return level
  throw new Error('use debug, info, warn, error or a verbosity number')
}

const logLevel: Flag<LogLevel> = flag.custom(
  'level',
  levelFromEnv() ?? 'info',
  'debug, info, warn, error, or 1 for debug',
  parseLevel,
)

/** The flags of every service that is a manager. */
export const managerFlags = {
  kubeconfig: flag.optional("a kubeconfig's path; default: KUBECONFIG, ~/.kube/config, then the pod's account"),
  'leader-elect': flag.boolean(true, 'work only while holding a Lease, so that replicas can stand by'),
  'leader-election-namespace': flag.optional("the Lease's namespace; default: the pod's or the context's"),
  shards: flag.int(0, 'divide the work into this many shards, which the replicas share; 0 means one leader', {
    min: 0,
  }),
  'metrics-bind-address': flag.address(':8383', 'where to serve /metrics; 0 turns it off'),
  'secure-metrics': flag.boolean(false, 'serve /metrics over TLS, to callers whom the API server authorises'),
  'metrics-cert-dir': flag.string('/var/run/metrics-cert', 'holds tls.crt and tls.key for --secure-metrics'),
  'health-probe-bind-address': flag.address(':8081', 'where to serve /healthz and /readyz; 0 turns it off'),
  'debug-bind-address': flag.address(
    '0',
    "where to serve deputy explain run, which shows every tenant's object names; a bare :port is on loopback",
  ),
  ...optionalTlsFlags,
  ...logFlags,
  'log-level': logLevel,
  'log-encoder': flag.choice(['json', 'console'], 'json', 'the format of log lines'),
}

function positiveFromEnv(name: string): number | undefined {
  const text = process.env[name]?.trim()
  if (!text) return undefined
  const value = Number(text)
  if (value > 0 && Number.isFinite(value)) return value
  throw new ConfigError(`invalid value ${JSON.stringify(text)} for ${name}: use a number above 0`)
}

/** `CONTROLLER_CONFIG_QPS` and `CONTROLLER_CONFIG_BURST` replace the parts of a service's own limit. */
function rateLimitFromEnv(limit: ServiceSettings['rateLimit']): ServiceSettings['rateLimit'] {
  const perSecond = positiveFromEnv('CONTROLLER_CONFIG_QPS') ?? limit?.perSecond
  const burst = positiveFromEnv('CONTROLLER_CONFIG_BURST') ?? limit?.burst
  return perSecond ? { perSecond, burst: Math.ceil(burst ?? perSecond * 2) } : undefined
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
  { lease, ...settings }: ServiceSettings & { readonly lease?: string },
): ServiceManager {
  if (flags.shards && !flags['leader-elect']) throw new ConfigError('--shards needs --leader-elect')
  const level = flags.v >= 4 ? 'debug' : flags['log-level']
  return createServiceManager({
    ...settings,
    rateLimit: rateLimitFromEnv(settings.rateLimit),
    kubeconfig: flags.kubeconfig,
    logger: flags['log-encoder'] === 'console' ? createConsoleLogger(level) : createLogger(level),
    leaderElection: flags['leader-elect'] && {
      name: lease,
      namespace: flags['leader-election-namespace'],
      shards: flags.shards || undefined,
    },
    probes: flags['health-probe-bind-address'],
    metrics: flags['metrics-bind-address'],
    debug: flags['debug-bind-address'],
    metricsCertDir: flags['secure-metrics'] ? flags['metrics-cert-dir'] : undefined,
    tls: { minVersion: flags['tls-min-version'], suites: flags['tls-cipher-suites'] },
  })
}
