// Deleting only on proof, case by case, with the real garbage collector.
import { connect } from 'kube-deputy'
import {
  ConfigMap,
  CustomResourceDefinition,
  Deployment,
  Event,
  Job,
  Namespace,
  NetworkPolicy,
  PersistentVolume,
  PersistentVolumeClaim,
  ResourceQuota,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
} from 'kube-deputy/kinds'
import { eventually, type FaultProxy, startCluster, type TestAccount, type TestCluster } from 'kube-deputy/testing'
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest'
import { App, PackageInstall } from '../../../src/services/packages/kinds.js'
import { createTenant, inline, installService, plain, rule, startService, withOptions } from './harness.js'
import { annotated, claimSpec, definitionOf, deployAsKapp, kappConfig, object, workload } from './kapp.js'
import { chartYaml } from './sources.js'

let cluster: TestCluster
let proxy: FaultProxy
let controller: TestAccount
let service: Awaited<ReturnType<typeof startService>>
let namespaces: string[] = []

async function start() {
  const client = connect({ kubeconfig: proxy.kubeconfigFor(controller.kubeconfig) })
  service = await startService({ ...controller, client }, { namespaces })
}

beforeAll(async () => {
  const controllerManager = `garbagecollector namespace resourcequota serviceaccount root-ca-cert-publisher endpoint
    endpointslice deployment persistentvolumeclaim-protection-controller persistentvolume-protection-controller`
  cluster = await startCluster({ controllerManager: controllerManager.split(/\s+/) })
  controller = await installService(cluster)
  proxy = await cluster.startProxy()
})
afterEach(async () => {
  proxy.clear()
  await service?.manager.stop()
})
afterAll(() => cluster?.stop())

const EVERYTHING = [rule('*', ['*'], ['*'])]
const CONSENT = { annotations: { 'kube-deputy.dev/delete-contents': 'true' } }
const settings = (name: string, metadata = {}, data = {}) => object(ConfigMap, name, { data }, metadata)
const claim = (name: string, storage = '1Gi', metadata = {}) =>
  object(PersistentVolumeClaim, name, { spec: { ...claimSpec, resources: { requests: { storage } } } }, metadata)
const anchor = settings('anchor')

/** A tenant, with a service of its own. */
async function tenant(rules = EVERYTHING, clusterWide = EVERYTHING) {
  const t = await createTenant(cluster, rules, clusterWide)
  namespaces = [t.namespace]
  await start()
  const read = (manifest: any) =>
    cluster.client.get(manifest, { namespace: t.namespace, ...manifest.metadata }) as Promise<any>
  return {
    ...t,
    read,
    Widget: { apiVersion: `${t.namespace}.example.com/v1`, kind: 'Widget' },
    space: `${t.namespace}-space`,
    create: (manifest: any) =>
      cluster.client.create(manifest, { ...manifest, metadata: { namespace: t.namespace, ...manifest.metadata } }),
    /** Resolves to what the deploy says. */
    async deploy(manifests: object[], name = 'shop') {
      await t.app({ fetch: inline(...manifests), ...withOptions('--wait=false') }, name)
      return (await t.succeeded(name)).deploy.stdout.replaceAll(`${t.namespace}/`, '') as string
    },
    async remove(name = 'shop') {
      await cluster.client.delete(App, t.key(name))
      await t.gone(App, name)
    },
    /** Whether each exists, and is not being deleted. */
    alive: (...manifests: any[]) =>
      Promise.all(
        manifests.map(
          async (each) => (await read(each))?.metadata.deletionTimestamp === undefined && !!(await read(each)),
        ),
      ),
    told: (text: string) =>
      eventually(async () => {
        const events = await cluster.client.list(Event, { namespace: t.namespace, fields: { reason: 'Kept' } })
        expect(events.map(({ message }) => message).join('\n')).toContain(text)
      }),
  }
}

/** Takes a group out of the index and out of its own document, as far as a service that starts now can tell. */
async function restartWithout({ apiVersion }: { apiVersion: string }, whileDown: () => Promise<unknown>) {
  const [group] = apiVersion.split('/')
  await service.manager.stop()
  proxy.partialDiscovery({ groups: [group] })
  proxy.fail(404, { match: ({ path }) => path === `/apis/${apiVersion}` || path === `/apis/${group}` })
  await whileDown()
  await start()
}

