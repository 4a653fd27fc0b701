import { ApiError, ConfigError, UnknownKindError, connect, defineResource } from 'kube-deputy'
import { ClusterRole, ConfigMap, CustomResourceDefinition, Deployment, Namespace } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { internals } from '../../src/client/connect.js'
import { Discovery } from '../../src/client/api/discovery.js'
import { rule, useCluster } from '../support/cluster.js'

const world = useCluster()

async function setUp() {
  const namespace = await world.cluster.createNamespace()
  const rules = [rule(['configmaps'], ['*']), rule(['deployments', 'deployments/scale'], ['*'], 'apps')]
  const account = await world.cluster.createAccount({ namespace, name: 'user', rules })
  return { namespace, account, client: account.client, key: { namespace, name: 'a' } }
}

test('create, get, update, patch and delete, with typed errors', async () => {
  const { client, key } = await setUp()
  expect(await client.get(ConfigMap, key)).toBeUndefined()
  await client.create(ConfigMap, { metadata: key }, { dryRun: true })
  const created = await client.create(ConfigMap, { metadata: key, data: { a: '1' } })
  await expect(client.create(ConfigMap, { metadata: key })).rejects.toMatchObject({
    code: 409,
    reason: 'AlreadyExists',
  })
  await client.update(ConfigMap, { ...created, data: { a: '2' } })
  await expect(client.update(ConfigMap, created)).rejects.toMatchObject({ name: 'ApiError', reason: 'Conflict' })
  await client.patch(ConfigMap, key, { data: { b: '3' } })
  await client.patch(ConfigMap, key, { data: { c: 'é😀' } }, { type: 'strategic' })
  expect((await client.patch(ConfigMap, key, [{ op: 'remove', path: '/data/b' }])).data).toEqual({ a: '2', c: 'é😀' })
  await expect(client.delete(ConfigMap, key, { uid: 'another' })).rejects.toMatchObject({ code: 409 })
  const deletions = [{ dryRun: true }, {}, {}]
  const results = []
  for (const options of deletions) results.push(await client.delete(ConfigMap, key, options))
  expect(results).toEqual([true, true, false])
  await expect(client.get(ConfigMap, { namespace: 'default', name: 'a' })).rejects.toMatchObject({ code: 403 })
  expect(await client.can({ verb: 'get', kind: ConfigMap, namespace: 'default' })).toBe(false)
  expect(await client.can({ verb: 'get', kind: ConfigMap, ...key })).toBe(true)
})

test('apply removes what it leaves out, conflicts with other managers, and takes back what was read', async () => {
  const { client, key, namespace } = await setUp()
  const first = await client.apply(ConfigMap, { metadata: key, data: { a: '1', b: '2' } })
  expect((await client.apply(ConfigMap, { ...first, data: { a: '1' } })).data).toEqual({ a: '1' })
  const rival = { metadata: key, data: { a: 'theirs' } }
  await expect(client.apply(ConfigMap, rival, { fieldManager: 'rival' })).rejects.toMatchObject({
    causes: [{ reason: 'FieldManagerConflict' }],
  })
  expect((await client.apply(ConfigMap, rival, { fieldManager: 'rival', force: true })).data).toEqual({ a: 'theirs' })
  const owned = await client.apply(ConfigMap, { metadata: { namespace, name: 'b' } }, { owner: first })
  expect(owned.metadata.ownerReferences).toMatchObject([
    { kind: 'ConfigMap', uid: first.metadata.uid, controller: true },
  ])
  await expect(client.apply(Namespace, { metadata: { name: 'x' } }, { owner: first })).rejects.toThrow(
    'outside its namespace',
  )
})

