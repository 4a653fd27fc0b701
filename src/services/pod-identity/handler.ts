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
import { dependsOnRoles } from './aws/choose.js'
import type { Roles, RoleSource } from './aws/config-map.js'
import type { CredentialsFile } from './aws/credentials-file.js'
import type { PodIdentityMetrics } from './metrics.js'
import { mutatePod, outgrows } from './mutate.js'
import { podProblem, type ReviewedPod } from './pod-shape.js'
import type { Additions, Problem } from './provider.js'
import type { AccountFacts, AnyProvider, Known } from './providers.js'

export interface HandlerOptions {
  readonly providers: readonly AnyProvider[]
  readonly namespaces: readonly string[] | undefined
  readonly consistency: Consistency
  readonly cacheFallback: boolean
  readonly denies: UnresolvedPolicy
  readonly directory: () => AccountDirectory<AccountFacts>
  readonly roleSource: RoleSource | undefined
  readonly credentialsFile: CredentialsFile | undefined
  readonly metrics: PodIdentityMetrics
}

type Patch = PatchOperation[] | undefined

interface Review {
  readonly pod: ReviewedPod
  readonly key: AccountKey
  readonly ctx: AdmissionContext
  /** Those that are concerned with this pod. */
  readonly providers: readonly AnyProvider[]
  isUnresolved?: boolean
}

const titleOf = (providers: readonly AnyProvider[]): string => providers.map(({ title }) => title).join(' or ')

export function createHandler(options: HandlerOptions): MutatingHandler<Pod> {
  const { namespaces, consistency, cacheFallback, denies, directory, roleSource, credentialsFile, metrics } = options

  /** Such a pod is refused, or else admitted with no identity in that cloud: the next source's might be the wrong one. */
  function unresolved(review: Review, title: string, { problem, isFinal }: Problem, err?: unknown): undefined {
    const { key, ctx } = review
    if (!review.isUnresolved) metrics.missed()
    review.isUnresolved = true
    ctx.log.warn({ err }, problem)
    if (isFinal) ctx.deny(problem)
    else if (denies(key.namespace)) ctx.deny(`${problem}, so the pod's ${title} identity is unknown`)
    else ctx.warn(`${problem}, so the pod gets no ${title} identity`)
    return undefined
  }

  function fellBack({ ctx }: Review, title: string, problem: string, err: unknown): void {
    metrics.answeredFromCache()
    ctx.log.warn({ err }, `${problem}; answering from the cache`)
    ctx.warn(`${problem}, so the pod's ${title} identity comes from a cache and may be out of date`)
  }

  function patchFor(review: Review, known: Known): Patch {
    const { pod, key, ctx, providers } = review
    const all: Additions[] = []
    const warnings: string[] = []
    let isRefused = false
    for (const provider of providers) {
      const additions = provider.additions(pod, known, warnings)
      if (additions && 'problem' in additions) {
        unresolved(review, provider.title, additions)
        isRefused ||= additions.isFinal || denies(key.namespace)
      } else if (additions) {
        all.push(additions)
      }
    }
    if (isRefused) return undefined
    if (outgrows(pod, all)) {
      const message = 'with its identity in every container, the pod would be larger than 3 MiB'
      return ctx.deny(message, { code: 400, reason: 'BadRequest' })
    }
    const operations = mutatePod(pod, all, warnings)
    for (const warning of warnings) ctx.warn(warning)
    for (const { method } of all) metrics.mutated(method)
    return operations
  }

  async function freshRoles(review: Review, source: RoleSource): Promise<Roles> {
    try {
      return await source.read(lookupBudgetMs(review.ctx.timeLeftMs()))
    } catch (err) {
      const problem = 'could not read the ConfigMap of roles'
      const roles = cacheFallback ? source.peek() : undefined
      if (roles) fellBack(review, 'AWS', problem, err)
      else review.ctx.log.warn({ err }, problem)
      return roles ?? new Error(problem)
    }
  }

  function withAccount(review: Review, account: Known['account']): Patch | Promise<Patch> {
    const { key } = review
    const containerCredentials = credentialsFile?.accounts
    const needsRoles =
      roleSource && !(containerCredentials instanceof Error) && dependsOnRoles(key, { account, containerCredentials })
    const roles = needsRoles && consistency === 'cached' ? roleSource.peek() : undefined
    if (!needsRoles || roles) return patchFor(review, { key, account, containerCredentials, roles })
    return freshRoles(review, roleSource).then((fresh) =>
      patchFor(review, { key, account, containerCredentials, roles: fresh }),
    )
  }

  async function resolve(review: Review): Promise<Patch> {
    const { key, ctx, providers } = review
    let account: Known['account']
    try {
      account = await directory().get(key, { timeoutMs: lookupBudgetMs(ctx.timeLeftMs()) })
    } catch (err) {
      const problem = `could not read the service account ${keyText(key)}`
      account = cacheFallback ? directory().peek(key) : undefined
      if (!account) return unresolved(review, titleOf(providers), { problem }, err)
      fellBack(review, titleOf(providers), problem, err)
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
    const providers = options.providers.filter((provider) => provider.concerns(pod))
    if (providers.length === 0 || (namespaces && !namespaces.includes(key.namespace))) return undefined
    const cached = consistency === 'cached' && directory().peek(key)
    return cached ? withAccount({ pod, key, ctx, providers }, cached) : resolve({ pod, key, ctx, providers })
  }
}