async function healed(check: () => Promise<unknown>) {
  proxy.clear()
  await eventually(() => (service.clock.skip(30_000), check()), { intervalMs: 500 })
}

describe('ours', () => {
  test('a hand-made object is neither overwritten nor deleted, even if the cache has yet to see it', async () => {
    const t = await tenant()
    const [early, late] = [settings('early', {}, { by: 'hand' }), settings('late', {}, { by: 'hand' })]
    await t.create(early)
    await t.app({ fetch: inline(anchor, settings('early')) })
    await t.failed('early: it exists already, and this App did not create it')
    expect(await t.alive(anchor)).toEqual([false])

    const held = proxy.hold({ stage: 'request', match: { verb: 'patch', resource: 'configmaps', name: 'late' } })
    proxy.hold({ stage: 'events', match: { resource: 'configmaps' } })
    await t.app({ fetch: inline(anchor, settings('late')) })
    await eventually(() => held.hits > 0)
    await t.create(late)
    held.undo()
    await t.failed('late: it exists already')
    proxy.clear()
    await t.remove()
    expect([await t.data('early'), await t.data('late')]).toEqual([{ by: 'hand' }, { by: 'hand' }])
  })

  test('an object that an edit strips of its marks is still repaired', async () => {
    const t = await tenant()
    await t.deploy([settings('a', {}, { v: '1' })])
    await cluster.client.update(ConfigMap, { metadata: t.key('a'), data: { v: 'replaced' } })
    await eventually(async () => expect(await t.data('a')).toEqual({ v: '1' }))
  })

  test('a namespace and a default account that were there before are used, and stay', async () => {
    const t = await tenant()
    await cluster.createNamespace(t.space)
    const manifests = [object(Namespace, t.space), object(ServiceAccount, 'default', {}, { namespace: t.space })]
    const { metadata } = await eventually(async () => (await t.read(manifests[1])) ?? false)
    for (let round = 0; round < 2; round++) {
      await t.deploy(manifests)
      await t.remove()
      expect([await t.alive(...manifests), (await t.read(manifests[1])).metadata.uid]).toEqual([
        [true, true],
        metadata.uid,
      ])
    }
    await t.told(`Namespace ${t.space} is kept, because it was there before the App`)
  })

  test('an object that is marked to be kept while its delete is under way stays', async () => {
    const t = await tenant()
    await t.deploy([anchor])
    const held = proxy.hold({ stage: 'request', match: { verb: 'delete', name: 'anchor' } })
    await cluster.client.delete(App, t.key())
    await eventually(() => held.hits > 0)
    await t.annotate(ConfigMap, 'helm.sh/resource-policy', 'keep', 'anchor')
    held.undo()
    await t.gone(App)
    expect(await t.alive(anchor)).toEqual([true])
  })

  test('a copy of a claim that goes with the App does not', async () => {
    const t = await tenant()
    await t.deploy([claim('data', '1Gi', annotated({ 'owned-for-deletion': '' }))])
    const { labels, annotations } = (await t.read(claim('data'))).metadata
    await t.create(claim('backup', '1Gi', { labels, annotations }))
    await t.remove()
    expect(await t.alive(claim('data'), claim('backup'))).toEqual([false, true])
  })
})

