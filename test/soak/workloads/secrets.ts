import { X509Certificate } from 'node:crypto'
import { type Kind, keyText, secretText, type UntypedObject } from 'kube-deputy'
import { Secret } from 'kube-deputy/kinds'
import { READ, rule } from '../rbac.js'
import { TenantAccount } from '../tenant-account.js'
import { createMarker, dataNamespace, neighbourOf, SECRET_PREFIX, type Tenant, TENANTS } from '../tenants.js'
import { compare, type Workload, type WorkloadContext } from './workload.js'

export const TEMPLATER = 'templater'
export const MADE_LABEL = 'soak.example.com/made'

const sharing = (kind: string): Kind => ({ apiVersion: 'secretgen.carvel.dev/v1alpha1', kind })
const generating = (kind: string): Kind => ({ apiVersion: 'secretgen.k14s.io/v1alpha1', kind })
export const SecretTemplate = sharing('SecretTemplate')
export const SecretImport = sharing('SecretImport')
const SecretExport = sharing('SecretExport')
const Password = generating('Password')
const Certificate = generating('Certificate')

const PLACEHOLDER = 'secretgen.carvel.dev/image-pull-secret'
const LOGIN = { type: 'kubernetes.io/dockerconfigjson', key: '.dockerconfigjson' }
const labels = { [MADE_LABEL]: 'true' }
const PASSWORDS = 2

interface Model {
  readonly tenant: Tenant
  readonly account: TenantAccount
  input: string
  /** The values of the two Secrets in the data namespace, while they are exported. */
  shared?: string | undefined
  login?: string | undefined
  host: string
  /** By name: the value once it has been seen, since it must never change. */
  readonly passwords: Map<string, string | undefined>
  authorityKey?: string | undefined
}

/** Changes inputs, exports and specs, and edits and deletes the Secrets that can be made again. */
export class SecretWorkload implements Workload {
  readonly pauseMs = 900
  readonly accounts: TenantAccount[]
  private readonly models: Model[]
  private readonly mark = createMarker(`${SECRET_PREFIX}made`)
  private serial = 0

  constructor(private readonly context: WorkloadContext) {
    this.models = TENANTS.map((tenant) => {
      const account = new TenantAccount(context.admin, tenant, TEMPLATER, [rule('', 'secrets', READ)], tenant)
      return { tenant, account, input: '', host: '', passwords: new Map() }
    })
    this.accounts = this.models.map(({ account }) => account)
  }

  async setUp(): Promise<void> {
    for (const model of this.models) {
      const { tenant } = model
      const inputResources = [{ name: 'input', ref: { ...Secret, name: 'template-input' } }]
      const spec = { inputResources, template: { metadata: { labels }, data: { value: '$(.input.data.value)' } } }
      await this.put(SecretTemplate, tenant, 'plain', spec)
      await this.put(SecretTemplate, tenant, 'as-account', { ...spec, serviceAccountName: TEMPLATER })
      for (const owner of [tenant, neighbourOf(tenant)])
        await this.put(SecretImport, tenant, `from-${owner}`, { fromNamespace: dataNamespace(owner) })
      await this.put(Certificate, tenant, 'authority', { isCA: true })
      await this.setHost(model)
      const metadata = { namespace: tenant, name: 'pull', labels, annotations: { [PLACEHOLDER]: '' } }
      await this.context.admin.put(Secret, { metadata, type: LOGIN.type, stringData: { [LOGIN.key]: '{}' } })
    }
    await this.touch()
    await this.standardise()
  }

  async step(): Promise<void> {
    const { admin, random } = this.context
    const model = random.pick(this.models)
    const { tenant: namespace, passwords } = model
    const made = { namespace, name: random.pick(['plain', 'as-account', `from-${namespace}`]) }
    await this.look(model)
    await random.weighted<() => Promise<unknown>>([
      [8, () => this.setInput(model)],
      [6, () => this.share(model, random.pick(['shared', 'login']), random.chance(0.7))],
      [2, () => admin.remove(Secret, made)],
      [2, () => admin.patch(Secret, made, { stringData: { value: 'edited', extra: 'key' } })],
      [2, () => admin.patch(Secret, { namespace, name: 'pull' }, { stringData: { [LOGIN.key]: '{}' } })],
      [2, () => this.replacePassword(model)],
      [2, () => this.put(Password, namespace, random.pick([...passwords.keys()]), { length: random.between(9, 99) })],
      [1, () => this.put(Certificate, namespace, 'authority', { isCA: true, duration: random.between(9, 99) })],
      [1, () => this.setHost(model)],
    ])()
  }

  async touch(): Promise<void> {
    for (const model of this.models) {
      await this.setInput(model)
      await this.share(model, 'shared', true)
      await this.share(model, 'login', true)
    }
  }

  async standardise(): Promise<void> {
    for (const model of this.models) while (model.passwords.size < PASSWORDS) await this.replacePassword(model)
  }

