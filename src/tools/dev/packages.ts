import { createManager } from '../../index.js'
import { ConfigMap, ServiceAccount } from '../../kinds/index.js'
import { PackageInstall, addPackages, crds } from '../../services/packages/index.js'
import type { Demo } from './demo.js'

const namespace = 'retail'
const shop = { namespace, name: 'shop' }
const banner = { namespace, name: 'shop-banner' }
const installer = { namespace, name: 'installer' }

export const demo: Demo = {
  name: 'packages',
  summary: 'installs a package as a service account, and upgrades it after that account is recreated',
  suggestions: ['get packageinstalls,apps -n retail', 'delete configmap shop -n retail'],
  async run(ctx) {
    const { client } = ctx
    await ctx.apply(crds)
    const manager = createManager({ name: 'deputy-packages', client, logger: ctx.log })
    addPackages(manager)
    ctx.onStop(() => manager.stop())
    await manager.start()
    await ctx.applyExample('packages')

    const state = async (): Promise<string> => {
      const { status } = (await client.get(PackageInstall, shop)) ?? {}
      return `${status?.version}: ${status?.friendlyDescription}`
    }
    await ctx.check('install shop', '1.0.0: Reconcile succeeded', state)

    await client.patch(ConfigMap, shop, { data: { release: 'edited by hand' } })
    await ctx.check('its ConfigMap, after an edit', 'release 1.0.0', async () => {
      return `release ${(await client.get(ConfigMap, shop))?.data?.release}`
    })

    await client.delete(ServiceAccount, installer)
    await client.create(ServiceAccount, { metadata: installer })
    await client.patch(PackageInstall, shop, { spec: { packageRef: { versionSelection: { constraints: '1.x' } } } })
    await ctx.check('upgrade, as the recreated account', '1.1.0: Reconcile succeeded', state)
    await ctx.check('what 1.1.0 dropped', 'pruned', async () =>
      (await client.get(ConfigMap, banner)) ? 'kept' : 'pruned',
    )
  },
}
