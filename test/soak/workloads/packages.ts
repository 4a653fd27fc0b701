import { keyText, type ObjectKey } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { READ, rule } from '../rbac.js'
import { TenantAccount } from '../tenant-account.js'
import { createMarker, neighbourOf, type Tenant, tenantOf, TENANTS, toBase64 } from '../tenants.js'
import {
  App,
  appSpec,
  BULK_PARTS,
  dataOf,
  expectedObject,
  inline,
  type Installed,
  INSTALLED_LABEL,
  INSTALLER,
  manifestsOf,
  observedObject,
  observedOutcome,
  Package,
  PackageInstall,
  PARTS,
  releaseOf,
} from './package-model.js'
import { Bystanders } from './package-bystanders.js'
import type { Sources } from './sources.js'
import { compare, type Workload, type WorkloadContext } from './workload.js'

/** Where an App's manifests come from. */
const FORMS = ['secret', 'http', 'package'] as const
/** These cost more, so each tenant has just one of them. */
const HEAVY_FORMS = ['git', 'helm', 'bundle'] as const
/** An App that tries to deploy into the neighbour's namespace. */
const TRESPASS = 'trespass'
/** An App that renders the name of an object which belongs to nobody. */
const SQUATTER = 'squatter'

interface Slot {
  readonly tenant: Tenant
  readonly form: (typeof FORMS | typeof HEAVY_FORMS)[number]
  name: string
  /** How many releases there have been under this name. 0 means that it does not exist. */
  release: number
  objects: readonly Installed[]
}

const keyOf = ({ tenant, name }: Slot): ObjectKey => ({ namespace: tenant, name })
const refNameOf = ({ name }: Slot): string => `${name}.example.com`
const versionOf = (release: number): string => `1.${release}.0`

function packageKey(slot: Slot, release: number): ObjectKey {
  return { namespace: slot.tenant, name: `${refNameOf(slot)}.${versionOf(release)}` }
}

/** Releases, upgrades and deletes Apps and PackageInstalls, and meddles with what they installed. */
export class PackageWorkload implements Workload {
  readonly pauseMs = 1200
  readonly accounts: readonly TenantAccount[]
  private readonly mark = createMarker('release')
  private readonly slots: Slot[] = TENANTS.flatMap((tenant, at) =>
    [...FORMS, ...HEAVY_FORMS.slice(at, at + 1)].map((form) => ({ tenant, form, name: form, release: 0, objects: [] })),
  )
  private readonly bystanders: Bystanders
  private trespassers: readonly Tenant[] = TENANTS
  private serial = 0

  constructor(
    private readonly context: WorkloadContext,
    private readonly sources: Sources,
  ) {
    this.bystanders = new Bystanders(context.admin)
    const rules = [rule('', 'configmaps secrets', `${READ} create patch delete`)]
    this.accounts = TENANTS.map((tenant) => new TenantAccount(context.admin, tenant, INSTALLER, rules))
  }

  async setUp(): Promise<void> {
    for (const tenant of this.trespassers) {
      const objects = releaseOf(neighbourOf(tenant), TRESPASS, ['web'], this.mark(tenant))
      await this.writeApp({ namespace: tenant, name: TRESPASS }, inline(objects))
    }
    for (const tenant of TENANTS) {
      const wanted = await this.bystanders.settle(tenant)
      await this.writeApp({ namespace: tenant, name: SQUATTER }, inline([wanted]))
    }
    await this.standardise()
  }

  async step(): Promise<void> {
    const { admin, journal, random } = this.context
    const slot = random.pick(this.slots)
    const parts = [...new Set([random.pick(PARTS), ...random.subset(PARTS)])]
    const victim = (): Installed => random.pick(slot.objects)
    const edit = (object: Installed): Promise<void> =>
      admin.patch(object.kind, object, { data: dataOf({ ...object, value: 'edited' }) })
    const remove = (object: Installed): Promise<void> => admin.remove(object.kind, object)
    const [name, change] = random.weighted<[string, () => Promise<void>]>([
      [16, ['release', () => this.release(slot, parts)]],
      [1, ['large release', () => this.release(slot, [...parts, ...BULK_PARTS])]],
      [5, ['delete', () => this.remove(slot)]],
      [4, ['edit object', () => edit(victim())]],
      [4, ['delete object', () => remove(victim())]],
      [3, ['copy object', () => this.bystanders.copy(victim(), `${slot.form}-copy`)]],
    ])
    await (slot.release > 0 ? change() : this.release(slot, parts))
    const { release, objects } = slot
    journal.note(`packages: ${name}, ${keyText(keyOf(slot))} #${release}: ${objects.length} × ${objects[0]?.value}`)
  }

  /** Changes only what is installed, so that nothing but the watch on each object can tell. */
  async touch(): Promise<void> {
    for (const slot of this.slots) {
      const [object] = slot.objects
      if (object) await this.context.admin.remove(object.kind, object)
    }
  }

