import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { ConfigMap, CustomResourceDefinition, Deployment, Namespace, Service, ServiceAccount } from 'kube-deputy/kinds'
import { ensureHelm, eventually, startCluster, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { GLOBAL_NAMESPACE } from '../../../src/services/packages/service.js'
import { App, Package, PackageInstall } from '../../../src/services/packages/kinds.js'
import { createTenant, inline, installService, plain, rule, startService, withOptions } from './harness.js'
import { configMapYaml as cm, filesHandler, scratchDirectory, serve } from './sources.js'

let cluster: TestCluster
let service: Awaited<ReturnType<typeof startService>>

beforeAll(async () => {
  cluster = await startCluster({ audit: true })
  await cluster.createNamespace(GLOBAL_NAMESPACE)
  service = await startService(await installService(cluster))
})
afterAll(async () => {
  await service?.manager.stop()
  await cluster?.stop()
})

const release = (version: string) => ({ fetch: inline(cm('shop', { version })) })

async function tenantWith(...versions: string[]) {
  const t = await createTenant(cluster)
  for (const version of versions) await t.publish(version, release(version))
  const installed = (version: string) =>
    eventually(async () => {
      expect(await t.reaches(PackageInstall, 'ReconcileSucceeded')).toMatchObject({ version })
      expect(await t.data('shop')).toEqual({ version })
    })
  return { ...t, installed, refused: (message: string) => t.reaches(PackageInstall, 'ReconcileFailed', message) }
}

test("upgrades after its account was recreated and the old account's tokens have stopped working", async () => {
  const t = await tenantWith('1.0.0', '2.0.0')
  await t.install('1.0.0')
  await t.installed('1.0.0')

  // The server honours a token for 10 s after its last check, and this one is checked last of all.
  await t.account.client.list(ConfigMap, { namespace: t.namespace })
  await cluster.client.delete(ServiceAccount, t.key('installer'))
  const recreated = await cluster.client.create(ServiceAccount, { metadata: t.key('installer') })
  expect(recreated.metadata.uid).not.toBe(t.account.uid)
  await eventually(() =>
    expect(t.account.client.list(ConfigMap, { namespace: t.namespace })).rejects.toMatchObject({ code: 401 }),
  )

  await t.install('2.0.0')
  await t.installed('2.0.0')
})

test('follows new Packages, refuses a downgrade until it is allowed, and cleans up', async () => {
  const t = await tenantWith()
  await t.install('>=1.0.0 <2.0.0')
  await t.refused('there is no Package shop.example.com')
  await t.publish('1.0.0', release('1.0.0'))
  await t.installed('1.0.0')
  for (const version of ['2.0.0', '1.2.0-rc.1', '1.1.0']) await t.publish(version, release(version))
  await t.installed('1.1.0')

  await cluster.client.delete(Package, t.key('shop.example.com.1.1.0'))
  expect(await t.refused('is a downgrade')).toMatchObject({ lastAttemptedVersion: '1.1.0' })
  expect(await t.data('shop')).toEqual({ version: '1.1.0' })
  await t.install('>=1.0.0 <2.0.0', {}, { annotations: { 'packaging.carvel.dev/downgradable': '' } })
  await t.installed('1.0.0')

  await cluster.client.delete(PackageInstall, t.key())
  await t.gone(PackageInstall)
  expect([await cluster.client.get(App, t.key()), await t.configMaps()]).toEqual([undefined, []])
})

test('sees global Packages unless a local one hides them or the namespace opts out', async () => {
  const t = await tenantWith()
  const refName = 'global.example.com'
  await t.publish('1.0.0', release('1.0.0'), GLOBAL_NAMESPACE, refName)
  await t.install('', { packageRef: { refName, versionSelection: {} } })
  await t.installed('1.0.0')
  const annotations = { 'kapp-controller.carvel.dev/exclude-global-packages': '' }
  await t.publish('1.0.0', release('local'), t.namespace, refName)
  await eventually(async () => expect(await t.data('shop')).toEqual({ version: 'local' }))
  await cluster.client.patch(Namespace, { name: t.namespace }, { metadata: { annotations } })
  await cluster.client.delete(Package, t.key(`${refName}.1.0.0`))
  await t.refused('there is no Package')
})

test('installs a real Helm chart from a repository, with values from a Secret', async () => {
  const [helm, directory] = [await ensureHelm(), scratchDirectory()]
  for (const args of ['create web', 'package web', 'repo index .']) {
    execFileSync(helm, args.split(' '), { cwd: directory, env: { HOME: directory }, stdio: 'pipe' })
  }
  const files = Object.fromEntries(
    ['index.yaml', 'web-0.1.0.tgz'].map((name) => [name, readFileSync(join(directory, name))]),
  )
  const { url } = await serve(filesHandler(files))

  const t = await createTenant(cluster, [rule('', ['services', 'serviceaccounts']), rule('apps', ['deployments'])])
  const fetch = [{ helmChart: { name: 'web', version: '0.1.0', repository: { url } } }]
  await t.publish('0.1.0', {
    fetch,
    template: [{ helmTemplate: { kubernetesVersion: {} } }],
    ...withOptions('--wait=false'),
  })
  await t.secret('values', { 'values.yaml': 'replicaCount: 3' })
  await t.install('0.1.0', { values: [{ secretRef: { name: 'values' } }] })
  await t.reaches(PackageInstall, 'ReconcileSucceeded')
  expect((await cluster.client.get(Deployment, t.key('shop-web')))?.spec.replicas).toBe(3)
  expect(await cluster.client.get(Service, t.key('shop-web'))).toBeDefined()

  await t.secret('values', { 'values.yaml': 'serviceAccount: {create: false}' })
  await t.gone(ServiceAccount, 'shop-web')
  expect((await cluster.client.get(Deployment, t.key('shop-web')))?.spec.replicas).toBe(1)

  await t.secret('values', { 'values.yaml': 'password: [hunter2' })
  await t.reaches(PackageInstall, 'ReconcileFailed', 'values/0-values-values.yaml')
  expect(service.logged.join()).not.toContain('hunter2')
})

test('keeps its App as the Package says, unless that is manually controlled', async () => {
  const t = await tenantWith('1.0.0')
  await t.install('1.0.0')
  await t.installed('1.0.0')
  const spec = async () => (await cluster.client.get(App, t.key()))?.spec
  await cluster.client.patch(App, t.key(), { spec: { paused: true } })
  await eventually(async () => expect(await spec()).not.toHaveProperty('paused'))

  const annotations = { 'ext.packaging.carvel.dev/manually-controlled': '' }
  await cluster.client.patch(App, t.key(), { metadata: { annotations }, spec: release('by hand') })
  await t.install('1.x')
  await eventually(async () => expect(await t.data('shop')).toEqual({ version: 'by hand' }))
  await t.reaches(PackageInstall, 'ReconcileSucceeded')
  expect(await spec()).toMatchObject(release('by hand'))
})

test('can be paused even when no Package fits', async () => {
  const t = await tenantWith('1.0.0')
  await t.install('1.0.0')
  await t.installed('1.0.0')
  await t.install('^1.0.0', { paused: true })
  await t.refused('no caret or tilde ranges')
  expect((await cluster.client.get(App, t.key()))?.spec.paused).toBe(true)
})

test('takes over an App of its name only on request, and never one that has another owner', async () => {
  const t = await tenantWith('1.0.0')
  const { metadata } = await t.put(ConfigMap, 'owner', {})
  const ownerReferences = [{ ...ConfigMap, name: 'owner', uid: metadata.uid, controller: true }]
  await t.app(release('theirs'))
  await cluster.client.patch(App, t.key(), { metadata: { ownerReferences } })
  await t.succeeded()
  await t.install('1.0.0')
  await t.refused('belongs to the ConfigMap owner')
  await cluster.client.delete(PackageInstall, t.key())
  await t.gone(PackageInstall)
  expect(await t.data('shop')).toEqual({ version: 'theirs' })

  await cluster.client.patch(App, t.key(), { metadata: { ownerReferences: null } })
  await t.install('1.0.0', { noopDelete: true })
  await t.refused('was not made for this package')
  await t.annotate(App, 'packaging.carvel.dev/package-ref-name', 'other.example.com')
  await t.install('1.x', { paused: true })
  await t.refused('packages.kube-deputy.dev/adopt')
  expect((await cluster.client.get(App, t.key()))?.spec).toEqual({
    ...plain,
    ...release('theirs'),
    serviceAccountName: 'installer',
  })
  await t.install('1.0.0', {}, { annotations: { 'packages.kube-deputy.dev/adopt': 'true' } })
  await t.installed('1.0.0')
})

test('takes up the App that kapp-controller made for it, also once that is orphaned or restored', async () => {
  const annotations = { 'packaging.carvel.dev/package-ref-name': 'shop.example.com' }
  const ownerReferences = [{ ...PackageInstall, name: 'shop', uid: 'before-the-backup', controller: true }].map(
    ({ apiVersion, kind, name, uid, controller }) => ({ apiVersion, kind, name, uid, controller }),
  )
  for (const metadata of [{ annotations }, { ownerReferences }, { annotations, ownerReferences }]) {
    const t = await tenantWith('1.0.0')
    await t.put(App, 'shop', { spec: { ...plain, ...release('old'), serviceAccountName: 'installer' } }, metadata)
    await t.install('1.0.0')
    await t.installed('1.0.0')
  }
})

test('passes its permissions on to its App, and takes back only those', async () => {
  const t = await createTenant(cluster)
  const [drop, adopt] = ['drop-unknown-fields', 'adopt'].map((name) => `packages.kube-deputy.dev/${name}`)
  await t.publish('1.0.0', { fetch: inline({ ...ConfigMap, metadata: { name: 'a' }, obsolete: 1 }) })
  await t.install('1.0.0')
  await t.reaches(PackageInstall, 'ReconcileFailed', `give the App or its install the annotation ${drop}: "true"`)
  await t.annotate(PackageInstall, drop)
  await t.reaches(PackageInstall, 'ReconcileSucceeded')
  await t.annotate(App, adopt)
  await t.annotate(PackageInstall, drop, null)
  const annotations = async () => Object.keys((await cluster.client.get(App, t.key())).metadata.annotations)
  await eventually(async () => expect(await annotations()).not.toContain(drop))
  expect(await annotations()).toContain(adopt)
})

test("fails rather than lose a Secret's key to an App CRD that is too old for it", async () => {
  const t = await createTenant(cluster)
  const step = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/template/items/properties/ytt'
  const path = `${step}/properties/valuesFrom/items/properties/secretRef/properties/key`
  await cluster.client.patch(CustomResourceDefinition, App.crd.metadata, [{ op: 'remove', path }])
  onTestFinished(() => cluster.install(App))
  const template = [{ ytt: { valuesFrom: [{ secretRef: { name: 'values', key: 'prod.yaml' } }] } }]
  const trial = () => cluster.client.create(App, { metadata: t.key(), spec: { template } }, { dryRun: true })
  await eventually(() => expect(trial()).rejects.toThrow('unknown field'))
  await t.publish('1.0.0', release('1.0.0'))
  await t.install('1.0.0', { values: [template[0].ytt.valuesFrom[0]] })
  await t.reaches(PackageInstall, 'ReconcileFailed', 'apply the output of "deputy crds packages"')
  expect(await cluster.client.get(App, t.key())).toBeUndefined()
})

test('the server refuses a misnamed Package, and kubectl knows the short names and columns', async () => {
  const t = await tenantWith('1.0.0+build.1')
  const spec = { refName: 'shop.example.com', version: '1.0.0', template: { spec: {} } }
  await expect(t.put(Package, 'shop', { spec })).rejects.toThrow('must be <spec.refName>.<spec.version>')
  await expect(t.publish('1.0', {})).rejects.toThrow('spec.version')
  await t.install('1.x')
  await t.installed('1.0.0+build.1')
  const args = [
    '--kubeconfig',
    cluster.kubeconfig,
    '--cache-dir',
    scratchDirectory(),
    '-n',
    t.namespace,
    'get',
    'pkgi,pkg,apps',
  ]
  const table = execFileSync(cluster.binaries.kubectl!, args, { encoding: 'utf8' }).replaceAll(/ +/g, ' ')
  expect(table).toContain('shop shop.example.com 1.0.0+build.1 Reconcile succeeded')
  expect(table).toContain('NAME DESCRIPTION SINCE-DEPLOY AGE')
})
