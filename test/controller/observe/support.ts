import type { ControllerOptions, ManagerOptions, Reconcile } from 'kube-deputy'
import { settled } from 'kube-deputy/testing'
import { rule, type useCluster } from '../../support/cluster.js'
import { RULES, Site, setUp } from '../writes/support.js'

export { Site }

export const ACTING = [rule(['serviceaccounts'], ['list', 'watch']), rule(['serviceaccounts/token'], ['create'])]

/** A started manager with one controller of Sites, and the Site `a`. */
export async function running(
  world: ReturnType<typeof useCluster>,
  reconcile: Reconcile<Site>,
  {
    rules = RULES,
    manager: managerOptions,
    ...options
  }: ControllerOptions<Site> & { rules?: typeof RULES; manager?: Partial<ManagerOptions> } = {},
) {
  const scene = await setUp(world, [...rules, ...ACTING])
  const manager = scene.manager(managerOptions)
  const controller = manager.controller(Site, reconcile, options)
  await scene.site('a')
  await manager.start()
  const inspect = (name = 'a') => manager.inspect(Site, scene.key(name))
  return {
    ...scene,
    manager,
    controller,
    inspect,
    warnings: (type: string) => manager.lines.filter(({ warning }) => warning === type),
    /** The causes of the last run, once a change has taken effect. */
    async causesAfter(change: () => unknown) {
      await settled(manager)
      await change()
      await settled(manager)
      return inspect().runs[0]?.causes
    },
  }
}
