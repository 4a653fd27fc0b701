import { ConfigMap, CustomResourceDefinition, Role, RoleBinding } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import {
  App,
  Package,
  PackageInstall,
  PackageMetadata,
  PackageRepository,
} from '../../../src/services/packages/kinds.js'
import { createTenant, inline, installService, packageOf, rule, startService } from './harness.js'
import { configMapYaml as cm, filesHandler, selfSigned, serve, tgzOf } from './sources.js'

let cluster: TestCluster
let controller: TestAccount
let service: Awaited<ReturnType<typeof startService>>

beforeAll(async () => {
  cluster = await startCluster({ audit: true })
  controller = await installService(cluster)
  service = await startService(controller, {
    systemNamespace: await cluster.createNamespace('system'),
    memory: { bytes: 2 ** 20 },
  })
})
afterAll(async () => {
  await service?.manager.stop()
  await cluster?.stop()
})

const REF = 'packaging.carvel.dev/package-repository-ref'
const release = (version: string, more = {}) => packageOf(version, { fetch: inline(cm('shop', { version })) }, more)
const described = (displayName: string, name = 'shop.example.com') =>
  JSON.stringify({ ...PackageMetadata, metadata: { name }, spec: { displayName } })

async function tenant() {
  const t = await createTenant(cluster)
  const list = async (kind) => await cluster.client.list(kind, { namespace: t.namespace })
  return {
    ...t,
    offer: (name: string, documents: string[], more = {}) =>
      t.put(PackageRepository, name, {
        spec: { fetch: { inline: { paths: { 'packages/shop/all.yml': documents.join('\n---\n') } } }, ...more },
      }),
    synced: (name: string) => t.reaches(PackageRepository, 'ReconcileSucceeded', '', name),
    refused: (name: string, message: string) => t.reaches(PackageRepository, 'ReconcileFailed', message, name),
    /** Each stored object, with the repository that owns it. */
    stored: async () =>
      [...(await list(Package)), ...(await list(PackageMetadata))].map(
        ({ metadata }) => `${metadata.name} ${metadata.annotations?.[REF]?.replace(`${t.namespace}/`, '')}`,
      ),
  }
}

