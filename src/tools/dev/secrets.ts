import { X509Certificate, randomUUID } from 'node:crypto'
import { createManager, secretText } from '../../index.js'
import { ConfigMap, Namespace, Secret, ServiceAccount } from '../../kinds/index.js'
import { Package, PackageInstall } from '../../services/packages/index.js'
import { MANAGER_NAME, SecretExport, addSecrets, crds } from '../../services/secrets/index.js'
import type { Demo, DemoContext } from './demo.js'
import { startPackages } from './packages.js'
import { serveBundle } from './registry.js'

const namespace = 'billing'
const LOGINS = 'registry-logins'

export const demo: Demo = {
  name: 'secrets',
  summary: 'a Secret follows what its account reads, and a package is pulled with an exported login',
  suggestions: ['get secrettemplates,passwords,certificates,secrets -n billing', 'delete secret connection -n billing'],
  async run(ctx) {
    const { client } = ctx
    await ctx.apply(crds)
    const manager = createManager({ name: MANAGER_NAME, client, logger: ctx.log })
    addSecrets(manager, { loginNamespaces: [LOGINS] })
    ctx.onStop(() => manager.stop())
    await manager.start()
    for (const file of ['1-account', '2-generated']) await ctx.applyExample(`secrets/${file}.yaml`)

    const text = async (name: string, key: string): Promise<string | undefined> =>
      secretText(await client.get(Secret, { namespace, name }), key)
    await ctx.check('a generated password and CA', '40 characters, CN=billing', async () => {
      const { subject } = new X509Certificate((await text('authority', 'crt.pem')) ?? '')
      return `${(await text('database', 'password'))?.length} characters, ${subject.split('\n').at(-1)}`
    })
    await ctx.applyExample('secrets')
    await ctx.check("the template's Secret", 'postgres://db-1.billing:5432', () => text('connection', 'url'))
    await client.delete(ServiceAccount, { namespace, name: 'reader' })
    await client.create(ServiceAccount, { metadata: { namespace, name: 'reader' } })
    await client.patch(ConfigMap, { namespace, name: 'database' }, { data: { host: 'db-2.billing' } })
    await ctx.check('after its account is recreated and its input changes', 'postgres://db-2.billing:5432', () =>
      text('connection', 'url'),
    )
    await ctx.check('a certificate from that CA', 'DNS:db-1.billing', async () => {
      return new X509Certificate((await text('server', 'crt.pem')) ?? '').subjectAltName
    })
    await pullPrivately(ctx)
  },
}

/** The install names no login. Its App has a placeholder, which the export fills. */
async function pullPrivately(ctx: DemoContext): Promise<void> {
  const login = { username: 'puller', password: randomUUID() }
  const registry = await serveBundle(ctx.example('packages-bundle'), 'private', '1.0.0', login)
  ctx.onStop(() => registry.stop())
  const { host } = new URL(`http://${registry.image}`)
  const settings = { namespace: ctx.client.namespace, name: 'kapp-controller-config' }
  await ctx.apply([{ ...ConfigMap, metadata: settings, data: { dangerousAllowPlainHTTP: host } }])
  await startPackages(ctx)
  const [refName, version] = ['private.example.com', '1.0.0']
  const app = {
    fetch: [{ imgpkgBundle: { image: registry.image } }],
    template: [{ ytt: { paths: ['config'] } }],
    deploy: [{ kapp: {} }],
  }
  const install = { namespace, name: 'private' }
  const packageRef = { refName, versionSelection: { constraints: version } }
  await ctx.apply([
    {
      ...Package,
      metadata: { namespace, name: `${refName}.${version}` },
      spec: { refName, version, template: { spec: app } },
    },
    { ...PackageInstall, metadata: install, spec: { serviceAccountName: 'installer', packageRef } },
  ])
  const state = async (): Promise<string | undefined> => {
    const { status } = (await ctx.client.get(PackageInstall, install)) ?? {}
    return status?.usefulErrorMessage?.includes('401') ? 'refused by the registry' : status?.friendlyDescription
  }
  await ctx.check('a private package, without a login', 'refused by the registry', state)

  const metadata = { namespace: LOGINS, name: 'registry' }
  const stringData = { '.dockerconfigjson': JSON.stringify({ auths: { [host]: login } }) }
  await ctx.apply([
    { ...Namespace, metadata: { name: LOGINS } },
    { ...Secret, metadata, type: 'kubernetes.io/dockerconfigjson', stringData },
    { apiVersion: SecretExport.apiVersion, kind: SecretExport.kind, metadata, spec: { toNamespace: '*' } },
  ])
  await ctx.check('once the platform exports one', 'Reconcile succeeded', state)
}