describe('provably unwanted', () => {
  test.each(['widgets', 'thingummies'])('a deletion waits for %s that discovery lacks', async (plural) => {
    const t = await tenant([], [])
    const widget = object(t.Widget, 'w')
    await cluster.install(definitionOf(t.Widget, { plural }))
    await t.grant([rule(`${t.namespace}.example.com`, [plural])])
    await t.deploy([widget])
    await restartWithout(t.Widget, () => cluster.client.delete(App, t.key()))
    await t.reaches(App, 'DeleteFailed', 'the server does not list it at present')
    await healed(async () => expect(await cluster.client.get(App, t.key())).toBeUndefined())
    expect(await t.alive(widget)).toEqual([false])
  })

  test("so does that of kapp's App, of which only the record knows", async () => {
    const t = await tenant()
    await cluster.install(definitionOf(t.Widget))
    await deployAsKapp(cluster.client, t.namespace, [object(t.Widget, 'w')])
    await restartWithout(t.Widget, async () => {
      const finalizers = ['finalizers.kapp-ctrl.k14s.io/delete']
      await t.put(App, 'shop', { spec: { serviceAccountName: 'installer', ...plain } }, { finalizers })
      await cluster.client.delete(App, t.key())
    })
    await t.reaches(App, 'DeleteFailed', 'does not list it')
    await healed(async () => expect(await cluster.client.get(App, t.key())).toBeUndefined())
    expect(await t.alive(object(t.Widget, 'w'))).toEqual([false])
  })

  test.each([true, false])('an App whose CRD has really gone can be deleted (with its rights: %s)', async (keeps) => {
    const t = await tenant([], [])
    const definition = definitionOf(t.Widget)
    await cluster.install(definition)
    await t.grant([rule(`${t.namespace}.example.com`, ['widgets']), rule('', ['configmaps'])])
    await t.deploy([object(t.Widget, 'w'), anchor])
    await cluster.client.patch(App, t.key(), { spec: { paused: true } })
    await cluster.client.delete(CustomResourceDefinition, definition.metadata)
    await t.gone(CustomResourceDefinition, definition.metadata.name)
    if (!keeps) await t.grant([rule('', ['configmaps'])])
    await cluster.client.delete(App, t.key())
    await healed(async () => expect(await cluster.client.get(App, t.key())).toBeUndefined())
    expect(await t.alive(anchor)).toEqual([false])
  })

  test('a chart is not told of too few kinds', async () => {
    const t = await tenant()
    await cluster.install(definitionOf(t.Widget))
    const optional = [object(t.Widget, 'w'), settings('for-widgets')]
    const text = optional.map((each) => JSON.stringify(each)).join('\n---\n')
    const paths = {
      'Chart.yaml': chartYaml('shop'),
      'templates/a.yaml': JSON.stringify(anchor),
      'templates/b.yaml': `{{ if .Capabilities.APIVersions.Has "${t.Widget.apiVersion}" }}\n${text}\n{{ end }}`,
    }
    await t.app({ fetch: [{ inline: { paths } }], template: [{ helmTemplate: { kubernetesAPIs: {} } }] })
    await t.succeeded()
    await restartWithout(t.Widget, async () => {})
    await t.failed('does not list it')
    expect(await t.alive(...optional)).toEqual([true, true])
  })

  test('always-replace acts on a change of the manifest, and on nothing that others do', async () => {
    const t = await tenant()
    const rebaseRules = [
      { type: 'copy', path: ['metadata', 'labels'], sources: ['existing'], resourceMatchers: [{ allMatcher: {} }] },
    ]
    const release = (cpu: string) => {
      const { template } = workload({ resources: { requests: { cpu } } }, { restartPolicy: 'Never' }).spec
      const spec = { template, activeDeadlineSeconds: 600 }
      return [
        object(Job, 'once', { spec }, annotated({ 'update-strategy': 'always-replace' })),
        kappConfig({ rebaseRules }),
      ]
    }
    const job = () => t.read(object(Job, 'once'))
    await t.deploy(release('0.5'))
    const { uid } = (await job()).metadata
    for (let round = 0; round < 3; round++) {
      const mark = { [`round-${round}`]: 'x' }
      const edit = { metadata: { annotations: mark, labels: mark }, spec: { activeDeadlineSeconds: 5 } }
      await cluster.client.patch(Job, t.key('once'), edit)
      await healed(async () => expect((await job()).spec.activeDeadlineSeconds).toBe(600))
    }
    expect((await job()).metadata.uid).toBe(uid)
    await t.deploy(release('1'))
    expect((await job()).metadata.uid).not.toBe(uid)
  })

  test.each([
    ['while it fails', false],
    ['while the service is down', true],
  ])('noopDelete that is set on an install %s survives a foreground delete', async (_, isDown) => {
    const t = await tenant()
    await t.publish('1.0.0', { fetch: inline(claim('data')) })
    await t.install('1.0.0')
    await t.reaches(PackageInstall, 'ReconcileSucceeded')
    if (isDown) await service.manager.stop()
    await t.install('9.9.9', { noopDelete: true })
    if (!isDown) await eventually(async () => (await cluster.client.get(App, t.key()))?.spec.noopDelete === true)
    await cluster.client.delete(PackageInstall, t.key(), { propagationPolicy: 'Foreground' })
    // The garbage collector takes up to half a minute to learn of a CRD, so this does its part.
    await cluster.client.delete(App, t.key())
    if (isDown) await start()
    await t.gone(App)
    expect(await t.alive(claim('data'))).toEqual([true])
  })

  test('an App that is deleted with --cascade=orphan leaves its objects', async () => {
    const t = await tenant()
    await t.deploy([anchor])
    await cluster.client.delete(App, t.key(), { propagationPolicy: 'Orphan' })
    await eventually(async () => {
      const finalizers = (await cluster.client.get(App, t.key()))?.metadata.finalizers ?? []
      expect(finalizers.filter((name) => name !== 'orphan')).toEqual([])
    })
    expect(await t.alive(anchor)).toEqual([true])
  })
})

