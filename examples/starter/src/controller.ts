import { createManager, type Manager, type ManagerOptions, type ReconcileContext } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { Bundle } from './bundle.js'

export const NAME = 'starter'

/** It runs again whenever something that it read or applied changes, and when its account or its rights do. */
export async function merge(bundle: Bundle, ctx: ReconcileContext<Bundle>): Promise<void> {
  const { metadata, spec } = bundle
  const tenant = ctx.as(spec.serviceAccountName)
  const data: Record<string, string> = {}
  for (const source of spec.sources) Object.assign(data, (await tenant.get(ConfigMap, source))?.data)
  const { namespace, name } = metadata
  await tenant.apply(ConfigMap, { metadata: { namespace, name }, data }, { owner: bundle })
  await ctx.patchStatus({ keys: Object.keys(data).length })
}

export function addControllers(manager: Manager): void {
  // A failure sets the Ready condition to False with its cause, and leaves the rest of the status as it is.
  manager.controller(Bundle, merge, { reportErrors: 'Ready' })
}

export function createController(options: Omit<ManagerOptions, 'name'> = {}): Manager {
  const manager = createManager({ ...options, name: NAME })
  addControllers(manager)
  return manager
}
