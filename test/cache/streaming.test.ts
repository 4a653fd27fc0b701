import { type CacheOptions, createCache } from 'kube-deputy'
import { ConfigMap, Event } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { recordingLogger, rule, useCluster } from '../support/cluster.js'
import { isStreaming } from './paths.js'

// Before 1.32 the server streams lists only if it is told to.
const world = useCluster({ apiServerFlags: ['--feature-gates=WatchList=true'] })

async function setUp(options: Partial<CacheOptions> = {}) {
  const namespace = await world.cluster.createNamespace()
  const rules = [rule(['configmaps', 'events'])]
  const account = await world.cluster.createAccount({ namespace, name: 'reader', rules })
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const cache = createCache({ client, namespaces: [namespace], logger: recordingLogger(), ...options })
  onTestFinished(() => cache.stop())
  return { namespace, proxy, cache }
}

test('a streaming list is used where the server has it, and a refusal is remembered', async () => {
  const clock = createManualClock()
  const { namespace, proxy, cache } = await setUp({ clock })
  const lists = () => proxy.requests.filter(({ verb }) => verb === 'list').length
  const record = (name: string) =>
    world.admin.create(Event, { metadata: { namespace, name }, involvedObject: { namespace } })
  await record('before')
  // Events bypass the watch cache, so they stream even with an old etcd.
  const journal: string[] = []
  cache.informer(Event).on(({ type, object }) => journal.push(`${type} ${object.metadata.name}`))
  await eventually(() => expect(journal).toEqual(['add before']))
  await record('after')
  await eventually(() => expect(journal).toEqual(['add before', 'add after']))
  expect(lists()).toBe(0)

  const refusal = proxy.fail(422, { match: isStreaming })
  for (const name of ['a', 'b']) await cache.get(ConfigMap, { namespace, name })
  expect([refusal.hits, lists()]).toEqual([1, 2])
  await clock.advance(600_000)
  await cache.get(ConfigMap, { namespace, name: 'c' })
  expect(refusal.hits).toBe(2)
})

test.each([500, 503, 504])('a passing %d costs one streaming list, and not the later ones', async (code) => {
  const { namespace, proxy, cache } = await setUp()
  proxy.fail(code, { times: 1, match: isStreaming })
  for (const name of ['a', 'b']) await cache.get(Event, { namespace, name })
  expect(proxy.requests.filter(({ verb }) => verb === 'list').map(({ name }) => name)).toEqual(['a'])
})

test('a streaming list that never ends its snapshot gives way to a list', async () => {
  const clock = createManualClock()
  const { namespace, proxy, cache } = await setUp({ clock })
  const lists = () => proxy.requests.filter(({ verb }) => verb === 'list').length
  proxy.hold({ stage: 'events', match: isStreaming })
  const listing = cache.list(Event, { namespace })
  await eventually(async () => (await clock.advance(2000), lists() === 1))
  expect(await listing).toEqual([])
})
