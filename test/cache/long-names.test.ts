import { createCache } from 'kube-deputy'
import { Role } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { RBAC, rule, settled, useCluster } from '../support/cluster.js'

const world = useCluster()

test('a metadata watch keeps overlong names current, and tells apart two that differ only at the end', async () => {
  const namespace = await world.cluster.createNamespace()
  const [first, second] = ['1', '2'].map((end) => ({ namespace, name: 'r'.repeat(5000) + end }))
  const put = (key, v: string) => world.admin.apply(Role, { metadata: { ...key, labels: { v } } })
  await put(first, 'listed')
  const rules = [rule(['roles'], ['list', 'watch'], RBAC)]
  const account = await world.cluster.createAccount({ namespace, name: 'reader', rules })
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const cache = createCache({ client, namespaces: [namespace] })
  onTestFinished(() => cache.stop())
  for (let at = 0; at < 25; at++) await cache.get(Role, { namespace, name: `absent-${at}` })
  const read = () => Promise.all([first, second].map(async (key) => (await cache.get(Role, key))?.metadata.labels?.v))

  expect(await read()).toEqual(['listed', undefined])
  await put(second, 'added')
  await put(first, 'changed')
  await eventually(async () => expect(await read()).toEqual(['changed', 'added']))
  await world.admin.delete(Role, first)
  await eventually(async () => expect(await read()).toEqual([undefined, 'added']))
  expect((await cache.get(Role, second))?.metadata.name).toBe(second.name)
  expect(await settled(() => proxy.openWatches)).toBe(1)
})