describe('a repository', () => {
  test('stores, repairs, prunes and deletes its Packages, and leaves installs running', async () => {
    const t = await tenant()
    await t.offer('store', [release('1.0.0+Vendor.1'), release('2.0.0'), described('Shop')])
    expect(await t.synced('store')).toMatchObject({ consecutiveReconcileSuccesses: 1, fetch: { exitCode: 0 } })
    const all = ['shop.example.com.1.0.0-vendor.1 store', 'shop.example.com.2.0.0 store', 'shop.example.com store']
    expect(await t.stored()).toEqual(all)
    await t.install('2.x')
    await t.reaches(PackageInstall, 'ReconcileSucceeded')

    await cluster.client.delete(Package, t.key('shop.example.com.1.0.0-vendor.1'))
    await eventually(async () => expect(await t.stored()).toEqual(all))
    await t.offer('store', [release('2.0.0')])
    expect((await t.synced('store')).deploy.stdout).toContain('deleted PackageMetadata/shop.example.com')
    expect(await t.stored()).toEqual(['shop.example.com.2.0.0 store'])

    await t.offer('store', [release('3.0.0')], { paused: true })
    await eventually(async () => expect((await t.synced('store')).friendlyDescription).toBe('Canceled/paused'))
    expect(await t.stored()).toEqual(['shop.example.com.2.0.0 store'])
    await cluster.client.delete(PackageRepository, t.key('store'))
    await t.gone(PackageRepository, 'store')
    expect([await t.stored(), await t.configMaps()]).toEqual([[], ['shop']])
  })

  test('writes only Packages and PackageMetadata, in its own namespace, and marks them so', async () => {
    const [t, other] = [await tenant(), await tenant()]
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: 'x', uid: 'x' }]
    const metadata = { namespace: other.namespace, finalizers: ['a.b/c'], ownerReferences, creationTimestamp: null }
    const valuesSchema = { openAPIv3: { default: null } }
    await t.offer('store', [cm('stray'), release('1.0.0', { metadata, novel: 1, licenses: null, valuesSchema })])
    expect((await t.synced('store')).template.stderr).toMatch(
      /not ConfigMap.*\n.*unknown field "spec.novel" was dropped/,
    )
    const stored = await cluster.client.get(Package, t.key('shop.example.com.1.0.0'))
    expect(Object.keys(stored.spec)).toEqual(['refName', 'template', 'valuesSchema', 'version'])
    expect(stored.spec.valuesSchema).toEqual(valuesSchema)
    expect([stored.metadata.finalizers, stored.metadata.ownerReferences]).toEqual([undefined, undefined])
    expect([await other.stored(), await t.configMaps()]).toEqual([[], ['store.pkgr']])

    const { labelKey, labelValue } = JSON.parse((await t.data('store.pkgr')).spec)
    expect([labelKey, stored.metadata.labels]).toEqual([
      'packages.kube-deputy.dev/repository',
      { [labelKey]: labelValue },
    ])
    expect(stored.metadata.annotations).toEqual({
      [REF]: `${t.namespace}/store`,
      'kapp.k14s.io/identity': `v1;${t.namespace}/data.packaging.carvel.dev/Package/shop.example.com.1.0.0;${Package.apiVersion}`,
      'packages.kube-deputy.dev/metadata-digest': expect.stringMatching(/^[\da-f]{32}$/),
    })
  })

  test('that is faulty says how, and changes nothing', async () => {
    const t = await tenant()
    await t.offer('store', [release('1.0.0')])
    await t.synced('store')
    for (const [documents, message] of [
      [[release('2.0.0'), release('2.0')], 'spec of Package shop.example.com.2.0: version'],
      [[release('2.0.0', { metadata: { name: 'other' } })], 'must be named shop.example.com.2.0.0'],
      [[described('Shop', 'shop')], 'needs a name like shop.example.com'],
      [[described('One'), described('Two')], 'appears twice'],
      [[cm('a')], 'there is no Package or PackageMetadata'],
    ]) {
      await t.offer('store', documents)
      await t.refused('store', message)
    }
    for (const [fetch, message] of [
      [{ inline: { paths: { 'a.yml': release('2.0.0') } } }, 'needs the directory "packages/"'],
      [{ helmChart: {} }, '"helmChart" is not supported'],
      [undefined, 'use one of inline, http, git, image, imgpkgBundle'],
    ]) {
      await t.put(PackageRepository, 'store', { spec: { fetch } })
      await t.refused('store', message)
    }
    expect(await t.stored()).toEqual(['shop.example.com.1.0.0 store'])
    await expect(t.put(PackageMetadata, 'shop.com', { spec: {} })).rejects.toThrow('such as shop.example.com')
  })

  test('is fetched again after ten minutes', async () => {
    const t = await tenant()
    const files = { 'a.tgz': tgzOf({ 'packages/a.yml': release('1.0.0') }) }
    const { url } = await serve(filesHandler(files))
    await t.put(PackageRepository, 'store', { spec: { fetch: { http: { url: `${url}/a.tgz` } } } })
    await t.synced('store')
    files['a.tgz'] = tgzOf({ 'packages/a.yml': release('2.0.0') })
    await eventually(async () => {
      service.clock.skip(605_000)
      expect(await t.stored()).toEqual(['shop.example.com.2.0.0 store'])
    })
    await cluster.client.delete(PackageRepository, t.key('store'))
  })

  test('shares a name with another by content or by revision, and steps in when that one goes', async () => {
    const t = await tenant()
    const owner = (name: string) =>
      eventually(async () => expect(await t.stored()).toEqual([`shop.example.com.1.0.0 ${name}`]))
    const revised = (revision: string) =>
      release('1.0.0', { metadata: { annotations: { 'packaging.carvel.dev/revision': revision } } })
    await t.offer('first', [release('1.0.0')])
    await owner('first')
    await t.offer('same', [release('1.0.0')])
    expect((await t.synced('same')).deploy.stdout).toContain(`is left to the repository ${t.namespace}/first`)

    await t.offer('rival', [release('1.0.0', { releaseNotes: 'other' }), release('2.0.0')])
    await t.refused('rival', 'is already present but not identical (mismatch in spec.releaseNotes)')
    await owner('first')
    for (const [name, revision, winner] of [
      ['rival', '2', 'rival'],
      ['first', '1.10', 'rival'],
      ['first', '2.0', 'first'],
    ]) {
      await t.offer(name, [revised(revision)])
      await t.synced(name)
      await owner(winner)
    }
    for (const name of ['first', 'rival']) await cluster.client.delete(PackageRepository, t.key(name))
    await owner('same')
  })

  test("leaves an App's Package to it", async () => {
    const t = await tenant()
    await t.grant([rule('data.packaging.carvel.dev', ['packages'])])
    await t.app({ fetch: inline(release('1.0.0')) })
    await t.succeeded()
    await t.offer('store', [release('1.0.0', { releaseNotes: 'other' })])
    await t.refused('store', `It belongs to the App ${t.namespace}/shop`)
  })

  test('leaves a Package that was made by hand, or copied from its own, unless it may adopt', async () => {
    const t = await tenant()
    const byHand = (version: string, more = {}, metadata = {}) =>
      t.put(Package, `shop.example.com.${version}`, { spec: JSON.parse(release(version, more)).spec }, metadata)
    const names = async () =>
      (await cluster.client.list(Package, { namespace: t.namespace })).map(({ spec }) => spec.version)
    await byHand('1.0.0')
    await t.offer('store', [release('1.0.0'), release('2.0.0')])
    expect((await t.synced('store')).deploy.stdout).toContain('1.0.0 is left to whoever made it')
    const { labels, annotations } = (await cluster.client.get(Package, t.key('shop.example.com.2.0.0'))).metadata
    await byHand('2.0.1', {}, { labels, annotations })
    await t.offer('store', [release('3.0.0')])
    await t.synced('store')
    expect(await names()).toEqual(['1.0.0', '2.0.1', '3.0.0'])

    await t.offer('store', [release('1.0.0', { releaseNotes: 'other' })])
    await t.refused('store', 'give the repository the annotation packages.kube-deputy.dev/adopt')
    await t.annotate(PackageRepository, 'packages.kube-deputy.dev/adopt', 'true', 'store')
    await t.synced('store')
    await cluster.client.delete(PackageRepository, t.key('store'))
    await t.gone(PackageRepository, 'store')
    expect(await names()).toEqual(['2.0.1'])
  })

  test("takes kapp's record over, and deletes it with its history", async () => {
    const t = await tenant()
    const spec = JSON.stringify({ labelKey: 'kapp.k14s.io/app', labelValue: '1700' })
    await t.put(ConfigMap, 'store-ctrl', { data: { spec } }, { labels: { 'kapp.k14s.io/is-app': '' } })
    await t.put(ConfigMap, 'store.pkgr-change-a', {}, { labels: { 'kapp.k14s.io/is-app-change': '' } })
    await t.put(ConfigMap, 'other.pkgr-change-a', {}, { labels: { 'kapp.k14s.io/is-app-change': '' } })
    await t.offer('store', [release('1.0.0')])
    await t.synced('store')
    expect(await t.configMaps()).toEqual(['other.pkgr-change-a', 'store.pkgr', 'store.pkgr-change-a'])
    expect(
      await cluster.client.list(Package, { namespace: t.namespace, labels: 'kapp.k14s.io/app=1700' }),
    ).toHaveLength(1)
    await cluster.client.delete(PackageRepository, t.key('store'))
    await t.gone(PackageRepository, 'store')
    expect(await t.configMaps()).toEqual(['other.pkgr-change-a'])
  })
})