test('subresources', async () => {
  const { client, key } = await setUp()
  const template = { metadata: { labels: { a: 'b' } }, spec: { containers: [{ name: 'c', image: 'c' }] } }
  await client.create(Deployment, { metadata: key, spec: { selector: { matchLabels: { a: 'b' } }, template } })
  const scale = await client.get(Deployment, key, { subresource: 'scale' })
  await client.update(Deployment, { ...scale, spec: { replicas: 3 } }, { subresource: 'scale' })
  expect((await client.get(Deployment, key))?.spec.replicas).toBe(3)
  await expect(world.admin.get(ConfigMap, key, { subresource: 'status' })).rejects.toThrow(ApiError)
})

test('names stay names in paths and selectors', async () => {
  const name = 'odd: name?a=b#c,d\\e'
  await world.admin.create(ClusterRole, { metadata: { name } })
  expect((await world.admin.get(ClusterRole, { name, namespace: 'ignored' }))?.metadata.name).toBe(name)
  expect(await world.admin.list(ClusterRole, { fields: { 'metadata.name': name } })).toHaveLength(1)
  for (const bad of ['', '.', '..', 'a/b', '%2e']) {
    await expect(world.admin.delete(ClusterRole, { name: bad })).rejects.toThrow(ConfigError)
    await expect(world.admin.list(ConfigMap, { namespace: bad })).rejects.toThrow(ConfigError)
  }
  await expect(world.admin.get(ConfigMap, { name: 'a' })).rejects.toThrow('the namespace of the ConfigMap is missing')
  await expect(world.admin.list(ConfigMap, { labels: { app: 'a,b=c' } })).rejects.toThrow('is not a label value')
})

test('lists are paged and carry their kind, whole or metadata only, small or large', async () => {
  const { client, namespace } = await setUp()
  const big = 'é'.repeat(60_000)
  for (const name of ['a', 'b', 'c', 'd', 'e']) await world.put(namespace, name, { big })
  const sizes = []
  for await (const { items } of client.pages(ConfigMap, { namespace, pageSize: 2 })) sizes.push(items.length)
  expect(sizes).toEqual([2, 2, 1])
  const whole = { apiVersion: 'v1', kind: 'ConfigMap', data: { big } }
  expect(await client.list(ConfigMap, { namespace, pageSize: 3 })).toMatchObject(Array(5).fill(whole))
  const light = [
    ...(await client.list(ConfigMap, { namespace, metadataOnly: true })),
    await client.get(ConfigMap, { namespace, name: 'a' }, { metadataOnly: true }),
  ]
  expect(light.map((object) => [object?.kind, object?.data])).toEqual(
    Array.from({ length: 6 }, () => ['ConfigMap', undefined]),
  )
})

test('a watch delivers large events whole, and ends with its signal', async () => {
  const { client, namespace } = await setUp()
  const { resourceVersion } = (await world.put(namespace, 'first')).metadata
  const big = '😀'.repeat(100_000)
  await world.put(namespace, 'a', { big })
  await world.admin.delete(ConfigMap, { namespace, name: 'a' })
  const stop = new AbortController()
  const seen: unknown[] = []
  const watching = async () => {
    for await (const { type, object } of client.watch(ConfigMap, { namespace, resourceVersion, signal: stop.signal })) {
      if (type !== 'BOOKMARK' && seen.push([type, object.data?.big === big]) === 2) stop.abort(new Error('enough'))
    }
  }
  await expect(watching()).rejects.toThrow('enough')
  expect(seen).toEqual([
    ['ADDED', true],
    ['DELETED', true],
  ])
})

test('a watch waits for a slow reader, and closes when the reader leaves', async () => {
  const namespace = await world.cluster.createNamespace()
  const { client, proxy } = await world.proxied()
  const { resourceVersion } = (await world.put(namespace, 'first')).metadata
  const names = Array.from({ length: 20 }, (_, index) => `n${index}`)
  const seen: string[] = []
  await world.put(namespace, 'start')
  for await (const { type, object } of client.watch(ConfigMap, { namespace, resourceVersion })) {
    const { name } = object.metadata
    if (name === 'start') for (const each of names) await world.put(namespace, each, { big: 'x'.repeat(300_000) })
    else if (type === 'ADDED' && seen.push(name) === names.length) break
  }
  expect(seen).toEqual(names)
  await eventually(() => expect(proxy.openWatches).toBe(0))
})

