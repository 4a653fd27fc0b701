import { isDeepStrictEqual } from 'node:util'
import type { Manager, RunContext, RunResult, Task } from '../../../index.js'
import { orStub, REFUSED_RETRY_MS, RefusedError } from '../../shared/tenant-objects.js'
import { keyOf, replicaName, TRIGGER_ANNOTATION, type Policy } from '../api.js'
import type { Metrics } from '../metrics.js'
import { NOT_A_REPLICA } from '../ownership.js'
import { specChanged } from '../placement/read.js'
import type { Root } from '../replica.js'
import { removeStray } from './cleanup.js'
import type { CachedPolicy, Hub } from './hub.js'
import { ROTATION_TRIGGER } from './keys.js'
import type { Planner } from './plan.js'
import type { ReplicaInput } from './replicate.js'
import { EVENT_REASON, type Notice, referenceTo, standingOf } from './shared.js'

export interface PropagateOptions {
  readonly replicate: Task<ReplicaInput>
  readonly notice: Task<Notice>
  readonly deletesStrays: boolean
  readonly plan: Planner
  readonly metrics: Metrics
  readonly concurrency: number
}

function affectsReplicas(previous: Policy, current: Policy): boolean {
  const [before, now] = [previous.metadata, current.metadata]
  // A replica holds its cluster's key, so one cluster's rotation need not render all the others again.
  const rotated = now.annotations?.[TRIGGER_ANNOTATION]?.startsWith(ROTATION_TRIGGER)
  const ignored = rotated ? { [TRIGGER_ANNOTATION]: '' } : {}
  return (
    specChanged(previous, current) ||
    !isDeepStrictEqual(before.labels, now.labels) ||
    !isDeepStrictEqual({ ...before.annotations, ...ignored }, { ...now.annotations, ...ignored })
  )
}

/** Keeps one replica task for each cluster where a root belongs. Status changes never run it. */
export function addPropagation(manager: Manager, hub: Hub, options: PropagateOptions): void {
  async function propagate(cached: CachedPolicy, ctx: RunContext): Promise<RunResult> {
    const key = keyOf(cached)
    const { uid } = cached.metadata
    const warn = (message: string): void => {
      const on = referenceTo({ ...key, uid })
      ctx.keep(options.notice, `namespace/${uid}`, { type: 'Warning', reason: EVENT_REASON, message, on })
    }
    const standing = await standingOf(ctx, hub, cached)
    if (standing === 'stray') {
      const reason = await removeStray(cached, options.deletesStrays, ctx)
      if (reason) warn(`The policy is not propagated: ${NOT_A_REPLICA}. It is kept, because ${reason}`)
      return undefined
    }
    if (standing === 'overlapped') {
      warn(
        `A ManagedCluster has the name of the namespace ${key.namespace}. The policy is kept and stays a root, but ` +
          "that cluster's agent can read and apply it; rename the cluster, or move the policy",
      )
    }
    const plan = await options.plan(cached, ctx)
    // Its tasks end, and so let go of the spec that they had. Its replicas stay.
    if (plan instanceof RefusedError) return { requeueAfterMs: REFUSED_RETRY_MS }

    const { policy, spec, targets } = plan
    const { labels, annotations } = policy.metadata
    const root: Root = { ...key, uid, labels, annotations, spec }
    const name = replicaName(key)
    for (const { cluster, override } of targets) {
      ctx.keep(options.replicate, `${name}/${cluster}`, { root, cluster, override })
    }
  }

  manager.controller(hub.roots, (policy, ctx) => options.metrics.measure(policy, () => propagate(policy, ctx)), {
    name: 'root-policy',
    concurrency: options.concurrency,
    rerunIf: orStub(affectsReplicas),
  })
}
