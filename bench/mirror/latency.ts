import { setTimeout as sleep } from 'node:timers/promises'
import { ConfigMap } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import { Mirror } from '../../examples/mirror/mirror.js'
import { inParallel } from '../harness/work.js'

export const CHANGES_PER_SECOND = 50
/** Each source rests for seconds between its changes, so that no side can merge two of them. */
export const PAIRS = 200

const namespace = 'pairs'
const sourceOf = (change: number): { namespace: string; name: string } => ({
  namespace,
  name: `source-${change % PAIRS}`,
})

/** Adds sources that have one mirror each. */
export async function addPairs(cluster: TestCluster): Promise<void> {
  await cluster.createNamespace(namespace)
  await inParallel(PAIRS, async (index) => {
    const from = sourceOf(index)
    await cluster.client.create(ConfigMap, { metadata: from, data: { change: 'none' } })
    const spec = { serviceAccountName: 'copier', from }
    await cluster.client.create(Mirror, { metadata: { namespace, name: `copy-${index}` }, spec })
  })
}

/** For each change, the time from its request to the watch event of its copy. No change waits for another. */
export async function measureDelays({ client }: TestCluster, changes: number): Promise<number[]> {
  const { resourceVersion } = (await client.create(ConfigMap, { metadata: { namespace, name: 'start' } })).metadata
  const sentAt: number[] = []
  const delays: number[] = []
  async function collect(): Promise<void> {
    const signal = AbortSignal.timeout((changes / CHANGES_PER_SECOND + 60) * 1000)
    for await (const { object } of client.watch(ConfigMap, { namespace, resourceVersion, signal })) {
      const { metadata, data } = object as ConfigMap
      if (!metadata.name?.startsWith('copy-')) continue
      if (delays.push(performance.now() - (sentAt[Number(data?.change)] ?? NaN)) === changes) return
    }
    throw new Error(`only ${delays.length} of ${changes} changes were copied`)
  }
  async function send(change: number): Promise<void> {
    await sleep(500 + (change * 1000) / CHANGES_PER_SECOND)
    sentAt[change] = performance.now()
    await client.patch(ConfigMap, sourceOf(change), { data: { change: `${change}` } })
  }
  await Promise.all([collect(), ...Array.from({ length: changes }, (_, change) => send(change))])
  return delays
}