  async differences(): Promise<string[]> {
    if (this.models.length === 0) return this.removePlaceholders()
    const lines: string[] = []
    for (const model of this.models) {
      const { tenant: namespace, account, input, shared, login, host, passwords } = model
      const secrets = await this.look(model)
      const auths = login ? { 'example.com': { username: '', password: login, auth: '' } } : {}
      const expected = new Map<string, unknown>([
        ['plain', { value: input }],
        ['as-account', { value: input }],
        ['pull', { [LOGIN.key]: JSON.stringify({ auths }) }],
        ['server', `DNS:${host}, signed: true`],
        ...(shared ? [[`from-${namespace}`, { value: shared }] as const] : []),
      ])
      const found = new Map<string, unknown>()
      for (const [name, secret] of secrets) {
        const texts = Object.keys(secret.data ?? {}).map((key) => [key, secretText(secret, key)])
        if (name === 'server') found.set(name, describeLeaf(secret, secrets.get('authority')))
        else if (!/^(authority|password-)/.test(name)) found.set(name, Object.fromEntries(texts))
      }
      // It keeps whichever value it had.
      if (account.isCutOff) for (const picture of [expected, found]) picture.delete('as-account')
      lines.push(...compare(`Secret in ${namespace}:`, expected, found))
      for (const [name, value] of passwords) if (!value) lines.push(`missing password ${namespace}/${name}`)

      const failing = [
        `from-${neighbourOf(namespace)}`,
        !shared && `from-${namespace}`,
        account.isCutOff && 'as-account',
      ]
      for (const kind of [SecretTemplate, SecretImport, Password, Certificate]) {
        for (const { metadata, status } of await this.context.admin.list(kind, { namespace })) {
          const { observedGeneration, conditions } = (status ?? {}) as {
            observedGeneration?: number
            conditions?: { type: string }[]
          }
          const state = failing.includes(metadata.name) ? 'ReconcileFailed' : 'ReconcileSucceeded'
          if (observedGeneration !== metadata.generation || conditions?.[0]?.type !== state)
            lines.push(`the ${kind.kind} ${keyText(metadata)} has the status ${JSON.stringify(status)}`)
        }
      }
    }
    return lines
  }

  async tearDown(): Promise<void> {
    const { admin } = this.context
    this.models.length = 0
    for (const kind of [SecretTemplate, SecretImport, SecretExport, Password, Certificate])
      for (const { metadata } of await admin.list(kind)) await admin.remove(kind, metadata)
  }

  /** Those of deleted Apps too, since no garbage collector runs. */
  private async removePlaceholders(): Promise<string[]> {
    const { admin } = this.context
    const left = (await admin.list(Secret)).filter(({ metadata }) => metadata.annotations?.[PLACEHOLDER] !== undefined)
    for (const { metadata } of left) await admin.remove(Secret, metadata)
    return left.map(({ metadata }) => `the placeholder ${keyText(metadata)} was left`)
  }

  /** Checks what must hold at every moment: a password or a CA's key never changes. */
  private async look(model: Model): Promise<Map<string, Secret>> {
    const { admin, journal } = this.context
    const { tenant: namespace, passwords } = model
    const listed = await admin.list(Secret, { namespace, labels })
    const secrets = new Map(listed.map((secret) => [secret.metadata.name, secret]))
    const keep = (name: string, key: string, known: string | undefined): string | undefined => {
      const value = secrets.get(name)?.data?.[key]
      if (known && known !== value) journal.violation(`${key} of ${namespace}/${name} was replaced`)
      return value
    }
    for (const [name, known] of passwords) passwords.set(name, keep(name, 'password', known))
    model.authorityKey = keep('authority', 'key.pem', model.authorityKey)
    // As the garbage collector would.
    for (const name of secrets.keys())
      if (name.startsWith('password-') && !passwords.has(name)) await admin.remove(Secret, { namespace, name })
    return secrets
  }

  private put(kind: Kind, namespace: string, name: string, spec: object): Promise<UntypedObject> {
    return this.context.admin.put(kind, { metadata: { namespace, name, labels }, spec })
  }

  private async setInput(model: Model): Promise<void> {
    const stringData = { value: (model.input = this.mark(model.tenant)) }
    await this.context.admin.put(Secret, { metadata: { namespace: model.tenant, name: 'template-input' }, stringData })
  }

  private async setHost(model: Model): Promise<void> {
    model.host = `host-${++this.serial}.example.com`
    await this.put(Certificate, model.tenant, 'server', {
      caRef: { name: 'authority' },
      alternativeNames: [model.host],
    })
  }

  private async share(model: Model, what: 'shared' | 'login', isExported: boolean): Promise<void> {
    const { admin } = this.context
    const { tenant } = model
    const metadata = { namespace: dataNamespace(tenant), name: what === 'login' ? 'registry' : `from-${tenant}` }
    const value = (model[what] = isExported ? this.mark(tenant) : undefined)
    if (!value) return admin.remove(SecretExport, metadata)
    const file = JSON.stringify({ auths: { 'example.com': { password: value } } })
    const content =
      what === 'login' ? { type: LOGIN.type, stringData: { [LOGIN.key]: file } } : { stringData: { value } }
    await admin.put(Secret, { metadata, ...content })
    await this.put(SecretExport, metadata.namespace, metadata.name, { toNamespace: tenant })
  }

  private async replacePassword({ tenant: namespace, passwords }: Model): Promise<void> {
    const name = `password-${++this.serial}`
    await this.put(Password, namespace, name, {})
    const [oldest = ''] = passwords.set(name, undefined).keys()
    if (passwords.size > PASSWORDS && passwords.delete(oldest))
      await this.context.admin.remove(Password, { namespace, name: oldest })
  }
}

function describeLeaf(secret: Secret, authority: Secret | undefined): string {
  const [leaf, issuer] = [secret, authority].map(
    (each) => each && new X509Certificate(secretText(each, 'crt.pem') ?? ''),
  )
  return `${leaf?.subjectAltName}, signed: ${issuer && leaf?.verify(issuer.publicKey)}`
}
