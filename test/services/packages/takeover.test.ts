import {
  ConfigMap,
  Deployment,
  Job,
  PersistentVolumeClaim,
  Service,
  ServiceAccount,
  StatefulSet,
} from 'kube-deputy/kinds'
import { eventually, startCluster, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { marked, ownerFor } from '../../../src/services/packages/deploy/ownership.js'
import { App, PackageInstall } from '../../../src/services/packages/kinds.js'
import { createTenant, inline, installService, plain, rule, startService, withOptions } from './harness.js'
import { annotated, claimSpec, deployAsKapp, KAPP_LABEL, object, workload } from './kapp.js'

let cluster: TestCluster
let service: Awaited<ReturnType<typeof startService>>

beforeAll(async () => {
  cluster = await startCluster({ controllerManager: ['persistentvolumeclaim-protection-controller'] })
  service = await startService(await installService(cluster))
})
afterAll(async () => {
  await service?.manager.stop()
  await cluster?.stop()
})

const rules = [
  rule('', ['configmaps', 'services', 'persistentvolumeclaims']),
  rule('apps', ['deployments', 'statefulsets']),
  rule('batch', ['jobs']),
]
const unawaited = (...manifests: object[]) => ({ fetch: inline(...manifests), ...withOptions('--wait=false') })
const web = (port: number, more = {}) =>
  object(Service, 'web', { spec: { selector: { app: 'web' }, ports: [{ port, ...more }] } })
const settings = (name: string, data = {}, metadata = {}) => object(ConfigMap, name, { data }, metadata)
const finalizers = ['finalizers.kapp-ctrl.k14s.io/delete']
const all = (namespace: string, kind: any = ConfigMap) =>
  cluster.client.list(kind, { namespace }).then((found) => found.map(({ metadata }) => metadata.name))

test.each([KAPP_LABEL, 'example.com/release'])(
  'a takeover under %s recreates and restarts nothing, and then upgrades',
  async (labelKey) => {
    const t = await createTenant(cluster, rules)
    const read = (manifest: any) => cluster.client.get(manifest, t.key(manifest.metadata.name)) as Promise<any>
    const replacing = (strategy: string) => annotated({ 'update-strategy': strategy })
    const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claimSpec }]
    const stable = [
      object(StatefulSet, 'db', workload({}, {}, { volumeClaimTemplates }), replacing('fallback-on-replace')),
      object(PersistentVolumeClaim, 'files', { spec: claimSpec }, replacing('always-replace')),
      object(
        Job,
        'once',
        { spec: { template: workload({}, { restartPolicy: 'Never' }).spec.template } },
        replacing('always-replace'),
      ),
    ]
    const first = [
      ...stable,
      web(80),
      object(Deployment, 'web', workload({ livenessProbe: { httpGet: { port: 80 } } })),
    ]
    const dropped = settings('dropped')
    const label = await deployAsKapp(cluster.client, t.namespace, [...first, dropped], { labelKey })
    // A controller's child, with a copy of its parent's labels and annotations.
    const { labels, annotations } = (await read(dropped)).metadata
    await t.put(ConfigMap, 'child', {}, { labels, annotations })
    const essence = (manifests: any[]) =>
      Promise.all(manifests.map(read)).then((found) =>
        found.map(({ metadata: { uid, deletionTimestamp }, spec }) => ({ uid, deletionTimestamp, spec })),
      )
    const before = await essence(first)

    await t.app(unawaited(...first))
    await t.succeeded()
    await t.app({ ...unawaited(...first), syncPeriod: '1h' })
    expect((await t.succeeded()).deploy.stdout).toBe('no changes')
    expect(await essence(first)).toEqual(before)
    expect(await t.configMaps()).toEqual(['child', 'shop.app-change-x7k2p'])

    const renamed = object(Deployment, 'next', workload())
    const probed = object(Deployment, 'web', workload({ livenessProbe: { tcpSocket: { port: 8080 } } }))
    await t.app(unawaited(...stable, web(8080), probed, renamed))
    await t.succeeded()
    expect(await essence(stable)).toEqual(before.slice(0, 3))
    const { spec } = await read(web(8080))
    expect(spec).toMatchObject({ ports: [{ port: 8080, targetPort: 8080 }], selector: label })
    expect((await read(renamed)).spec.template.metadata.labels).toMatchObject(spec.selector)
    expect((await read(probed)).spec.template.spec.containers[0].livenessProbe).not.toHaveProperty('httpGet')

    await cluster.client.delete(App, t.key())
    await t.gone(App)
    for (const kind of [StatefulSet, PersistentVolumeClaim, Deployment])
      expect(await all(t.namespace, kind)).toEqual([])
    expect(await all(t.namespace)).toEqual(['child'])
  },
)

