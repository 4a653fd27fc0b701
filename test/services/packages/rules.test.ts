import {
  ClusterRole,
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  PersistentVolumeClaim,
  ResourceQuota,
  Secret,
  Service,
  StatefulSet,
} from 'kube-deputy/kinds'
import { eventually, startCluster, type TestCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { stringifyExactly } from '../../../src/core/exact-numbers.js'
import { App } from '../../../src/services/packages/kinds.js'
import { createTenant, inline, installService, rule, startService, withOptions } from './harness.js'
import { annotated, claimSpec, kappConfig, object, workload } from './kapp.js'

let cluster: TestCluster
let service: Awaited<ReturnType<typeof startService>>

const Widget = { apiVersion: 'example.com/v1', kind: 'Widget' }
const definition = (kind: string, schema: object, more = {}) =>
  object(CustomResourceDefinition, `${kind.toLowerCase()}s.example.com`, {
    spec: {
      group: 'example.com',
      scope: 'Namespaced',
      names: { kind, plural: `${kind.toLowerCase()}s` },
      versions: [
        { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object', ...schema } } },
      ],
      ...more,
    },
  })

beforeAll(async () => {
  cluster = await startCluster({
    audit: true,
    controllerManager: ['clusterrole-aggregation', 'resourcequota', 'persistentvolumeclaim-protection-controller'],
  })
  service = await startService(await installService(cluster))
  await cluster.install(definition('Widget', { 'x-kubernetes-preserve-unknown-fields': true }))
})
afterAll(async () => {
  await service?.manager.stop()
  await cluster?.stop()
})

const rules = [
  rule('', ['configmaps', 'secrets', 'services', 'persistentvolumeclaims']),
  rule('apps', ['deployments', 'statefulsets']),
  rule('example.com', ['*']),
]
const definitions = [rule('apiextensions.k8s.io', ['*'])]
const settings = (name: string, data = {}, metadata = {}) => object(ConfigMap, name, { data }, metadata)
const unawaited = (...manifests: object[]) => ({ fetch: inline(...manifests), ...withOptions('--wait=false') })
const matching = ({ apiVersion, kind }: typeof Widget) => [{ apiVersionKindMatcher: { apiVersion, kind } }]
type Tenant = Awaited<ReturnType<typeof createTenant>>

/** Resolves to the status once two more syncs have succeeded, by when every earlier change has been acted on. */
async function resynced(t: Tenant) {
  const { consecutiveReconcileSuccesses: before } = await t.succeeded()
  return eventually(async () => {
    const status = await t.succeeded()
    if (status.consecutiveReconcileSuccesses > before + 1) return status
    service.clock.skip(35_000)
    return false
  })
}

async function writesOf(t: Tenant) {
  return (await cluster.auditLog()).filter(
    ({ user, verb }) => user === t.account.username && !/get|list|watch/.test(verb),
  ).length
}

describe('fields that others own', () => {
  test('a filled-in pull Secret and an aggregated role stay so, through repairs and upgrades', async () => {
    const t = await createTenant(cluster, rules, [rule('rbac.authorization.k8s.io', ['clusterroles'], ['*'])])
    const part = { [t.namespace]: 'part' }
    const granted = [rule('', ['pods'], ['get'])]
    await cluster.client.create(ClusterRole, {
      metadata: { name: `${t.namespace}-part`, labels: part },
      rules: granted,
    })
    const pullSecret = (name: string, labels: object, more = {}) =>
      object(
        Secret,
        name,
        { type: 'kubernetes.io/dockerconfigjson', stringData: { '.dockerconfigjson': '{}' } },
        {
          labels,
          annotations: { 'secretgen.carvel.dev/image-pull-secret': '', ...more },
        },
      )
    const release = (v: string) => ({
      fetch: inline(
        pullSecret('pull', { v }),
        pullSecret('fixed', { v }, annotated({ 'disable-default-secretgen-rebase-rules': '' }).annotations),
        object(
          ClusterRole,
          t.namespace,
          { aggregationRule: { clusterRoleSelectors: [{ matchLabels: part }] }, rules: [] },
          { labels: { v } },
        ),
      ),
    })
    const login = async (name: string) =>
      atob((await cluster.client.get(Secret, t.key(name)))!.data!['.dockerconfigjson']!)
    const role = async () => (await cluster.client.get(ClusterRole, { name: t.namespace }))!
    await t.app(release('1'))
    await t.succeeded()
    for (const name of ['pull', 'fixed']) {
      await cluster.client.patch(Secret, t.key(name), { stringData: { '.dockerconfigjson': '{"auths":{}}' } })
    }
    await eventually(async () => expect([await login('fixed'), (await role()).rules]).toEqual(['{}', granted]))

    const emptied: unknown[] = []
    const watch = service.manager.cache.informer(ClusterRole, { fields: { 'metadata.name': t.namespace } })
    watch.on(({ object: seen }) => seen.rules?.length || emptied.push(seen))
    await watch.synced()
    await t.app(release('2'))
    await t.succeeded()
    const writes = await writesOf(t)
    await resynced(t)
    expect([await login('pull'), (await role()).metadata.labels?.v, emptied]).toEqual(['{"auths":{}}', '2', []])
    expect(await writesOf(t)).toBe(writes)
    await cluster.client.delete(App, t.key())
  })

  test('rebase rules keep live values, from a Config or from a ConfigMap that is deployed', async () => {
    const t = await createTenant(cluster, rules)
    const copy = (kind: typeof Widget, path: unknown[], ...sources: string[]) => ({
      type: 'copy',
      path,
      sources,
      resourceMatchers: matching(kind),
    })
    const embedded = kappConfig({ rebaseRules: [copy(Deployment, ['spec', 'replicas'], 'existing', 'new')] })
    const release = (v: string) =>
      unawaited(
        settings('config', { 'config.yml': JSON.stringify(embedded) }, { labels: { 'kapp.k14s.io/config': '' } }),
        kappConfig({
          minimumRequiredVersion: '0.50.0',
          diffMaskRules: [{ path: ['data'] }],
          rebaseRules: [
            copy(Secret, ['data'], 'existing', 'new'),
            copy(Secret, ['data', 'example'], 'new'),
            copy(Secret, ['metadata', 'annotations'], 'existing'),
            copy(Widget, ['spec', 'items', { allIndexes: true }, 'token'], 'new', 'existing'),
          ],
        }),
        object(Deployment, 'web', workload({ image: `web:${v}` }, {}, { replicas: 1 })),
        object(Secret, 'tuned', { stringData: { example: v, knob: v } }),
        object(Widget, 'w', { spec: { items: [{ v }] } }),
      )
    await t.app(release('1'))
    await t.succeeded()
    await cluster.client.patch(Deployment, t.key('web'), { spec: { replicas: 5 } })
    await cluster.client.patch(Secret, t.key('tuned'), { stringData: { knob: 'mine' } })
    await cluster.client.patch(Widget, t.key('w'), { spec: { items: [{ v: '1', token: 'theirs' }] } })
    await t.app(release('2'))
    await resynced(t)
    const writes = await writesOf(t)
    await resynced(t)
    expect(await writesOf(t)).toBe(writes)
    expect((await cluster.client.get(Deployment, t.key('web')))?.spec).toMatchObject(
      workload({ image: 'web:2' }, {}, { replicas: 5 }).spec,
    )
    expect((await cluster.client.get(Secret, t.key('tuned')))?.data).toEqual({ example: btoa('2'), knob: btoa('mine') })
    expect((await cluster.client.get(Widget, t.key('w')))?.spec).toEqual({ items: [{ v: '2', token: 'theirs' }] })
    await cluster.client.delete(App, t.key())
    await t.gone(Secret, 'tuned')
  })

  test("a remove rule clears another's field that would block an upgrade", async () => {
    const t = await createTenant(cluster, rules, definitions)
    const webhook = {
      conversionReviewVersions: ['v1'],
      clientConfig: { service: { namespace: t.namespace, name: 'none' } },
    }
    await t.app({ fetch: inline(definition('Converted', {}, { conversion: { strategy: 'Webhook', webhook } })) })
    await t.succeeded()
    const key = { name: 'converteds.example.com' }
    await cluster.client.patch(CustomResourceDefinition, key, {
      spec: { conversion: { webhook: { clientConfig: { service: { port: 8443 } } } } },
    })
    const rebaseRules = [
      { type: 'remove', path: ['spec', 'conversion'], resourceMatchers: matching(CustomResourceDefinition) },
    ]
    await t.app({ fetch: inline(definition('Converted', {}), kappConfig({ rebaseRules })) })
    await t.succeeded()
    expect((await cluster.client.get(CustomResourceDefinition, key))?.spec.conversion).toEqual({ strategy: 'None' })
  })
})

test('a wait rule holds up, releases and fails a deploy', async () => {
  const t = await createTenant(cluster, rules)
  const conditionMatchers = [
    ['Ready', 'success'],
    ['Started', 'unblockChanges'],
    ['Broken', 'failure'],
  ].map(([type, means]) => ({ type, status: 'True', [means!]: true }))
  await t.app({
    syncPeriod: '1h',
    fetch: inline(
      kappConfig({ waitRules: [{ conditionMatchers, resourceMatchers: matching(Widget) }] }),
      object(Widget, 'w', {}, annotated({ 'change-group': 'w' })),
      settings('after', {}, annotated({ 'change-rule': 'upsert after upserting w' })),
    ),
  })
  const report = (type: string) =>
    cluster.client.patch(Widget, t.key('w'), {
      status: { conditions: [{ type, status: 'True', message: `it is ${type}` }] },
    })
  await t.reaches(App, 'Reconciling', 'w: it does not have the condition Ready=True')
  expect(await t.configMaps()).toEqual([])
  await report('Started')
  await eventually(async () => expect(await t.configMaps()).toEqual(['after']))
  await t.reaches(App, 'Reconciling', 'Ready=True')
  await report('Broken')
  await t.failed('w: it is Broken')
  await report('Ready')
  await t.succeeded()
})

test('label rules add labels, and only claims that ask for it go with the App', async () => {
  const t = await createTenant(cluster, rules)
  const at = (...path: string[]) => [{ path: ['spec', ...path], resourceMatchers: matching(Widget) }]
  const volumeClaimTemplates = [annotated({ 'owned-for-deletion': '' }), {}].map((metadata, i) => ({
    metadata: { name: `data${i}`, ...metadata },
    spec: claimSpec,
  }))
  await t.app(
    unawaited(
      kappConfig({
        additionalLabels: { team: 'retail' },
        ownershipLabelRules: at('pod', 'labels'),
        labelScopingRules: [...at('selector'), ...at('absent')],
      }),
      object(Widget, 'w', { spec: { selector: { app: 'w' } } }),
      object(StatefulSet, 'db', workload({}, {}, { volumeClaimTemplates })),
    ),
  )
  const [key, value] = (await t.succeeded()).deploy.kapp.associatedResources.label.split('=')
  expect((await cluster.client.get(Widget, t.key('w')))?.spec).toEqual({
    selector: { app: 'w', [key]: value },
    pod: { labels: { team: 'retail', [key]: value } },
  })
  const { spec } = (await cluster.client.get(StatefulSet, t.key('db')))!
  expect(spec.template.metadata?.labels).toEqual({ app: 'web', team: 'retail' })
  for (const { metadata } of spec.volumeClaimTemplates!) {
    await t.put(
      PersistentVolumeClaim,
      `${metadata!.name}-db-0`,
      { spec: claimSpec },
      { labels: metadata!.labels, annotations: metadata!.annotations },
    )
  }
  await cluster.client.delete(App, t.key())
  await t.gone(App)
  expect(await cluster.client.list(PersistentVolumeClaim, { namespace: t.namespace })).toMatchObject([
    { metadata: { name: 'data1-db-0' } },
  ])
})

describe('pruning ahead', () => {
  const exposed = (name: string, nodePort: number) =>
    object(Service, name, { spec: { type: 'NodePort', ports: [{ port: 80, nodePort }] } })

  test('a renamed Service gets its node port, and the rest still waits to be pruned', async () => {
    const t = await createTenant(cluster, rules)
    await t.app({ fetch: inline(exposed('old', 30080), settings('stale')) })
    await t.succeeded()
    await t.app({ fetch: inline(exposed('new', 30080), object(Deployment, 'web', workload())) })
    await t.reaches(App, 'Reconciling', 'waiting for Deployment')
    expect(await cluster.client.list(Service, { namespace: t.namespace })).toMatchObject([
      { metadata: { name: 'new' } },
    ])
    expect(await t.configMaps()).toEqual(['stale'])
  })

  test('a renamed object gets the room that its predecessor has in a quota', async () => {
    const t = await createTenant(cluster, rules)
    await t.put(ResourceQuota, 'one', { spec: { hard: { secrets: '1' } } })
    await eventually(async () => (await cluster.client.get(ResourceQuota, t.key('one')))?.status?.used ?? false)
    for (const name of ['old', 'new']) {
      await t.app({ fetch: inline(object(Secret, name)) })
      await t.succeeded()
    }
    expect(await cluster.client.list(Secret, { namespace: t.namespace })).toMatchObject([{ metadata: { name: 'new' } }])
  })

  test('a change rule puts a deletion before an upsert', async () => {
    const t = await createTenant(cluster, rules)
    await t.app({
      fetch: inline(settings('old', {}, { finalizers: ['example.com/hold'], ...annotated({ 'change-group': 'old' }) })),
    })
    await t.succeeded()
    await t.app({
      fetch: inline(settings('free'), settings('new', {}, annotated({ 'change-rule': 'upsert after deleting old' }))),
    })
    await t.reaches(App, 'Reconciling', 'old: it is being deleted')
    expect(await t.configMaps()).toEqual(['free', 'old'])
    await cluster.client.patch(ConfigMap, t.key('old'), { metadata: { finalizers: null } })
    await t.succeeded()
    expect(await t.configMaps()).toEqual(['free', 'new'])
  })
})

test('on request an unknown field is dropped with a warning, until the schema has it', async () => {
  const t = await createTenant(cluster, rules, definitions)
  const Gadget = { ...Widget, kind: 'Gadget' }
  const withFields = (...names: string[]) =>
    definition('Gadget', { properties: Object.fromEntries(names.map((name) => [name, { type: 'integer' }])) })
  await cluster.install(withFields('a'))
  await t.app({ fetch: inline(object(Gadget, 'g', { a: 1, b: 2 })) })
  await t.failed('unknown field "b"')
  await t.annotate(App, 'packages.kube-deputy.dev/drop-unknown-fields')
  expect((await resynced(t)).deploy.stdout).toContain(`warning: Gadget ${t.namespace}/g: unknown field "b" was dropped`)
  await cluster.install(withFields('a', 'b'))
  await eventually(
    async () => (
      service.clock.skip(35_000),
      expect(await cluster.client.get(Gadget, t.key('g'))).toMatchObject({ a: 1, b: 2 })
    ),
  )
})

test('integers past 2^53 are deployed exactly, also when only their last digit changes', async () => {
  const t = await createTenant(cluster, rules)
  for (const digits of ['9223372036854775807', '9223372036854775806']) {
    await t.app({
      fetch: inline(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {most: ${digits}}}`),
    })
    await t.succeeded()
    expect(stringifyExactly((await cluster.client.get(Widget, t.key('w')))?.spec)).toBe(`{"most":${digits}}`)
  }
})
