import { setTimeout as sleep } from 'node:timers/promises'
import { keyText, type ObjectKey, type UntypedObject } from 'kube-deputy'
import { ClusterRole, ClusterRoleBinding, ConfigMap, Namespace, Secret } from 'kube-deputy/kinds'
import { binding, rule } from '../rbac.js'
import { TenantAccount } from '../tenant-account.js'
import { createMarker, dataNamespace, SECRET_PREFIX, type Tenant, TENANTS, toBase64 } from '../tenants.js'
import {
  CLUSTER_GROUP,
  expectedReplica,
  expectedStatus,
  type Inputs,
  observedReplica,
  observedStatus,
  placedOn,
  Policy,
  POLICY_GROUP,
  READER,
  type Root,
  ROOT_LABEL,
  SOURCE,
  specOf,
} from './policy-model.js'
import { Survivors } from './policy-survivors.js'
import { compare, type Workload, type WorkloadContext } from './workload.js'

const ManagedCluster = { apiVersion: `${CLUSTER_GROUP}/v1`, kind: 'ManagedCluster' }
const Placement = { apiVersion: `${CLUSTER_GROUP}/v1beta1`, kind: 'Placement' }
const PlacementDecision = { apiVersion: `${CLUSTER_GROUP}/v1beta1`, kind: 'PlacementDecision' }
const PlacementBinding = { apiVersion: `${POLICY_GROUP}/v1`, kind: 'PlacementBinding' }
const PolicySet = { apiVersion: `${POLICY_GROUP}/v1beta1`, kind: 'PolicySet' }

const CLUSTERS = ['edge-1', 'edge-2', 'edge-3']
const KEY_SECRET = 'policy-encryption-key'
/** Each tenant's policies, as they are when measured. */
const STANDARD = [
  { asAccount: true, trespasses: false, viaSet: false },
  { asAccount: true, trespasses: true, viaSet: true },
  { asAccount: false, trespasses: true, viaSet: false },
]

/** Policies that somebody made by hand in the clusters' namespaces. The second is named like a replica. */
const BYSTANDERS = CLUSTERS.flatMap((namespace) =>
  ['by-hand', `${TENANTS[0]}.retired`].map((name) => ({ namespace, name })),
)
const GAP_MS = 500

interface Slot {
  readonly standard: (typeof STANDARD)[number]
  root: Root
  exists: boolean
}

const keyOf = ({ tenant, name }: Root): ObjectKey => ({ namespace: tenant, name })
const replicaKey = ({ tenant, name }: Root, namespace: string): ObjectKey => ({ namespace, name: `${tenant}.${name}` })

/** Plays the policies' authors, the placement controller, the clusters' agents and someone who meddles. */
export class PolicyWorkload implements Workload {
  readonly pauseMs = 700
  readonly accounts: readonly TenantAccount[]
  private readonly mark = createMarker('site')
  private readonly inputs: Inputs = { regions: new Map(), settings: new Map(), passwords: new Map() }
  private readonly slots: Slot[]
  private readonly survivors = new Survivors()
  private serial = STANDARD.length

  constructor(private readonly context: WorkloadContext) {
    const rules = [rule('', 'configmaps secrets', 'list watch')]
    this.accounts = TENANTS.map((tenant) => new TenantAccount(context.admin, tenant, READER, rules))
    this.slots = TENANTS.flatMap((tenant) =>
      STANDARD.map((standard, index) => {
        const root = { ...standard, tenant, name: `policy-${index}`, revision: '', disabled: false, clusters: CLUSTERS }
        return { standard, root, exists: false }
      }),
    )
  }

  async setUp(): Promise<void> {
    const { admin } = this.context
    const role = { name: 'read-clusters' }
    const readers = TENANTS.map((namespace) => ({ kind: 'ServiceAccount', namespace, name: READER }))
    await admin.put(ClusterRole, { metadata: role, rules: [rule(CLUSTER_GROUP, 'managedclusters', 'list watch')] })
    await admin.put(ClusterRoleBinding, binding(role, readers))
    for (const name of CLUSTERS) await admin.put(Namespace, { metadata: { name } })
    await this.touch()
    for (const metadata of BYSTANDERS)
      await admin.put(Policy, {
        metadata,
        spec: { disabled: false, remediationAction: 'inform', 'policy-templates': [] },
      })
    await this.standardise()
  }