test('an error whose write got no reply does not outlast the next success', async () => {
  const t = await tenant()
  await t.deploy([settings('a', {}, { v: '1' })])
  const apps = { resource: 'apps', subresource: 'status' }
  proxy.hold({ stage: 'events', match: { resource: 'apps' } })
  proxy.fail(500, { match: { verb: 'patch', name: 'a' }, times: 1 })
  const lost = proxy.hold({ stage: 'response', match: apps, times: 1 })
  await cluster.client.patch(ConfigMap, t.key('a'), { data: { v: 'drifted' } })
  await t.failed('ConfigMap')
  proxy.disconnect(apps)
  lost.undo()
  await eventually(async () => expect(await t.data('a')).toEqual({ v: '1' }))
  expect(await t.succeeded()).not.toHaveProperty('usefulErrorMessage')
})

describe('containers', () => {
  test('a namespace and a CRD go if only the App and Kubernetes have put things in them', async () => {
    const t = await tenant()
    const inside = { namespace: t.space }
    const containers = [object(Namespace, t.space), definitionOf(t.Widget)]
    await t.deploy([
      ...containers,
      object(t.Widget, 'w', {}, inside),
      object(Deployment, 'web', workload(), inside),
      object(Service, 'web', { spec: { selector: { app: 'web' }, ports: [{ port: 80 }] } }, inside),
      claim('data', '1Gi', inside),
    ])
    for (const [apiVersion, kind] of [
      ['v1', 'Endpoints'],
      ['apps/v1', 'ReplicaSet'],
      ['v1', 'ServiceAccount'],
    ]) {
      await eventually(async () => (await cluster.client.list({ apiVersion, kind }, inside)).length > 0)
    }
    await t.remove()
    expect(await t.alive(...containers)).toEqual([false, false])
  })

  test.each([
    ['pruned', (t) => t.deploy([anchor])],
    ['deleted', (t) => t.remove()],
  ])('when %s, they stay for what is not to go', async (_, drop) => {
    const t = await tenant()
    const spaces = ['others', 'nobodys', 'orphan', 'keep', 'custom'].map((name) => `${t.space}-${name}`)
    const within = spaces.map((namespace) => ({ namespace }))
    const containers = [...spaces.map((name) => object(Namespace, name)), definitionOf(t.Widget)]
    const contents = [
      claim('data', '1Gi', within[0]),
      object(Secret, 'by-hand', {}, within[1]),
      settings('a', { ...within[2], ...annotated({ 'delete-strategy': 'orphan' }) }),
      settings('a', { ...within[3], annotations: { 'helm.sh/resource-policy': 'keep' } }),
      object(t.Widget, 'by-hand', {}, within[4]),
    ]
    await t.deploy([...containers, contents[2], contents[3]])
    await t.deploy([contents[0]], 'neighbour')
    for (const manifest of [contents[1], contents[4]]) await t.create(manifest)
    await service.manager.stop()
    proxy.partialDiscovery({ groups: [`${t.namespace}.example.com`] })
    await start()
    await drop(t)
    expect(await t.alive(...containers, ...contents)).not.toContain(false)
    await t.told(`Namespace ${spaces[0]} is kept, because PersistentVolumeClaim ${spaces[0]}/data would be deleted`)
    await t.told(`example.com is kept, because Widget ${spaces[4]}/by-hand would be deleted`)
  })

  test('a namespace stays for what has owners, but that the garbage collector would never take', async () => {
    const t = await tenant()
    const spaces = ['circle', 'unknown', 'outside'].map((name) => `${t.space}-${name}`)
    const containers = spaces.map((name) => object(Namespace, name))
    await t.deploy(containers)
    const made = await Promise.all(spaces.map((namespace) => t.create(settings('a', { namespace }))))
    const home = await cluster.client.get(Namespace, { name: t.namespace })
    const unknown = { ...t.Widget, metadata: { name: 'w', uid: 'w' } }
    for (const [at, { apiVersion, kind, metadata }] of [made[0], unknown, home].entries()) {
      const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }]
      await cluster.client.patch(ConfigMap, made[at].metadata, { metadata: { ownerReferences } })
    }
    await t.remove()
    expect(await t.alive(...containers)).toEqual([true, true, true])
  })

  test('they stay if the account cannot tell, unless they consent', async () => {
    const t = await tenant([rule('', ['configmaps'])], [rule('', ['namespaces']), rule('apiextensions.k8s.io', ['*'])])
    const containers = [
      object(Namespace, t.space),
      definitionOf(t.Widget),
      object(Namespace, `${t.space}-2`, {}, CONSENT),
    ]
    await t.deploy(containers)
    expect(await t.deploy([anchor])).toMatch(/released Namespace \S+, because .* the account cannot tell .*forbidden/)
    expect(await t.alive(...containers)).toEqual([true, true, false])
  })

  test('a namespace waits while a kind cannot be listed, and goes afterwards', async () => {
    const t = await tenant()
    const space = object(Namespace, t.space)
    await t.deploy([space])
    proxy.fail(500, { match: { verb: 'list', resource: 'secrets', namespace: t.space } })
    expect(await t.deploy([anchor])).toContain(
      `warning: Namespace ${t.space} is kept until what it holds can be listed`,
    )
    await healed(async () => expect(await t.alive(space)).toEqual([false]))
  })

  test('the objects of a CRD that serves no version are not taken for gone', async () => {
    const t = await tenant()
    const definition = definitionOf(t.Widget)
    await t.deploy([definition])
    await t.create(object(t.Widget, 'by-hand'))
    await t.deploy([
      { ...definition, spec: { ...definition.spec, versions: [{ ...definition.spec.versions[0], served: false }] } },
    ])
    expect(await t.deploy([anchor])).toContain('is not served, so its objects cannot be listed')
    expect(await t.alive(definition)).toEqual([true])
  })
})

