import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { ClusterRoleBinding, Lease, MutatingWebhookConfiguration, RoleBinding } from 'kube-deputy/kinds'
import { eventually, type TestCluster } from 'kube-deputy/testing'
import type { Admin } from '../admin.js'
import type { Journal } from '../journal.js'
import { binding } from '../rbac.js'
import { SYSTEM_NAMESPACE, TENANTS } from '../tenants.js'
import { Replica } from './replica.js'
import { type ServiceName, SERVICES, SHARDS } from './services.js'

const START_MS = 180_000
const OWNERS_PROGRAM = fileURLToPath(new URL('owners.js', import.meta.url))

export interface Site {
  readonly cluster: TestCluster
  readonly admin: Admin
  readonly journal: Journal
  /** The path of the built `deputy` command. */
  readonly command: string
  /** The services' `PATH`. */
  readonly path: string
}

/** A deployed service: one replica of a webhook, or three sharded ones of a controller. */
export class Service {
  private constructor(
    private readonly site: Site,
    readonly name: ServiceName,
    private readonly roleName: string,
    /** The replica that a full run never kills, so that its memory can be followed from start to end. */
    readonly veteran: Replica,
    readonly recruits: readonly Replica[],
  ) {}

  static async create(site: Site, name: ServiceName): Promise<Service> {
    const { cluster, journal, command, path } = site
    const { flags, rules, clusterRules, webhook } = SERVICES[name]
    const namespaces = [SYSTEM_NAMESPACE, ...TENANTS]
    const account = await cluster.createAccount({ namespace: SYSTEM_NAMESPACE, name, rules, namespaces, clusterRules })
    const program = name === 'owners' ? [OWNERS_PROGRAM, `--dist=${dirname(dirname(command))}`] : [command, name]
    const replica = async (id: string): Promise<Replica> => {
      const proxy = await cluster.startProxy()
      const kubeconfig = proxy.kubeconfigFor(account.kubeconfig)
      return new Replica(id, proxy, [...program, `--kubeconfig=${kubeconfig}`, ...flags], journal, path)
    }
    const veteran = await replica(name)
    return new Service(
      site,
      name,
      account.roleName,
      veteran,
      webhook ? [] : [await replica(`${name}-2`), await replica(`${name}-3`)],
    )
  }

  get replicas(): Replica[] {
    return [this.veteran, ...this.recruits]
  }

  /** How many shards each replica in the Lease's roster holds, the fewest first. */
  async shares(): Promise<number[]> {
    const key = { namespace: SYSTEM_NAMESPACE, name: SERVICES[this.name].lease ?? '' }
    const lease = await this.site.admin.insist((client) => client.get(Lease, key))
    const roster = lease?.metadata.annotations?.['kube-deputy.dev/shards'] ?? '{"members":{}}'
    const { members } = JSON.parse(roster) as { members: Record<string, { shards: number[] }> }
    return Object.values(members)
      .map(({ shards }) => shards.length)
      .sort((a, b) => a - b)
  }

  /** A fault or a signal would end a process that is still starting, so a checkpoint waits for these. */
  async unreadiness(): Promise<string[]> {
    if (this.recruits.length === 0) return []
    const running = this.replicas.filter(({ isRunning }) => isRunning)
    const shares = await this.shares()
    const isEven = shares.length === running.length && shares.every((count) => count === SHARDS / running.length)
    return [
      ...running.filter(({ isMember }) => !isMember).map(({ name }) => `${name} does not renew the Lease`),
      ...(isEven ? [] : [`the replicas of ${this.name} hold ${shares.join(', ')} shards`]),
    ]
  }

  async start(signal: AbortSignal): Promise<void> {
    const { name, veteran } = this
    const { webhook } = SERVICES[name]
    const waiting = { timeoutMs: START_MS, signal }
    for (const replica of this.replicas) replica.start()
    if (!webhook) return
    const port = await eventually(() => /"port":(\d+).*"listening"/.exec(veteran.log())?.[1] ?? false, waiting)
    // The service fills in the CA bundle.
    const webhooks = [{ ...webhook, clientConfig: { url: `https://127.0.0.1:${port}/mutate` } }]
    await this.site.admin.put(MutatingWebhookConfiguration, { metadata: { name }, webhooks })
  }

  /** Stops the others as a scale-down would, so that the veteran comes to hold every shard. */
  async scaleDown(): Promise<void> {
    await Promise.all(this.recruits.map((recruit) => recruit.stop()))
  }

  /** Takes away, or gives back, every right of the service's own account but those on its Lease and certificate. */
  async setRights(granted: boolean): Promise<void> {
    const { admin } = this.site
    const subjects = [{ kind: 'ServiceAccount', namespace: SYSTEM_NAMESPACE, name: this.name }]
    for (const namespace of [undefined, ...TENANTS]) {
      const [kind, role] = [namespace ? RoleBinding : ClusterRoleBinding, { namespace, name: this.roleName }]
      await (granted ? admin.put<RoleBinding>(kind, binding(role, subjects)) : admin.remove(kind, role))
    }
  }
}
