import { ConfigError } from '../../core/errors.js'
import {
  DAY_MS,
  DEFAULT_CONCURRENCY,
  DEFAULT_ROTATION_DAYS,
  DEFAULT_WITHDRAWAL_DELAY_MS,
  MANAGER_SETTINGS,
  addPolicies,
  addPolicyWebhooks,
} from '../../services/policies/index.js'
import { defineCommand, flag, type Flag } from '../flags/flags.js'
import { ignoredValue } from '../flags/log.js'
import { managerFlags, serviceManager } from '../flags/manager.js'

const workers = (count: number, what: string): Flag<number> => flag.int(count, `how many ${what} at once`, { min: 1 })

const authorCheck = flag.boolean(true, "admit a policy only if its author has its templates' rights")
/** Gives `undefined` unless it was typed, since only then does it contradict turning the webhooks off. */
const checkAccountAccess: Flag<boolean | undefined> = {
  ...authorCheck,
  parse: (texts) => (texts.length > 0 ? authorCheck.parse(texts) : undefined),
}

const policyFlags = {
  ...managerFlags,
  namespaces: flag.list([], 'where to look for root policies; empty means WATCH_NAMESPACE, then all'),
  'enable-webhooks': flag.boolean(true, 'serve the validating webhooks for Policy and PolicySet'),
  'webhook-bind-address': flag.address(':9443', 'where to serve them'),
  'webhook-cert-dir': flag.string('/tmp/k8s-webhook-server/serving-certs', 'holds their tls.crt and tls.key'),
  'webhook-service': flag.optional('issue a certificate for this Service instead, kept in the Secret <name>-cert'),
  'webhook-configuration': flag.optional('with --webhook-service, keep the caBundle of this configuration current'),
  'shutdown-delay': flag.duration('5s', 'how long they keep serving after SIGTERM'),
  'check-account-access': checkAccountAccess,
  'withdrawal-delay': flag.duration(
    `${DEFAULT_WITHDRAWAL_DELAY_MS / 1000}s`,
    'how long a replica must have been unplaced before it is deleted',
  ),
  'delete-stray-policies': flag.boolean(false, "delete other people's policies from cluster namespaces"),
  'encryption-key-rotation': flag.int(DEFAULT_ROTATION_DAYS, 'days until a key is replaced', { min: 1 }),
  'disable-placementrule': flag.boolean(false, 'treat every PlacementRule as missing'),
  'template-function-denylist': flag.list([], 'template functions that fail when called'),
  'allow-missing-values': flag.boolean(false, 'print a missing value in a hub template instead of failing'),
  'plain-secret-lookups': flag.boolean(false, 'do not encrypt what lookup reads from a Secret'),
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
    addPolicyWebhooks(server, {
      checkAuthorsWith: flags['check-account-access'] === false ? undefined : manager.client,
    })
  } else if (flags['check-account-access'] === undefined) {
    manager.log.warn(
      {},
      'the webhooks are turned off, so whoever can write a Policy can use any account and read any Secret in its namespace',
    )
  }
  await addPolicies(manager, {
    namespaces,
    withdrawalDelayMs: flags['withdrawal-delay'],
    deleteStrayPolicies: flags['delete-stray-policies'],
    placementRules: !flags['disable-placementrule'],
    keyRotationMs: flags['encryption-key-rotation'] * DAY_MS,
    deniedFunctions: flags['template-function-denylist'],
    allowMissingValues: flags['allow-missing-values'],
    plainSecretLookups: flags['plain-secret-lookups'],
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