describe('claims and volumes', () => {
  const volume = (name: string, more = {}) =>
    object(PersistentVolume, name, {
      spec: { accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' }, hostPath: { path: '/data' }, ...more },
    })
  const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claimSpec }]
  const persistentVolumeClaimRetentionPolicy = { whenDeleted: 'Delete' }

  test('one that leaves the render is released unless it consents, and is taken back when it returns', async () => {
    const t = await tenant()
    const stored = [claim('data'), volume(t.space), claim('scratch', '1Gi', CONSENT)]
    await t.deploy([anchor, ...stored])
    await t.app({ fetch: inline(anchor), ...withOptions('--diff-run') })
    expect((await t.succeeded()).deploy.stdout).toContain(`would release PersistentVolume ${t.space}, because its data`)
    expect(await t.deploy([anchor])).toContain('released PersistentVolumeClaim data, because its data would be deleted')
    expect(await t.alive(...stored)).toEqual([true, true, false])

    await t.app({ fetch: inline(stored[0]) }, 'other')
    await t.failed('this App did not create it', 'other')
    await t.remove('other')
    await t.deploy([stored[0]])
    await t.remove()
    expect(await t.alive(...stored)).toEqual([false, true, false])
  })

  test("a volume that holds another's claim outlives the App", async () => {
    const t = await tenant()
    await t.create(claim('theirs'))
    const volumes = ['theirs', 'own'].map((name) => volume(`${t.space}-${name}`, { claimRef: t.key(name) }))
    await t.deploy([...volumes, claim('own')])
    await t.remove()
    expect(await t.alive(...volumes)).toEqual([true, false])
  })

  test('what would take a claim along is neither pruned nor replaced', async () => {
    const t = await tenant()
    const set = (serviceName: string) =>
      object(
        StatefulSet,
        'db',
        workload({}, {}, { serviceName, volumeClaimTemplates, persistentVolumeClaimRetentionPolicy }),
        annotated({ 'update-strategy': 'fallback-on-replace' }),
      )
    const owned = async (manifest: any, owner: any) => {
      const { apiVersion, kind, metadata } = await t.read(owner)
      const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }]
      await t.create({ ...manifest, metadata: { ...manifest.metadata, ownerReferences } })
    }
    await t.deploy([set('one'), settings('database')])
    await owned(settings('instance'), settings('database'))
    await owned(claim('wal'), settings('instance'))
    await t.app({ fetch: inline(set('two'), settings('database')) })
    await t.failed('it is not replaced, because its claims would be deleted with it')
    expect(await t.deploy([anchor])).toContain('released ConfigMap database, because PersistentVolumeClaim wal would')
    expect(await t.alive(set('one'), settings('database'))).toEqual([true, true])
  })

  test('a kept object is cut loose from an owner that goes', async () => {
    const t = await tenant()
    const kept = settings('kept', annotated({ 'delete-strategy': 'orphan' }))
    await t.deploy([anchor, kept])
    const ownerReferences = [
      { apiVersion: 'v1', kind: 'ConfigMap', name: 'anchor', uid: (await t.read(anchor)).metadata.uid },
    ]
    await cluster.client.patch(ConfigMap, t.key('kept'), { metadata: { ownerReferences } })
    await t.remove()
    expect((await t.read(kept)).metadata).not.toHaveProperty('ownerReferences')
  })

  test('a child install that leaves the render goes only if it has deployed no claim', async () => {
    const t = await tenant(
      [rule('', ['configmaps', 'persistentvolumeclaims']), rule('packaging.carvel.dev', ['*'])],
      [],
    )
    const children = []
    for (const [name, manifest] of [
      ['db', claim('data')],
      ['web', settings('web')],
    ]) {
      const refName = `${name}.example.com`
      await t.publish('1.0.0', { fetch: inline(manifest) }, t.namespace, refName)
      const spec = { serviceAccountName: 'installer', packageRef: { refName, versionSelection: {} } }
      children.push(object(PackageInstall, name, { spec }))
    }
    await t.app({ fetch: inline(...children) })
    await t.succeeded()
    expect(await t.deploy([anchor])).toContain('released PackageInstall db, because the claims or volumes that it has')
    await t.gone(PackageInstall, 'web')
    expect(await t.alive(children[0], claim('data'), settings('web'))).toEqual([true, true, false])
  })
})