test('settings apply as they change, a Secret before a ConfigMap, and a bad edit keeps the last good ones', async () => {
  const t = await tenant()
  const tls = selfSigned()
  const { url } = await serve(filesHandler({ 'a.yaml': '# nothing' }), { tls })
  const metadata = { namespace: 'system' }
  await t.publish('1.0.0', { fetch: [{ http: { url: `${url}/a.yaml` } }] })
  await t.install('1.0.0')
  await t.reaches(PackageInstall, 'ReconcileFailed', 'self-signed')

  const data = { caCerts: tls.cert, packageInstallDefaultSyncPeriod: '2h' }
  await t.put(ConfigMap, 'kapp-controller-config', { data }, metadata)
  await t.reaches(PackageInstall, 'ReconcileFailed', 'holds no objects')
  await eventually(async () => expect((await cluster.client.get(App, t.key())).spec.syncPeriod).toBe('2h'))

  const secret = (stringData: object) =>
    t.put({ apiVersion: 'v1', kind: 'Secret' }, 'kapp-controller-config', { stringData }, metadata)
  const kappDeployRawOptions = '["--dangerous-allow-empty-list-of-resources=true"]'
  await secret({ dangerousSkipTLSVerify: 'other.test, 127.0.0.1', kappDeployRawOptions })
  await t.reaches(PackageInstall, 'ReconcileSucceeded')

  await secret({ caCerts: 'ftp://ann:hunter2@proxy.test' })
  await eventually(() => expect(service.logged.join()).toContain('"caCerts" in the controller\'s settings'))
  await t.install('1.0.0', { syncPeriod: '1h' })
  await t.reaches(PackageInstall, 'ReconcileSucceeded')
  expect(service.logged.join()).not.toContain('hunter2')
  await cluster.client.delete(PackageInstall, t.key())
  await t.gone(PackageInstall)
})

