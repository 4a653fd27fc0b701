/**
 * `deputy pod-identity`: gives each new pod the AWS identity that its service account has at that moment.
 *
 * - With strict consistency, an answer reflects every write to the account and to the ConfigMap of roles that was
 *   completed before the review.
 * - The patch only adds. What a container sets itself is never changed.
 * - `choose.ts` and `mutate.ts` are pure, so `deputy explain` reaches the same answers by the same code.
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
import { isRoleArn, readAccountAnnotations } from './annotations.js'
import { followRoleMap } from './config-map.js'
import { followCredentialsFile } from './credentials-file.js'
import { createHandler } from './handler.js'
import { createMetrics } from './metrics.js'
import { defaultSettings, type RoleSettings, type Settings } from './settings.js'

export interface PodIdentityOptions extends WebhookServiceOptions {
  readonly settings?: Settings | undefined
  /** Pods elsewhere are admitted unchanged. Default: every namespace. */
  readonly namespaces?: readonly string[] | undefined
  /** Where the ConfigMap of roles is. Default: it is not used. */
  readonly configMapNamespace?: string | undefined
  /** The path of the list of accounts that get container credentials. Default: none do. */
  readonly credentialsFile?: string | undefined
  readonly debugHandlers?: boolean | undefined
}

/** The registration that the service expects. */
export const podIdentityWebhook: WebhookDefinition = {
  name: 'pod-identity-webhook.amazonaws.com',
  path: '/mutate',
  rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
  objectSelector: {
    matchExpressions: [{ key: 'eks.amazonaws.com/skip-pod-identity-webhook', operator: 'DoesNotExist' }],
  },
  failurePolicy: 'Fail',
  reinvocationPolicy: 'IfNeeded',
}

/** The cache in the shape of the ConfigMap, which is how the original shows it. */
function dump(directory: AccountDirectory<RoleSettings>, settings: Settings): object {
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
  const { client, logger, serving, settings = defaultSettings, configMapNamespace, debugHandlers } = options
  const { consistency = 'strict', cacheFallback = false, graceMs } = options
  const credentialsFile = options.credentialsFile
    ? await followCredentialsFile(options.credentialsFile, logger)
    : undefined
  const namespaces = options.namespaces?.length ? options.namespaces : undefined
  const registry = options.registry ?? new Registry()
  const metrics = createMetrics(registry, 'secret' in serving.certificate)
  const cache = createCache({ client, logger, namespaces })
  const roleSource = configMapNamespace ? followRoleMap(client, cache, configMapNamespace, logger) : undefined

  let lastOddRole: string | undefined
  let sawAccount = false
  const openDirectory = (): AccountDirectory<RoleSettings> =>
    createAccountDirectory({
      cache,
      consistency,
      graceMs,
      indexByUid: false,
      derive({ namespace, name, annotations }) {
        if (!sawAccount) metrics.sawAccount()
        sawAccount = true
        const role = readAccountAnnotations(annotations, settings)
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
      settings,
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
    pages.set('/debug/alpha/cache', () => dump(directory, settings))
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
