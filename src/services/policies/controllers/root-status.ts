import type { Controller, Manager, RunContext, RunResult, Task } from '../../../index.js'
import { keyOf, Policy, replicaName } from '../api.js'
import type { Metrics } from '../metrics.js'
import { decidePlacement, type Target } from '../placement/decide.js'
import { PlacementReader } from '../placement/read.js'
import type { ReplicaSummary } from '../replica.js'
import { isSameStatus, rootStatus } from '../status/root.js'
import type { Removal } from './cleanup.js'
import type { Hub } from './hub.js'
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
  readonly metrics: Metrics
  readonly concurrency: number
}

const complianceChanged = (a: ReplicaSummary, b: ReplicaSummary): boolean => a.compliant !== b.compliant

/** Compares where a root belongs with the replicas that it has: reports their state, and drops the extra ones. */
export function addRootStatus(
  manager: Manager,
  hub: Hub,
  { remove, notice, metrics, concurrency }: RootStatusOptions,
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

  async function review(policy: Policy, ctx: RunContext): Promise<RunResult> {
    const key = keyOf(policy)
    if (await isClusterNamespace(ctx, hub, key.namespace)) return undefined
    const routes = await new PlacementReader(ctx, hub.placement, key.namespace).routes(key.name)
    const placement = decidePlacement(key.name, policy.spec, routes)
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
