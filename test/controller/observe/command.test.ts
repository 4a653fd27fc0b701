import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { eventually, settled } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { explainRun } from '../../../src/tools/explain/index.js'
import { deputy } from '../../webhook/support.js'
import { PASS_WEBSOCKETS, placePod, startKubelet } from '../../client/pods/kubelet.js'
import { useCluster } from '../../support/cluster.js'

const world = useCluster(PASS_WEBSOCKETS)

test('deputy explain run finds the manager by its Lease, and forwards a port to the replica that has the key', async () => {
  const { kubeconfig } = world.cluster
  const namespace = await world.cluster.createNamespace()
  const ask = (name: string) => explainRun({ target: `configmap/${name}`, namespace, kubeconfig })
  await expect(ask('a')).rejects.toThrow('start it with --debug-bind-address')

  const replicas = await Promise.all(
    ['pod-a', 'pod-b'].map(async (pod) => {
      const leaderElection = { namespace, shards: 2, identity: `${pod}_1`, retryMs: 200 }
      const manager = world.manager({ namespaces: [namespace], leaderElection, debug: { port: 0 } })
      manager.controller(ConfigMap, () => {})
      await manager.start()
      // In a cluster each pod has the same port. Here each kubelet leads to its own manager's.
      const kubelet = await startKubelet({ portOf: () => manager.stats().debugPort })
      onTestFinished(() => kubelet.stop())
      await placePod(world.admin, { namespace, name: pod }, kubelet.port)
      return manager
    }),
  )
  await eventually(() => replicas.every((manager) => manager.stats().shards?.length === 1))
  const names = Array.from({ length: 24 }, (_, n) => `key-${n}`)
  await Promise.all(names.map((name) => world.put(namespace, name)))
  await Promise.all(replicas.map((manager) => settled(manager)))

  const [ofA = '', ofB = ''] = replicas.map((manager) =>
    names.find((name) => manager.inspect(ConfigMap, { namespace, name }).state === 'idle'),
  )
  expect([await ask(ofA), await ask(ofB)]).toMatchObject([
    { state: 'idle', pod: `${namespace}/pod-a` },
    { state: 'idle', pod: `${namespace}/pod-b` },
  ])
  const { output, exited } = deputy(['explain', 'run', `ConfigMap/${ofB}`, '-n', namespace, '--kubeconfig', kubeconfig])
  expect([await exited, output.stderr]).toEqual([0, ''])
  expect(output.stdout).toMatch(
    /^ConfigMap \S+ \(controller configmap, shard \d, pod \S+\/pod-b\): idle.*cause +added/s,
  )
})

test('deputy explain run says how to ask a manager that runs in no pod', async () => {
  const namespace = await world.cluster.createNamespace()
  const leaderElection = { namespace, identity: 'laptop_1' }
  const manager = world.manager({ namespaces: [namespace], leaderElection, debug: { port: 0 } })
  manager.controller(Secret, () => {})
  await manager.start()
  await eventually(() => manager.stats().leading)

  const url = `http://127.0.0.1:${manager.stats().debugPort}`
  const question = { target: 'secret/a', namespace, kubeconfig: world.cluster.kubeconfig }
  await expect(explainRun(question)).rejects.toThrow(
    `the pod ${namespace}/laptop, which does not exist; if the manager runs on this machine, give --url ${url}`,
  )
  expect(await explainRun({ ...question, url })).toMatchObject({ state: 'skipped' })
})
