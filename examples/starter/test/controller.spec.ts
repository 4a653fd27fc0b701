import assert from 'node:assert/strict'
import { after, before, test } from 'node:test'
import type { Manager } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestCluster } from 'kube-deputy/testing'
import { Bundle } from '../src/bundle.js'
import { createController } from '../src/controller.js'
import { clusterRules, manifests } from '../src/manifests.js'

const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'watch', 'create', 'patch'] }]
let cluster: TestCluster
let manager: Manager | undefined

// A real etcd and kube-apiserver, which the first run installs.
before(async () => {
  cluster = await startCluster()
  await cluster.install(...manifests('example.com/controller'))
  const { client } = await cluster.createAccount({ namespace: 'default', name: 'controller', clusterRules })
  manager = createController({ client })
  await manager.start()
})

after(async () => {
  await manager?.stop()
  await cluster?.stop()
})

void test('merges its sources, and follows them', async () => {
  const { client } = cluster
  const namespace = await cluster.createNamespace()
  await cluster.createAccount({ namespace, name: 'tenant', rules })
  const [first, second, result] = [
    { namespace, name: 'first' },
    { namespace, name: 'second' },
    { namespace, name: 'all' },
  ]
  const merged = async (): Promise<unknown> => (await client.get(ConfigMap, result))?.data

  await client.create(ConfigMap, { metadata: first, data: { sky: 'blue', grass: 'green' } })
  await client.create(Bundle, { metadata: result, spec: { serviceAccountName: 'tenant', sources: [first, second] } })
  await eventually(async () => assert.deepEqual(await merged(), { sky: 'blue', grass: 'green' }))

  await client.create(ConfigMap, { metadata: second, data: { sky: 'grey' } })
  await eventually(async () => assert.deepEqual(await merged(), { sky: 'grey', grass: 'green' }))
})

void test('can do no more than its account', async () => {
  const { client } = cluster
  const [namespace, elsewhere] = [await cluster.createNamespace(), await cluster.createNamespace()]
  await cluster.createAccount({ namespace, name: 'tenant', rules })
  const [source, result] = [
    { namespace: elsewhere, name: 'private' },
    { namespace, name: 'all' },
  ]

  await client.create(ConfigMap, { metadata: source, data: { plan: 'secret' } })
  await client.create(Bundle, { metadata: result, spec: { serviceAccountName: 'tenant', sources: [source] } })
  await eventually(async () => {
    const bundle = await client.get(Bundle, result)
    assert.match(bundle?.status?.conditions?.[0]?.message ?? '', /is forbidden/)
  })
  assert.equal(await client.get(ConfigMap, result), undefined)
})
