import type { RunContext } from '../../../index.js'
import { Quota } from '../../shared/quota.js'
import { RefusedError, whole } from '../../shared/tenant-objects.js'
import { keyOf, type Policy, PolicySet, type PolicyKey, type PolicySpec } from '../api.js'
import { canonicalSpec } from '../dependencies.js'
import { decidePlacement, type PlacementResult } from '../placement/decide.js'
import { PlacementReader, specChanged } from '../placement/read.js'
import { unlessUninstalled } from '../served.js'
import type { CachedPolicy, Hub } from './hub.js'
import type { Withdrawals } from './withdrawals.js'

/** Where a root belongs, and the spec that goes there. */
export interface Plan extends PlacementResult {
  readonly policy: Policy
  readonly spec: PolicySpec
}

/** Resolves to the error if the root, or anything that decides its replicas, is past a limit. */
export type Planner = (root: CachedPolicy, ctx: RunContext) => Promise<Plan | RefusedError>

/** So many dependencies or routes take about as much memory as one replica. */
const ENTRIES_PER_REPLICA = 10

function dependenciesIn({ dependencies = [], 'policy-templates': templates = [] }: PolicySpec): number {
  return templates.reduce((sum, { extraDependencies = [] }) => sum + extraDependencies.length, dependencies.length)
}

export function createPlanner(hub: Hub, maxReplicas: number, withdrawals: Withdrawals): Planner {
  const replicas = new Quota(maxReplicas)
  hub.roots.on(({ type, object }) => type === 'delete' && replicas.release(object.metadata.uid))

  async function readSet(key: PolicyKey, ctx: RunContext): Promise<PolicySet | undefined> {
    const kind = hub.covers(key.namespace) ? hub.sets : PolicySet
    const set = await unlessUninstalled(ctx.get(kind, key, { rerunIf: specChanged }), ctx, kind, key.namespace)
    return set && whole(set, ctx.signal)
  }

  async function plan(root: CachedPolicy, ctx: RunContext): Promise<Plan> {
    const policy = await whole(root, ctx.signal)
    const { namespace, name } = keyOf(policy)
    const routes = await new PlacementReader(ctx, hub.placement, namespace).routes(name)
    const placed = decidePlacement(name, policy.spec, routes)
    withdrawals.placed(policy.metadata.uid, placed.targets)
    // A root that goes nowhere can be withdrawn whatever its dependencies are.
    const goesOut = placed.targets.length > 0
    const spec = goesOut ? await canonicalSpec(policy.spec, namespace, (set) => readSet(set, ctx)) : policy.spec
    const entries = goesOut ? routes.length + dependenciesIn(spec) : 0
    const excess = replicas.take(policy.metadata, placed.targets.length + Math.floor(entries / ENTRIES_PER_REPLICA))
    // It may have gone while this ran.
    if (hub.roots.peek({ namespace, name })?.metadata.uid !== policy.metadata.uid) replicas.release(policy.metadata.uid)
    if (!excess) return { ...placed, policy, spec }
    throw new RefusedError(
      `the policies of ${excess.scope} would have more than the limit of ${Math.floor(excess.limit)} replicas; ` +
        "place fewer, or raise the controller's memory limit",
    )
  }

  return (root, ctx) =>
    plan(root, ctx).catch((error: unknown) => {
      withdrawals.forget(root.metadata.uid)
      return refusalIn(error)
    })
}

/** Throws any other error again. */
export function refusalIn(error: unknown): RefusedError {
  if (error instanceof RefusedError) return error
  throw error
}