describe('pruning ahead', () => {
  async function limit(t: Awaited<ReturnType<typeof tenant>>, name: string, hard: object) {
    await t.put(ResourceQuota, name, { spec: { hard } })
    await eventually(async () => (await cluster.client.get(ResourceQuota, t.key(name)))?.status?.used ?? false)
  }

  test('a claim goes early only if it consents, and its successor then fits', async () => {
    const t = await tenant()
    await limit(t, 'storage', { 'requests.storage': '3Gi' })
    const old = [claim('old', '2Gi', CONSENT), claim('precious', '1Gi')]
    await t.deploy(old)
    for (const size of ['100Gi', '3Gi']) {
      await t.app({ fetch: inline(claim('new', size)) })
      await t.failed(`requested: requests.storage=${size}`)
      expect(await t.alive(...old)).toEqual([true, true])
    }
    await t.deploy([claim('new', '2Gi')])
    expect(await t.alive(...old, claim('new'))).toEqual([false, true, true])
  })

  test.each([true, false])('a second quota counts too (readable: %s)', async (isReadable) => {
    const t = await tenant([rule('', ['persistentvolumeclaims', ...(isReadable ? ['resourcequotas'] : [])])], [])
    await limit(t, 'a', { persistentvolumeclaims: '1' })
    await limit(t, 'b', { 'requests.storage': '5Gi' })
    await t.deploy([claim('old', '1Gi', CONSENT)])
    await t.app({ fetch: inline(claim('new', '100Gi')) })
    await t.failed('exceeded quota')
    expect(await t.alive(claim('old'))).toEqual([true])
  })

  test('no more goes than is needed', async () => {
    const t = await tenant()
    await limit(t, 'count', { secrets: '3' })
    await t.deploy(['a', 'b', 'c'].map((name) => object(Secret, name)))
    await t.app({
      fetch: inline(
        object(Secret, 'new'),
        object(Job, 'never', { spec: { template: workload({}, { restartPolicy: 'Never' }).spec.template } }),
      ),
    })
    await eventually(async () => expect(await t.alive(object(Secret, 'new'))).toEqual([true]))
    expect(await cluster.client.list(Secret, { namespace: t.namespace })).toHaveLength(3)
  })

  test('a Service keeps its node port from a successor that could not be created', async () => {
    const t = await tenant()
    const exposed = (name: string, nodePorts: number[], more = {}) =>
      object(Service, name, {
        spec: {
          type: 'NodePort',
          ports: nodePorts.map((nodePort, at) => ({ name: `p${at}`, port: 80 + at, nodePort })),
          ...more,
        },
      })
    await t.create(exposed('theirs', [30091], { clusterIP: '10.0.0.91' }))
    await t.deploy([exposed('old', [30090])])
    for (const [successor, message] of [
      [exposed('new', [30090], { sessionAffinity: 'Odd' }), 'spec.sessionAffinity'],
      [exposed('new', [30090, 30091]), '30091: provided port is already allocated'],
      [exposed('new', [30090], { clusterIP: '10.0.0.91' }), '10.0.0.91'],
    ]) {
      await t.app({ fetch: inline(successor) })
      await t.failed(message)
      expect(await t.alive(exposed('old', []))).toEqual([true])
    }
    await t.deploy([exposed('new', [30090], { clusterIP: '10.0.0.92' })])
    expect((await t.read(exposed('new', []))).spec.ports).toMatchObject([{ nodePort: 30090 }])
  })
})

