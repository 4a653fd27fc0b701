import { createCache } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { createManualClock } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { rule, settled, useCluster } from '../support/cluster.js'

const world = useCluster()
const names = (count: number) => Array.from({ length: count }, (_, at) => `n${at}`)

/** A namespace of 120 objects, and a cache whose metadata watch is running. */
async function setUp(kind) {
  const namespace = await world.cluster.createNamespace()
  const put = (name: string, v: string) => world.admin.apply(kind, { metadata: { namespace, name, labels: { v } } })
  await Promise.all(names(120).map((name) => put(name, 'first')))
  const rules = [rule(['configmaps', 'secrets'], ['list', 'watch'])]
  const { client, proxy } = await world.proxied(
    (await world.cluster.createAccount({ namespace, name: 'a', rules })).kubeconfig,
  )
  const clock = createManualClock()
  const cache = createCache({ client, clock, namespaces: [namespace] })
  onTestFinished(() => cache.stop())
  const read = async (name: string) => (await cache.get<ConfigMap>(kind, { namespace, name }))?.metadata.labels?.v
  for (const name of names(25)) await read(`absent-${name}`)
  await settled(() => proxy.requests.length)
  proxy.requests.length = 0
  /** Lists of the whole namespace, and of one name. */
  const lists = () =>
    [false, true].map((byName) => proxy.requests.filter(({ name }) => Boolean(name) === byName).length)
  return { clock, put, read, lists, proxy }
}

test('many names of a namespace cost one list, which never serves an old version and is soon forgotten', async () => {
  const { clock, put, read, lists, proxy } = await setUp(ConfigMap)
  for (const name of names(100)) expect(await read(name)).toBe('first')
  expect(lists()).toEqual([1, 3])
  await put('n100', 'second')
  await settled(() => proxy.requests.length)
  expect([await read('n100'), lists()]).toEqual(['second', [1, 4]])
  await clock.advance(20_000)
  expect([await read('n101'), lists()]).toEqual(['first', [1, 5]])
})

test('Secrets are listed only once half of them are wanted', async () => {
  const { read, lists } = await setUp(Secret)
  for (const name of names(59)) await read(name)
  expect(lists()).toEqual([0, 59])
  for (const name of names(120)) await read(name)
  expect(lists()).toEqual([1, 59])
})
