import {
  CacheLimitError,
  type Controller,
  jsonEqual,
  type Manager,
  type RunContext,
  type RunResult,
  type Task,
} from '../../../index.js'
import { keyOf, replicaName, TRIGGER_ANNOTATION, type Policy } from '../api.js'
import type { Metrics } from '../metrics.js'
import { NOT_A_REPLICA } from '../ownership.js'
import { specChanged } from '../placement/read.js'
import type { Root } from '../replica.js'
import { chargeFor, RECOUNT_MS } from './charge.js'
import { removeForeignPolicy } from './cleanup.js'
import type { Hub } from './hub.js'
import { ROTATION_TRIGGER } from './keys.js'
import { planFor } from './plan.js'
import type { ReplicaInput } from './replicate.js'
import type { StateOf } from './root-state.js'
import { EVENT_REASON, type Notice, referenceTo, classify } from './shared.js'

export interface PropagateOptions {
  readonly replicate: Task<ReplicaInput>
  readonly notice: Task<Notice>
  readonly deleteStrayPolicies: boolean
  readonly stateOf: StateOf
  readonly rootStatus: Controller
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
    !jsonEqual(before.labels, now.labels) ||
    !jsonEqual({ ...before.annotations, ...ignored }, { ...now.annotations, ...ignored })
  )
}

/** Keeps one replica task for each cluster where a root belongs. Status changes never run it. */
export function addPropagation(manager: Manager, hub: Hub, options: PropagateOptions): void {
  async function propagate(policy: Policy, ctx: RunContext): Promise<RunResult> {
    const key = keyOf(policy)
    const { uid, labels, annotations } = policy.metadata
    const warn = (message: string): void => {
      const on = referenceTo({ ...key, uid })
      ctx.keep(options.notice, `namespace/${uid}`, { type: 'Warning', reason: EVENT_REASON, message, on })
    }
    const role = await classify(ctx, hub, policy)
    if (role === 'foreign') {
      const reason = await removeForeignPolicy(policy, options.deleteStrayPolicies, ctx)
      if (reason) warn(`The policy is not propagated: ${NOT_A_REPLICA}. It is kept, because ${reason}`)
      return undefined
    }
    if (role === 'overlapped') {
      warn(
        `A ManagedCluster has the name of the namespace ${key.namespace}. The policy is kept and stays a root, but ` +
          "that cluster's agent can read and apply it; rename the cluster, or move the policy",
      )
    }
    const state = options.stateOf(policy, ctx)
    const plan = await planFor(hub, policy, state, ctx)
    // Its tasks end, and so let go of the spec that they had. Its replicas stay.
    if (plan instanceof CacheLimitError) return undefined
    const name = replicaName(key)
    const missing = plan.targets.filter(({ cluster }) => !hub.replicas.peek({ namespace: cluster, name }))
    chargeFor(state, plan.size, missing.length, ctx)
    if (state.isAwaited) options.rootStatus.trigger(key)
    if (state.refusal) return undefined

    const root: Root = { ...key, uid, labels, annotations, spec: plan.spec }
    for (const { cluster, override } of plan.targets) {
      ctx.keep(options.replicate, `${name}/${cluster}`, { root, cluster, override })
    }
    return state.uncreated > 0 ? { requeueAfterMs: RECOUNT_MS } : undefined
  }

  manager.controller(hub.roots, (policy, ctx) => options.metrics.measure(policy, () => propagate(policy, ctx)), {
    name: 'root-policy-spec',
    concurrency: options.concurrency,
    rerunIf: affectsReplicas,
  })
}