test('the documented rights were enough for all of that', async () => {
  const own = (await cluster.auditLog()).filter(({ user }) => user === controller.username)
  expect(own.filter(({ code }) => code === 403)).toEqual([])
})

test('past the limit of memory, objects say so, nothing deployed goes, and they can still be deleted', async () => {
  const t = await tenant()
  const bulk = [{ kapp: { intoNs: 'a'.repeat(950_000) } }]
  const full = `is refused: the namespace ${t.namespace} would take more than the limit of 0.8 MiB`
  await t.offer('store', [release('1.0.0')])
  await t.publish('1.0.0', { fetch: inline(cm('other')), deploy: bulk }, t.namespace, 'other.example.com')
  await t.install('1.x')
  await t.reaches(PackageInstall, 'ReconcileSucceeded')

  // The install neither takes a lower version nor gives up its App.
  await t.publish('1.1.0', { fetch: inline(cm('shop', { version: '1.1.0' })), deploy: bulk })
  await t.reaches(PackageInstall, 'ReconcileFailed', `the Package ${t.namespace}/shop.example.com.1.1.0 ${full}`)
  await t.offer('store', [release('1.0.0'), release('0.9.0')])
  await t.synced('store')
  await cluster.client.delete(Package, t.key('shop.example.com.1.1.0'))
  await t.reaches(PackageInstall, 'ReconcileSucceeded')

  await cluster.client.delete(Package, t.key('other.example.com.1.0.0'))

  // A repository neither drops a Package that has outgrown the room, nor keeps it for ever.
  await cluster.client.patch(Package, t.key('shop.example.com.0.9.0'), {
    spec: { template: { spec: { deploy: bulk } } },
  })
  await t.refused('store', full)
  const all = await t.stored()
  expect(all).toContain('shop.example.com.0.9.0 store')
  await t.offer('store', [], { fetch: { inline: { paths: { 'a.yaml': 'a'.repeat(950_000) } } } })
  await t.refused('store', `the PackageRepository ${t.namespace}/store ${full}`)
  expect(await t.stored()).toEqual(all)
  await t.offer('store', [release('1.0.0')])
  await t.synced('store')
  expect(await t.stored()).toEqual(all.filter((line) => !line.includes('0.9.0')))

  await t.install('2.x', { syncPeriod: 'a'.repeat(950_000) })
  const status = await t.reaches(PackageInstall, 'ReconcileFailed', `the PackageInstall ${t.namespace}/shop ${full}`)
  expect(status.lastAttemptedVersion).toBe('1.0.0')

  for (const name of ['own', 'orphaned']) {
    await t.app({ fetch: inline(cm(name, { a: 'b' })) }, name)
    await t.succeeded(name)
    await t.app({ fetch: inline(), deploy: bulk }, name)
    await t.failed(`the App ${t.namespace}/${name} ${full}`, name)
  }
  expect([await t.data('shop'), await t.data('own')]).toEqual([{ version: '1.0.0' }, { a: 'b' }])
  await cluster.client.delete(App, t.key('own'))
  await cluster.client.delete(App, t.key('orphaned'), { propagationPolicy: 'Orphan' })
  // As the garbage collector does.
  await cluster.client
    .patch(App, t.key('orphaned'), [
      { op: 'test', path: '/metadata/finalizers/1', value: 'orphan' },
      { op: 'remove', path: '/metadata/finalizers/1' },
    ])
    .catch(() => {})
  await cluster.client.delete(PackageInstall, t.key())
  await Promise.all([t.gone(App, 'own'), t.gone(PackageInstall)])
  await eventually(async () =>
    expect((await cluster.client.get(App, t.key('orphaned')))?.metadata.finalizers?.join() ?? '').not.toContain('kapp'),
  )
  expect(await t.configMaps()).toEqual(['orphaned', 'store.pkgr'])
})

