import { readFileSync } from 'node:fs'
import { ConfigMap, Event, Namespace } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { App } from '../../../src/services/packages/kinds.js'
import { createTenant, inline, installService, rule, startService, withOptions } from './harness.js'
import { annotated, object } from './kapp.js'
import { chartYaml, configMapYaml as cm, filesHandler, serve } from './sources.js'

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

describe('staying deployed', () => {
  test('repairs drift without fetching again, and leaves the fields of others', async () => {
    const t = await createTenant(cluster)
    const { url, seen } = await serve(filesHandler({ 'a.yaml': cm('a', { x: '1' }) }))
    await t.app({ fetch: [{ http: { url: `${url}/a.yaml` } }], syncPeriod: '1h' })
    await t.succeeded()
    await cluster.client.patch(ConfigMap, t.key('a'), { data: { x: 'drifted', theirs: '1' } })
    await eventually(async () => expect(await t.data('a')).toEqual({ x: '1', theirs: '1' }))
    await cluster.client.delete(ConfigMap, t.key('a'))
    await eventually(async () => expect(await t.data('a')).toEqual({ x: '1' }))
    expect(seen.requests).toHaveLength(1)
    expect((await t.succeeded()).consecutiveReconcileSuccesses).toBe(1)
  })

  test('runs no template while the source and the values are unchanged', async () => {
    const t = await createTenant(cluster)
    const paths = { 'Chart.yaml': chartYaml('shop'), 'templates/a.yaml': cm('a', { key: '{{ randAlpha 20 }}' }) }
    const template = [{ helmTemplate: { kubernetesVersion: {}, valuesFrom: [{ secretRef: { name: 'values' } }] } }]
    await t.secret('values', { 'values.yaml': 'v: 1' })
    await t.app({ fetch: [{ inline: { paths } }], template })
    await t.succeeded()
    const first = await t.data('a')
    await eventually(async () => {
      service.clock.skip(35_000)
      expect((await t.succeeded()).consecutiveReconcileSuccesses).toBeGreaterThan(1)
    })
    expect(await t.data('a')).toEqual(first)
    await t.secret('values', { 'values.yaml': 'v: 2' })
    await eventually(async () => expect(await t.data('a')).not.toEqual(first))
    await cluster.client.delete(App, t.key())
  })

  test('never repairs from a render that another replica has superseded', async () => {
    const t = await createTenant(cluster)
    const files = { 'a.yaml': cm('a', { v: '1' }) }
    const { url } = await serve(filesHandler(files))
    await t.app({ fetch: [{ http: { url: `${url}/a.yaml` } }], syncPeriod: '1h' })
    await t.succeeded()
    files['a.yaml'] = cm('a', { v: '2' })
    const status = { fetch: { startedAt: '2000-01-01T00:00:00Z' } }
    await cluster.client.patch(App, t.key(), { status }, { subresource: 'status' })
    await eventually(
      () => service.manager.cache.informer(App).peek(t.key())?.status?.fetch?.startedAt === status.fetch.startedAt,
    )
    await cluster.client.delete(ConfigMap, t.key('a'))
    expect(await eventually(async () => (await t.data('a')) ?? false)).toEqual({ v: '2' })
  })

  test('does not fight without end over a field', async () => {
    const t = await createTenant(cluster)
    await t.app({ fetch: inline(cm('a', { x: '1' })), syncPeriod: '1h' })
    await t.succeeded()
    await eventually(async () => {
      await cluster.client.patch(ConfigMap, t.key('a'), { data: { x: 'theirs' } })
      const events = await cluster.client.list(Event, { namespace: t.namespace })
      expect(events.find(({ reason }) => reason === 'WriteConflict')?.message).toContain('/data/x of ConfigMap')
    })
    service.clock.skip(60_000)
    await eventually(async () => expect(await t.data('a')).toEqual({ x: '1' }))
  })

  test('follows the Secrets that it is made from, which the account need not be able to read', async () => {
    const t = await createTenant(cluster)
    await t.app({ fetch: [{ inline: { pathsFrom: [{ secretRef: { name: 'files' } }] } }], syncPeriod: '1h' })
    await t.failed(`the Secret ${t.namespace}/files does not exist`)
    for (const v of ['1', '2']) {
      await t.secret('files', { 'a.yaml': cm('a', { v }) })
      await eventually(async () => expect(await t.data('a')).toEqual({ v }))
    }
  })

  test('paused stops it, and canceled also ends a fetch in progress', async () => {
    const t = await createTenant(cluster)
    const paused = () =>
      eventually(async () =>
        expect((await cluster.client.get(App, t.key()))?.status?.friendlyDescription).toBe('Canceled/paused'),
      )
    await t.app({ fetch: inline(cm('a')), paused: true })
    await paused()
    expect(await t.configMaps()).toEqual([])
    await t.app({ fetch: inline(cm('a')) })
    await t.succeeded()

    let hungUp = false
    const { url, seen } = await serve((_, response) => response.on('close', () => (hungUp = true)))
    await t.app({ fetch: [{ http: { url } }] })
    await eventually(() => seen.requests.length > 0)
    await t.app({ fetch: [{ http: { url } }], canceled: true })
    await eventually(() => hungUp)
    await paused()
    await cluster.client.delete(App, t.key())
    await t.gone(ConfigMap, 'a')
  })
})

