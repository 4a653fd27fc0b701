import { json } from 'node:stream/consumers'
import { ConfigMap, Event, PersistentVolumeClaim, Secret, Service } from 'kube-deputy/kinds'
import { ValidatingWebhookConfiguration } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { ADOPT } from '../../../src/services/packages/deploy/permits.js'
import { App, Package, PackageInstall } from '../../../src/services/packages/kinds.js'
import { certificate } from '../../support/loopback.js'
import { createTenant, inline, installService, packageOf, plain, rule, startService, withOptions } from './harness.js'
import { annotated, claimSpec, definitionOf, kappConfig, object } from './kapp.js'
import { configMapYaml as cm, serve } from './sources.js'

// What installs meet in clusters as they are: webhooks, injectors, earlier installers and kctrl.

let cluster: TestCluster
let service: Awaited<ReturnType<typeof startService>>

beforeAll(async () => {
  cluster = await startCluster({ audit: true })
  service = await startService(await installService(cluster))
})
afterAll(async () => {
  await service?.manager.stop()
  await cluster?.stop()
})

const core = rule('', ['configmaps', 'secrets', 'services', 'persistentvolumeclaims'])
const base64 = (text: string) => Buffer.from(text).toString('base64')
const syncPeriod = '1h'
const soon = <T>(check: () => Promise<T>) => eventually(() => (service.clock.skip(2000), check()))
const conditionOf = async (key: any, kind: any = App) =>
  (await cluster.client.get<any>(kind, key)).status?.conditions?.[0]

describe('an operator with a webhook', () => {
  async function setUp(caBundle: string, options: string[] = []) {
    const t = await createTenant(
      cluster,
      [core],
      [rule('admissionregistration.k8s.io', ['validatingwebhookconfigurations'])],
    )
    const tls = certificate('hook', { hosts: 'IP:127.0.0.1' })
    const hook = { isUp: true, allows: true }
    const { url } = await serve(
      (request, response) =>
        void json(request).then(({ request: asked, ...review }: any) => {
          const answer = { uid: asked.uid, allowed: hook.allows, status: { message: 'not like this' } }
          response.writeHead(hook.isUp ? 200 : 503, { 'content-type': 'application/json' })
          response.end(JSON.stringify({ ...review, response: answer }))
        }),
      { tls },
    )
    const webhook = {
      name: 'hook.example.com',
      clientConfig: { url, caBundle },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': t.namespace } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['secrets'], operations: ['*'] }],
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
    }
    const key = { name: t.namespace }
    const configuration = object(ValidatingWebhookConfiguration, key.name, { webhooks: [webhook] })
    const deploy = (...names: string[]) =>
      t.app({
        fetch: inline(configuration, ...names.map((name) => object(Secret, name))),
        syncPeriod,
        ...withOptions(...options),
      })
    await deploy()
    await t.succeeded()
    await eventually(() =>
      expect(cluster.client.create(Secret, { metadata: t.key('probe') }, { dryRun: true })).rejects.toThrow(),
    )
    const inject = () =>
      cluster.client.patch(
        ValidatingWebhookConfiguration,
        key,
        [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: base64(tls.cert) }],
        { fieldManager: 'injector' },
      )
    const bundle = async () =>
      (await cluster.client.get(ValidatingWebhookConfiguration, key))?.webhooks?.[0]?.clientConfig.caBundle
    return { t, hook, deploy, inject, bundle, injected: base64(tls.cert) }
  }

  test.each(['', 'Cg=='])('is awaited, and keeps the bundle that is injected over "%s"', async (placeholder) => {
    const { t, hook, deploy, inject, bundle, injected } = await setUp(placeholder)
    await deploy('a')
    await t.reaches(App, 'Reconciling', 'failed calling webhook')
    await inject()
    await soon(async () => expect(await conditionOf(t.key())).toMatchObject({ type: 'ReconcileSucceeded' }))

    hook.isUp = false
    await deploy()
    await t.reaches(App, 'Reconciling', 'failed calling webhook')
    hook.isUp = true
    await soon(async () => expect(await cluster.client.get(Secret, t.key('a'))).toBeUndefined())
    expect((await t.succeeded()).consecutiveReconcileFailures).toBeUndefined()
    expect(await bundle()).toBe(injected)

    hook.allows = false
    await deploy('b')
    await t.failed('not like this')
    await cluster.client.delete(ValidatingWebhookConfiguration, { name: t.namespace })
  })

  test('is given up on after --apply-timeout', async () => {
    const { t, deploy } = await setUp('', ['--apply-timeout=5s', '--wait=false'])
    await deploy('a')
    await t.reaches(App, 'Reconciling', 'failed calling webhook')
    service.clock.skip(5000)
    await t.failed('timed out after 5 s')
  })
})

