import { ConfigError } from '../../core/errors.js'
import {
  DAY_MS,
  DEFAULT_CONCURRENCY,
  DEFAULT_ROTATION_DAYS,
  MANAGER_SETTINGS,
  addPolicies,
  addPolicyWebhooks,
} from '../../services/policies/index.js'
import { defineCommand, flag, type Flag } from '../flags/flags.js'
import { ignoredValue } from '../flags/log.js'
import { managerFlags, serviceManager } from '../flags/manager.js'

const workers = (count: number, what: string): Flag<number> => flag.int(count, `how many ${what} at once`, { min: 1 })

const policyFlags = {
  ...managerFlags,
  namespaces: flag.list([], 'where to look for root policies; empty means WATCH_NAMESPACE, then all'),
  'enable-webhooks': flag.boolean(true, 'serve the validating webhooks for Policy and PolicySet'),
  'webhook-bind-address': flag.address(':9443', 'where to serve them'),
  'webhook-cert-dir': flag.string('/tmp/k8s-webhook-server/serving-certs', 'holds their tls.crt and tls.key'),
  'webhook-service': flag.optional('issue a certificate for this Service instead, kept in the Secret <name>-cert'),
  'webhook-configuration': flag.optional('with --webhook-service, keep the caBundle of this configuration current'),
  'shutdown-delay': flag.duration('5s', 'how long they keep serving after SIGTERM'),
  'check-account-access': flag.boolean(false, "admit a policy only if its author has its templates' rights"),
  'encryption-key-rotation': flag.int(DEFAULT_ROTATION_DAYS, 'days until a key is replaced', { min: 1 }),
  'disable-placementrule': flag.boolean(false, 'treat every PlacementRule as missing'),
  'template-function-denylist': flag.list([], 'template functions that fail when called'),
  'root-policy-max-concurrency': workers(DEFAULT_CONCURRENCY.roots, 'root policies to place'),
  'replicated-policy-max-concurrency': workers(DEFAULT_CONCURRENCY.replicas, 'replicas to render'),
  'policy-status-max-concurrency': workers(DEFAULT_CONCURRENCY.status, 'statuses to write'),
  'key-rotation-max-concurrency': workers(DEFAULT_CONCURRENCY.keys, 'keys to rotate'),
  'policy-metrics-max-concurrency': ignoredValue,
}

const cli = defineCommand(
  'policies',
  "Copies Open Cluster Management policies to their clusters' namespaces, and resolves their hub templates.",
  policyFlags,
)

export const command = cli.command

function watchedNamespaces(given: readonly string[]): string[] | undefined {
  const source = given.length > 0 ? '--namespaces' : 'WATCH_NAMESPACE'
  const names =
    given.length > 0 ? given : (process.env.WATCH_NAMESPACE ?? '').split(',').flatMap((name) => name.trim() || [])
  const bad = names.find((name) => !/^[a-z\d](?:[-a-z\d]{0,61}[a-z\d])?$/.test(name))
  if (bad) throw new ConfigError(`${source} holds ${JSON.stringify(bad)}, which is not a namespace's name`)
  return names.length > 0 ? [...new Set(names)] : undefined
}

export async function main(argv: string[]): Promise<void> {
  const flags = cli.parse(argv)
  if (!flags) return
  const webhooks = flags['enable-webhooks'] ? flags['webhook-bind-address'] : undefined
  if (flags['check-account-access'] && !webhooks) {
    throw new ConfigError('--check-account-access is part of the webhooks, which are turned off')
  }
  if (flags['webhook-configuration'] && !flags['webhook-service']) {
    throw new ConfigError('--webhook-configuration needs --webhook-service')
  }
  const namespaces = watchedNamespaces(flags.namespaces)
  const { manager, addWebhookServer, run } = serviceManager(flags, {
    ...MANAGER_SETTINGS,
    lease: 'policy-propagator.open-cluster-management.io',
    rateLimit: { perSecond: 200, burst: 400 },
  })

  if (webhooks) {
    const server = await addWebhookServer({
      ...webhooks,
      certDir: flags['webhook-cert-dir'],
      service: flags['webhook-service'],
      configuration: flags['webhook-configuration'],
      shutdownDelayMs: flags['shutdown-delay'],
    })
    addPolicyWebhooks(server, { checkAuthorsWith: flags['check-account-access'] ? manager.client : undefined })
  }
  await addPolicies(manager, {
    namespaces,
    placementRules: !flags['disable-placementrule'],
    keyRotationMs: flags['encryption-key-rotation'] * DAY_MS,
    deniedFunctions: flags['template-function-denylist'],
    complianceMetric: process.env.DISABLE_REPORT_METRICS?.toLowerCase() !== 'true',
    concurrency: {
      roots: flags['root-policy-max-concurrency'],
      replicas: flags['replicated-policy-max-concurrency'],
      status: flags['policy-status-max-concurrency'],
      keys: flags['key-rotation-max-concurrency'],
    },
  })
  await run()
}
