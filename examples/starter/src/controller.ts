import { createManager, type Manager, type ManagerOptions, type ReconcileContext } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { Bundle } from './bundle.js'

export const NAME = 'starter'

/** It runs again whenever something that it read or applied changes, and when its account or its rights do. */
async function merge(bundle: Bundle, ctx: ReconcileContext<Bundle>): Promise<number> {
  const { metadata, spec } = bundle
  const tenant = ctx.as(spec.serviceAccountName)
  const data: Record<string, string> = {}
  for (const source of spec.sources) Object.assign(data, (await tenant.get(ConfigMap, source))?.data)
  const { namespace, name } = metadata
  await tenant.apply(ConfigMap, { metadata: { namespace, name }, data }, { owner: bundle })
  return Object.keys(data).length
}

export function createController(options: Omit<ManagerOptions, 'name'> = {}): Manager {
  const manager = createManager({ ...options, name: NAME })
  manager.controller(Bundle, async (bundle, ctx) => {
    try {
      const keys = await merge(bundle, ctx)
      await ctx.applyStatus({ keys, conditions: [ctx.condition({ type: 'Ready', status: 'True', reason: 'Merged' })] })
    } catch (error) {
      const failed = { reason: 'Failed', message: String(error) }
      await ctx.applyStatus({ conditions: [ctx.condition({ type: 'Ready', status: 'False', ...failed })] })
      ctx.event({ type: 'Warning', ...failed })
      throw error
    }
  })
  return manager
}
