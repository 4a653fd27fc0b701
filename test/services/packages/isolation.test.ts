import { readFileSync } from 'node:fs'
import { CustomResourceDefinition, Deployment } from 'kube-deputy/kinds'
import { eventually, startCluster, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { App } from '../../../src/services/packages/kinds.js'
import { createTenant, inline, installService, rule, startService, withOptions } from './harness.js'
import { configMapYaml as cm, filesHandler, serve } from './sources.js'

let cluster: TestCluster
let controller: TestAccount

beforeAll(async () => {
  cluster = await startCluster()
  controller = await installService(cluster)
})
afterAll(() => cluster?.stop())

async function start(tenants: { namespace: string }[], options = {}) {
  const namespaces = tenants.map(({ namespace }) => namespace)
  const service = await startService(controller, { namespaces, globalNamespace: '', ...options })
  onTestFinished(() => service.manager.stop())
  return service
}

test('Apps whose cluster asks for a long wait say so, wait that long, and keep no worker', async () => {
  const [a, b, there, bystander] = await Promise.all([1, 2, 3, 4].map(() => createTenant(cluster)))
  await using proxy = await cluster.startProxy()
  const throttle = proxy.throttle({ retryAfterMs: 60_000 })
  const { clock } = await start([a, b, bystander])
  const apps = [a, b].flatMap((t, at) => [0, 1].map((index) => ({ t, name: `far-${at}-${index}` })))
  for (const { t, name } of apps) {
    await t.secret('target', { value: readFileSync(proxy.kubeconfigFor(there.account.kubeconfig), 'utf8') })
    const target = { namespace: there.namespace, kubeconfigSecretRef: { name: 'target' } }
    await t.app({ serviceAccountName: undefined, cluster: target, fetch: inline(cm(name)) }, name)
  }
  for (const { t, name } of apps) await t.failed('The server asks to be tried again in 60 s', name)
  await bystander.app({ fetch: inline(cm('a')) })
  await bystander.succeeded()

  throttle.undo()
  clock.skip(30_000)
  await bystander.app({ fetch: inline(cm('b')) })
  await bystander.succeeded()
  expect(await there.configMaps()).toEqual([])
  clock.skip(30_000)
  for (const { t, name } of apps) await t.succeeded(name)
})

test('after a restart, an App whose conversion webhook is down says so, and its rollback goes ahead', async () => {
  const group = 'converted.example.com'
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  const definition = (conversion: object) => ({
    ...CustomResourceDefinition,
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { plural: 'widgets', kind: 'Widget' },
      versions: ['v1', 'v2'].map((name) => ({ name, served: true, storage: name === 'v1', schema })),
      conversion,
    },
  })
  const widget = { apiVersion: `${group}/v2`, kind: 'Widget', metadata: { name: 'a' }, spec: { size: 1 } }
  // The test cluster has no such Service.
  const clientConfig = { service: { namespace: 'default', name: 'absent' } }
  const broken = definition({ strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } })
  const working = definition({ strategy: 'None' })
  const definitions = rule('apiextensions.k8s.io', ['customresourcedefinitions'])
  const t = await createTenant(cluster, [rule('', ['configmaps']), rule(group, ['widgets'])], [definitions])
  const first = await start([t])
  await t.app({ fetch: inline(working, widget) })
  await t.succeeded()
  await t.app({ fetch: inline(broken, widget) })
  await eventually(() => expect(cluster.client.get(widget, t.key('a'))).rejects.toThrow())
  await first.manager.stop()
  await cluster.client.patch(App, t.key(), { status: { conditions: null } }, { subresource: 'status' })

  const { clock } = await start([t])
  await t.failed(`Widget ${t.namespace}/a: `)
  await t.app({ fetch: inline(working, widget) })
  await eventually(async () => expect(await cluster.client.get(widget, t.key('a'))).toBeDefined())
  await eventually(async () => {
    clock.skip(10_000)
    expect((await cluster.client.get(App, t.key())).status.friendlyDescription).toBe('Reconcile succeeded')
  })
})

test('a Deployment with 3,000 variables is deployed, reordered and rebased', async () => {
  const t = await createTenant(cluster, [rule('', ['configmaps']), rule('apps', ['deployments'])])
  await start([t])
  const names = Array.from({ length: 3000 }, (_, index) => `V${index}`)
  const labels = { app: 'shop' }
  const path = ['spec', 'template', 'spec', 'containers', { allIndexes: true }, 'env', { allIndexes: true }, 'value']
  const rebaseRules = [{ path, type: 'copy', sources: ['existing', 'new'], resourceMatchers: [{ allMatcher: {} }] }]
  async function deploy(env: object[]) {
    const template = { metadata: { labels }, spec: { containers: [{ name: 'shop', image: 'shop', env }] } }
    const spec = { selector: { matchLabels: labels }, template }
    const config = { apiVersion: 'kapp.k14s.io/v1alpha1', kind: 'Config', rebaseRules }
    const fetch = inline({ ...Deployment, metadata: { name: 'shop' }, spec }, config)
    await t.app({ fetch, ...withOptions('--wait=false') })
    await t.succeeded()
    return (await cluster.client.get(Deployment, t.key())).spec.template.spec.containers[0].env
  }
  const first = names.map((name) => ({ name, value: name }))
  expect(await deploy(first)).toEqual(first)
  const added = { name: 'ADDED', value: 'new' }
  const second = [...names.toReversed().map((name) => ({ name, value: 'ignored' })), added]
  expect(await deploy(second)).toEqual([...first.toReversed(), added])
})

test('an output that does not fit prunes nothing, and is deployed once there is room', async () => {
  const t = await createTenant(cluster)
  await start([t], { memory: { bytes: 2 ** 20 } })
  const sized = async (length: number) => {
    const { url } = await serve(filesHandler({ 'a.yaml': cm('large', { a: 'a'.repeat(length) }) }))
    return { fetch: [{ http: { url: `${url}/a.yaml` } }] }
  }
  const larger = { ...(await sized(600_000)), ...withOptions('--diff-run') }
  await t.app(larger, 'other')
  await t.succeeded('other')
  await t.app({ fetch: inline(cm('small')) })
  await t.succeeded()
  await t.app(await sized(200_000))
  await t.failed(`the namespace ${t.namespace} would take more than the limit`)
  expect(await t.configMaps()).toEqual(['small'])
  await t.app({ ...larger, paused: true }, 'other')
  await t.succeeded()
  expect(await t.configMaps()).toEqual(['large'])
})

test('large syncs take turns, and all of them get one', async () => {
  const tenants = await Promise.all([1, 2, 3, 4].map(() => createTenant(cluster)))
  await start(tenants, { memory: { heavyRuns: 1 } })
  const { url } = await serve(filesHandler({ 'a.yaml': `${cm('a')}\n${`# ${'a'.repeat(1000)}\n`.repeat(2200)}` }))
  await Promise.all(tenants.map((t) => t.app({ fetch: [{ http: { url: `${url}/a.yaml` } }] })))
  for (const t of tenants) expect((await t.succeeded()).consecutiveReconcileSuccesses).toBe(1)
})
