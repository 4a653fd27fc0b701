import {
  type AccountDirectory,
  type AccountKey,
  type AdmissionContext,
  type Consistency,
  keyText,
  type MutatingHandler,
  type PatchOperation,
} from '../../index.js'
import type { Pod } from '../../kinds/index.js'
import { lookupBudgetMs, type UnresolvedPolicy } from '../shared/webhook-service.js'
import { chooseIdentity, dependsOnRoles, type Sources } from './choose.js'
import type { Roles, RoleSource } from './config-map.js'
import type { CredentialsFile } from './credentials-file.js'
import type { PodIdentityMetrics } from './metrics.js'
import { mutatePod, outgrows } from './mutate.js'
import { podProblem, type ReviewedPod } from './pod-shape.js'
import { findRole } from './role-map.js'
import type { RoleSettings, Settings } from './settings.js'

export interface HandlerOptions {
  readonly settings: Settings
  readonly namespaces: readonly string[] | undefined
  readonly consistency: Consistency
  readonly cacheFallback: boolean
  readonly denies: UnresolvedPolicy
  readonly directory: () => AccountDirectory<RoleSettings>
  readonly roleSource: RoleSource | undefined
  readonly credentialsFile: CredentialsFile | undefined
  readonly metrics: PodIdentityMetrics
}

type Patch = PatchOperation[] | undefined

interface Review {
  readonly pod: ReviewedPod
  readonly key: AccountKey
  readonly ctx: AdmissionContext
}

export function createHandler(options: HandlerOptions): MutatingHandler<Pod> {
  const { settings, namespaces, consistency, cacheFallback, denies, directory, roleSource, credentialsFile, metrics } =
    options

  /** Such a pod is refused, or else admitted with no identity at all: the next source's might be the wrong one. */
  function unresolved({ key, ctx }: Review, problem: string, err?: unknown): undefined {
    metrics.missed()
    ctx.log.warn({ err }, problem)
    if (denies(key.namespace)) ctx.deny(`${problem}, so the pod's AWS identity is unknown`)
    else ctx.warn(`${problem}, so the pod gets no AWS identity`)
    return undefined
  }

  function fellBack({ ctx }: Review, problem: string, err: unknown): void {
    metrics.answeredFromCache()
    ctx.log.warn({ err }, `${problem}; answering from the cache`)
    ctx.warn(`${problem}, so the pod's AWS identity comes from a cache and may be out of date`)
  }

  function patchFor(review: Review, known: Omit<Sources, 'roles'>, roles: Roles | undefined): Patch {
    const { pod, key, ctx } = review
    const { account, containerCredentials } = known
    if (roles instanceof Error) return unresolved(review, `the ConfigMap of roles is unusable: ${roles.message}`)
    const entry = findRole(roles, key)
    if (!account && !entry && !containerCredentials?.has(keyText(key)))
      return unresolved(review, `the service account ${keyText(key)} does not exist`)
    for (const role of [account?.value, entry?.role]) {
      if (role?.problem) return unresolved(review, role.problem)
      if (role?.warning) ctx.warn(role.warning)
    }

    const identity = chooseIdentity(key, { account, containerCredentials, roles }, settings)
    if (!identity) return undefined
    if (outgrows(pod, identity, settings)) {
      const message = 'with its AWS identity in every container, the pod would be larger than 3 MiB'
      return ctx.deny(message, { code: 400, reason: 'BadRequest' })
    }
    const { operations, warnings, problem } = mutatePod(pod, identity, settings)
    if (problem) return unresolved(review, problem)
    for (const warning of warnings) ctx.warn(warning)
    metrics.mutated(identity.method)
    return operations
  }

  async function withFreshRoles(review: Review, known: Omit<Sources, 'roles'>, source: RoleSource): Promise<Patch> {
    let roles: Roles | undefined
    try {
      roles = await source.read(lookupBudgetMs(review.ctx.timeLeftMs()))
    } catch (err) {
      const problem = 'could not read the ConfigMap of roles'
      roles = cacheFallback ? source.peek() : undefined
      if (!roles) return unresolved(review, problem, err)
      fellBack(review, problem, err)
    }
    return patchFor(review, known, roles)
  }

  function withAccount(review: Review, account: Sources['account']): Patch | Promise<Patch> {
    const containerCredentials = credentialsFile?.accounts
    if (containerCredentials instanceof Error)
      return unresolved(review, `the credentials file is unusable: ${containerCredentials.message}`)
    const known = { account, containerCredentials }
    if (!roleSource || !dependsOnRoles(review.key, known)) return patchFor(review, known, undefined)
    const cached = consistency === 'cached' && roleSource.peek()
    return cached ? patchFor(review, known, cached) : withFreshRoles(review, known, roleSource)
  }

  async function resolve(review: Review): Promise<Patch> {
    const { key, ctx } = review
    let account: Sources['account']
    try {
      account = await directory().get(key, { timeoutMs: lookupBudgetMs(ctx.timeLeftMs()) })
    } catch (err) {
      const problem = `could not read the service account ${keyText(key)}`
      account = cacheFallback ? directory().peek(key) : undefined
      if (!account) return unresolved(review, problem, err)
      fellBack(review, problem, err)
    }
    return withAccount(review, account)
  }

  return ({ object, namespace, operation, subResource }, ctx) => {
    const pod = object as ReviewedPod | undefined
    // A running pod's containers and volumes cannot change, so a patch would only get the update refused.
    if (subResource || (operation && operation !== 'CREATE')) return undefined
    const problem = podProblem(pod)
    if (problem) return ctx.deny(problem, { code: 400, reason: 'BadRequest' })
    // Mirror pods have no account, and may not have a token.
    const name = pod?.spec?.serviceAccountName
    if (!pod || !name) return undefined

    const key = { namespace: namespace || pod.metadata?.namespace || 'default', name }
    if (namespaces && !namespaces.includes(key.namespace)) return undefined
    const cached = consistency === 'cached' && directory().peek(key)
    return cached ? withAccount({ pod, key, ctx }, cached) : resolve({ pod, key, ctx })
  }
}
