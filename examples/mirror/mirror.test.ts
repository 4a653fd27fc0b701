import { createManager } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { eventually, startCluster } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { Mirror, addMirrorController } from './mirror.js'

test('a mirror follows its source, with the rights of its own account', async () => {
  const cluster = await startCluster()
  onTestFinished(() => cluster.stop())
  const { client } = cluster
  await cluster.install(Mirror)
  const namespace = await cluster.createNamespace('team-a')

  // The controller itself cannot read or write a ConfigMap.
  const controller = await cluster.createAccount({
    namespace,
    name: 'controller',
    rules: [
      { apiGroups: ['example.com'], resources: ['mirrors'], verbs: ['list', 'watch'] },
      { apiGroups: ['example.com'], resources: ['mirrors/status'], verbs: ['patch'] },
      { apiGroups: [''], resources: ['serviceaccounts'], verbs: ['list', 'watch'] },
      { apiGroups: [''], resources: ['serviceaccounts/token'], verbs: ['create'] },
      { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['get', 'create', 'update'] },
    ],
  })
  const verbs = ['list', 'watch', 'create', 'patch']
  await cluster.createAccount({
    namespace,
    name: 'copier',
    rules: [{ apiGroups: [''], resources: ['configmaps'], verbs }],
  })

  const manager = createManager({
    name: 'mirror',
    client: controller.client,
    namespaces: [namespace],
    leaderElection: true,
  })
  onTestFinished(() => manager.stop())
  addMirrorController(manager)
  await manager.start()

  const from = { namespace, name: 'source' }
  const copy = { namespace, name: 'copy' }
  const copied = async () => (await client.get(ConfigMap, copy))?.data
  await client.create(Mirror, { metadata: copy, spec: { serviceAccountName: 'copier', from } })

  await client.create(ConfigMap, { metadata: from, data: { colour: 'red' } })
  await eventually(async () => expect(await copied()).toEqual({ colour: 'red' }))

  await client.patch(ConfigMap, from, { data: { size: 'large' } })
  await eventually(async () => expect((await client.get(Mirror, copy))?.status).toEqual({ keys: 2 }))

  await client.patch(ConfigMap, copy, { data: { colour: 'drifted' } })
  await eventually(async () => expect(await copied()).toEqual({ colour: 'red', size: 'large' }))
})
