import type { Controller, Manager, RunContext, RunResult, Task } from '../../../index.js'
import { isStub, REFUSED_RETRY_MS, RefusedError } from '../../shared/tenant-objects.js'
import { keyOf, Policy, replicaName } from '../api.js'
import type { Metrics } from '../metrics.js'
import type { Target } from '../placement/decide.js'
import type { ReplicaSummary } from '../replica.js'
import { isSameStatus, refusalOf, refusedStatus, rootStatus } from '../status/root.js'
import type { Removal } from './cleanup.js'
import type { CachedPolicy, Hub } from './hub.js'
import type { Planner } from './plan.js'
import {
  EVENT_REASON,
  EXISTENCE,
  isClusterNamespace,
  referenceTo,
  statusCooldown,
  writeStatus,
  type Notice,
} from './shared.js'

export interface RootStatusOptions {
  readonly remove: Task<Removal>
  readonly notice: Task<Notice>
  readonly plan: Planner
  readonly metrics: Metrics
  readonly concurrency: number
}

const complianceChanged = (a: ReplicaSummary, b: ReplicaSummary): boolean => a.compliant !== b.compliant

/** Compares where a root belongs with the replicas that it has: reports their state, and drops the extra ones. */
export function addRootStatus(
  manager: Manager,
  hub: Hub,
  { remove, notice, plan, metrics, concurrency }: RootStatusOptions,
): Controller {
  /** Holds only the extra ones, or every replica of a rollout would cost a pass over all clusters. */
  async function dropUnplaced(policy: Policy, targets: readonly Target[], ctx: RunContext): Promise<void> {
    const root = { ...keyOf(policy), uid: policy.metadata.uid }
    const name = replicaName(root)
    const placed = new Set(targets.map(({ cluster }) => cluster))
    const unplaced = hub.replicas.peekAll({ name }).filter(({ metadata }) => !placed.has(metadata.namespace ?? ''))
    if (policy.spec.disabled && unplaced.length > 0) {
      const message = `Policy ${root.namespace}/${root.name} was disabled`
      ctx.keep(notice, `disabled/${root.uid}`, { reason: EVENT_REASON, message, on: referenceTo(root) })
    }
    for (const { metadata } of unplaced) {
      const { namespace = '' } = metadata
      const replica = await ctx.get(hub.replicas, { namespace, name }, EXISTENCE)
      if (replica) ctx.keep(remove, `${name}/${namespace}`, { namespace, name, uid: replica.metadata.uid })
    }
  }

  async function reportRefusal(
    root: CachedPolicy,
    { message: cause }: RefusedError,
    ctx: RunContext,
  ): Promise<RunResult> {
    const key = keyOf(root)
    const { uid } = root.metadata
    const message = `The policy is not propagated, and its replicas stay as they are: ${cause}`
    ctx.keep(notice, `refused/${uid}`, {
      type: 'Warning',
      reason: EVENT_REASON,
      message,
      on: referenceTo({ ...key, uid }),
    })
    if (message !== (isStub(root) ? root.excerpt : refusalOf(root.status)))
      await writeStatus(ctx, Policy, key, refusedStatus(message))
    return { requeueAfterMs: REFUSED_RETRY_MS }
  }

  async function review(root: CachedPolicy, ctx: RunContext): Promise<RunResult> {
    const key = keyOf(root)
    if (await isClusterNamespace(ctx, hub, key.namespace)) return undefined
    const placement = await plan(root, ctx)
    if (placement instanceof RefusedError) return reportRefusal(root, placement, ctx)
    const { policy } = placement
    const reported = await ctx.list(hub.replicas, { index: { reported: replicaName(key) }, rerunIf: complianceChanged })
    const status = rootStatus(
      placement,
      new Map(reported.map(({ metadata, compliant }) => [metadata.namespace, compliant])),
    )
    try {
      if (!isSameStatus(status, policy.status ?? {})) await writeStatus(ctx, Policy, key, status)
    } finally {
      // After the write, so that a replica which comes too late for this look finds itself missing from the status.
      await dropUnplaced(policy, placement.targets, ctx)
    }
    return statusCooldown(placement.targets.length)
  }

  return manager.controller(hub.roots, (policy, ctx) => metrics.countFailure(policy, () => review(policy, ctx)), {
    name: 'root-policy-status',
    concurrency,
  })
}
