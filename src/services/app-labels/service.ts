/**
 * `deputy app-labels`: labels what an application creates through its service account.
 *
 * - A request's author is matched by UID, so a deleted account's token is never taken for a new account of that name.
 * - Only a create sets the label. An application's update cannot change it, and other users' writes are left alone.
 * - Only the object's own labels change, never those of a template within it.
 */
import { Counter, Registry } from 'prom-client'
import {
  type AccountEntry,
  accountOf,
  createAccountDirectory,
  createAdmissionServer,
  createCache,
  type WebhookDefinition,
} from '../../index.js'
import {
  lookupBudgetMs,
  type RunningWebhook,
  startWebhook,
  unresolvedPolicy,
  type WebhookServiceOptions,
} from '../shared/webhook-service.js'
import { type ExtraLabels, extraLabelsFor } from './extra-labels.js'
import { applicationOf, DEFAULT_LABEL, dependsOnAuthor, labelPatch } from './labels.js'

export interface AppLabelsOptions extends WebhookServiceOptions {
  /** Whose accounts count as applications. Default: every namespace's. */
  readonly namespaces?: readonly string[] | undefined
  /** Default `app.kubernetes.io/created-by`. */
  readonly label?: string | undefined
  /** Default: none. */
  readonly extraLabels?: ExtraLabels | undefined
}

const ACCOUNT_PREFIX = 'system:serviceaccount:'

/** The registration that the service expects. Only the accounts of these namespaces ever wait for the webhook. */
export function appLabelsWebhook(namespaces: readonly string[] = []): WebhookDefinition {
  const prefixes = namespaces.length > 0 ? namespaces.map((name) => `${ACCOUNT_PREFIX}${name}:`) : [ACCOUNT_PREFIX]
  return {
    name: 'app-labels.kube-deputy.dev',
    path: '/mutate',
    rules: [{ operations: ['CREATE', 'UPDATE'], apiGroups: ['*'], apiVersions: ['*'], resources: ['*'] }],
    matchConditions: [
      {
        name: 'by-an-application',
        expression: `${JSON.stringify(prefixes)}.exists(prefix, request.userInfo.username.startsWith(prefix))`,
      },
    ],
    failurePolicy: 'Fail',
  }
}

export async function startAppLabels(options: AppLabelsOptions): Promise<RunningWebhook> {
  const { client, logger, serving, consistency, graceMs, label = DEFAULT_LABEL } = options
  const denies = unresolvedPolicy(options)
  const namespaces = options.namespaces?.length ? options.namespaces : undefined
  const registry = options.registry ?? new Registry()
  const counter = (name: string, help: string): Counter => new Counter({ name, help, registers: [registry] })
  const patched = counter('deputy_app_labels_patched_total', 'Objects whose label was set or put back.')
  const failed = counter('deputy_app_labels_failed_reads_total', "Reviews whose author's account could not be read.")
  const cache = createCache({ client, logger, namespaces })
  const directory = createAccountDirectory({
    cache,
    consistency,
    graceMs,
    indexByUid: false,
    derive: ({ labels }) => applicationOf(labels),
  })

  const server = createAdmissionServer({ ...serving, logger, registry, ready: () => directory.isSynced() })
  server.mutate({ path: '/mutate' }, async (request, ctx) => {
    const { uid, username } = request.userInfo
    const key = accountOf(username)
    if (!key || (namespaces && !namespaces.includes(key.namespace))) return
    const extra = extraLabelsFor(options.extraLabels ?? {}, key.namespace)
    if (!dependsOnAuthor(request, label, extra)) return

    // An impersonated account comes without a UID, and so means whichever account has the name now.
    const lookup = { username, timeoutMs: lookupBudgetMs(ctx.timeLeftMs()) }
    const unresolved = (problem: string): void =>
      denies(key.namespace, request.namespace)
        ? ctx.deny(`${problem}, so the object cannot be labelled`)
        : ctx.warn(`${problem}, so the object may lack the label ${label}`)
    let account: AccountEntry<string> | undefined
    try {
      account = await (uid ? directory.getByUid(uid, lookup) : directory.get(key, lookup))
    } catch (err) {
      const problem = `could not read the service account behind ${username}`
      failed.inc()
      ctx.log.warn({ err }, problem)
      account = options.cacheFallback ? directory.peek(key) : undefined
      if (!account || (uid && account.uid !== uid)) return unresolved(problem)
      ctx.warn(`${problem}, so the label ${label} may be out of date`)
    }
    // The server honours a deleted account's token for some seconds, and what it made then would outlive its application.
    if (!account && uid) return unresolved(`the service account behind ${username} has been deleted`)
    const operations = account?.value ? labelPatch(request, label, account.value, extra) : []
    if (operations.length > 0) patched.inc()
    return operations
  })

  function close(): void {
    directory.stop()
    cache.stop()
  }
  return startWebhook(options, { server, registry, close })
}
