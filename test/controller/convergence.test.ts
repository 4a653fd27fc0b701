import fc from 'fast-check'
import { type Clock, type KubeObject, systemClock } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { type FaultProxy, eventually } from 'kube-deputy/testing'
import { expect, test } from 'vitest'
import { pause, rule, useCluster } from '../support/cluster.js'

const world = useCluster()
// Back-offs pass twenty times faster.
const clock: Clock = { ...systemClock, after: (ms, callback) => systemClock.after(ms / 20, callback) }
const NAMES = Array.from({ length: 20 }, (_, at) => `n${at}`)
const FAULTS: ((proxy: FaultProxy) => unknown)[] = [
  (proxy) => proxy.disconnect(),
  (proxy) => proxy.endWatches(),
  (proxy) => proxy.expire().undo(),
  (proxy) => proxy.expire({ as: 'status', times: 3 }),
  (proxy) => proxy.throttle({ times: 3 }),
  (proxy) => proxy.fail(503, { times: 3 }),
  (proxy) => proxy.reset({ stage: 'response', match: { verb: 'patch' }, times: 1 }),
  (proxy) => proxy.delay(80, { stage: 'events', times: 5 }),
  (proxy) => proxy.delay(80, { stage: 'response', times: 5 }),
  (proxy) => proxy.blackHole({ existingOnly: true }),
]
const step = fc.record({
  action: fc.constantFrom('write', 'write', 'delete', 'recreate', 'drift', 'deleteCopy', 'fault'),
  name: fc.constantFrom(...NAMES.slice(0, 6)),
  value: fc.nat(FAULTS.length * 10 - 1),
})
const versions = (objects: KubeObject[]) =>
  objects.map(({ metadata }) => `${metadata.name} ${metadata.uid} ${metadata.resourceVersion}`).sort()

// Twenty objects hold forty names, which go through a stand-in; six hold twelve, which are watched one by one.
test.each([6, 20])(
  'random writes and faults end with cache and results equal to the server (%i objects)',
  async (count) => {
    const run = async (steps: { action: string; name: string; value: number }[]) => {
      const namespace = await world.cluster.createNamespace()
      const account = await world.cluster.createAccount({
        namespace,
        name: 'controller',
        rules: [rule(['configmaps', 'secrets'], ['*'])],
      })
      const { client, proxy } = await world.proxied(account.kubeconfig, {
        clock,
        pingAfterMs: 100,
        pingTimeoutMs: 1000,
      })
      const manager = world.manager({ client, clock, namespaces: [namespace] })
      const { admin } = world
      const names = NAMES.slice(0, count)
      const secret = (name: string, v: unknown) =>
        admin.apply(Secret, { metadata: { namespace, name, labels: { source: '' } }, stringData: { v: String(v) } })
      const sources = manager.cache.informer(Secret, { labels: 'source', transform: () => ({}) })
      manager.controller(
        ConfigMap,
        async ({ metadata: { name } }, ctx) => {
          const source = await ctx.get(Secret, { namespace, name })
          const total = (await ctx.list(Secret, { labels: 'source' })).length
          const labels = { uid: source?.metadata.uid ?? 'none', total: `${total}` }
          await ctx.apply(Secret, {
            metadata: { namespace, name: `${name}-copy`, labels },
            data: { v: source?.data?.v ?? 'AA==' },
          })
        },
        { concurrency: 4 },
      )
      await Promise.all(names.map((name) => world.put(namespace, name)))
      await manager.start()

      for (const { action, name, value } of steps) {
        const copy = { namespace, name: `${name}-copy` }
        if (action === 'delete' || action === 'recreate') await admin.delete(Secret, { namespace, name })
        if (action === 'write' || action === 'recreate') await secret(name, value)
        if (action === 'drift') await admin.patch(Secret, copy, { stringData: { v: 'drift' } }).catch(() => {})
        if (action === 'deleteCopy') await admin.delete(Secret, copy)
        if (action === 'fault') FAULTS[value % FAULTS.length]?.(proxy)
        await pause(value % 20)
      }
      proxy.clear()

      const truth = await admin.list(Secret, { namespace, labels: 'source' })
      const wanted = names.toSorted().map((name) => {
        const source = truth.find(({ metadata }) => metadata.name === name)
        return [
          `${name}-copy`,
          source?.data?.v ?? 'AA==',
          { uid: source?.metadata.uid ?? 'none', total: `${truth.length}` },
        ]
      })
      await eventually(async () => {
        const copies = await admin.list(Secret, { namespace, labels: '!source' })
        expect(copies.map(({ metadata, data }) => [metadata.name, data?.v, metadata.labels])).toEqual(wanted)
        expect(versions(await manager.cache.list(sources))).toEqual(versions(truth))
      })
      await manager.stop()
    }
    const options = { seed: Number(process.env.SEED ?? 20_261_225) + count, numRuns: 3, endOnFailure: true }
    await fc.assert(fc.asyncProperty(fc.array(step, { minLength: 50, maxLength: 70 }), run), options)
  },
  180_000,
)