describe('an unknown field', () => {
  const schema = {
    properties: { spec: { type: 'object', properties: { a: { type: 'integer' }, bare: { type: 'object' } } } },
  }

  test('fails the deploy before any write, wherever its object is to go', async () => {
    const t = await tenant()
    const Gadget = { ...t.Widget, kind: 'Gadget' }
    await cluster.install(definitionOf(Gadget, { schema }))
    const policy = object(NetworkPolicy, 'p', { spec: { ingress: [{ form: [] }] } }, { namespace: t.space })
    const first = [object(Namespace, t.space), definitionOf(t.Widget, { schema })]
    for (const [manifest, path] of [
      [policy, 'spec.ingress[0].form'],
      [object(Gadget, 'g', { spec: { bare: { x: 1 } } }), 'spec.bare.x'],
      [object(t.Widget, 'w', { spec: { b: 1 } }), 'spec.b'],
      [object(t.Widget, 'w', {}, { lables: {} }), 'metadata.lables'],
    ]) {
      await t.app({ fetch: inline(...first, manifest) })
      const { usefulErrorMessage, inventory } = await t.failed(`unknown field "${path}"`)
      expect(usefulErrorMessage).toContain('packages.kube-deputy.dev/drop-unknown-fields: "true"')
      expect([inventory, await t.alive(...first)]).toEqual([undefined, [false, false]])
    }
  })

  test('is none if the CRD that comes with it has it', async () => {
    const t = await tenant()
    await t.deploy([definitionOf(t.Widget, { schema }), object(t.Widget, 'w', { spec: { a: 1 } })])
    const widget = object(t.Widget, 'w', { spec: { a: 1 }, more: true })
    const grown = { properties: { ...schema.properties, more: { type: 'boolean' } } }
    await t.app({ fetch: inline(definitionOf(t.Widget, { schema: grown }), widget) })
    await healed(async () => expect(await t.read(widget)).toMatchObject({ more: true }))
  })
})
