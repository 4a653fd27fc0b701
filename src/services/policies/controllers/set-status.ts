import { isDeepStrictEqual } from 'node:util'
import type { Manager, RunContext, RunResult, Task } from '../../../index.js'
import { keyOf, PolicySet, type Policy } from '../api.js'
import { PlacementReader } from '../placement/read.js'
import { setStatus } from '../status/set.js'
import type { Hub } from './hub.js'
import { statusCooldown, writeStatus, type Notice } from './shared.js'

export function addSetStatus(manager: Manager, hub: Hub, notice: Task<Notice>, concurrency: number): void {
  async function review(set: PolicySet, ctx: RunContext): Promise<RunResult> {
    const { namespace, name } = keyOf(set)
    const { uid } = set.metadata
    const on = { apiVersion: set.apiVersion, kind: set.kind, metadata: { namespace, name, uid, resourceVersion: '' } }
    const members = new Map<string, Policy | undefined>()
    for (const member of set.spec.policies ?? []) {
      const policy = /^[a-z\d][-a-z\d.]*$/.test(member)
        ? await ctx.get(hub.roots, { namespace, name: member })
        : undefined
      members.set(member, policy)
      if (policy) continue
      const message = `Policy ${member} is in PolicySet ${name} but could not be found in namespace ${namespace}`
      ctx.keep(notice, `missing/${uid}/${member}`, { type: 'Warning', reason: 'PolicyNotFound', message, on })
    }

    const reader = new PlacementReader(ctx, hub.placement, namespace)
    const clusters = new Set<string>()
    for (const binding of await reader.bindingsOf(`PolicySet/${name}`)) {
      for (const cluster of (await reader.selectedBy(binding)) ?? []) clusters.add(cluster)
    }

    const status = setStatus(set, members, clusters)
    if (isDeepStrictEqual(status, set.status ?? {})) return statusCooldown(clusters.size)
    await writeStatus(ctx, PolicySet, { namespace, name }, status)
    const message = `Status successfully updated for policySet ${name} in namespace ${namespace}`
    ctx.event({ reason: 'PolicySetStatusUpdate', message }, on)
    return statusCooldown(clusters.size)
  }

  manager.controller(hub.sets, review, { name: 'policy-set', concurrency })
}
