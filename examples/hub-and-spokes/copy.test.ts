import { readFileSync } from 'node:fs'
import { createManager } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { startCluster, until } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { addCopyController, Copy } from './copy.js'

const rule = (group, resources, verbs) => ({ apiGroups: [group], resources, verbs })
const READ = ['get', 'list', 'watch']

test('each spoke gets its copy, and one that is cut off holds up no other', async () => {
  // The hub's own server is the second spoke.
  const [hub, far] = await Promise.all([startCluster(), startCluster()])
  onTestFinished(() => Promise.all([hub.stop(), far.stop()]))
  const link = await far.startProxy()
  const { client } = hub
  await hub.install(Copy)
  const namespace = await hub.createNamespace()
  const [source, target] = [namespace, 'default'].map((where) => ({ namespace: where, name: 'settings' }))

  for (const [spoke, cluster] of Object.entries({ far, near: hub })) {
    const rules = [rule('', ['configmaps'], [...READ, 'create', 'patch', 'delete'])]
    const agent = await cluster.createAccount({ namespace: 'default', name: 'agent', rules })
    const kubeconfig = readFileSync(cluster === far ? link.kubeconfigFor(agent.kubeconfig) : agent.kubeconfig, 'utf8')
    const metadata = { namespace, name: spoke }
    await client.create(Secret, { metadata, stringData: { kubeconfig } })
    await client.create(Copy, { metadata, spec: { name: 'settings', spoke, targetNamespace: 'default' } })
  }
  const rules = [
    rule('example.com', ['copies', 'copies/status'], [...READ, 'patch']),
    rule('', ['configmaps', 'secrets'], READ),
    rule('', ['events'], ['create', 'patch']),
  ]
  const controller = await hub.createAccount({ namespace, name: 'controller', rules })
  const manager = createManager({ name: 'copies', client: controller.client, namespaces: [namespace] })
  onTestFinished(() => manager.stop())
  addCopyController(manager)
  await manager.start()

  const paint = (colour) => client.apply(ConfigMap, { metadata: source, data: { colour } })
  const colourAt = async (cluster) => (await cluster.client.get(ConfigMap, target))?.data?.colour
  const shows = (cluster, colour) => until(async () => (await colourAt(cluster)) === colour)
  const reports = (text) =>
    until(async () => (await client.get(Copy, { namespace, name: 'far' })).status?.conditions[0].message.includes(text))

  await far.client.create(ConfigMap, { metadata: target, data: { colour: 'theirs' } })
  await paint('red')
  await Promise.all([shows(hub, 'red'), reports('far has a settings of its own')])
  await far.client.delete(ConfigMap, target)
  await shows(far, 'red')
  await far.client.patch(ConfigMap, target, { data: { colour: 'drifted' } })
  await shows(far, 'red')

  // Nothing passes, and nothing is refused. The manager has a single worker.
  const outage = link.blackHole()
  for (const colour of ['green', 'blue']) await paint(colour).then(() => shows(hub, colour))
  expect(await colourAt(far)).toBe('red')
  outage.undo()
  const refusal = link.reset()
  await reports(`the cluster of the Secret ${namespace}/far is unreachable`)
  refusal.undo()
  await shows(far, 'blue')

  await client.delete(Copy, { namespace, name: 'far' })
  await shows(far, undefined)
  expect(await colourAt(hub)).toBe('blue')
})
