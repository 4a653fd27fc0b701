import { existsSync } from 'node:fs'
import { ConfigMap, Namespace, Pod, Secret, ServiceAccount } from 'kube-deputy/kinds'
import { eventually, startCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'

let cluster, client
beforeAll(async () => {
  cluster = await startCluster({ audit: true, serviceAccountAdmission: true, controllerManager: ['serviceaccount'] })
  client = cluster.client
})
afterAll(() => cluster?.stop())

test('an account has its rights at once, and no others, as the audit log shows', async () => {
  const [home, away] = await Promise.all([cluster.createNamespace(), cluster.createNamespace()])
  const account = await cluster.createAccount({
    namespace: home,
    name: 'reader',
    namespaces: [away],
    rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['list'] }],
    clusterRules: [
      { apiGroups: [''], resources: ['namespaces'], verbs: ['get'] },
      { nonResourceURLs: ['/metrics'], verbs: ['get'] },
    ],
  })
  await account.client.list(ConfigMap, { namespace: away })
  await account.client.get(Namespace, { name: home })
  await expect(account.client.list(ConfigMap, { namespace: home })).rejects.toMatchObject({ code: 403 })
  await expect(account.client.list(Secret, { namespace: away })).rejects.toMatchObject({ code: 403 })
  const entries = (await cluster.auditLog()).filter(({ user, resource }) => user === account.username && resource)
  expect(entries.map(({ verb, resource, code }) => `${verb} ${resource} ${code}`).sort()).toEqual([
    'get namespaces 200',
    'list configmaps 200',
    'list configmaps 403',
    'list secrets 403',
  ])
})

test('runs the admission and the controllers that were asked for', async () => {
  const namespace = await cluster.createNamespace()
  const pod = {
    metadata: { namespace, name: 'a' },
    spec: { serviceAccountName: 'absent', containers: [{ name: 'a', image: 'a' }] },
  }
  await expect(client.create(Pod, pod)).rejects.toThrow(/serviceaccount "absent" not found/)
  // The envtest release has no controller manager.
  const hasDefault = async () => (await client.get(ServiceAccount, { namespace, name: 'default' })) !== undefined
  await eventually(async () => expect(await hasDefault()).toBe(cluster.binaries.controllerManager !== undefined))
})

test('compaction restarts the server, which keeps its data and expires its history', async () => {
  const namespace = 'installed'
  const maps = ['a', 'b'].map((name) => ({ ...ConfigMap, metadata: { namespace, name } }))
  await cluster.install(...maps, { ...Namespace, metadata: { name: namespace } })
  const path = `/api/v1/namespaces/${namespace}/configmaps`
  const { metadata } = await client.request({ path, query: { limit: 1 } })
  await cluster.compact()
  await expect(client.request({ path, query: { limit: 1, continue: metadata.continue } })).rejects.toMatchObject({
    code: 410,
  })
  const watch = client.watch(ConfigMap, { namespace, resourceVersion: metadata.resourceVersion })
  await expect(watch[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: 410 })
  expect(await client.list(ConfigMap, { namespace })).toHaveLength(2)
})

test('a server that cannot start says why', async () => {
  await expect(startCluster({ apiServerFlags: ['--nonsense'] })).rejects.toThrow(
    /kube-apiserver exited .*unknown flag: --nonsense/,
  )
})

test('stop removes the files, and may be repeated', async () => {
  await Promise.all([cluster.stop(), cluster[Symbol.asyncDispose]()])
  expect(existsSync(cluster.kubeconfig)).toBe(false)
})