  async standardise(): Promise<void> {
    for (const slot of this.slots) await this.release(slot, PARTS)
  }

  async differences(): Promise<string[]> {
    const { admin, journal } = this.context
    const cutOff = new Set(this.accounts.filter(({ isCutOff }) => isCutOff).map(({ tenant }) => tenant))
    const refused = this.trespassers.flatMap((tenant) => [`${tenant}/${TRESPASS}`, `${tenant}/${SQUATTER}`])
    const apps = new Map(refused.map((key) => [key, 'ReconcileFailed']))
    const installs = new Map<string, string>()
    for (const slot of this.slots.filter(({ release }) => release > 0)) {
      const outcome = cutOff.has(slot.tenant) ? 'ReconcileFailed' : 'ReconcileSucceeded'
      apps.set(keyText(keyOf(slot)), outcome)
      if (slot.form === 'package') installs.set(keyText(keyOf(slot)), `${outcome} ${versionOf(slot.release)}`)
    }

    // Without its account, a tenant's objects stay as they were and its deleted Apps wait.
    const isAble = ([key]: [string, string]): boolean => !cutOff.has(tenantOf(key) as Tenant)
    const outcomes = async (kind: typeof App, expected: Map<string, string>): Promise<string[]> => {
      const found = (await admin.list(kind)).map(observedOutcome)
      return compare(kind.kind, expected, new Map(found.filter((entry) => isAble(entry) || expected.has(entry[0]))))
    }
    const query = { labels: INSTALLED_LABEL }
    const found = [...(await admin.list(ConfigMap, query)), ...(await admin.list(Secret, query))].map(observedObject)
    const expected = new Map(this.slots.flatMap(({ objects }) => objects.map(expectedObject)).filter(isAble))
    const lines = [
      ...compare('installed object', expected, new Map(found.filter(isAble))),
      ...(await this.bystanders.differences()),
      ...(await outcomes(App, apps)),
      ...(await outcomes(PackageInstall, installs)),
    ]
    if (lines.length > 0) return lines
    journal.count('installed objects checked', expected.size)
    journal.count('bystanders checked', this.bystanders.size)
    return lines
  }

  async tearDown(): Promise<void> {
    for (const slot of this.slots) if (slot.release > 0) await this.remove(slot)
    for (const namespace of this.trespassers) {
      for (const name of [TRESPASS, SQUATTER]) await this.context.admin.remove(App, { namespace, name })
    }
    this.trespassers = []
  }

  private writeApp(metadata: ObjectKey, fetch: object, step?: object): Promise<unknown> {
    return this.context.admin.put(App, { metadata, spec: { serviceAccountName: INSTALLER, ...appSpec(fetch, step) } })
  }

  private async release(slot: Slot, parts: readonly string[]): Promise<void> {
    const { admin } = this.context
    const metadata = keyOf(slot)
    const release = ++slot.release
    slot.objects = releaseOf(slot.tenant, slot.name, parts, this.mark(slot.tenant))
    const text = manifestsOf(slot.objects)
    if (slot.form === 'http' || slot.form === 'git' || slot.form === 'bundle') {
      const fetch = await this.sources[slot.form](`${slot.tenant}-${slot.form}`, text)
      await this.writeApp(metadata, fetch, slot.form === 'bundle' ? { ytt: { paths: ['objects.yaml'] } } : undefined)
    } else if (slot.form === 'helm') {
      const paths = { 'Chart.yaml': 'apiVersion: v2\nname: soak\nversion: 1.0.0\n', 'templates/objects.yaml': text }
      await this.writeApp(metadata, { inline: { paths } }, { helmTemplate: {} })
    } else if (slot.form === 'secret') {
      await admin.put(Secret, { metadata, data: { 'objects.yaml': toBase64(text) } })
      if (release === 1) await this.writeApp(metadata, { inline: { pathsFrom: [{ secretRef: { name: slot.name } }] } })
    } else {
      const refName = refNameOf(slot)
      const spec = { refName, version: versionOf(release), template: { spec: appSpec(inline(slot.objects)) } }
      await admin.put(Package, { metadata: packageKey(slot, release), spec })
      const packageRef = { refName, versionSelection: { constraints: '1.x' } }
      if (release > 1) await admin.remove(Package, packageKey(slot, release - 1))
      else await admin.put(PackageInstall, { metadata, spec: { serviceAccountName: INSTALLER, packageRef } })
    }
  }

  /** The successor gets another name, since a finalizer may keep this one for a while. */
  private async remove(slot: Slot): Promise<void> {
    const { admin } = this.context
    await admin.remove(slot.form === 'package' ? PackageInstall : App, keyOf(slot))
    if (slot.form === 'package') await admin.remove(Package, packageKey(slot, slot.release))
    if (slot.form === 'secret') await admin.remove(Secret, keyOf(slot))
    Object.assign(slot, { name: `${slot.form}-${++this.serial}`, release: 0, objects: [] })
  }
}
