import { type Manager, type RunContext, type Task } from '../../../index.js'
import { keyOf, Policy, rootOf, type PolicyKey } from '../api.js'
import type { Hub } from './hub.js'
import { EXISTENCE, isClusterNamespace, hasCode, policyOf } from './shared.js'

export interface Removal extends PolicyKey {
  readonly uid: string
}

/**
 * Deletes the replicas whose root is gone, and gives the task that deletes those whose root has moved on. Both start
 * from the replicas that exist, so what happened during downtime is cleaned up too.
 */
export function addCleanup(manager: Manager, hub: Hub, concurrency: number): Task<Removal> {
  async function remove({ uid, ...key }: Removal, ctx: RunContext): Promise<void> {
    // Outside cluster namespaces it may be another hub's.
    if (!(await isClusterNamespace(ctx, hub, key.namespace))) return
    try {
      await ctx.delete(Policy, key, { uid })
    } catch (error) {
      // A namesake has taken its place, and is judged on its own.
      if (!hasCode(error, 409)) throw error
    }
  }

  manager.controller(
    hub.replicas,
    async (replica, ctx) => {
      const root = rootOf(replica.metadata.name)
      if (root && (!hub.covers(root.namespace) || (await ctx.get(hub.roots, root, EXISTENCE)))) return
      await remove({ ...keyOf(replica), uid: replica.metadata.uid }, ctx)
    },
    { name: 'orphaned-policy', concurrency, ...EXISTENCE },
  )
  return manager.task('unplaced-policy', remove, { concurrency, groupBy: policyOf })
}