test('a certificate that is issued into an empty TLS Secret stays, unlike a password that the manifest empties', async () => {
  const t = await createTenant(cluster, [core])
  const empty = { 'tls.crt': '', 'tls.key': '' }
  const secrets = [
    object(Secret, 'tls', { type: 'kubernetes.io/tls', data: empty }),
    object(Secret, 'plain', { data: empty }),
  ]
  await t.app({ fetch: inline(...secrets), syncPeriod })
  await t.succeeded()
  const data = { 'tls.crt': 'YQ==', 'tls.key': 'Yg==' }
  for (const name of ['tls', 'plain'])
    await cluster.client.patch(Secret, t.key(name), { data }, { fieldManager: 'issuer' })
  await t.app({ fetch: inline(...secrets, cm('more')), syncPeriod })
  await t.succeeded()
  await eventually(async () => expect((await cluster.client.get(Secret, t.key('plain')))?.data).toEqual(empty))
  expect((await cluster.client.get(Secret, t.key('tls')))?.data).toEqual(data)
})

test.each(['helm', 'some-installer'])(
  'what %s set goes when its Service is adopted, and what others set stays',
  async (fieldManager) => {
    const t = await createTenant(cluster, [core])
    const spec = {
      selector: { app: 'web', release: 'old' },
      ports: [
        { name: 'http', port: 80 },
        { name: 'old', port: 81 },
      ],
    }
    const { metadata } = await cluster.client.create(
      Service,
      { metadata: { ...t.key('web'), labels: { old: '' } }, spec },
      { fieldManager },
    )
    for (const other of ['kubectl-label', 'some-controller'])
      await cluster.client.patch(
        Service,
        t.key('web'),
        { metadata: { labels: { [other]: '' } } },
        { fieldManager: other },
      )
    const next = { selector: { app: 'web' }, ports: [{ name: 'http', port: 8080 }] }
    await t.app({ fetch: inline(object(Service, 'web', { spec: next })), syncPeriod })
    await t.annotate(App, ADOPT)
    await t.succeeded()
    const adopted = (await cluster.client.get(Service, t.key('web')))!
    expect([adopted.metadata.uid, adopted.spec?.selector, adopted.spec?.ports]).toMatchObject([
      metadata.uid,
      next.selector,
      next.ports,
    ])
    expect(Object.keys(adopted.metadata.labels!)).toEqual([
      'kubectl-label',
      'packages.kube-deputy.dev/app',
      'some-controller',
    ])
    expect(adopted.spec?.selector).toEqual(next.selector)

    await cluster.client.patch(
      Service,
      t.key('web'),
      { spec: { ports: [{ name: 'http', port: 1 }] } },
      { fieldManager: 'kubectl-edit' },
    )
    await eventually(async () =>
      expect((await cluster.client.get(Service, t.key('web')))?.spec?.ports).toMatchObject(next.ports),
    )
  },
)

