import { ConfigMap, CustomResourceDefinition, Deployment, Job, Namespace, Secret } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { App } from '../../../src/services/packages/kinds.js'
import { createTenant, inline, installService, rule, startService, withOptions } from './harness.js'
import { configMapYaml as cm, filesHandler, gitRepository, serve } from './sources.js'

let cluster: TestCluster
let controller: TestAccount
let service: Awaited<ReturnType<typeof startService>>

beforeAll(async () => {
  cluster = await startCluster({ audit: true })
  controller = await installService(cluster)
  service = await startService(controller)
})
afterAll(async () => {
  await service?.manager.stop()
  await cluster?.stop()
})

const kapp = (name: string, value = '') => ({ annotations: { [`kapp.k14s.io/${name}`]: value } })
const pod = { containers: [{ name: 'main', image: 'example.com/web' }] }
const deployment = (labels: object = { app: 'web' }, metadata = {}) => ({
  ...Deployment,
  metadata: { name: 'web', ...metadata },
  spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
})
const workloadRules = [rule('', ['configmaps']), rule('apps', ['deployments']), rule('batch', ['jobs'])]

describe('deploying', () => {
  test('applies as the account, and prunes what is no longer rendered', async () => {
    const t = await createTenant(cluster)
    await t.app({
      fetch: inline(cm('a', { x: '1', y: '1' }), cm('b'), cm('kept', {}, kapp('delete-strategy', 'orphan'))),
    })
    expect(await t.succeeded()).toMatchObject({
      friendlyDescription: 'Reconcile succeeded',
      consecutiveReconcileSuccesses: 1,
      fetch: { exitCode: 0 },
      template: { exitCode: 0 },
      deploy: { finished: true, kapp: { associatedResources: { namespaces: [t.namespace] } } },
    })

    await t.app({ fetch: inline(cm('a', { x: '2' }), cm('c')) })
    const status = await t.succeeded()
    expect(await t.configMaps()).toEqual(['a', 'c', 'kept'])
    expect(await t.data('a')).toEqual({ x: '2' })
    expect(status.inventory).toEqual({
      version: 1,
      objects: [{ apiVersion: 'v1', kind: 'ConfigMap', namespace: t.namespace, names: ['a', 'c'] }],
    })
    expect(status.deploy.stdout.replaceAll(`ConfigMap ${t.namespace}/`, '')).toBe(
      'created c\ndeleted b\nreleased kept\nupdated a',
    )
    expect((await cluster.client.get(ConfigMap, t.key('kept')))?.metadata.labels).toBeUndefined()

    const requests = (await cluster.auditLog()).filter(
      (e) => e.namespace === t.namespace && e.resource === 'configmaps',
    )
    expect(new Set(requests.map(({ user }) => user))).toEqual(new Set(['admin', t.account.username]))
  })

  test('creates CRDs and namespaces before what needs them, and keeps them while they are needed', async () => {
    const rules = [rule('', ['namespaces']), rule('apiextensions.k8s.io', ['*']), rule('example.com', ['*'])]
    const t = await createTenant(cluster, [], rules)
    const Widget = { apiVersion: 'example.com/v1', kind: 'Widget' }
    const key = { namespace: `${t.namespace}-new`, name: 'w' }
    const version = { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }
    const spec = {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [version],
    }
    const crd = { ...CustomResourceDefinition, metadata: { name: 'widgets.example.com' }, spec }
    await t.app({
      fetch: inline({ ...Widget, metadata: key }, crd, { ...Namespace, metadata: { name: key.namespace } }),
    })
    expect((await t.succeeded()).consecutiveReconcileSuccesses).toBe(1)

    await t.app({ fetch: inline({ ...Widget, metadata: key }) })
    expect((await t.succeeded()).inventory.objects).toHaveLength(3)
    expect(await cluster.client.get(Widget, key)).toBeDefined()
  })

  test('waits for readiness before what comes after it, and before it prunes', async () => {
    const t = await createTenant(cluster, workloadRules)
    await t.app({ fetch: inline(cm('old')) })
    await t.succeeded()
    const after = cm('after', {}, kapp('change-rule', 'upsert after upserting web'))
    await t.app({ fetch: inline(deployment(undefined, kapp('change-group', 'web')), after) })
    await t.reaches(App, 'Reconciling', `waiting for Deployment ${t.namespace}/web`)
    expect(await t.configMaps()).toEqual(['old'])

    const { generation } = (await cluster.client.get(Deployment, t.key('web')))!.metadata
    const status = {
      observedGeneration: generation,
      replicas: 1,
      updatedReplicas: 1,
      readyReplicas: 1,
      availableReplicas: 1,
    }
    await cluster.client.patch(Deployment, t.key('web'), { status }, { subresource: 'status' })
    await t.succeeded()
    expect(await t.configMaps()).toEqual(['after'])
  })

  test('says what never became ready', async () => {
    const t = await createTenant(cluster, workloadRules)
    await t.app({ fetch: inline(deployment()), ...withOptions('--wait-timeout=2m') })
    await t.reaches(App, 'Reconciling', 'waiting for')
    const timedOut = `timed out after 120 s waiting for Deployment ${t.namespace}/web: its controller has not seen`
    service.clock.skip(120_000)
    await t.failed(timedOut)
    await eventually(async () => {
      service.clock.skip(1000)
      expect((await t.failed(timedOut)).consecutiveReconcileFailures).toBeGreaterThan(2)
    })
    await t.app({ fetch: inline(deployment()), ...withOptions('--wait=false') })
    expect(await t.succeeded()).not.toHaveProperty('usefulErrorMessage')
  })

  test('fetches a corrected source while a broken rollout is awaited', async () => {
    const t = await createTenant(cluster, workloadRules)
    const files = { 'a.yaml': JSON.stringify(deployment()) }
    const { url, seen } = await serve(filesHandler(files))
    await t.app({ fetch: [{ http: { url: `${url}/a.yaml` } }] })
    await t.reaches(App, 'Reconciling', 'waiting for')
    await eventually(() => (service.clock.skip(30_000), seen.requests.length > 1))
    await t.reaches(App, 'Reconciling', 'waiting for')
    files['a.yaml'] = cm('corrected')
    service.clock.skip(30_000)
    await t.succeeded()
    expect(await t.configMaps()).toEqual(['corrected'])
    await cluster.client.delete(App, t.key())
  })

  test('a canceled deploy fails, and inspect lists what a failed one left', async () => {
    const t = await createTenant(cluster, workloadRules)
    const deploy = [{ kapp: { inspect: {} } }]
    await t.app({ fetch: inline(cm('a'), deployment({})), deploy })
    expect((await t.failed('is invalid')).inspect.stdout).toContain(`ConfigMap ${t.namespace}/a`)
    await t.app({ fetch: inline(deployment()), deploy })
    await t.reaches(App, 'Reconciling', 'waiting for')
    await t.app({ fetch: inline(deployment()), deploy, canceled: true })
    expect(await t.failed('Deploying: Process was canceled')).toMatchObject({
      friendlyDescription: 'Canceled/paused',
      deploy: { finished: true, exitCode: -1 },
      inspect: { stdout: expect.stringContaining(`Deployment ${t.namespace}/web`) },
    })
  })

  test('replaces an immutable object only when asked to', async () => {
    const t = await createTenant(cluster, workloadRules)
    const job = (image: string, metadata = {}) => ({
      fetch: inline({
        ...Job,
        metadata: { name: 'job', ...metadata },
        spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } } },
      }),
      ...withOptions('--wait=false'),
    })
    await t.app(job('one'))
    await t.succeeded()
    await t.app(job('two'))
    await t.failed('field is immutable')
    await t.app(job('two', kapp('update-strategy', 'fallback-on-replace')))
    await t.succeeded()
    expect((await cluster.client.get(Job, t.key('job')))?.spec.template.spec?.containers[0]?.image).toBe('two')
  })

  test('skips, replaces, awaits and ignores objects as their annotations say', async () => {
    const t = await createTenant(cluster)
    const uid = async () => (await cluster.client.get(ConfigMap, t.key('replaced')))?.metadata.uid
    const spec = (v: string) => ({
      fetch: inline(
        cm('skipped', { v }, kapp('update-strategy', 'skip')),
        cm('replaced', { v }, kapp('update-strategy', 'always-replace')),
        cm('awaited', { v }, kapp('exists')),
        cm('ignored', { v }, kapp('noop')),
      ),
      deploy: [{ kapp: { inspect: {} } }],
    })
    await t.app(spec('1'))
    await t.reaches(App, 'Reconciling', 'awaited: it does not exist')
    await t.put(ConfigMap, 'awaited', {})
    expect((await t.succeeded()).inspect.stdout).toBe(
      `ConfigMap ${t.namespace}/skipped\nConfigMap ${t.namespace}/replaced`,
    )
    const first = await uid()
    await t.app(spec('2'))
    await t.succeeded()
    expect([await t.data('skipped'), await t.data('replaced')]).toEqual([{ v: '1' }, { v: '2' }])
    expect(await uid()).not.toBe(first)
    await cluster.client.delete(App, t.key())
    await t.gone(App)
    expect(await t.configMaps()).toEqual(['awaited'])
  })

  test('does not run a Job again because it cleaned up after itself', async () => {
    const t = await createTenant(cluster, workloadRules)
    const spec = { ttlSecondsAfterFinished: 0, template: { spec: { restartPolicy: 'Never', ...pod } } }
    await t.app({ fetch: inline({ ...Job, metadata: { name: 'job' }, spec }), syncPeriod: '1h' })
    await t.reaches(App, 'Reconciling', 'it has not completed')
    await cluster.client.delete(Job, t.key('job'), { propagationPolicy: 'Background' })
    await t.succeeded()
    expect(await cluster.client.get(Job, t.key('job'))).toBeUndefined()
  })

  test('deploys from a git server, and picks up a new commit at the next sync', async () => {
    const t = await createTenant(cluster)
    const { commit, handler } = gitRepository()
    const sha = commit({ 'config/a.yaml': cm('a', { v: '1' }), 'ci.yaml': 'not: a manifest' })
    const git = { url: `${(await serve(handler)).url}/repo`, ref: 'origin/main', subPath: 'config' }
    await t.app({ fetch: [{ git }] })
    expect((await t.succeeded()).fetch.stdout).toContain(sha)
    commit({ 'config/a.yaml': cm('a', { v: '2' }) })
    service.clock.skip(35_000)
    await eventually(async () => expect(await t.data('a')).toEqual({ v: '2' }))
    await cluster.client.delete(App, t.key())
  })
})