test.each([
  ['paused', { fetch: inline(settings('a')), paused: true }],
  ['failing', { fetch: inline('a: [') }],
  ['skipping', { fetch: inline(settings('a', {}, annotated({ 'update-strategy': 'skip' }))) }],
])('a %s App deletes what kapp deployed, with the claims that ask for it', async (_, spec) => {
  const t = await createTenant(cluster, rules)
  const kept = settings('kept', {}, annotated({ 'delete-strategy': 'orphan' }))
  const labels = await deployAsKapp(cluster.client, t.namespace, [settings('a'), kept], { record: 'shop-ctrl' })
  await t.put(
    PersistentVolumeClaim,
    'goes',
    { spec: claimSpec },
    { labels, ...annotated({ 'owned-for-deletion': '' }) },
  )
  await t.put(PersistentVolumeClaim, 'stays', { spec: claimSpec }, { labels })
  await t.put(App, 'shop', { spec: { serviceAccountName: 'installer', ...plain, ...spec } }, { finalizers })
  await eventually(async () => {
    const { status } = (await cluster.client.get(App, t.key()))!
    expect(JSON.stringify(status?.inventory)).toContain('"a"')
    expect(status?.friendlyDescription).not.toBe('Reconciling')
  })
  await cluster.client.delete(App, t.key())
  await t.gone(App)
  expect([await all(t.namespace), await all(t.namespace, PersistentVolumeClaim)]).toEqual([['kept'], ['stays']])
  expect((await cluster.client.get(ConfigMap, t.key('kept')))?.metadata.labels).not.toHaveProperty([KAPP_LABEL])
})

test('without its account, an App from kapp waits instead of abandoning its objects', async () => {
  const t = await createTenant(cluster, rules)
  await deployAsKapp(cluster.client, t.namespace, [settings('a')])
  await cluster.client.delete(ServiceAccount, t.key('installer'))
  await t.put(App, 'shop', { spec: { serviceAccountName: 'installer', ...plain, paused: true } }, { finalizers })
  await cluster.client.delete(App, t.key())
  await t.reaches(App, 'DeleteFailed', 'installer does not exist')
  await t.grant()
  await t.gone(App)
  expect(await all(t.namespace)).toEqual([])
})