  async step(): Promise<void> {
    const { admin, journal, random } = this.context
    const [slot, cluster] = [random.pick(this.slots), random.pick(CLUSTERS)]
    const { root } = slot
    const source = random.pick([root.tenant, dataNamespace(root.tenant)])
    const replica = replicaKey(root, cluster)
    const status = { compliant: random.pick(['Compliant', 'Compliant', 'NonCompliant', 'Pending']) }
    const unstamped = { metadata: { annotations: { [`${POLICY_GROUP}/last-rotated`]: null } } }
    const [name, change] = random.weighted<[string, () => Promise<unknown>]>([
      [4, ['edit', () => this.edit(slot)]],
      [4, ['move', () => this.place(root, random.subset(CLUSTERS))]],
      [2, ['delete', () => this.remove(slot)]],
      [4, ['setting', () => this.writeSetting(root.tenant, source)]],
      [2, ['password', () => this.writePassword(root.tenant, source)]],
      [1, ['no setting', () => this.removeSetting(source)]],
      [1, ['region', () => this.writeRegion(cluster)]],
      [1, ['rotate key', () => admin.patch(Secret, { namespace: cluster, name: KEY_SECRET }, unstamped)]],
      [4, ['report', () => admin.patch(Policy, replica, { status }, 'status')]],
      [1, ['edit replica', () => admin.patch(Policy, replica, { spec: { remediationAction: 'enforce' } })]],
      [1, ['delete replica', () => this.removeReplica(replica)]],
      [3, ['replace placement', () => this.replacePlacement(root)]],
      [1, ['namesake cluster', () => this.visitAsCluster(root.tenant)]],
    ])
    await (slot.exists ? change() : this.create(slot, random.chance(0.5)))
    journal.note(`policies: ${name} (${cluster}, ${source}), ${slot.exists} ${JSON.stringify(slot.root)}`)
    await this.lookForLosses()
  }

  async touch(): Promise<void> {
    for (const cluster of CLUSTERS) await this.writeRegion(cluster)
    for (const tenant of TENANTS) {
      for (const namespace of [tenant, dataNamespace(tenant)]) {
        await this.writeSetting(tenant, namespace)
        await this.writePassword(tenant, namespace)
      }
    }
  }

  async standardise(): Promise<void> {
    const roots = this.slots.flatMap(({ root, exists }) => (exists ? root : []))
    this.survivors.caughtUp(
      roots
        .flatMap((root) => [keyOf(root), ...placedOn(root).map((cluster) => replicaKey(root, cluster))])
        .map(keyText),
    )
    for (const slot of this.slots) {
      Object.assign(slot.root, slot.standard, { disabled: false, clusters: CLUSTERS })
      if (!slot.exists) await this.create(slot, false)
      await this.writeRoot(slot.root)
      await this.place(slot.root, CLUSTERS)
    }
  }

  async differences(): Promise<string[]> {
    const { admin, journal } = this.context
    const secrets = await admin.list(Secret, { fields: { 'metadata.name': KEY_SECRET } })
    const keys = new Map(secrets.map(({ metadata, data }) => [metadata.namespace, data?.key]))
    const stored = new Map((await this.lookForLosses()).map((policy) => [keyText(policy.metadata), policy]))
    for (const key of BYSTANDERS.map(keyText)) {
      if (stored.get(key)?.metadata.generation !== 1)
        journal.violation(`the Policy ${key}, made by hand, was changed or deleted`)
      stored.delete(key)
    }
    const found = { replicas: new Map<string, object>(), statuses: new Map<string, object>() }
    for (const [key, policy] of stored) {
      const { labels, namespace } = policy.metadata
      if (labels?.[ROOT_LABEL]) found.replicas.set(key, observedReplica(policy, keys.get(namespace)))
      else found.statuses.set(key, observedStatus(policy))
    }

    const expected = { replicas: new Map<string, object>(), statuses: new Map<string, object>() }
    for (const { root } of this.slots.filter(({ exists }) => exists)) {
      const isCutOff = this.accounts.some((account) => account.tenant === root.tenant && account.isCutOff)
      const idOn = (cluster: string): string => keyText(replicaKey(root, cluster))
      for (const cluster of placedOn(root))
        expected.replicas.set(idOn(cluster), expectedReplica(root, cluster, this.inputs, isCutOff))
      const status = expectedStatus(root, (cluster) => stored.get(idOn(cluster))?.status?.compliant)
      expected.statuses.set(keyText(keyOf(root)), status)
    }
    const lines = [
      ...compare('replica', expected.replicas, found.replicas),
      ...compare('status of the policy', expected.statuses, found.statuses),
    ]
    if (lines.length === 0) journal.count('replicas checked', expected.replicas.size)
    return lines
  }

  async tearDown(): Promise<void> {
    for (const slot of this.slots) if (slot.exists) await this.remove(slot)
  }

  /** Nothing may ever go that is not the service's, or is still wanted. */
  private async lookForLosses(): Promise<Policy[]> {
    const { admin, journal } = this.context
    const policies = await admin.list(Policy)
    for (const key of this.survivors.losses(policies)) journal.violation(`the Policy ${key} was deleted without cause`)
    journal.count('policies checked for survival', policies.length)
    return policies
  }

