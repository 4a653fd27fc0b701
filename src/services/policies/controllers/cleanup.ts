import { hasCode } from '../../../core/errors.js'
import type { Controller, Manager, RunContext, Task } from '../../../index.js'
import { isStub } from '../../shared/tenant-objects.js'
import { keyOf, Policy, rootOf, type PolicyKey } from '../api.js'
import type { ReplicaSummary } from '../replica.js'
import { listsCluster } from '../status/root.js'
import type { Hub } from './hub.js'
import { EXISTENCE, isClusterNamespace, policyOf } from './shared.js'

// Cleanup starts from the replicas that exist, so it also covers what happened during downtime.

export interface Removal extends PolicyKey {
  readonly uid: string
}

async function remove(hub: Hub, { uid, ...key }: Removal, ctx: RunContext): Promise<void> {
  // Outside cluster namespaces it may be another hub's.
  if (!(await isClusterNamespace(ctx, hub, key.namespace))) return
  try {
    await ctx.delete(Policy, key, { uid })
  } catch (error) {
    // A namesake has taken its place, and is judged on its own.
    if (!hasCode(error, 409)) throw error
  }
}

/** Deletes a replica whose root has moved on. */
export function removalTask(manager: Manager, hub: Hub, concurrency: number): Task<Removal> {
  return manager.task<Removal>('unplaced-policy', (removal, ctx) => remove(hub, removal, ctx), {
    concurrency,
    groupBy: policyOf,
  })
}

/** Deletes the replicas whose root is gone, and has `rootStatus` judge those that their root does not list. */
export function addOrphanCleanup(manager: Manager, hub: Hub, rootStatus: Controller, concurrency: number): void {
  async function review(replica: ReplicaSummary, ctx: RunContext): Promise<void> {
    const key = keyOf(replica)
    const rootKey = rootOf(key.name)
    if (rootKey && !hub.covers(rootKey.namespace)) return
    const root = rootKey && (await ctx.get(hub.roots, rootKey, EXISTENCE))
    if (!root) await remove(hub, { ...key, uid: replica.metadata.uid }, ctx)
    else if (isStub(root) || !listsCluster(root.status, key.namespace)) rootStatus.trigger(rootKey)
  }

  manager.controller(hub.replicas, review, {
    name: 'orphaned-policy',
    concurrency,
    shardWith: ({ name }) => rootOf(name),
    ...EXISTENCE,
  })
}