describe('refusing', () => {
  test('a failed fetch or render, or empty output, changes nothing', async () => {
    const t = await createTenant(cluster)
    await t.app({ fetch: inline(cm('a')) })
    await t.succeeded()
    const before = await cluster.client.list(ConfigMap, { namespace: t.namespace })
    const { url } = await serve(filesHandler({}))

    await t.app({ fetch: [...inline(cm('b')), { http: { url } }] })
    expect((await t.failed('answered 404')).fetch.exitCode).toBe(1)
    await t.app({ fetch: [{ imgpkgBundle: { image: `${url.slice(7)}/bundle` } }] })
    await t.failed('bundle:latest does not exist')
    await t.app({ fetch: inline(cm('b')), template: [{ ytt: {} }, { kustomize: {} }] })
    await t.failed('"kustomize" is not supported')
    await t.app({ fetch: inline(cm('b'), 'a: [') })
    expect((await t.failed('all.yaml: line 3')).friendlyDescription).toMatch(/^Reconcile failed: /)
    await t.app({ fetch: inline('# nothing') })
    await t.failed('holds no objects')
    expect(await cluster.client.list(ConfigMap, { namespace: t.namespace })).toEqual(before)

    await t.app({ fetch: inline('# nothing'), ...withOptions('--dangerous-allow-empty-list-of-resources=true') })
    await t.succeeded()
    expect(await t.configMaps()).toEqual([])
  })

  test('a forbidden object is named, nothing is written, and the right heals it', async () => {
    const t = await createTenant(cluster)
    await t.app({ fetch: inline(cm('a'), { ...Secret, metadata: { name: 's' }, stringData: { k: 'top-secret' } }) })
    const status = await t.failed(`Secret ${t.namespace}/s: secrets "s" is forbidden: User "${t.account.username}"`)
    expect([await t.configMaps(), status.inventory]).toEqual([[], undefined])

    await t.grant([rule('', ['configmaps']), rule('', ['secrets'], ['get', 'list', 'watch'])])
    await t.failed('cannot patch resource "secrets"')
    await t.grant([rule('', ['configmaps', 'secrets'])])
    await t.succeeded()
    expect(service.logged.join()).not.toMatch(new RegExp(`top-secret|${btoa('top-secret')}`))
  })

  test('without an identity it fails, and a missing account heals when it appears', async () => {
    const t = await createTenant(cluster)
    await t.app({ fetch: inline(cm('a')), serviceAccountName: undefined })
    await t.failed('set spec.serviceAccountName')
    await t.app({ fetch: inline(cm('a')), serviceAccountName: 'late' })
    await t.failed(`the service account ${t.namespace}/late does not exist`)
    await eventually(async () =>
      expect(await service.manager.registry.metrics()).toMatch(/^deputy_packages_apps{state="ReconcileFailed"} [1-9]/m),
    )
    await cluster.createAccount({ namespace: t.namespace, name: 'late', rules: [rule('', ['configmaps'])] })
    await t.succeeded()
  })

  test("another App's object is taken only on request, and then left alone by its first owner", async () => {
    const t = await createTenant(cluster)
    await t.app({ fetch: inline(cm('shared', { by: 'shop' })) })
    await t.succeeded()
    const fetch = inline(cm('own'), cm('shared', { by: 'rival' }))
    await t.app({ fetch }, 'rival')
    await t.failed(`ConfigMap ${t.namespace}/shared: it belongs to the App ${t.namespace}/shop`, 'rival')
    expect(await t.configMaps()).toEqual(['shared'])

    await t.app({ fetch, ...withOptions('--dangerous-override-ownership-of-existing-resources') }, 'rival')
    await t.failed(`it belongs to the App ${t.namespace}/rival`)
    await cluster.client.delete(App, t.key())
    await t.gone(App)
    expect(await t.data('shared')).toEqual({ by: 'rival' })
  })

  test('takes over what kapp deployed for this App, and not for another', async () => {
    const t = await createTenant(cluster, workloadRules)
    const labels = { 'kapp.k14s.io/app': '1700' }
    await cluster.client.create(Deployment, deployment({ app: 'web', ...labels }, { ...t.key('web'), labels }))
    await t.put(ConfigMap, 'shop.app', { data: { spec: '{"labelKey":"kapp.k14s.io/app","labelValue":"1700"}' } })
    const spec = { fetch: inline(deployment()), ...withOptions('--wait=false') }
    await t.app(spec, 'other')
    await t.failed('it belongs to the kapp app 1700', 'other')
    await t.app(spec)
    await t.succeeded()
  })
})

test('the documented rights were enough for all of that', async () => {
  const own = (await cluster.auditLog()).filter(({ user }) => user === controller.username)
  expect(own.length).toBeGreaterThan(0)
  expect(own.filter(({ code }) => code === 403)).toEqual([])
})
