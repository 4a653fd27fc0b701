/**
 * `deputy pod-identity`: gives each new pod the cloud identities that its service account has at that moment.
 *
 * - With strict consistency, an answer reflects every write to the account and to the ConfigMap of roles that was
 *   completed before the review. One read of the account serves every cloud.
 * - A provider (`aws/`, `azure/`, `gcp/`) says what a pod needs, and only `mutate.ts` makes a patch of that. Both are pure,
 *   so `deputy explain` reaches the same answers by the same code.
 * - What a container sets itself is never changed, but for the variables that point at Google's credentials.
 * - A pod that might depend on something unreadable is unresolved. Earlier contents never stand in for it.
 */
import { Registry } from 'prom-client'
import {
  type AccountDirectory,
  createAccountDirectory,
  createAdmissionServer,
  createCache,
  keyText,
  type WebhookDefinition,
} from '../../index.js'
import { Pod } from '../../kinds/index.js'
import {
  type RunningWebhook,
  startWebhook,
  unresolvedPolicy,
  type WebhookServiceOptions,
} from '../shared/webhook-service.js'
import { isRoleArn } from './aws/annotations.js'
import { followRoleMap } from './aws/config-map.js'
import { followCredentialsFile } from './aws/credentials-file.js'
import { defaultSettings, type Settings } from './aws/settings.js'
import { createHandler } from './handler.js'
import { createMetrics } from './metrics.js'
import { type AccountFacts, type Clouds, providersOf, readAccount, selectorOf } from './providers.js'

export interface PodIdentityOptions extends WebhookServiceOptions {
  /** Default: AWS alone, with its defaults. */
  readonly clouds?: Clouds | undefined
  /** Pods elsewhere are admitted unchanged. Default: every namespace. */
  readonly namespaces?: readonly string[] | undefined
  /** Where the ConfigMap of roles is. Default: it is not used. */
  readonly configMapNamespace?: string | undefined
  /** The path of the list of accounts that get container credentials. Default: none do. */
  readonly credentialsFile?: string | undefined
  readonly debugHandlers?: boolean | undefined
}

const AWS_ALONE: Clouds = { aws: defaultSettings }

/** The registration that the service expects. */
export function podIdentityWebhook(clouds = AWS_ALONE): WebhookDefinition {
  return {
    name: 'pod-identity-webhook.amazonaws.com',
    path: '/mutate',
    rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
    objectSelector: { matchExpressions: [selectorOf(clouds)] },
    failurePolicy: 'Fail',
    reinvocationPolicy: 'IfNeeded',
  }
}

/** The cache in the shape of the ConfigMap, which is how the original shows it. */
function dump(directory: AccountDirectory<AccountFacts>, settings: Settings): object {
  return Object.fromEntries(
    directory.peekAll().map(({ value, ...key }) => [
      keyText(key),
      {
        RoleARN: value?.roleArn ?? '',
        Audience: value?.audience ?? settings.webIdentity.audience,
        UseRegionalSTS: value?.regionalSts ?? settings.regionalSts,
        TokenExpiration: value?.tokenExpiration ?? settings.tokenExpiration,
      },
    ]),
  )
}

export async function startPodIdentity(options: PodIdentityOptions): Promise<RunningWebhook> {
  const { client, logger, serving, clouds = AWS_ALONE, configMapNamespace, debugHandlers } = options
  const { consistency = 'strict', cacheFallback = false, graceMs } = options
  const credentialsFile = options.credentialsFile
    ? await followCredentialsFile(options.credentialsFile, logger)
    : undefined
  const namespaces = options.namespaces?.length ? options.namespaces : undefined
  const registry = options.registry ?? new Registry()
  const metrics = createMetrics(registry, 'secret' in serving.certificate)
  const cache = createCache({ client, logger, namespaces })
  const roleSource = configMapNamespace ? followRoleMap(client, cache, configMapNamespace, logger) : undefined

  const providers = providersOf(clouds)
  let lastOddRole: string | undefined
  let sawAccount = false
  const openDirectory = (): AccountDirectory<AccountFacts> =>
    createAccountDirectory({
      cache,
      consistency,
      graceMs,
      indexByUid: false,
      derive({ namespace, name, annotations }) {
        if (!sawAccount) metrics.sawAccount()
        sawAccount = true
        const role = readAccount(providers, annotations)
        // Each strict read derives again, so a busy account would otherwise fill the log.
        if (role?.roleArn && !isRoleArn(role.roleArn) && role.roleArn !== lastOddRole) {
          lastOddRole = role.roleArn
          logger.warn({ namespace, name, role: role.roleArn }, 'the role of a service account is not an IAM role ARN')
        }
        return role
      },
    })
  let directory = openDirectory()

  const server = createAdmissionServer({
    ...serving,
    logger,
    registry,
    emptyReviewCode: 200,
    ready: () =>
      directory.isSynced() && (!roleSource || !!roleSource.peek()) && (!credentialsFile || credentialsFile.hasLoaded),
    onReply: (reply) => metrics.replied(reply),
    onCertificate: (certificate) => metrics.presented(certificate),
  })
  server.mutate(
    { path: '/mutate', kind: Pod },
    createHandler({
      providers,
      namespaces,
      consistency,
      cacheFallback,
      denies: unresolvedPolicy(options),
      directory: () => directory,
      roleSource,
      credentialsFile,
      metrics,
    }),
  )

  const pages = new Map<string, () => unknown>()
  if (debugHandlers) {
    pages.set('/debug/alpha/cache', () => dump(directory, clouds.aws ?? defaultSettings))
    pages.set('/debug/alpha/cache/clear', () => {
      directory.stop()
      directory = openDirectory()
      return {}
    })
    server.validate({ path: '/debug/alpha/deny' }, (_request, ctx) => ctx.deny('Test deny message'))
    server.validate({ path: '/debug/alpha/500' }, () => Promise.reject(new Error('test error')))
  }

  function close(): void {
    credentialsFile?.stop()
    directory.stop()
    cache.stop()
  }
  return startWebhook(options, { server, registry, pages, close })
}
