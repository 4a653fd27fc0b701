import { ClusterRoleBinding, MutatingWebhookConfiguration, RoleBinding } from 'kube-deputy/kinds'
import { eventually, type TestCluster } from 'kube-deputy/testing'
import type { Admin } from '../admin.js'
import type { Journal } from '../journal.js'
import { binding } from '../rbac.js'
import { TENANTS } from '../tenants.js'
import { Replica } from './replica.js'
import { type ServiceName, SERVICES, SYSTEM_NAMESPACE } from './services.js'

const START_MS = 180_000
/** A leader renews every two seconds. */
const LEADS_FOR_MS = 6000

export interface Site {
  readonly cluster: TestCluster
  readonly admin: Admin
  readonly journal: Journal
  /** The path of the built `deputy` command. */
  readonly command: string
}

/** A deployed service: one replica of a webhook, or two of a controller. */
export class Service {
  private constructor(
    private readonly site: Site,
    readonly name: ServiceName,
    private readonly roleName: string,
    /** The replica that a full run never kills, so that its memory can be followed from start to end. */
    readonly veteran: Replica,
    readonly recruit: Replica | undefined,
  ) {}

  static async create(site: Site, name: ServiceName): Promise<Service> {
    const { cluster, journal, command } = site
    const { flags, rules, clusterRules, webhook } = SERVICES[name]
    const namespaces = [SYSTEM_NAMESPACE, ...TENANTS]
    const account = await cluster.createAccount({ namespace: SYSTEM_NAMESPACE, name, rules, namespaces, clusterRules })
    const replica = async (id: string): Promise<Replica> => {
      const proxy = await cluster.startProxy()
      const kubeconfig = proxy.kubeconfigFor(account.kubeconfig)
      return new Replica(id, proxy, [command, name, `--kubeconfig=${kubeconfig}`, ...flags], journal)
    }
    const veteran = await replica(name)
    return new Service(site, name, account.roleName, veteran, webhook ? undefined : await replica(`${name}-2`))
  }

  get replicas(): Replica[] {
    return this.recruit ? [this.veteran, this.recruit] : [this.veteran]
  }

  /** Told from outside, by who last wrote the Lease. A webhook's one replica always counts. */
  get leader(): Replica | undefined {
    if (!this.recruit) return this.veteran
    const latest = this.recruit.renewedAt > this.veteran.renewedAt ? this.recruit : this.veteran
    return latest.isRunning && performance.now() - latest.renewedAt < LEADS_FOR_MS ? latest : undefined
  }

  /** A fault or a signal would end a process that is still starting, so a checkpoint waits for these. */
  unreadiness(): string[] {
    const starting = this.recruit ? this.replicas.filter(({ campaigns }) => !campaigns) : []
    return [
      ...starting.map(({ name }) => `${name} has not started`),
      ...(this.leader ? [] : [`${this.name} has no leader`]),
    ]
  }

  async start(signal: AbortSignal): Promise<void> {
    const { name, veteran } = this
    const { webhook } = SERVICES[name]
    const waiting = { timeoutMs: START_MS, signal }
    veteran.start()
    if (!webhook) {
      await eventually(() => this.leader === veteran, waiting)
      return this.recruit?.start()
    }
    const port = await eventually(() => /"port":(\d+).*"listening"/.exec(veteran.log())?.[1] ?? false, waiting)
    // The service fills in the CA bundle.
    const webhooks = [{ ...webhook, clientConfig: { url: `https://127.0.0.1:${port}/mutate` } }]
    await this.site.admin.put(MutatingWebhookConfiguration, { metadata: { name }, webhooks })
  }

  /** Stops a recruit that leads, as a rolling update would, until the veteran has taken over. */
  async restoreVeteran(): Promise<void> {
    const { recruit, veteran } = this
    if (!recruit || this.leader === veteran) return
    await recruit.stop()
    await eventually(() => this.leader === veteran, { timeoutMs: START_MS })
    recruit.start()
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