describe('an object that moves within a meta-package', () => {
  const claim = object(PersistentVolumeClaim, 'data', { spec: claimSpec })
  const install = (name: string, constraints: string) => {
    const packageRef = { refName: `${name}.example.com`, versionSelection: { constraints } }
    return object(PackageInstall, name, { spec: { serviceAccountName: 'installer', packageRef } })
  }
  const child = (name: string, ...objects: any[]) =>
    object(App, name, { spec: { serviceAccountName: 'installer', ...plain, syncPeriod, fetch: inline(...objects) } })

  async function setUp() {
    const t = await createTenant(cluster, [
      core,
      rule('kappctrl.k14s.io', ['apps']),
      rule('packaging.carvel.dev', ['packageinstalls']),
    ])
    const deploy = (...objects: any[]) => t.app({ fetch: inline(...objects), syncPeriod })
    const shared = async (kind: any = ConfigMap, name = 'shared') => {
      const { uid, annotations } = (await cluster.client.get(kind, t.key(name)))!.metadata
      return { uid, owner: annotations?.['packages.kube-deputy.dev/owner']?.split('/')[1], annotations }
    }
    return { t, deploy, shared }
  }

  test('passes from an install that is folded into another, with its data', async () => {
    const { t, deploy, shared } = await setUp()
    const publish = (name: string, version: string, ...objects: any[]) =>
      t.publish(version, { fetch: inline(...objects) }, t.namespace, `${name}.example.com`)
    await publish('old', '1.0.0', cm('shared'), claim, cm('dropped'))
    await publish('new', '1.0.0', cm('own'))
    await publish('new', '2.0.0', cm('own'), cm('shared', { v: '2' }), claim)
    await deploy(install('old', '1.0.0'), install('new', '1.0.0'))
    await t.succeeded()
    const before = [await shared(), await shared(PersistentVolumeClaim, 'data')]
    await deploy(install('new', '2.0.0'))
    expect((await t.succeeded()).deploy.stdout).toContain(`deleted PackageInstall ${t.namespace}/old`)
    const after = [await shared(), await shared(PersistentVolumeClaim, 'data')]
    expect(after).toMatchObject(before.map(({ uid }) => ({ uid, owner: 'new' })))
    expect(after[0]?.annotations?.['packages.kube-deputy.dev/taken-from']).toBe(`${t.namespace}/old`)
    expect([await t.configMaps(), await t.data('shared')]).toEqual([['own', 'shared'], { v: '2' }])
  })

  test.each([
    ['a child that stays', [child('old', cm('shared')), child('new', cm('own'))], 'old'],
    ['a child that is new', [child('old', cm('shared'))], 'old'],
    ['a child, from its parent', [cm('shared'), child('new', cm('own'))], 'shop'],
  ])('passes to %s, and back when that is rolled back', async (_, first, owner) => {
    const { t, deploy, shared } = await setUp()
    await deploy(...first)
    await t.succeeded()
    const { uid } = await shared()
    await deploy(child('new', cm('own'), cm('shared'), cm('never', {}, annotated({ exists: '' }))))
    await eventually(async () => expect(await shared()).toMatchObject({ uid, owner: 'new' }))
    if (owner === 'old') {
      const { annotations } = (await cluster.client.get(App, t.key('old')))!.metadata
      expect(annotations?.['packages.kube-deputy.dev/successor']).toBe(`${t.namespace}/shop`)
      await t.succeeded('old')
    }
    await deploy(...first)
    await t.succeeded()
    await eventually(async () => expect(await shared()).toMatchObject({ uid, owner }))
  })

  test('goes back, and is not deleted, if a rollback deletes its new App before the old one has run', async () => {
    const { t, deploy, shared } = await setUp()
    await deploy(child('old', cm('shared')))
    await t.succeeded()
    const { uid } = await shared()
    await deploy(child('new', cm('shared'), cm('never', {}, annotated({ exists: '' }))))
    await eventually(async () => expect(await shared()).toMatchObject({ uid, owner: 'new' }))
    const pause = (name: string, paused: boolean) => cluster.client.patch(App, t.key(name), { spec: { paused } })
    for (const name of ['shop', 'old']) await pause(name, true)
    await cluster.client.delete(App, t.key('new'))
    await t.gone(App, 'new')
    expect(await shared()).toMatchObject({ uid })
    await pause('old', false)
    await eventually(async () => expect(await shared()).toMatchObject({ uid, owner: 'old' }))
  })

  test('passes from a child that goes to its parent, and never to a stranger', async () => {
    const { t, deploy, shared } = await setUp()
    await deploy(child('old', cm('shared'), cm('other')))
    await t.succeeded()
    const { uid } = await shared()
    await deploy(cm('shared'), cm('late', {}, annotated({ exists: '' })))
    await eventually(async () => expect(await shared()).toMatchObject({ uid, owner: 'shop' }))
    await t.app({ fetch: inline(cm('other')) }, 'stranger')
    await t.failed(`it belongs to the App ${t.namespace}/old`, 'stranger')
    await t.put(ConfigMap, 'late', {})
    await t.gone(App, 'old')
    expect(await shared()).toMatchObject({ uid, owner: 'shop' })
  })
})

