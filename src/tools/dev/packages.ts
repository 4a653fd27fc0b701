import { createManager } from '../../index.js'
import { ConfigMap, ServiceAccount } from '../../kinds/index.js'
import {
  Package,
  PackageInstall,
  PackageRepository,
  addPackages,
  crds,
  createAddressCheck,
} from '../../services/packages/index.js'
import type { Demo, DemoContext } from './demo.js'
import { serveBundle } from './registry.js'

const namespace = 'retail'
const shop = { namespace, name: 'shop' }
const banner = { namespace, name: 'shop-banner' }
const installer = { namespace, name: 'installer' }

const served = new WeakSet<DemoContext['client']>()

/** Another demo needs the service too, and a cluster must have only one. */
export async function startPackages(ctx: DemoContext): Promise<void> {
  const { client } = ctx
  if (served.has(client)) return
  served.add(client)
  await ctx.apply(crds)
  const manager = createManager({ name: 'deputy-packages', client, logger: ctx.log })
  addPackages(manager, { checkAddress: createAddressCheck({ allow: ['127.0.0.1'] }) })
  ctx.onStop(() => manager.stop())
  await manager.start()
}

export const demo: Demo = {
  name: 'packages',
  summary: 'installs packages as a service account, from a registry too, and upgrades after that account is recreated',
  suggestions: ['get pkgr,packages,pkgi,apps -n retail', 'delete configmap shop -n retail'],
  async run(ctx) {
    const { client } = ctx
    await startPackages(ctx)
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
    await installBundle(ctx)
  },
}

async function installBundle(ctx: DemoContext): Promise<void> {
  const registry = await serveBundle(ctx.example('packages-bundle'), 'catalog', '1.0.0')
  ctx.onStop(() => registry.stop())
  const [refName, version] = ['catalog.example.com', '1.0.0']
  const app = {
    fetch: [{ imgpkgBundle: { image: registry.image } }],
    template: [{ ytt: { paths: ['config'] } }, { kbld: { paths: ['-', '.imgpkg/images.yml'] } }],
    deploy: [{ kapp: {} }],
  }
  const spec = { refName, version, template: { spec: app } }
  const paths = {
    'packages/catalog.yml': JSON.stringify({ ...Package, metadata: { name: `${refName}.${version}` }, spec }),
  }
  const metadata = { namespace, name: 'catalog' }
  const packageRef = { refName, versionSelection: { constraints: version } }
  await ctx.apply([
    { ...PackageRepository, metadata: { namespace, name: 'store' }, spec: { fetch: { inline: { paths } } } },
    { ...PackageInstall, metadata, spec: { serviceAccountName: installer.name, packageRef } },
  ])
  await ctx.check("a bundle's image, pinned by its lock", 'registry.example.com/catalog@sha256:11111111', async () => {
    return (await ctx.client.get(ConfigMap, metadata))?.data?.image?.slice(0, -56)
  })
}
