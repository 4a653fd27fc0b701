import { isDeepStrictEqual } from 'node:util'
import type { Manager, RunContext, Task } from '../../../index.js'
import { keyOf, PolicySet, replicaName, TRIGGER_ANNOTATION, type Policy } from '../api.js'
import { canonicalSpec } from '../dependencies.js'
import type { Metrics } from '../metrics.js'
import { decidePlacement } from '../placement/decide.js'
import { PlacementReader, specChanged, unlessUnknown } from '../placement/read.js'
import type { Root } from '../replica.js'
import type { Hub } from './hub.js'
import { ROTATION_TRIGGER } from './keys.js'
import type { ReplicaInput } from './replicate.js'
import { isClusterNamespace } from './shared.js'

export interface PropagateOptions {
  readonly replicate: Task<ReplicaInput>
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
  async function propagate(policy: Policy, ctx: RunContext): Promise<void> {
    const key = keyOf(policy)
    const { uid, labels, annotations } = policy.metadata
    if (await isClusterNamespace(ctx, hub, key.namespace)) {
      ctx.log.info({}, 'deleting a policy in a cluster namespace that is not a replica')
      await ctx.delete(hub.roots, key, { uid })
      return
    }
    if (policy.spec.disabled) return

    const routes = await new PlacementReader(ctx, hub.placement, key.namespace).routes(key.name)
    const { targets } = decidePlacement(key.name, policy.spec, routes)
    const spec = await canonicalSpec(policy.spec, key.namespace, (set) =>
      unlessUnknown(ctx.get(hub.covers(set.namespace) ? hub.sets : PolicySet, set, { rerunIf: specChanged })),
    )
    const root: Root = { ...key, uid, labels, annotations, spec }
    const name = replicaName(key)
    for (const { cluster, override } of targets) {
      ctx.keep(options.replicate, `${name}/${cluster}`, { root, cluster, override })
    }
  }

  manager.controller(hub.roots, (policy, ctx) => options.metrics.measure(policy, () => propagate(policy, ctx)), {
    name: 'root-policy',
    concurrency: options.concurrency,
    rerunIf: affectsReplicas,
  })
}