test('discovery finds a kind installed later, and notices one that is removed', async () => {
  const Late = defineResource({ group: 'example.com', version: 'v1', kind: 'Late', spec: z.object({}) })
  const client = connect({ kubeconfig: world.cluster.kubeconfig })
  await expect(client.list(Late)).rejects.toThrow(UnknownKindError)
  await world.cluster.install(Late)
  expect(await client.list(Late)).toEqual([])
  await world.admin.delete(CustomResourceDefinition, { name: 'lates.example.com' })
  await eventually(() =>
    expect(client.get(Late, { namespace: 'default', name: 'a' })).rejects.toThrow(UnknownKindError),
  )
  client.close()
})

test('a kind that a starting server leaves out of discovery is not taken for absent', async () => {
  const Hidden = defineResource({ group: 'hidden.example.com', version: 'v1', kind: 'Hidden', spec: z.object({}) })
  const Other = { apiVersion: 'other.example.com/v1', kind: 'Other' }
  await world.cluster.install(Hidden)
  const { proxy, client } = await world.proxied()
  const partial = proxy.partialDiscovery()
  expect(await client.request({ path: '/apis' })).not.toMatchObject({
    groups: expect.arrayContaining([expect.objectContaining({ name: 'hidden.example.com' })]),
  })
  expect(await client.list(Hidden)).toEqual([])
  expect((await client.resources()).map(({ kind }) => kind)).toContain('Hidden')
  await expect(client.resource(Other)).rejects.toThrow(UnknownKindError)

  proxy.fail(500, { match: { path: '/readyz' } })
  proxy.fail(404, { match: { path: '/apis/hidden.example.com/v1' } })
  const restarted = connect({ kubeconfig: proxy.kubeconfig })
  for (const asking of [() => client.resources(), () => client.resource(Other), () => restarted.resource(Hidden)])
    await expect(asking()).rejects.toMatchObject({ code: 503, message: expect.stringContaining('not ready') })
  expect(await client.list(Hidden)).toEqual([])
  proxy.clear()
  expect(await restarted.list(Hidden)).toEqual([])
  expect(partial.hits).toBeGreaterThan(3)
  restarted.close()
})

test('an aggregated server that is down fails only its own kinds, with either form of discovery', async () => {
  const spec = {
    group: 'down.example.com',
    version: 'v1',
    groupPriorityMinimum: 1,
    versionPriority: 1,
    insecureSkipTLSVerify: true,
  }
  const service = { namespace: 'default', name: 'no-such-service' }
  const APIService = { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' }
  await world.admin.create(APIService, { metadata: { name: 'v1.down.example.com' }, spec: { ...spec, service } })
  const { requester } = internals(world.admin).parts
  const aggregated = new Discovery((request) => requester.json(request))
  // Without the Accept header the server answers as those before 1.30 do.
  const legacy = new Discovery((request) => requester.json({ ...request, headers: {} }))
  for (const discovery of [aggregated, legacy]) {
    await eventually(() =>
      expect(discovery.discover({ apiVersion: 'down.example.com/v1', kind: 'X' })).rejects.toMatchObject({ code: 503 }),
    )
    expect(await discovery.discover(Deployment)).toMatchObject({ plural: 'deployments', namespaced: true })
    expect(await discovery.discover(Namespace)).toMatchObject({ plural: 'namespaces', namespaced: false })
  }
  await world.admin.delete(APIService, { name: 'v1.down.example.com' })
})

test("the server's warnings reach the caller", async () => {
  const warnings: string[] = []
  const { key } = await setUp()
  const client = connect({ kubeconfig: world.cluster.kubeconfig, onWarning: (warning) => warnings.push(warning) })
  await client.create(ConfigMap, { metadata: key, typo: 1 } as never, { fieldValidation: 'Warn' })
  client.close()
  expect(warnings).toEqual(['unknown field "typo"'])
})
