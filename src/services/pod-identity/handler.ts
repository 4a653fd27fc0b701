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
import { lookupBudgetMs } from '../shared/webhook-service.js'
import { chooseIdentity, type Sources } from './choose.js'
import type { RoleSource } from './config-map.js'
import type { CredentialsFile } from './credentials-file.js'
import type { PodIdentityMetrics } from './metrics.js'
import { mutatePod, outgrows } from './mutate.js'
import { podProblem, type ReviewedPod } from './pod-shape.js'
import { findRole } from './role-map.js'
import type { RoleSettings, Settings } from './settings.js'

/** Container credentials do not depend on the account, so its optional settings are not worth a long wait. */
const OPTIONAL_READ_MS = 500

export interface HandlerOptions {
  readonly settings: Settings
  readonly namespaces: readonly string[] | undefined
  readonly consistency: Consistency
  readonly cacheFallback: boolean
  readonly onUnresolved: 'warn' | 'deny'
  readonly directory: () => AccountDirectory<RoleSettings>
  readonly roleSource: RoleSource | undefined
  readonly credentialsFile: CredentialsFile | undefined
  readonly metrics: PodIdentityMetrics
}

type Patch = PatchOperation[] | undefined

export function createHandler(options: HandlerOptions): MutatingHandler<Pod> {
  const {
    settings,
    namespaces,
    consistency,
    cacheFallback,
    onUnresolved,
    directory,
    roleSource,
    credentialsFile,
    metrics,
  } = options

  function patchFor(pod: ReviewedPod, key: AccountKey, account: Sources['account'], ctx: AdmissionContext): Patch {
    const sources = { account, roles: roleSource?.current(), containerCredentials: credentialsFile?.accounts }
    const identity = chooseIdentity(key, sources, settings)
    if (account?.value?.overlong)
      ctx.warn(`the annotation ${account.value.overlong} of ${keyText(key)} is ignored: it is too long`)
    if (!identity) return undefined
    if (outgrows(pod, identity, settings)) {
      ctx.deny('with its AWS identity in every container, the pod would be larger than 3 MiB', {
        code: 400,
        reason: 'BadRequest',
      })
      return undefined
    }
    const { operations, warnings } = mutatePod(pod, identity, settings)
    for (const warning of warnings) ctx.warn(warning)
    metrics.mutated(identity.method)
    return operations
  }

  /** Returns whether the pod may go on. */
  function unresolved(problem: string, ctx: AdmissionContext, err?: unknown): boolean {
    metrics.missed()
    ctx.log.warn({ err }, problem)
    if (onUnresolved === 'deny') ctx.deny(`${problem}, so the pod's AWS identity is unknown`)
    else ctx.warn(`${problem}, so the pod may lack its AWS identity`)
    return onUnresolved === 'warn'
  }

  async function resolve(pod: ReviewedPod, key: AccountKey, ctx: AdmissionContext): Promise<Patch> {
    let account: Sources['account']
    let missing = false
    try {
      account = await directory().get(key, { timeoutMs: lookupBudgetMs(ctx.timeLeftMs()) })
      missing = !account
    } catch (err) {
      const problem = `could not read the service account ${keyText(key)}`
      account = cacheFallback ? directory().peek(key) : undefined
      if (account) {
        metrics.answeredFromCache()
        ctx.log.warn({ err }, `${problem}; answering from the cache`)
        ctx.warn(`${problem}, so the pod's AWS identity comes from a cache and may be out of date`)
      } else if (!unresolved(problem, ctx, err)) {
        return undefined
      }
    }

    if (roleSource && !account?.value?.roleArn && !roleSource.current()) {
      try {
        await roleSource.loaded(lookupBudgetMs(ctx.timeLeftMs()))
      } catch (err) {
        return void unresolved('the ConfigMap of roles has not loaded', ctx, err)
      }
    }
    if (missing && !findRole(roleSource?.current(), key)) {
      return void unresolved(`the service account ${keyText(key)} does not exist`, ctx)
    }
    return patchFor(pod, key, account, ctx)
  }

  async function resolveOptional(pod: ReviewedPod, key: AccountKey, ctx: AdmissionContext): Promise<Patch> {
    const timeoutMs = Math.min(OPTIONAL_READ_MS, lookupBudgetMs(ctx.timeLeftMs()))
    const account = await directory()
      .get(key, { timeoutMs, graceMs: 0 })
      .catch(() => directory().peek(key))
    return patchFor(pod, key, account, ctx)
  }

  return ({ object: pod, namespace, operation, subResource }, ctx) => {
    // A running pod's containers and volumes cannot change, so a patch would only get the update refused.
    if (subResource || (operation && operation !== 'CREATE')) return undefined
    const problem = podProblem(pod)
    if (problem) return ctx.deny(problem, { code: 400, reason: 'BadRequest' })
    // Mirror pods have no account, and may not have a token.
    const name = pod?.spec?.serviceAccountName
    if (!pod || !name) return undefined

    const key = { namespace: namespace || pod.metadata?.namespace || 'default', name }
    if (namespaces && !namespaces.includes(key.namespace)) return undefined
    const listed = credentialsFile?.accounts?.has(keyText(key))
    if (consistency === 'strict') return listed ? resolveOptional(pod, key, ctx) : resolve(pod, key, ctx)
    const account = directory().peek(key)
    const decidable = listed || (account && (!roleSource || roleSource.current()))
    return decidable ? patchFor(pod, key, account, ctx) : resolve(pod, key, ctx)
  }
}
