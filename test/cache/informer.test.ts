import { type CacheOptions, type ConnectOptions, type Informer, createCache } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { type FaultProxy, createManualClock, eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { ScopedCache } from '../../src/cache/index.js'
import { internals } from '../../src/client/connect.js'
import { recordingLogger, rule, settled, useCluster } from '../support/cluster.js'
import { isStreaming, snapshotsThrough } from './paths.js'

const world = useCluster()

async function setUp(options: Partial<CacheOptions> = {}, connection: ConnectOptions & { http1Only?: boolean } = {}) {
  const namespace = await world.cluster.createNamespace()
  const account = await world.cluster.createAccount({
    namespace,
    name: 'reader',
    rules: [rule(['configmaps'])],
  })
  const { client, proxy } = await world.proxied(account.kubeconfig, connection)
  const logger = recordingLogger()
  const cache = createCache({ client, namespaces: [namespace], logger, ...options })
  onTestFinished(() => cache.stop())
  const lists = () => snapshotsThrough(proxy)
  const watching = () =>
    eventually(async () => {
      await cache.list(ConfigMap)
      const last = proxy.requests.at(-1)
      return last?.verb === 'watch' && last.code === 200
    })
  return { namespace, proxy, cache, logger, lists, watching }
}

function journalOf(informer: Informer<any>) {
  const journal: string[] = []
  informer.on(({ type, object }) => journal.push(`${type} ${object.metadata.name}`))
  return journal
}

/** A watch that is cut before its headers arrive is sent again unnoticed, so this cuts until one fails. */
function cutOff(proxy: FaultProxy, informer: Informer<any>) {
  return eventually(() => {
    proxy.disconnect()
    return informer.status()[0]?.error !== undefined && proxy.openWatches === 0
  })
}

const faults: [name: string, inject: (proxy: FaultProxy) => unknown, relists: boolean][] = [
  ['delay', (proxy) => proxy.delay(300, { stage: 'events' }), false],
  ['reset', (proxy) => proxy.reset(), false],
  ['clean end', (proxy) => proxy.endWatches(), false],
  ['black hole', (proxy) => proxy.blackHole({ existingOnly: true }), false],
  ['429', (proxy) => [proxy.throttle({ times: 2 }), proxy.disconnect()], false],
  ['410 event', (proxy) => proxy.expire(), true],
  ['410 status', (proxy) => [proxy.expire({ as: 'status' })], true],
]

test.each(faults)('it converges after a %s', async (name, inject, relists) => {
  const clock = createManualClock()
  const { namespace, proxy, cache, lists, watching } = await setUp({ clock }, { pingAfterMs: 300, pingTimeoutMs: 3000 })
  await Promise.all(['changed', 'deleted', 'same'].map((key) => world.put(namespace, key)))
  const informer = cache.informer(ConfigMap)
  await watching()
  const journal = journalOf(informer)
  journal.length = 0
  inject(proxy)
  await world.put(namespace, 'changed', { v: '1' })
  await world.put(namespace, 'new')
  await world.admin.delete(ConfigMap, { namespace, name: 'deleted' })
  if (name === 'reset' || relists) proxy.clear()
  await eventually(async () => {
    if (informer.status()[0]?.error) await clock.advance(400)
    expect(journal.toSorted()).toEqual(['add new', 'delete deleted', 'update changed'])
  })
  expect(lists() > 1).toBe(relists)
})

test('delete and recreate during a gap arrive as a delete and then an add, after the whole list is in place', async () => {
  const { namespace, proxy, cache, watching } = await setUp()
  await Promise.all(['a', 'z'].map((name) => world.put(namespace, name)))
  const informer = cache.informer(ConfigMap)
  await watching()
  const journal: unknown[] = []
  informer.on(({ type, object }) => journal.push([type, object.metadata.name, informer.peekAll().length]))
  const gap = proxy.hold({ stage: 'request' })
  proxy.expire().undo()
  for (const name of ['a', 'z']) await world.admin.delete(ConfigMap, { namespace, name })
  await world.put(namespace, 'a')
  gap.undo()
  await eventually(() =>
    expect(journal.slice(2)).toEqual([
      ['delete', 'a', 1],
      ['add', 'a', 1],
      ['delete', 'z', 1],
    ]),
  )
})

test('it converges after the server restarts and compacts', async () => {
  const { namespace, cache, watching } = await setUp()
  const journal = journalOf(cache.informer(ConfigMap))
  await watching()
  await world.cluster.compact()
  await world.put(namespace, 'a')
  await eventually(() => expect(journal).toEqual(['add a']), { timeoutMs: 60_000 })
})

test('a watch that ran well between blips comes back after the shortest wait each time', async () => {
  const clock = createManualClock()
  const { proxy, cache, watching } = await setUp({ clock })
  const informer = cache.informer(ConfigMap)
  await watching()
  for (let blip = 0; blip < 5; blip++) {
    await settled(() => proxy.requests.length, 50)
    await clock.advance(20_000)
    await cutOff(proxy, informer)
    await clock.advance(1600)
    await eventually(() => expect(informer.status()).toMatchObject([{ synced: true, error: undefined }]))
  }
})

test('a 410 after an outage lists at once, without another wait', async () => {
  const clock = createManualClock()
  const { proxy, cache, watching, lists } = await setUp({ clock })
  const informer = cache.informer(ConfigMap)
  await watching()
  await cutOff(proxy, informer)
  proxy.expire({ times: 1 })
  await clock.advance(1600)
  await eventually(() => expect(lists()).toBe(2))
})

test('rights that blink off between a list and its watch cost one poll', async () => {
  const clock = createManualClock()
  const { proxy, cache, watching } = await setUp({ clock })
  proxy.fail(400, { match: isStreaming })
  const blink = proxy.fail(403, { times: 1, match: ({ query }) => 'watch' in query && 'resourceVersion' in query })
  await cache.informer(ConfigMap).synced()
  await eventually(() => blink.hits === 1 && clock.pending === 1)
  await clock.advance(30_000)
  await watching()
  await eventually(() => expect(proxy.openWatches).toBe(1))
})

test('a silent watch is only renewed, until a break suggests that its version may lie in the future', async () => {
  const namespace = await world.cluster.createNamespace()
  const { client, proxy } = await world.proxied()
  proxy.fail(400, { match: isStreaming })
  // As after a restore of etcd, the first list gives a version that the server has yet to reach.
  const scan = internals(client).scan.bind(client)
  vi.spyOn(internals(client), 'scan').mockImplementationOnce(async (...args) => `${Number(await scan(...args)) + 1e6}`)
  const state = new ScopedCache({ client, logger: recordingLogger(), watchTimeoutMs: () => 1500 })
  onTestFinished(() => state.stop())
  const informer = state.informer(ConfigMap, { namespaces: [namespace] })
  await informer.synced()
  await world.put(namespace, 'unseen')
  const verbs = () => proxy.requests.filter(({ resource }) => resource).map(({ verb }) => verb)
  await eventually(() => expect(verbs().slice(-3)).toEqual(['watch', 'watch', 'watch']))
  expect([informer.peekAll(), verbs().filter((verb) => verb === 'list')]).toEqual([[], ['list']])

  await cutOff(proxy, informer)
  await eventually(() => expect(informer.peekAll().map(({ metadata }) => metadata.name)).toEqual(['unseen']))
  // The first list, the audit, and the list that it called for.
  expect(verbs().filter((verb) => verb === 'list')).toHaveLength(3)
})

test('a break costs one list of metadata, and no full list though objects change meanwhile', async () => {
  const namespace = await world.cluster.createNamespace()
  const { client, proxy } = await world.proxied()
  await Promise.all(['changed', 'same'].map((name) => world.put(namespace, name)))
  proxy.fail(400, { match: isStreaming })
  const scan = vi.spyOn(internals(client), 'scan')
  const cache = new ScopedCache({ client, logger: recordingLogger(), watchTimeoutMs: () => 1000 })
  onTestFinished(() => cache.stop())
  const informer = cache.informer(ConfigMap, { namespaces: [namespace] })
  await informer.synced()
  const audit = proxy.hold({ stage: 'request', match: ({ verb }) => verb === 'list' })
  await cutOff(proxy, informer)
  await eventually(() => audit.hits === 1)
  for (const name of ['changed', 'new']) await world.put(namespace, name, { v: '1' })
  audit.undo()
  await eventually(() => expect(informer.peekAll().filter(({ data }) => data)).toHaveLength(2))
  expect(scan.mock.calls.map(([, { metadataOnly }]) => metadataOnly)).toEqual([undefined, true])
})

test('objects are frozen, lack managedFields, and share what is equal', async () => {
  const { namespace, cache } = await setUp()
  for (const name of ['a', 'b']) await world.put(namespace, name, { same: 'data' }, { name })
  const [a, b] = await cache.list(cache.informer(ConfigMap))
  expect(a?.metadata.managedFields).toBeUndefined()
  expect(() => Object.assign(a!.metadata.labels!, { x: '' })).toThrow(TypeError)
  expect(a?.data).toBe(b?.data)
  await world.put(namespace, 'a', { other: 'data' }, { name: 'a' })
  await eventually(async () => (await cache.get(ConfigMap, a!.metadata)) !== a)
  expect((await cache.get(ConfigMap, a!.metadata))?.metadata.labels).toBe(a?.metadata.labels)
  const [kept] = await cache.list(cache.informer(ConfigMap, { keepManagedFields: true }))
  expect(kept?.metadata.managedFields).toHaveLength(1)
})

test('transforms and indexes; a plain read is never given a transformed object', async () => {
  const { namespace, cache } = await setUp()
  const slim = cache.informer(ConfigMap, {
    transform: ({ data }) => ({ tags: data?.tags?.split(',') }),
    indexes: { tag: ({ tags }) => tags },
  })
  const tagged = async (tag: string) =>
    (await cache.list(slim, { index: { tag } })).map(({ metadata }) => metadata.name)
  await world.put(namespace, 'a', { tags: 'x,y,y' })
  await world.put(namespace, 'b', { tags: 'y' })
  await eventually(async () => expect([await tagged('x'), await tagged('y')]).toEqual([['a'], ['a', 'b']]))
  const { uid, resourceVersion } = (await world.put(namespace, 'a', { tags: 'z' })).metadata
  await eventually(async () => expect([await tagged('x'), await tagged('y')]).toEqual([[], ['b']]))
  const key = { namespace, name: 'a' }
  expect(await cache.get(slim, key)).toEqual({ ...ConfigMap, metadata: { ...key, uid, resourceVersion }, tags: ['z'] })
  expect((await cache.get(ConfigMap, key))?.data).toEqual({ tags: 'z' })
  await expect(cache.list(slim, { index: { other: 'x' } })).rejects.toThrow('there is no index "other"')
})

test('a handler, index or transform that throws harms nothing else', async () => {
  const { namespace, cache, logger } = await setUp()
  const fail = (): never => {
    throw new Error('boom')
  }
  const informer = cache.informer(ConfigMap, {
    transform: (object) => (object.metadata.name === 'bad' ? fail() : object),
    indexes: { broken: fail },
  })
  informer.on(fail)
  informer.on(async () => fail())
  const journal = journalOf(informer)
  for (const name of ['a', 'bad', 'c']) await world.put(namespace, name)
  await eventually(() => expect(journal).toEqual(['add a', 'add c']))
  expect(new Set(logger.lines.map(({ message }) => message)).size).toBe(3)
})

test('a slow direct read never moves the cache backwards, nor does a late watch undo a fast one', async () => {
  const { namespace, proxy, cache, watching } = await setUp()
  const key = { namespace, name: 'a' }
  await world.put(namespace, 'a', { v: '1' })
  const informer = cache.informer(ConfigMap)
  await watching()
  const slow = proxy.hold({ match: { verb: 'get' } })
  const reading = informer.refresh(key)
  await eventually(() => slow.hits === 1)
  await settled(() => 0, 200)
  await world.admin.delete(ConfigMap, key)
  await eventually(() => informer.peek(key) === undefined)
  slow.undo()
  await reading
  expect(informer.peek(key)).toBeUndefined()

  const values: unknown[] = []
  informer.on(({ object }) => values.push(object.data?.v))
  const late = proxy.hold({ stage: 'events' })
  for (const v of ['2', '3']) await world.put(namespace, 'a', { v })
  await informer.refresh(key)
  await world.put(namespace, 'a', { v: '4' })
  late.undo()
  await eventually(() => expect(values).toEqual(['3', '4']))
})

test('a narrowed watch closes when it falls idle, and a stop leaves nothing', async () => {
  const clock = createManualClock()
  const { namespace, proxy, cache } = await setUp({ clock, idleMs: 1000 })
  const read = (name: string) => cache.get(ConfigMap, { namespace, name })
  await Promise.all([read('idle'), read('busy'), cache.list(ConfigMap, { labels: 'idle' })])
  await eventually(() => expect(proxy.openWatches).toBe(3))
  for (let round = 0; round < 3; round++) await clock.advance(900).then(() => read('busy'))
  await eventually(() => expect(proxy.openWatches).toBe(1))
  cache.stop()
  await eventually(() => expect([proxy.openWatches, clock.pending]).toEqual([0, 0]))
  await expect(read('busy')).rejects.toThrow('the cache is stopped')
})
