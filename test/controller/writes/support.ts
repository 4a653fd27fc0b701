import { type ControllerOptions, type ManagerOptions, type ReconcileContext, defineResource } from 'kube-deputy'
import { eventually } from 'kube-deputy/testing'
import { onTestFinished } from 'vitest'
import { z } from 'zod'
import { deferred } from '../../../src/core/signals.js'
import { rule, type useCluster } from '../../support/cluster.js'

export const group = 'example.com'
export const Site = defineResource({
  group,
  version: 'v1',
  kind: 'Site',
  spec: z.object({
    pages: z.array(z.string()).optional(),
    settings: z.record(z.string(), z.string()).optional(),
    routes: z.array(z.object({ path: z.string(), weight: z.int().default(1) })).optional(),
    size: z.int().optional(),
  }),
  status: z.object({
    id: z.string(),
    failing: z.record(z.string(), z.string()).optional(),
    count: z.int().optional(),
  }),
  conditions: true,
})
export type Site = ReturnType<typeof Site.parse>

export const WRITE = ['list', 'watch', 'create', 'patch', 'delete']
export const RULES = [
  rule(['sites', 'sites/status', 'sites/finalizers'], [...WRITE, 'update'], group),
  rule(['configmaps', 'secrets', 'services', 'events'], WRITE),
  rule(['deployments', 'statefulsets'], WRITE, 'apps'),
]

/** A namespace, and managers in it that may neither `get` nor `update`. */
export async function setUp(world: ReturnType<typeof useCluster>, rules = RULES) {
  const namespace = await world.cluster.createNamespace()
  const account = await world.cluster.createAccount({ namespace, name: 'controller', rules })
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const manager = (options: Partial<ManagerOptions> = {}) =>
    world.manager({ client, namespaces: [namespace], ...options })
  const key = (name: string) => ({ namespace, name })
  const site = (name: string, spec: Site['spec'] = {}) =>
    world.admin.apply(Site, { metadata: key(name), spec }, { force: true })
  const writes = () =>
    proxy.requests.filter(({ method, resource }) => method !== 'GET' && resource && !/events|review/.test(resource))

  /** The context of a run for the Site `owner`, which lasts until the test ends or `stop` is called. */
  async function context(options: ControllerOptions<Site> = {}) {
    const owner = (await world.admin.get(Site, key('owner'))) ?? (await site('owner'))
    const [running, started, end] = [manager(), deferred<ReconcileContext<Site>>(), deferred()]
    const filter = ({ metadata }: Site) => metadata.name === 'owner'
    running.controller(Site, (_, ctx) => (started.resolve(ctx), end.promise), { filter, ...options })
    onTestFinished(() => end.resolve())
    await running.start()
    return { ctx: await started.promise, owner, stop: () => (end.resolve(), running.stop()) }
  }

  const events = (reason: string) =>
    eventually(async () => {
      const all = await world.admin.list({ apiVersion: 'v1', kind: 'Event' }, { namespace, fields: { reason } })
      return all.length > 0 && all
    })
  return { namespace, account, client, proxy, manager, key, site, writes, context, events }
}

export function workload(metadata: object, container: object = {}, spec: object = {}, pod: object = {}): any {
  const labels = { app: 'a' }
  const containers = [{ name: 'main', image: 'image:1', ...container }]
  return {
    metadata,
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers, ...pod } },
      ...spec,
    },
  }
}
