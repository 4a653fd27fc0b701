// Some of the inputs of test/costliest, under the kernel's own limit.
import { createSocket } from 'node:dgram'
import { once } from 'node:events'
import { connect } from 'node:http2'
import { Pod, Secret } from 'kube-deputy/kinds'
import { eventually, until } from 'kube-deputy/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { packages } from '../costliest/cases/packages.js'
import { policies } from '../costliest/cases/policies.js'
import { secrets } from '../costliest/cases/secrets.js'
import { appLabels, podIdentity } from '../costliest/cases/webhooks.js'
import { ON_A_NODE } from '../costliest/on-a-node.js'
import { client, cluster, erase, useEmptyCluster } from './support/cluster.js'
import { podOf, rolledOut, shell, terminated } from './support/pods.js'
import { NAMESPACE, podsOf, releaseAlone } from './support/release.js'

const MIB = 2 ** 20
/** As in npm run costliest. With them a slow node reaches the peak too, where it would lose its Lease or give up. */
const FLAGS = {
  policies: ['--leader-elect=false'],
  packages: ['--leader-elect=false', '--step-timeout=30m'],
  secrets: ['--leader-elect=false'],
}

/** This machine's address, as the node sees it. Connecting a UDP socket sends nothing. */
async function ownAddress(nodeAddress) {
  const socket = createSocket('udp4')
  socket.connect(1, nodeAddress)
  await once(socket, 'connect')
  const { address } = socket.address()
  socket.close()
  return address
}

/** Reaches the webhook through a node port, which is far quicker than a tunnel through the kubelet. */
async function webhookStage(component, pod) {
  const selector = { 'app.kubernetes.io/component': component }
  const { spec } = await client.create(
    { apiVersion: 'v1', kind: 'Service' },
    {
      metadata: { namespace: NAMESPACE, name: component },
      spec: { type: 'NodePort', selector, ports: [{ port: 443, targetPort: 'webhook' }] },
    },
  )
  const { data } = await client.get(Secret, { namespace: NAMESPACE, name: `deputy-${component}-cert` })
  const options = {
    ca: atob(data['ca.crt']),
    servername: `deputy-${component}.${NAMESPACE}.svc`,
    maxSessionMemory: 2000,
  }
  const url = `https://${pod.status.hostIP}:${spec.ports[0].nodePort}`
  return { cluster, connect: (settings) => connect(url, { ...options, settings }).on('error', () => {}) }
}

async function managerStage(_, pod) {
  const program = {
    async until(what, check) {
      const hasRestarted = async () =>
        (await client.get(Pod, pod.metadata)).status.containerStatuses[0].restartCount > 0
      await until(async () => (await check()) || hasRestarted(), { timeoutMs: 3_000_000 })
      expect(await hasRestarted(), `a restart before ${what}`).toBe(false)
    },
    // Here the kernel compares it with the limit.
    peakRssMiB: () => 0,
  }
  return { cluster, program, address: await ownAddress(pod.status.hostIP) }
}

useEmptyCluster()

test('this node kills a container that passes its limit', async () => {
  const container = { command: ['sh', '-c', 'exec tail /dev/zero'], resources: { limits: { memory: '64Mi' } } }
  const { metadata } = await client.create(
    Pod,
    podOf({ namespace: await cluster.createNamespace(), name: 'hog' }, container),
  )
  expect(await terminated(metadata)).toMatchObject({ exitCode: 137 })
})

describe.each([
  ['pod-identity', podIdentity, webhookStage],
  ['app-labels', appLabels, webhookStage],
  ['policies', policies, managerStage],
  ['packages', packages, managerStage],
  ['secrets', secrets, managerStage],
])('%s', (component, suite, open) => {
  let pod, stage

  beforeAll(async () => {
    await erase()
    await suite.prepare(cluster)
    await cluster.createNamespace(NAMESPACE)
    await releaseAlone(component, { extraArgs: FLAGS[component] ?? [] })
    await rolledOut(NAMESPACE)
    ;[pod] = await podsOf(component)
    stage = await open(component, pod)
    await eventually(async () => expect(await suite.bystander(stage)).toBeUndefined())
  })

  test('has the limit, and the heap, that npm run costliest assumes', async () => {
    expect(Number(await shell(pod, 'cat /sys/fs/cgroup/memory.max')) / MIB).toBe(suite.memoryMiB)
    const heapMiB = Number(await shell(pod, 'node -p "v8.getHeapStatistics().heap_size_limit"')) / MIB
    console.log(`${component}: a heap of ${heapMiB} MiB`)
    expect(heapMiB).toBeGreaterThanOrEqual(suite.memoryMiB / 2)
    expect(heapMiB).toBeLessThan(suite.memoryMiB * 0.75)
  })

  test.each(ON_A_NODE[component])('survives %s, and serves another tenant', async (name) => {
    const outcome = await suite.cases.find((each) => each.name === name).run(stage)
    await suite.bystander(stage)
    const [peak, ...events] = (await shell(pod, 'cd /sys/fs/cgroup && cat memory.peak memory.events')).split('\n')
    console.log(`${component}: ${name}: ${Math.round(Number(peak) / MIB)} MiB at most so far; ${outcome}`)
    expect(events).toContain('oom_kill 0')
    expect((await client.get(Pod, pod.metadata)).status.containerStatuses[0].restartCount).toBe(0)
  })
})
