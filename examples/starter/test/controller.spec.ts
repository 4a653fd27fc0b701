import assert from 'node:assert/strict'
import { writeFileSync } from 'node:fs'
import { after, before, test } from 'node:test'
import type { Manager } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestCluster, until } from 'kube-deputy/testing'
import { Bundle } from '../src/bundle.js'
import { NAME } from '../src/controller.js'
import { createLocalAccount, startLocally } from '../src/local.js'
import { rbac, RBAC_FILE } from '../src/manifests.js'

// `npm run rbac` runs these tests with every right, and records the ones that were used.
const recording = process.env.npm_lifecycle_event === 'rbac'
const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'watch', 'create', 'patch'] }]
let cluster: TestCluster
let manager: Manager | undefined

// A real etcd and kube-apiserver, which the first run installs.
before(async () => {
  cluster = await startCluster({ audit: true })
  const everything = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]
  const { client } = await createLocalAccount(cluster, recording ? everything : [])
  manager = await startLocally(cluster.client, client, { leaderElection: true })
  // The API server takes a moment to use a new kind, and any webhooks for it.
  const trial = { metadata: { namespace: 'default', name: 'trial' }, spec: { serviceAccountName: 'any', sources: [] } }
  await until(() => cluster.client.create(Bundle, trial, { dryRun: true }))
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

void test('only those who may use an account can lend it to a Bundle', async () => {
  const namespace = await cluster.createNamespace()
  const mayCreate = [{ apiGroups: ['example.com'], resources: ['bundles'], verbs: ['create'] }]
  const author = await cluster.createAccount({ namespace, name: 'author', rules: mayCreate })
  const draft = { metadata: { namespace, name: 'all' }, spec: { serviceAccountName: 'tenant', sources: [] } }

  await eventually(() => assert.rejects(author.client.create(Bundle, draft, { dryRun: true }), /service account/))
})

// webhook {
void test('a source gets its namespace, and may not be the result', async () => {
  const create = (name: string): Promise<Bundle> => {
    const spec = { serviceAccountName: 'tenant', sources: [{ name }] }
    return cluster.client.create(Bundle, { metadata: { namespace: 'default', name: 'all' }, spec }, { dryRun: true })
  }

  assert.deepEqual((await until(() => create('a'))).spec.sources, [{ namespace: 'default', name: 'a' }])
  await eventually(() => assert.rejects(create('all'), /spec\.sources\[0\]: a Bundle cannot merge its own result/))
})

// } webhook
// Keep this test last: it judges the requests of all the others.
void test('rbac.json holds exactly the rights that were used, as `npm run rbac` writes it', async () => {
  await manager?.stop()
  const account = { namespace: NAME, name: NAME }
  const registrations = [
    'customresourcedefinitions',
    'mutatingwebhookconfigurations',
    'validatingwebhookconfigurations',
  ]
  const used = {
    clusterRules: await cluster.rightsUsed(account, { outside: NAME, byName: registrations }),
    rules: await cluster.rightsUsed(account, { within: NAME, byName: ['leases', 'secrets'] }),
  }
  if (recording) writeFileSync(RBAC_FILE, `${JSON.stringify(used, undefined, 2)}\n`)
  else assert.deepEqual(rbac, used)
})