test("kapp-controller's last error does not outlast a success", async () => {
  const t = await createTenant(cluster, rules)
  await t.publish('1.0.0', { fetch: inline(settings('a')) })
  await t.install('1.0.0', { paused: true })
  await eventually(
    async () => (await cluster.client.get(App, t.key()))?.status?.friendlyDescription === 'Canceled/paused',
  )
  const theirs = { subresource: 'status', fieldManager: 'kapp-controller' }
  const status = { usefulErrorMessage: 'old', consecutiveReconcileFailures: 3, fetch: { error: 'old', exitCode: 1 } }
  await cluster.client.patch(App, t.key(), { status }, theirs)
  await cluster.client.patch(PackageInstall, t.key(), { status: { usefulErrorMessage: 'older' } }, theirs)
  await t.install('1.0.0')
  const statuses = [await t.reaches(PackageInstall, 'ReconcileSucceeded'), await t.succeeded()]
  expect(JSON.stringify(statuses)).not.toMatch(/"old|Failures/)
})

test("versioned objects go on from kapp's numbers", async () => {
  const t = await createTenant(cluster, rules)
  const version = (name: string, v: string) => settings(name, { v }, annotated({ versioned: '', 'num-versions': '2' }))
  const user = (name: string) => object(Deployment, 'web', workload({ envFrom: [{ configMapRef: { name } }] }))
  const podSpec = async () => JSON.stringify((await cluster.client.get(Deployment, t.key('web')))?.spec.template)
  const versions = () => t.configMaps().then((names) => names.filter((name) => name.startsWith('env')))
  await deployAsKapp(cluster.client, t.namespace, [
    version('env-ver-8', '8'),
    version('env-ver-9', '9'),
    user('env-ver-9'),
  ])
  const before = await podSpec()
  await t.app(unawaited(version('env', '9'), user('env')))
  await t.succeeded()
  expect([await versions(), await podSpec()]).toEqual([['env-ver-8', 'env-ver-9'], before])

  await t.app(unawaited(version('env', '10'), user('env')))
  await t.succeeded()
  expect([await versions(), await podSpec()]).toEqual([['env-ver-10', 'env-ver-9'], before.replace('ver-9', 'ver-10')])
  await cluster.client.patch(ConfigMap, t.key('env-ver-10'), { data: { v: 'drifted' } })
  await eventually(async () => expect(await t.data('env-ver-10')).toEqual({ v: '10' }))
  await t.app(unawaited(user('env')))
  await t.succeeded()
  expect(await versions()).toEqual([])
})

test("an object from kubectl loses what the manifest drops, and keeps people's edits", async () => {
  const t = await createTenant(cluster, rules)
  const create = (manifest: any) =>
    cluster.client.create(
      manifest,
      { ...manifest, metadata: t.key(manifest.metadata.name) },
      { fieldManager: 'kubectl-client-side-apply' },
    )
  await create(web(80))
  await create(settings('a', { kept: '1', dropped: '1' }))
  await cluster.client.patch(ConfigMap, t.key('a'), { data: { edited: '1' } }, { fieldManager: 'kubectl-edit' })
  const manifests = [web(8080), settings('a', { kept: '1' })]
  await t.app({ fetch: inline(...manifests), ...withOptions('--existing-non-labeled-resources-check=false') })
  await t.failed('it exists already')
  await t.app(unawaited(...manifests))
  await t.failed('this App did not create it')
  await t.annotate(App, 'packages.kube-deputy.dev/adopt')
  await t.succeeded()
  expect((await cluster.client.get(Service, t.key('web')))?.spec?.ports).toMatchObject([{ port: 8080 }])
  expect(await t.data('a')).toEqual({ kept: '1', edited: '1' })
})

test('objects of the first release are not replaced for gaining an identity', async () => {
  const t = await createTenant(cluster, rules)
  const manifest = settings('a', { v: '1' }, annotated({ 'update-strategy': 'always-replace' }))
  const { metadata } = marked(manifest, t.namespace, ownerFor(t.key()))
  const first = await cluster.client.apply(ConfigMap, { ...manifest, metadata }, { fieldManager: 'deputy-packages' })
  await t.app({ fetch: inline(manifest) })
  await t.succeeded()
  expect((await cluster.client.get(ConfigMap, t.key('a')))?.metadata).toMatchObject({
    uid: first.metadata.uid,
    annotations: { 'kapp.k14s.io/identity': `v1;${t.namespace}//ConfigMap/a;v1` },
  })
})

test('a new App gets a record that kapp can read, where its account may write one', async () => {
  const t = await createTenant(cluster, [rule('', ['services'])])
  await t.app({ fetch: inline(web(80)), ...withOptions('--labels=team=retail') })
  expect((await t.succeeded()).deploy.stdout).toContain("warning: kapp's record of the App was not written")
  await t.grant(rules)
  const record = await eventually(
    async () => (service.clock.skip(35_000), (await cluster.client.get(ConfigMap, t.key('shop.app'))) ?? false),
  )
  expect(record).toMatchObject({
    metadata: { labels: { 'kapp.k14s.io/is-app': '', team: 'retail' } },
    data: {
      spec: `{"labelKey":"packages.kube-deputy.dev/app","labelValue":"${ownerFor(t.key()).label}","usedGKs":[{"Group":"","Kind":"Service"}],"lastChange":{"namespaces":["${t.namespace}"]}}`,
    },
  })
  await cluster.client.delete(App, t.key())
  await t.gone(App)
  expect(await all(t.namespace)).toEqual([])
})

test('a write that lands after its object was pruned is pruned again, and a copy is not', async () => {
  const t = await createTenant(cluster, rules)
  await t.app({ fetch: inline(settings('a'), web(80)) })
  await t.succeeded()
  const { labels, annotations } = (await cluster.client.get(Service, t.key('web')))!.metadata
  await t.app({ fetch: inline(settings('a')) })
  await t.succeeded()
  for (const name of ['copy', 'web']) await t.put(Service, name, { spec: web(80).spec }, { labels, annotations })
  await eventually(async () => (service.clock.skip(35_000), expect(await all(t.namespace, Service)).toEqual(['copy'])))
})
