import { isDeepStrictEqual } from 'node:util'
import type { Manager, RunContext, RunResult, Task } from '../../../index.js'
import { keyOf, Policy, replicaName } from '../api.js'
import type { Metrics } from '../metrics.js'
import { decidePlacement } from '../placement/decide.js'
import { PlacementReader } from '../placement/read.js'
import type { ReplicaSummary } from '../replica.js'
import { rootStatus } from '../status/root.js'
import type { Removal } from './cleanup.js'
import type { Hub } from './hub.js'
import { EVENT_REASON, isClusterNamespace, referenceTo, statusCooldown, statusPatch, type Notice } from './shared.js'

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
): void {
  async function review(policy: Policy, ctx: RunContext): Promise<RunResult> {
    const key = keyOf(policy)
    if (await isClusterNamespace(ctx, hub, key.namespace)) return undefined
    const name = replicaName(key)
    const replicas = await ctx.list(hub.replicas, { index: { name }, rerunIf: complianceChanged })
    const routes = await new PlacementReader(ctx, hub.placement, key.namespace).routes(key.name)
    const placement = decidePlacement(key.name, policy.spec, routes)

    const placed = new Set(placement.targets.map(({ cluster }) => cluster))
    for (const { metadata } of replicas) {
      const { namespace = '', uid } = metadata
      if (!placed.has(namespace)) ctx.keep(remove, `${name}/${namespace}`, { namespace, name, uid })
    }
    if (policy.spec.disabled && replicas.length > 0) {
      const { uid } = policy.metadata
      const message = `Policy ${key.namespace}/${key.name} was disabled`
      ctx.keep(notice, `disabled/${uid}`, { reason: EVENT_REASON, message, on: referenceTo({ ...key, uid }) })
    }

    const status = rootStatus(
      placement,
      new Map(replicas.map(({ metadata, compliant }) => [metadata.namespace, compliant])),
    )
    if (!isDeepStrictEqual(status, policy.status ?? {})) {
      await ctx.patch(Policy, key, statusPatch(status), { subresource: 'status' })
    }
    return statusCooldown(placed.size)
  }

  manager.controller(hub.roots, (policy, ctx) => metrics.countFailure(policy, () => review(policy, ctx)), {
    name: 'root-policy-status',
    concurrency,
  })
}