test('an object that becomes noop outlives the App', async () => {
  const t = await createTenant(cluster)
  for (const metadata of [{}, annotated({ noop: '' })]) {
    await t.app({ fetch: inline(cm('a', {}, metadata), cm('b')) })
    await t.succeeded()
  }
  await cluster.client.delete(App, t.key())
  await t.gone(App)
  expect(await t.configMaps()).toEqual(['a'])
})

test('the Namespace default is released, not deleted', async () => {
  const t = await createTenant(cluster, undefined, [rule('', ['namespaces'])])
  await t.app({ fetch: inline(object(Namespace, 'default')) })
  await t.succeeded()
  await cluster.client.delete(App, t.key())
  await t.gone(App)
  expect(Object.keys((await cluster.client.get(Namespace, { name: 'default' }))!.metadata.labels!)).toEqual([
    'kubernetes.io/metadata.name',
  ])
})

test('--diff-run changes nothing, --patch prunes nothing, and a filter bounds both', async () => {
  const t = await createTenant(cluster)
  const deploy = async (options: string[], ...manifests: string[]) => {
    await t.app({ fetch: inline(...manifests), ...withOptions(...options) })
    return [(await t.succeeded()).deploy.stdout.replaceAll(`ConfigMap ${t.namespace}/`, ''), await t.configMaps()]
  }
  await deploy([], cm('a'), cm('b'), cm('same'))
  const next = [cm('a', { v: '2' }), cm('c'), cm('same')]
  expect(await deploy(['--diff-run'], ...next)).toEqual([
    'would update a\nwould create c\nwould delete b',
    ['a', 'b', 'same'],
  ])
  expect(await deploy(['--filter-name=a'], ...next)).toEqual(['updated a', ['a', 'b', 'same']])
  expect(await deploy(['--patch'], ...next)).toEqual(['created c', ['a', 'b', 'c', 'same']])
  expect(await deploy(['--filter-name=b'], cm('c'))).toEqual(['deleted b', ['a', 'c', 'same']])
  await t.app({ fetch: inline(...next), deploy: [{ kapp: { delete: { rawOptions: ['--filter-name=a,c'] } } }] })
  await t.succeeded()
  await cluster.client.delete(App, t.key())
  await t.gone(App)
  expect(await t.configMaps()).toEqual(['same'])
})

describe('a kubeconfig Secret', () => {
  const remote = (namespace: string) => ({
    serviceAccountName: undefined,
    cluster: { namespace, kubeconfigSecretRef: { name: 'target' } },
    fetch: inline(cm('a', { x: '1' })),
    syncPeriod: '1h',
  })

  test('deploys, repairs and deletes as its user', async () => {
    const [t, there] = [await createTenant(cluster, []), await createTenant(cluster)]
    await t.secret('target', { value: readFileSync(there.account.kubeconfig, 'utf8') })
    await t.app(remote(there.namespace))
    await t.succeeded()
    await cluster.client.patch(ConfigMap, there.key('a'), { data: { x: 'drifted' } })
    await eventually(async () => expect(await there.data('a')).toEqual({ x: '1' }))
    // The next repair comes after a rest.
    await cluster.client.patch(ConfigMap, there.key('a'), { data: { x: 'again' } })
    await eventually(async () => (service.clock.skip(10_000), expect(await there.data('a')).toEqual({ x: '1' })))
    await cluster.client.delete(App, t.key())
    await t.gone(App)
    expect(await there.configMaps()).toEqual([])
  })

  test('may not run programs, read files or reach a refused address', async () => {
    const t = await createTenant(cluster)
    const other = await serve(filesHandler({}), { host: '127.0.0.2' })
    await t.app(remote(t.namespace))
    for (const [server, user, message] of [
      [cluster.url, { exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'true' } }, 'exec'],
      [cluster.url, { tokenFile: controller.kubeconfig }, 'tokenFile'],
      [other.url.replace('http', 'https'), { token: 'none' }, '127.0.0.2 is a loopback address'],
    ] as const) {
      const contexts = [{ name: 'c', context: { cluster: 'c', user: 'u' } }]
      const config = {
        'current-context': 'c',
        contexts,
        clusters: [{ name: 'c', cluster: { server } }],
        users: [{ name: 'u', user }],
      }
      await t.secret('target', { value: JSON.stringify(config) })
      await t.failed(message)
    }
    expect(other.seen.connections).toBe(0)
  })
})

test('the documented rights were enough for all of that', async () => {
  const own = (await cluster.auditLog()).filter(({ user }) => user === controller.username)
  expect(own.length).toBeGreaterThan(0)
  expect(own.filter(({ code }) => code === 403)).toEqual([])
})
