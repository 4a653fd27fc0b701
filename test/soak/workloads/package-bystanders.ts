import { keyText } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import type { Admin } from '../admin.js'
import { dataNamespace, type Tenant } from '../tenants.js'
import { type Installed, INSTALLED_LABEL } from './package-model.js'
import { compare } from './workload.js'

const BYSTANDER_LABEL = 'soak.example.com/bystander'

const entryOf = ({ kind, metadata, data }: ConfigMap): [string, unknown] => [
  `${keyText(metadata)} (${kind})`,
  { uid: metadata.uid, data, isDeleted: metadata.deletionTimestamp !== undefined },
]

/** Objects that belong to no App, among those of the Apps. None may ever go, or change. */
export class Bystanders {
  private readonly expected = new Map<string, unknown>()

  constructor(private readonly admin: Admin) {}

  get size(): number {
    return this.expected.size
  }

  /** Makes one by hand, and resolves to what an App would put in its place. */
  async settle(tenant: Tenant): Promise<Installed> {
    const key = { namespace: dataNamespace(tenant), name: 'by-hand' }
    const metadata = { ...key, labels: { [BYSTANDER_LABEL]: 'true' } }
    this.expected.set(...entryOf(await this.admin.put(ConfigMap, { metadata, data: { value: 'by hand' } })))
    return { ...key, kind: ConfigMap, value: 'overwritten' }
  }

  /** Gives the marks of an App's object to another, as saving it under a new name does. */
  async copy({ kind, namespace, name }: Installed, copyName: string): Promise<void> {
    const [original] = await this.admin.list(kind as typeof ConfigMap, { namespace, fields: { 'metadata.name': name } })
    if (!original) return
    const { [INSTALLED_LABEL]: _, ...marks } = original.metadata.labels ?? {}
    const { annotations } = original.metadata
    const metadata = { namespace, name: copyName, labels: { ...marks, [BYSTANDER_LABEL]: 'true' }, annotations }
    const [key, made] = entryOf(await this.admin.put(ConfigMap, { metadata, data: { value: 'copied' } }))
    // Writing it again must not hide that it had gone.
    if (!this.expected.has(key)) this.expected.set(key, made)
  }

  async differences(): Promise<string[]> {
    const found = await this.admin.list(ConfigMap, { labels: BYSTANDER_LABEL })
    return compare('bystander', this.expected, new Map(found.map(entryOf)))
  }
}
