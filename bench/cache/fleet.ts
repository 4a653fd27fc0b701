import { setTimeout as sleep } from 'node:timers/promises'
import { crc32 } from 'node:zlib'
import type { ObjectMeta } from 'kube-deputy'
import { Namespace, Pod } from 'kube-deputy/kinds'
import { inParallel } from '../harness/work.js'
import { podOf } from './pods.js'
import type { StorageCluster } from './storage.js'

/** The pods in a cluster, and what a correct cache of them holds. */
export class Fleet {
  private readonly restarts: number[] = []
  private readonly checksums: number[] = []
  private managedFields: ObjectMeta['managedFields']

  constructor(
    private readonly cluster: StorageCluster,
    private readonly podsPerWorkload: number,
  ) {}

  /** The sum that each subject works out from its cache. This one never passed through a client. */
  digest(): number {
    return this.checksums.reduce((sum, checksum) => sum + checksum, 0)
  }

  async growTo(count: number): Promise<void> {
    this.managedFields ??= await this.realManagedFields()
    const present = this.checksums.length
    await inParallel(count - present, (offset) => this.store(present + offset, 0))
    await this.cluster.caughtUp('pods')
  }

  /** Restarts pods all over the fleet at a steady rate. */
  async restart(count: number, perSecond: number): Promise<void> {
    const start = performance.now()
    for (let done = 0; done < count; done++) {
      const earlyMs = start + (done * 1000) / perSecond - performance.now()
      if (earlyMs > 1) await sleep(earlyMs)
      const index = (done * 7919) % this.checksums.length
      await this.store(index, (this.restarts[index] ?? 0) + 1)
    }
  }

  /** The size of one pod as the server sends it. */
  async podBytes(): Promise<number> {
    const { metadata } = podOf({ index: 0, workload: 0, restarts: 0 })
    return JSON.stringify(await this.cluster.client.get(Pod, metadata)).length
  }

  private async store(index: number, restarts: number): Promise<void> {
    const pod = podOf({ index, workload: Math.floor(index / this.podsPerWorkload), restarts })
    const metadata = { ...pod.metadata, managedFields: this.managedFields }
    const version = await this.cluster.put('pods', { ...pod, metadata })
    const fields = [metadata.namespace, metadata.name, version, pod.spec?.containers?.[0]?.image, pod.status?.podIP]
    this.restarts[index] = restarts
    this.checksums[index] = crc32(`${fields.join(' ')}\n`)
  }

  /** What the server records when one pod is written the usual way, by its controller and its kubelet. */
  private async realManagedFields(): Promise<ObjectMeta['managedFields']> {
    const { client } = this.cluster
    const { metadata, spec, status } = podOf({ index: 0, workload: 0, restarts: 0 })
    await client.create(Namespace, { metadata: { name: metadata.namespace } })
    await client.create(Pod, { metadata, spec }, { fieldManager: 'kube-controller-manager' })
    const pod = await client.patch(Pod, metadata, { status }, { subresource: 'status', fieldManager: 'kubelet' })
    await client.delete(Pod, metadata, { gracePeriodSeconds: 0 })
    return pod.metadata.managedFields
  }
}
