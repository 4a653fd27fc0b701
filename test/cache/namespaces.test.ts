import {
  type CacheOptions,
  ConfigError,
  NamespaceNotWatchedError,
  UnknownKindError,
  createCache,
  defineResource,
} from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition, Namespace, PriorityClass } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { recordingLogger, rule, useCluster } from '../support/cluster.js'
import { contextOf, snapshotsThrough } from './paths.js'

const world = useCluster({ audit: true })
const keysOf = (objects: { metadata: { namespace?: string; name: string } }[]) =>
  objects.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)
let serial = 0

/** Three namespaces with a ConfigMap `x` and a labelled `y` each, and an account with rights in the first two. */
async function setUp(clusterRules: ReturnType<typeof rule>[] = []) {
  const [a, b, c] = ['a', 'b', 'c'].map((letter) => `${letter}-${serial}`) as [string, string, string]
  serial++
  for (const namespace of [a, b, c]) {
    await world.cluster.createNamespace(namespace)
    await Promise.all([
      world.put(namespace, 'x', { v: '1' }),
      world.put(namespace, 'y', { v: '1' }, { pick: `${serial}` }),
    ])
  }
  const account = await world.cluster.createAccount({
    namespace: a,
    name: 'narrow',
    rules: [rule(['configmaps'], ['list', 'watch'])],
    namespaces: [a, b],
    clusterRules,
  })
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const logger = recordingLogger()
  const open = (options: Partial<CacheOptions>) => {
    const cache = createCache({ client, logger, ...options })
    onTestFinished(() => cache.stop())
    return cache
  }
  return { a, b, c, account, proxy, logger, open, labels: { pick: `${serial}` } }
}

test('with rights in just its namespaces, no request is refused', async () => {
  const { a, b, c, account, proxy, open } = await setUp([
    rule(['priorityclasses'], ['list', 'watch'], 'scheduling.k8s.io'),
  ])
  const cache = open({ namespaces: [b, a, a] })
  cache.informer(ConfigMap)
  expect(keysOf(await cache.list(ConfigMap))).toEqual([`${a}/x`, `${a}/y`, `${b}/x`, `${b}/y`])
  expect(await cache.get(ConfigMap, { namespace: a, name: 'absent' })).toBeUndefined()
  await expect(cache.get(ConfigMap, { namespace: c, name: 'x' })).rejects.toThrow(NamespaceNotWatchedError)
  await expect(cache.list(ConfigMap, { namespace: c })).rejects.toThrow(NamespaceNotWatchedError)
  await eventually(() => expect(proxy.openWatches).toBe(2))

  expect(await cache.list(cache.informer(PriorityClass))).toHaveLength(2)
  expect(await cache.get(PriorityClass, { namespace: c, name: 'system-node-critical' })).toBeDefined()
  await eventually(() => expect(proxy.openWatches).toBe(3))
  await expect(cache.informer(PriorityClass, { namespaces: [a] }).synced()).rejects.toThrow(ConfigError)
  expect(await world.refusalsOf(account.username)).toEqual([])
})

test('each setting takes the most specific value, and selectors replace each other', async () => {
  const { a, b, open, labels } = await setUp()
  const mark = (level: string) => (object: any) => ({ ...object, level })
  const cache = open({
    labels,
    transform: mark('global'),
    namespaces: { [a]: {}, [b]: { labels: '!pick', transform: mark('namespace') } },
  })
  const levels = async (kind: any) =>
    (await cache.list(kind)).map((object: any) => `${object.metadata.name} ${object.level}`)
  expect(await levels(ConfigMap)).toEqual(['y global', 'x namespace'])
  expect(await levels(cache.informer(ConfigMap))).toEqual(['y global', 'x namespace'])
  expect(await cache.get(ConfigMap, { namespace: a, name: 'x' })).toBeUndefined()
  const namespaces = { [a]: {}, [b]: { fields: { 'metadata.name': 'y' }, transform: mark('both') } }
  expect(await levels(cache.informer(ConfigMap, { labels: '', transform: mark('kind'), namespaces }))).toEqual([
    'x kind',
    'y kind',
    'y both',
  ])
})

test('an informer with a selector serves what it covers, and never passes off the rest as absent', async () => {
  const { a, open, labels, proxy } = await setUp()
  const cache = open({ namespaces: [a] })
  await cache.informer(ConfigMap, { labels }).synced()
  expect(keysOf(await cache.list(ConfigMap, { labels }))).toEqual([`${a}/y`])
  expect(await cache.get(ConfigMap, { namespace: a, name: 'y' })).toBeDefined()
  expect(snapshotsThrough(proxy)).toBe(1)
  expect(await cache.get(ConfigMap, { namespace: a, name: 'x' })).toBeDefined()
})

test('* stands for all other namespaces, without duplicates', async () => {
  const { a, b, c, open, labels } = await setUp([rule(['configmaps'], ['list', 'watch'])])
  const cache = open({ namespaces: { [a]: {}, '*': { labels } } })
  const wanted = [`${a}/x`, `${a}/y`, `${b}/y`, `${c}/y`]
  expect(keysOf(await cache.list(ConfigMap))).toEqual(wanted)
  expect(keysOf(await cache.list(cache.informer(ConfigMap)))).toEqual(wanted)
  cache.removeNamespace(a)
  expect(keysOf(await cache.list(ConfigMap))).toEqual(wanted.slice(1))
})

