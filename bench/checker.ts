import assert from 'node:assert/strict'
import { defineResource } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { checkController } from 'kube-deputy/testing'
import { z } from 'zod'
import type { Scenario } from './harness/types.js'

const Site = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  spec: z.object({ text: z.string() }),
  status: z.object({ ready: z.boolean() }),
})

/** Five writes: the finalizer, two children, the status, and the finalizer's removal. */
export const scenario: Scenario = async (bench) => {
  const cluster = await bench.startCluster()
  await cluster.install(Site)

  async function check(): Promise<{ seconds: number; schedules: number }> {
    const outside = new Set<string>()
    const startedAt = performance.now()
    const { schedules, failures, leftOut } = await checkController({
      cluster,
      setUp: (manager) =>
        manager.controller(
          Site,
          async (site, ctx) => {
            const { namespace, name } = site.metadata
            outside.add(namespace)
            await ctx.apply(ConfigMap, { metadata: { namespace, name }, data: site.spec }, { owner: site })
            await ctx.ensure(Secret, { namespace, name }, () => ({ stringData: { key: crypto.randomUUID() } }), {
              owner: site,
            })
            await ctx.patchStatus({ ready: true })
          },
          {
            finalizer: {
              name: 'example.com/site',
              cleanup: ({ metadata }) => void outside.delete(metadata.namespace),
            },
          },
        ),
      steps: [
        (client, namespace) => client.create(Site, { metadata: { namespace, name: 'a' }, spec: { text: 'hello' } }),
        (client, namespace) => client.delete(Site, { namespace, name: 'a' }),
      ],
      snapshot: (namespace) => outside.has(namespace),
      onProgress() {},
    })
    assert.deepEqual([failures, leftOut], [[], []])
    return { seconds: (performance.now() - startedAt) / 1000, schedules }
  }

  const { ours } = await bench.interleave({ ours: check })
  return [
    {
      title: 'Time to check a controller with five writes',
      unit: 's',
      ours: ours.map(({ seconds }) => seconds),
      target: { atMost: 60 },
    },
    { title: 'Schedules in that check', unit: 'count', ours: ours.map(({ schedules }) => schedules) },
  ]
}
