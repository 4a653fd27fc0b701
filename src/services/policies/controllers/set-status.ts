import { CacheLimitError, type Manager, type ReconcileContext, type RunResult, type Task } from '../../../index.js'
import { keyOf, type PolicySet } from '../api.js'
import { PlacementReader } from '../placement/read.js'
import { type Member, setStatus } from '../status/set.js'
import type { Hub } from './hub.js'
import { assertAdmitted, readRoot, replaceStatus, statusCooldown, type Notice } from './shared.js'

/** The status names them all. */
const MOST_NOTICES = 25

function reportRefusal(set: PolicySet, ctx: ReconcileContext<PolicySet>, { message }: Error): Promise<boolean> {
  return replaceStatus(ctx, set, { statusMessage: `The set has no status: ${message}` })
}

export function addSetStatus(manager: Manager, hub: Hub, notice: Task<Notice>, concurrency: number): void {
  async function review(set: PolicySet, ctx: ReconcileContext<PolicySet>): Promise<RunResult> {
    await assertAdmitted(hub.sets, set, ctx)
    const { namespace, name } = keyOf(set)
    const { uid } = set.metadata
    const on = { apiVersion: set.apiVersion, kind: set.kind, metadata: { namespace, name, uid, resourceVersion: '' } }
    const members = new Map<string, Member>()
    let notices = 0
    for (const member of set.spec.policies ?? []) {
      const policy = /^[a-z\d][-a-z\d.]*$/.test(member)
        ? await readRoot(ctx, hub, { namespace, name: member })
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

    if (await replaceStatus(ctx, set, setStatus(set, members, clusters))) {
      const message = `Status successfully updated for policySet ${name} in namespace ${namespace}`
      ctx.event({ reason: 'PolicySetStatusUpdate', message }, on)
    }
    return statusCooldown(clusters.size)
  }

  async function reviewOrRefuse(set: PolicySet, ctx: ReconcileContext<PolicySet>): Promise<RunResult> {
    try {
      return await review(set, ctx)
    } catch (error) {
      if (!(error instanceof CacheLimitError)) throw error
      await reportRefusal(set, ctx, error)
    }
  }

  manager.controller(hub.sets, reviewOrRefuse, { name: 'policy-set', concurrency, onRefused: reportRefusal })
}