test("kctrl's kick of an install's App works however slow it is, and a pause that stays is lifted", async () => {
  const t = await createTenant(cluster)
  await t.publish('1.0.0', { fetch: inline(cm('a')) })
  await t.install('1.0.0', { paused: false })
  await t.reaches(PackageInstall, 'ReconcileSucceeded')
  const describes = (text: string) =>
    eventually(async () =>
      expect((await cluster.client.get(PackageInstall, t.key()))?.status?.friendlyDescription).toBe(text),
    )
  const pause = () => cluster.client.patch(App, t.key(), [{ op: 'add', path: '/spec/paused', value: true }])
  for (let kick = 0; kick < 7; kick++) {
    await pause()
    await describes('Canceled/paused')
    await cluster.client.patch(App, t.key(), [{ op: 'remove', path: '/spec/paused' }])
    await describes('Reconcile succeeded')
  }
  const events = await cluster.client.list(Event, { namespace: t.namespace })
  expect(events.map(({ reason }) => reason)).not.toContain('WriteConflict')
  await pause()
  await describes('Canceled/paused')
  service.clock.skip(10_000)
  await describes('Reconcile succeeded')

  // kctrl kicks an install by pausing the install itself.
  for (const [paused, text] of [
    [true, 'Canceled/paused'],
    [false, 'Reconcile succeeded'],
  ] as const) {
    await t.install('1.0.0', { paused })
    await describes(text)
  }
})

test("a wait rule's timeout comes without an event, and what has no effect is named", async () => {
  const Gadget = { apiVersion: 'timed.example.com/v1', kind: 'Gadget' }
  await cluster.install(definitionOf(Gadget))
  const t = await createTenant(cluster, [core, rule('timed.example.com', ['gadgets'])])
  const conditionMatchers = [{ type: 'Synced', status: 'False', failure: true, timeout: '40s' }]
  const config = kappConfig({
    preflightRules: [{ name: 'A' }],
    waitRules: [{ resourceMatchers: [{ allMatcher: {} }], conditionMatchers }],
  })
  await t.app({
    fetch: inline(config, object(Gadget, 'a', {}, annotated({ 'deploy-logs': '' }))),
    syncPeriod,
    ...withOptions('--logs'),
  })
  const { deploy } = await t.reaches(App, 'Reconciling', 'waiting for Gadget')
  expect(deploy.stdout).toContain(
    "without effect here: --logs, the annotation kapp.k14s.io/deploy-logs, the Config's preflightRules",
  )
  await cluster.client.patch(Gadget, t.key('a'), {
    status: { conditions: [{ type: 'Synced', status: 'False', message: 'no key' }] },
  })
  await t.reaches(App, 'Reconciling', 'no key')
  service.clock.skip(40_000)
  await t.failed('it has had the condition Synced=False for 40s: no key')
})

