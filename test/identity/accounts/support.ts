import { type ManagerOptions, defineResource } from 'kube-deputy'
import { ConfigMap, ServiceAccount } from 'kube-deputy/kinds'
import { beforeAll } from 'vitest'
import { z } from 'zod'
import { RBAC, rule, useCluster } from '../../support/cluster.js'

export const Reading = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Reading',
  spec: z.object({ account: z.string() }),
})
export const WATCH_ACCOUNTS = rule(['serviceaccounts'], ['list', 'watch'])
export const MINT = rule(['serviceaccounts/token'], ['create'])
export const WATCH_RBAC = rule(
  ['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'],
  ['list', 'watch'],
  RBAC,
)

export function useTenants() {
  const world = useCluster({ audit: true })
  beforeAll(() => world.cluster.install(Reading))

  /** A manager that cannot read ConfigMaps itself, in a namespace with one called `data`. */
  async function setUp({
    rules = [WATCH_ACCOUNTS, MINT],
    clusterRules = [WATCH_RBAC],
    ...options
  }: Partial<ManagerOptions> & Record<string, any> = {}) {
    const namespace = await world.cluster.createNamespace()
    const own = [rule(['readings'], ['list', 'watch'], 'example.com'), ...rules]
    const controller = await world.cluster.createAccount({ namespace, name: 'controller', rules: own, clusterRules })
    const { client, proxy } = await world.proxied(controller.kubeconfig)
    const manager = world.manager({ client, namespaces: [namespace], ...options })
    const data = { namespace, name: 'data' }
    await world.put(namespace, 'data', { v: '1' })
    const seen = new Map<string, unknown>()
    return {
      namespace,
      controller,
      client,
      proxy,
      manager,
      data,
      /** By Reading: the value read, or the status code or name of the error. */
      seen,
      account: (name = 'tenant') => ({ namespace, name }),
      create: (name = 'tenant') => world.admin.create(ServiceAccount, { metadata: { namespace, name } }),
      remove: (name = 'tenant') => world.admin.delete(ServiceAccount, { namespace, name }),
      reading: (name: string, account = 'tenant') =>
        world.admin.create(Reading, { metadata: { namespace, name }, spec: { account } }),
      mints: () => proxy.requests.filter(({ subresource }) => subresource === 'token').length,
      async startReader() {
        manager.controller(
          Reading,
          async ({ metadata, spec }, ctx) => {
            try {
              seen.set(metadata.name, (await ctx.as(spec.account).get(ConfigMap, data))?.data?.v)
            } catch (error: any) {
              seen.set(metadata.name, error.code ?? error.name)
              throw error
            }
          },
          { concurrency: 8 },
        )
        await manager.start()
      },
    }
  }
  return { world, setUp }
}
