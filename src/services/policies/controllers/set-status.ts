import { isDeepStrictEqual } from 'node:util'
import type { Manager, RunContext, RunResult, Task } from '../../../index.js'
import { isStub, REFUSED_RETRY_MS, whole } from '../../shared/tenant-objects.js'
import { keyOf, PolicySet } from '../api.js'
import { PlacementReader } from '../placement/read.js'
import { type Member, setStatus } from '../status/set.js'
import type { CachedSet, Hub } from './hub.js'
import { refusalIn } from './plan.js'
import { statusCooldown, writeStatus, type Notice } from './shared.js'

/** The status names them all. */
const MOST_NOTICES = 25

export function addSetStatus(manager: Manager, hub: Hub, notice: Task<Notice>, concurrency: number): void {
  async function review(set: PolicySet, ctx: RunContext): Promise<RunResult> {
    const { namespace, name } = keyOf(set)
    const { uid } = set.metadata
    const on = { apiVersion: set.apiVersion, kind: set.kind, metadata: { namespace, name, uid, resourceVersion: '' } }
    const members = new Map<string, Member>()
    let notices = 0
    for (const member of set.spec.policies ?? []) {
      const policy = /^[a-z\d][-a-z\d.]*$/.test(member)
        ? await ctx.get(hub.roots, { namespace, name: member })
        : undefined
      members.set(member, policy)
      if (policy || ++notices > MOST_NOTICES) continue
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

  /** A stub does not show its status, so what was written is remembered. */
  const told = new Map<string, string>()
  hub.sets.on(({ type, object }) => (type === 'delete' || !isStub(object)) && told.delete(object.metadata.uid))

  async function reviewOrRefuse(set: CachedSet, ctx: RunContext): Promise<RunResult> {
    try {
      const loaded = await whole(set, ctx.signal)
      told.delete(set.metadata.uid)
      return await review(loaded, ctx)
    } catch (error) {
      const statusMessage = `The set has no status: ${refusalIn(error).message}`
      if (statusMessage !== (isStub(set) ? told.get(set.metadata.uid) : set.status?.statusMessage)) {
        await writeStatus(ctx, PolicySet, keyOf(set), { statusMessage })
        if (isStub(set)) told.set(set.metadata.uid, statusMessage)
      }
      return { requeueAfterMs: REFUSED_RETRY_MS }
    }
  }

  manager.controller(hub.sets, reviewOrRefuse, { name: 'policy-set', concurrency })
}