test('with --dangerous-ignore-failing-api-services, an API that is down holds up no deploy and no deletion', async () => {
  const [group, APIService] = ['down.example.com', { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' }]
  const t = await createTenant(
    cluster,
    [core, rule(group, ['things'])],
    [rule('apiregistration.k8s.io', ['apiservices'])],
  )
  // The test cluster has no such Service.
  const spec = {
    group,
    version: 'v1',
    groupPriorityMinimum: 1,
    versionPriority: 1,
    service: t.key('absent'),
    insecureSkipTLSVerify: true,
  }
  const fetch = inline(object(APIService, `v1.${group}`, { spec }))
  await t.app({ fetch, syncPeriod })
  await t.reaches(App, 'Reconciling', 'it is not available')
  await t.app({ fetch, syncPeriod, paused: true })
  const { inventory }: any = await t.reaches(App, 'Reconciling')
  inventory.objects.push({ apiVersion: `${group}/v1`, kind: 'Thing', namespace: t.namespace, names: ['a'] })
  const record = () => cluster.client.patch(App, t.key(), { status: { inventory } }, { subresource: 'status' })
  await record()
  await t.app({ fetch, syncPeriod, ...withOptions('--wait=false') })
  await t.failed('unavailable')
  const rawOptions = ['--dangerous-ignore-failing-api-services']
  await t.app({ fetch, syncPeriod, deploy: [{ kapp: { rawOptions, delete: { rawOptions } } }] })
  await t.succeeded()
  await record()
  await cluster.client.delete(App, t.key())
  await t.gone(App)
  await eventually(async () => {
    const events = await cluster.client.list(Event, { namespace: t.namespace })
    expect(events.map(({ message }) => message)).toContain(
      `the API ${group}/v1 is unavailable, so its objects are neither pruned nor deleted`,
    )
  })
})

test('an App deploys a Package with + in its version, which can then be installed', async () => {
  const t = await createTenant(cluster, [core, rule('data.packaging.carvel.dev', ['packages'])])
  await t.app({ fetch: inline(packageOf('1.0.0+Vendor.1', { fetch: inline(cm('a')) })) }, 'catalogue')
  await t.succeeded('catalogue')
  await t.install('1.0.0+Vendor.1')
  expect((await t.reaches(PackageInstall, 'ReconcileSucceeded')).version).toBe('1.0.0+Vendor.1')
  await cluster.client.delete(App, t.key('catalogue'))
  await t.gone(Package, 'shop.example.com.1.0.0-vendor.1')
})

test("a Secret that a Package names is read only if the install's account could, or the install lists it", async () => {
  const t = await createTenant(cluster)
  const { url, seen } = await serve((_, response) => response.end(cm('b')))
  await t.secret('private', { 'a.yaml': cm('a') })
  await t.publish('1.0.0', {
    fetch: [{ inline: { pathsFrom: [{ secretRef: { name: 'private' } }] } }, { http: { url } }],
  })
  await t.install('1.0.0')
  const refused = () =>
    t.reaches(PackageInstall, 'ReconcileFailed', `the Package reads the Secret ${t.namespace}/private, which`)
  await refused()
  expect([await cluster.client.get(App, t.key()), seen.requests]).toEqual([undefined, []])
  await t.annotate(PackageInstall, 'packages.kube-deputy.dev/package-inputs', 'other, private')
  await t.reaches(PackageInstall, 'ReconcileSucceeded')
  await t.annotate(PackageInstall, 'packages.kube-deputy.dev/package-inputs', null)
  await refused()
  await t.grant([rule('', ['configmaps']), { ...rule('', ['secrets'], ['get']), resourceNames: ['private'] }])
  await t.reaches(PackageInstall, 'ReconcileSucceeded')
})

test('a sync that changes nothing writes nothing, whatever the server has made of the drafts', async () => {
  const t = await createTenant(cluster, [core], [rule('apiextensions.k8s.io', ['customresourcedefinitions'])])
  const schema = { properties: { spec: { type: 'string', description: '', nullable: false } } }
  const definition = definitionOf({ apiVersion: 'rest.example.com/v1', kind: 'Rested' }, { schema })
  const resourceMatchers = [{ apiVersionKindMatcher: ConfigMap }]
  const rebaseRules = [
    { resourceMatchers, path: ['data', 'a'], type: 'copy', sources: ['existing', 'new'] },
    { resourceMatchers, path: ['data', 'b'], type: 'remove' },
  ]
  const web = object(Service, 'web', { spec: { type: '', ports: [{ port: 80, targetPort: 0 }] } })
  await t.app({
    fetch: inline(definition, web, cm('a', { a: '1', b: '2' }), kappConfig({ rebaseRules })),
    syncPeriod: '30s',
  })
  await t.succeeded()
  const writes = async () =>
    (await cluster.auditLog()).filter(
      ({ user, verb }) => user === t.account.username && !['get', 'list', 'watch'].includes(verb),
    )
  const before = await writes()
  for (const round of [2, 3]) {
    const status = {
      conditions: [
        { type: `Round${round}`, status: 'True', reason: 'A', message: '', lastTransitionTime: '2020-01-01T00:00:00Z' },
      ],
    }
    await cluster.client.patch(Service, t.key('web'), { status }, { subresource: 'status' })
    await eventually(async () => {
      service.clock.skip(10_000)
      expect((await t.succeeded()).consecutiveReconcileSuccesses).toBeGreaterThanOrEqual(round)
    })
  }
  expect(await writes()).toEqual(before)
})