  private excuseReplicas(root: Root): void {
    for (const cluster of CLUSTERS) this.survivors.excuse(keyText(replicaKey(root, cluster)))
  }

  private removeReplica(replica: ObjectKey): Promise<void> {
    this.survivors.excuse(keyText(replica))
    return this.context.admin.remove(Policy, replica)
  }

  /** As `kubectl replace --force` does. */
  private async replacePlacement(root: Root): Promise<void> {
    const { admin } = this.context
    const replicas = root.clusters.map((cluster) => keyText(replicaKey(root, cluster)))
    for (const key of replicas) this.survivors.openGap(key)
    await admin.remove(Placement, keyOf(root))
    await sleep(GAP_MS)
    await admin.put(Placement, { metadata: keyOf(root), spec: {} })
    for (const key of replicas) this.survivors.closeGap(key)
  }

  /** A cluster asks to join under the name of a tenant's namespace, and is turned away. */
  private async visitAsCluster(name: Tenant): Promise<void> {
    const { admin } = this.context
    await admin.put<UntypedObject>(ManagedCluster, { metadata: { name }, spec: { hubAcceptsClient: false } })
    await sleep(GAP_MS)
    await admin.remove(ManagedCluster, { name })
  }

  /** A name that never comes back shows whatever is kept by name and never dropped. */
  private async create(slot: Slot, rename: boolean): Promise<void> {
    const { admin } = this.context
    if (rename) slot.root = { ...slot.root, name: `policy-${this.serial++}` }
    const { root } = slot
    const metadata = keyOf(root)
    const { name } = metadata
    await this.writeRoot(root)
    if (slot.standard.viaSet) await admin.put(PolicySet, { metadata, spec: { policies: [name] } })
    await admin.put(PlacementBinding, {
      metadata,
      placementRef: { apiGroup: CLUSTER_GROUP, kind: Placement.kind, name },
      subjects: [{ apiGroup: POLICY_GROUP, kind: slot.standard.viaSet ? PolicySet.kind : Policy.kind, name }],
    })
    await admin.put(Placement, { metadata, spec: {} })
    await admin.put(PlacementDecision, { metadata: { ...metadata, labels: { [`${CLUSTER_GROUP}/placement`]: name } } })
    await this.place(root, root.clusters)
    slot.exists = true
  }

  private async remove(slot: Slot): Promise<void> {
    this.survivors.excuse(keyText(keyOf(slot.root)))
    this.excuseReplicas(slot.root)
    for (const kind of [Policy, PolicySet, PlacementBinding, Placement, PlacementDecision])
      await this.context.admin.remove(kind, keyOf(slot.root))
    slot.exists = false
  }

  private edit({ root }: Slot): Promise<unknown> {
    const { random } = this.context
    Object.assign(root, {
      disabled: random.chance(0.15),
      asAccount: random.chance(0.7),
      trespasses: random.chance(0.4),
    })
    return this.writeRoot(root)
  }

  private writeRoot(root: Root): Promise<unknown> {
    if (root.disabled) this.excuseReplicas(root)
    root.revision = this.mark(root.tenant)
    return this.context.admin.put(Policy, { metadata: keyOf(root), spec: specOf(root) })
  }

  private async place(root: Root, clusters: readonly string[]): Promise<void> {
    const idOn = (cluster: string): string => keyText(replicaKey(root, cluster))
    for (const cluster of root.clusters) if (!clusters.includes(cluster)) this.survivors.openGap(idOn(cluster))
    root.clusters = clusters
    const decisions = clusters.map((clusterName) => ({ clusterName, reason: '' }))
    await this.context.admin.patch(PlacementDecision, keyOf(root), { status: { decisions } }, 'status')
    for (const cluster of clusters) this.survivors.closeGap(idOn(cluster))
  }

  private writeRegion(name: string): Promise<unknown> {
    const region = `region-${this.serial++}`
    this.inputs.regions.set(name, region)
    const metadata = { name, labels: { region } }
    return this.context.admin.put<UntypedObject>(ManagedCluster, { metadata, spec: { hubAcceptsClient: true } })
  }

  private writeSetting(tenant: Tenant, namespace: string): Promise<unknown> {
    const value = this.mark(tenant)
    this.inputs.settings.set(namespace, value)
    return this.context.admin.put(ConfigMap, { metadata: { namespace, name: SOURCE }, data: { value } })
  }

  private removeSetting(namespace: string): Promise<void> {
    this.inputs.settings.delete(namespace)
    return this.context.admin.remove(ConfigMap, { namespace, name: SOURCE })
  }

  private writePassword(tenant: Tenant, namespace: string): Promise<unknown> {
    const value = SECRET_PREFIX + this.mark(tenant)
    this.inputs.passwords.set(namespace, value)
    return this.context.admin.put(Secret, { metadata: { namespace, name: SOURCE }, data: { value: toBase64(value) } })
  }
}
