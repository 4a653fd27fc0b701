import { ApiError, type ObjectKey, keyText } from 'kube-deputy'
import { ConfigMap, ServiceAccount } from 'kube-deputy/kinds'
import { createMarker, SYSTEM_NAMESPACE, type Tenant, TENANTS } from '../tenants.js'
import type { Workload, WorkloadContext } from './workload.js'

export const OWNER_LABEL = 'soak.example.com/owner'
export const KEEPER = 'keeper'

/** One child's name, and those who want it. */
interface Slot {
  readonly key: ObjectKey & { readonly namespace: Tenant }
  /** Their values, by name. */
  readonly owners: Map<string, string>
  /** Once the child has been seen. Nothing in the soak deletes it. */
  uid?: string
  /** The owner that it was last seen to have. */
  holder?: string | undefined
}

const holderOf = (child: ConfigMap | undefined): string | undefined => child?.metadata.ownerReferences?.[0]?.name

/** Has two owners want one child, and deletes its owner with `--cascade=orphan`. */
export class OwnerWorkload implements Workload {
  readonly pauseMs = 900
  readonly accounts = []
  private readonly mark = createMarker('value')
  private readonly slots: Slot[] = TENANTS.map((namespace) => ({
    key: { namespace, name: 'child' },
    owners: new Map(),
  }))
  private serial = 0

  constructor(private readonly context: WorkloadContext) {}

  async setUp(): Promise<void> {
    await this.context.admin.put(ServiceAccount, { metadata: { namespace: SYSTEM_NAMESPACE, name: KEEPER } })
    await this.standardise()
  }

  async step(): Promise<void> {
    const { admin, random } = this.context
    const slot = random.pick(this.slots)
    await this.look(slot)
    if (slot.owners.size < 2 && random.chance(0.6)) return this.write(slot)
    if (!slot.holder) return undefined
    await random.weighted<() => Promise<void>>([
      [2, () => this.write(slot, random.pick([...slot.owners.keys()]))],
      [1, () => admin.patch(ConfigMap, slot.key, { data: { value: 'edited' } })],
      [2, () => this.orphan(slot)],
    ])()
  }

  async touch(): Promise<void> {
    for (const slot of this.slots) for (const name of slot.owners.keys()) await this.write(slot, name)
  }

  async standardise(): Promise<void> {
    for (const slot of this.slots) while (slot.owners.size < 2) await this.write(slot)
  }

  async differences(): Promise<string[]> {
    const lines: string[] = []
    for (const slot of this.slots) {
      const value = (await this.look(slot))?.data?.value
      const { owners, holder, key } = slot
      if (owners.size > 0 && (holder === undefined || owners.get(holder) !== value))
        lines.push(`the child ${keyText(key)} has the owner ${holder} and the value ${value}`)
    }
    return lines
  }

  async tearDown(): Promise<void> {
    for (const { key, owners } of this.slots) {
      const names = [...owners.keys()]
      owners.clear()
      for (const name of names) await this.context.admin.remove(ConfigMap, { ...key, name })
    }
    this.slots.length = 0
  }

  /** Checks what must hold at every moment: the child survives, and changes hands only when its owner has gone. */
  private async look(slot: Slot): Promise<ConfigMap | undefined> {
    const { admin, journal } = this.context
    const child = await admin.insist((client) => client.get(ConfigMap, slot.key))
    const [name, holder] = [keyText(slot.key), holderOf(child)]
    if (slot.uid && slot.uid !== child?.metadata.uid) journal.violation(`the child ${name} was deleted`)
    if (slot.holder && slot.holder !== holder) journal.violation(`${name} went from ${slot.holder} to ${holder}`)
    if (holder && !slot.owners.has(holder)) journal.violation(`${name} was given back to ${holder}, which is deleted`)
    Object.assign(slot, { uid: child?.metadata.uid, holder })
    return child
  }

  private async write({ key, owners }: Slot, name = `owner-${++this.serial}`): Promise<void> {
    const value = this.mark(key.namespace)
    owners.set(name, value)
    const metadata = { namespace: key.namespace, name, labels: { [OWNER_LABEL]: 'true' } }
    await this.context.admin.put(ConfigMap, { metadata, data: { child: key.name, value } })
  }

  /** Plays the garbage collector's part too, since the real one would not get through a restore of etcd. */
  private async orphan(slot: Slot): Promise<void> {
    const { admin, journal } = this.context
    const owner = { namespace: slot.key.namespace, name: slot.holder ?? '' }
    await admin.insist((client) => client.delete(ConfigMap, owner, { propagationPolicy: 'Orphan' }))
    const path = '/metadata/ownerReferences'
    const release = [
      { op: 'test', path: `${path}/0/name`, value: owner.name },
      { op: 'remove', path },
    ]
    await admin.patch(ConfigMap, slot.key, release).catch((error: unknown) => {
      // It was sent twice, because a restart of the server lost the first answer.
      if (!(error instanceof ApiError && error.code === 422)) throw error
    })
    await admin.patch(ConfigMap, owner, { metadata: { finalizers: null } })
    slot.owners.delete(owner.name)
    slot.holder = undefined
    journal.count('orphaning deletes')
  }
}
