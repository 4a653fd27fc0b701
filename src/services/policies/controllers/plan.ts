import { CacheLimitError, type RunContext } from '../../../index.js'
import { keyOf, type Policy, PolicySet, type PolicyKey, type PolicySpec } from '../api.js'
import { canonicalSpec } from '../dependencies.js'
import { decidePlacement, type PlacementResult } from '../placement/decide.js'
import { PlacementReader, specChanged } from '../placement/read.js'
import { unlessUninstalled } from '../served.js'
import type { Hub } from './hub.js'
import type { RootState } from './root-state.js'
import { assertAdmitted } from './shared.js'

/** Where a root belongs, and the spec that goes there. */
export interface Plan extends PlacementResult {
  readonly spec: PolicySpec
  /** Its replicas, routes and dependencies, each of which takes memory. */
  readonly size: number
}

function dependenciesIn({ dependencies = [], 'policy-templates': templates = [] }: PolicySpec): number {
  return templates.reduce((sum, { extraDependencies = [] }) => sum + extraDependencies.length, dependencies.length)
}

/** Resolves to the error if the root, or anything that decides its replicas, is past a limit. */
export async function planFor(
  hub: Hub,
  policy: Policy,
  { waits }: RootState,
  ctx: RunContext,
): Promise<Plan | CacheLimitError> {
  function readSet(key: PolicyKey): Promise<PolicySet | undefined> {
    const kind = hub.covers(key.namespace) ? hub.sets : PolicySet
    return unlessUninstalled(ctx.get(kind, key, { rerunIf: specChanged }), ctx, kind, key.namespace)
  }

  const { namespace, name } = keyOf(policy)
  try {
    await assertAdmitted(hub.roots, policy, ctx)
    const routes = await new PlacementReader(ctx, hub.placement, namespace).routes(name)
    const placed = decidePlacement(name, policy.spec, routes)
    for (const { cluster } of placed.targets) waits.delete(cluster)
    // A root that goes nowhere can be withdrawn whatever its dependencies are.
    if (placed.targets.length === 0) return { ...placed, spec: policy.spec, size: 0 }
    const spec = await canonicalSpec(policy.spec, namespace, readSet)
    return { ...placed, spec, size: placed.targets.length + routes.length + dependenciesIn(spec) }
  } catch (error) {
    waits.clear()
    if (error instanceof CacheLimitError) return error
    throw error
  }
}