test('with too few rights and an outdated CRD, it says what it lacks', async () => {
  await service.manager.stop()
  const schema = '/spec/versions/0/schema/openAPIV3Schema/properties'
  const later = ['fetch', 'template', 'deploy', 'consecutiveReconcileSuccesses', 'consecutiveReconcileFailures']
  await cluster.client.patch(CustomResourceDefinition, PackageRepository.crd.metadata, [
    { op: 'replace', path: `${schema}/spec`, value: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    ...later.map((field) => ({ op: 'remove', path: `${schema}/status/properties/${field}` })),
  ])
  const t = await tenant()
  const read = ['get', 'list', 'watch']
  const rules = [
    rule('kappctrl.k14s.io', ['apps', 'apps/status']),
    rule('packaging.carvel.dev', ['*'], [...read, 'patch', 'update']),
    rule('data.packaging.carvel.dev', ['packages'], read),
    rule('', ['secrets', 'configmaps', 'serviceaccounts'], read),
    rule('', ['serviceaccounts/token', 'events'], ['create', 'patch']),
  ]
  const account = { ...t.key('controller'), clusterRules: [rule('', ['namespaces'], read)] }
  const older = await cluster.createAccount({ ...account, rules })
  const systemNamespace = await cluster.createNamespace()
  service = await startService(older, { namespaces: [t.namespace], globalNamespace: '', systemNamespace })

  await t.publish('1.0.0', { fetch: inline(cm('a')) })
  await t.install('1.0.0')
  await t.reaches(PackageInstall, 'ReconcileFailed', 'the controller may not read its settings')
  const settings = rule('', ['secrets', 'configmaps'], read)
  await cluster.client.create(Role, { metadata: { namespace: systemNamespace, name: 'settings' }, rules: [settings] })
  await cluster.client.create(RoleBinding, {
    metadata: { namespace: systemNamespace, name: 'settings' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'settings' },
    subjects: [{ kind: 'ServiceAccount', ...t.key('controller') }],
  })
  await eventually(
    async () => (service.clock.skip(30_000), expect(await cluster.client.get(App, t.key())).toBeDefined()),
  )
  await t.reaches(PackageInstall, 'ReconcileSucceeded')

  const { url } = await serve(filesHandler({}))
  await t.publish('1.0.0', { fetch: [{ image: { url: `${url.slice(7)}/shop` } }] })
  await t.reaches(PackageInstall, 'ReconcileFailed', 'cannot create resource "secrets"')

  await t.offer('store', [release('2.0.0')])
  await t.refused('store', 'apply the output of "deputy crds packages"')
  await cluster.install(PackageRepository)
  const says = (message: string) =>
    eventually(async () => {
      service.clock.skip(30_000)
      expect((await cluster.client.get(PackageRepository, t.key('store'))).status.friendlyDescription).toContain(
        message,
      )
    })
  await says('packagemetadatas.data.packaging.carvel.dev is forbidden')
  const more = [rule('data.packaging.carvel.dev', ['*'], ['*']), rule('', ['configmaps'], ['create'])]
  await cluster.createAccount({ ...account, rules: [...rules, ...more] })
  await says('Reconcile succeeded')
  expect(await t.stored()).toContain('shop.example.com.2.0.0 store')
})