test('namespaces come and go while it runs', async () => {
  const { a, b, open, proxy } = await setUp()
  const cache = open({ namespaces: [] })
  const journal: unknown[] = []
  cache
    .informer(ConfigMap, { fields: { 'metadata.name': 'x' } })
    .on((event) => journal.push([event.type, event.object.metadata.namespace, 'unwatched' in event && event.unwatched]))
  expect(await cache.list(ConfigMap)).toEqual([])
  cache.addNamespace(a)
  await cache.get(ConfigMap, { namespace: a, name: 'y' })
  cache.addNamespace(b)
  await eventually(() => expect([journal.length, proxy.openWatches]).toEqual([2, 3]))
  cache.removeNamespace(a)
  expect(journal).toEqual([
    ['add', a, false],
    ['add', b, false],
    ['delete', a, true],
  ])
  expect(cache.namespaces()).toEqual([b])
  await eventually(() => expect(proxy.openWatches).toBe(1))
})

test('namespaces can follow a label selector', async () => {
  const { a, b, open, labels, account } = await setUp([rule(['namespaces'], ['list', 'watch'])])
  const label = (name: string, pick: string | null) =>
    world.admin.patch(Namespace, { name }, { metadata: { labels: { pick } } })
  await label(a, labels.pick)
  const cache = open({ namespaceSelector: labels })
  const informer = cache.informer(ConfigMap, { labels })
  expect(keysOf(await cache.list(informer))).toEqual([`${a}/y`])
  await label(b, labels.pick)
  await label(a, null)
  await eventually(async () => expect(keysOf(await cache.list(informer))).toEqual([`${b}/y`]))
  expect(await world.refusalsOf(account.username)).toEqual([])
})

test('namespaces that cannot be listed are an error, not an empty set', async () => {
  const { open, labels } = await setUp()
  const cache = open({ namespaceSelector: labels })
  await expect(cache.list(ConfigMap)).rejects.toMatchObject({ code: 403 })
  await expect(cache.list(cache.informer(ConfigMap))).rejects.toMatchObject({ code: 403 })
})

test('a live list waits for the namespaces that a selector finds, and fails if they are refused', async () => {
  const { a, labels, account } = await setUp([rule(['namespaces'], ['list', 'watch'])])
  await world.admin.patch(Namespace, { name: a }, { metadata: { labels } })
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const listLive = async () => {
    const manager = world.manager({ client, namespaceSelector: labels })
    return (await contextOf(manager, a)).list(ConfigMap, { live: true })
  }
  const refusal = proxy.fail(403, { match: { resource: 'namespaces' } })
  await expect(listLive()).rejects.toMatchObject({ code: 403 })
  refusal.undo()
  proxy.delay(1500, { match: { resource: 'namespaces' } })
  expect(keysOf(await listLive())).toEqual([`${a}/x`, `${a}/y`])
})

test("the cache's selectors are judged before its transform drops what they look at", async () => {
  const { a, open, labels } = await setUp()
  const cache = open({ namespaces: [a], labels, transform: ({ data }) => ({ data }) })
  const found = async () =>
    Promise.all(['x', 'y'].map(async (name) => !!(await cache.get(ConfigMap, { namespace: a, name }))))
  expect(await found()).toEqual([false, true])
  await cache.informer(ConfigMap).synced()
  expect(await found()).toEqual([false, true])
})

test('a forbidden namespace blocks no other, is never taken for empty, and recovers', async () => {
  const { a, c, open, account, logger, proxy } = await setUp()
  const cache = open({ namespaces: [a, c], pollIntervalMs: 200 })
  const informer = cache.informer(ConfigMap)
  const deleted: string[] = []
  informer.on(({ type, object }) => type === 'delete' && deleted.push(object.metadata.name))
  expect(await cache.list(ConfigMap, { namespace: a })).toHaveLength(2)
  await expect(cache.list(ConfigMap)).rejects.toThrow(`in the namespace "${c}"`)
  await expect(cache.get(ConfigMap, { namespace: c, name: 'absent' })).rejects.toMatchObject({ code: 403 })
  expect(informer.status()).toMatchObject([
    { namespace: a, synced: true },
    { namespace: c, synced: false, error: { code: 403 } },
  ])
  expect(logger.lines).toMatchObject([{ level: 'warn', kind: 'ConfigMap', namespace: c }])

  const revoke = await world.grant(account, c, [rule(['configmaps'])])
  await informer.synced()
  await revoke()
  await eventually(
    async () => {
      proxy.endWatches({ namespace: c })
      await expect(cache.list(ConfigMap)).rejects.toMatchObject({ code: 403 })
    },
    { intervalMs: 1100 },
  )
  await world.admin.delete(ConfigMap, { namespace: c, name: 'x' })
  expect(deleted).toEqual([])
  await world.grant(account, c, [rule(['configmaps'])])
  await eventually(() => expect(deleted).toEqual(['x']))
})

test('an informer starts by itself when its CRD is installed, and again after it is reinstalled', async () => {
  const { a, open } = await setUp()
  const Late = defineResource({ group: 'example.com', version: 'v1', kind: 'Late', spec: z.object({}) })
  const cache = open({ client: world.admin, namespaces: [a] })
  const informer = cache.informer(Late)
  for (const name of ['first', 'second']) {
    await eventually(() => expect(cache.list(informer)).rejects.toThrow(UnknownKindError))
    await world.cluster.install(Late)
    await world.admin.create(Late, { metadata: { namespace: a, name }, spec: {} })
    await eventually(() => expect(keysOf(informer.peekAll())).toEqual([`${a}/${name}`]))
    await world.admin.delete(CustomResourceDefinition, { name: 'lates.example.com' })
  }
})
