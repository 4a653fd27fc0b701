import { setTimeout as sleep } from 'node:timers/promises'
import { CustomResourceDefinition, Lease, Secret } from 'kube-deputy/kinds'
import { createManualClock, eventually, until, type FaultProxy } from 'kube-deputy/testing'
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest'
import { main as render } from '../../../src/cli/commands/render.js'
import {
  APPS_GROUP,
  CLUSTER_GROUP,
  ManagedCluster,
  Placement,
  PlacementBinding,
  PlacementDecision,
  PlacementRule,
  Policy,
  PolicySet,
  ROOT_LABEL,
} from '../../../src/services/policies/api.js'
import { crds } from '../../../src/services/policies/crds.js'
import { createSkippingClock } from '../packages/harness.js'
import { definition, hub as action, marked, P, settles, startHub, type Hub, type Team } from './hub.js'
import { runCommand } from './run-command.js'

let hub: Hub
let proxy: FaultProxy
let t: Team
let service: Awaited<ReturnType<Hub['serve']>> | undefined
let skip: (ms: number) => Promise<void>

/** With the default delay, on a clock that moves only with `skip`, so that a slow machine cannot end a wait. */
async function serve(options = {}, managerOptions = {}) {
  await service?.stop()
  const [clock, managerClock] = [createManualClock(), createSkippingClock()]
  skip = async (ms) => {
    await clock.advance(ms)
    managerClock.skip(ms)
  }
  const kubeconfig = proxy.kubeconfigFor(hub.account.kubeconfig)
  const settings = { withdrawalDelayMs: undefined, clock, ...options }
  service = await hub.serve(settings, kubeconfig, { clock: managerClock, ...managerOptions })
}

beforeAll(async () => {
  hub = await startHub()
  proxy = await hub.cluster.startProxy()
})
beforeEach(async () => {
  t = await hub.team()
  await serve()
})
afterEach(() => proxy.clear())
afterAll(async () => {
  await service?.stop()
  await hub?.cluster.stop()
})

const key = (name = 'p') => ({ namespace: t.namespace, name })
const spec = { disabled: false, 'policy-templates': [] }
const warned = (text: string, namespace = t.namespace) =>
  eventually(async () => {
    const events = await hub.client.list<any>({ apiVersion: 'v1', kind: 'Event' }, { namespace })
    expect(events.filter(({ type }) => type === 'Warning').map(({ message }) => message)).toContainEqual(
      expect.stringContaining(text),
    )
  })

async function placed(data: object = {}) {
  await t.templated('p', [data])
  await t.report('p', 'east', 'NonCompliant')
  await settles(async () => (await t.status('p'))?.compliant, 'NonCompliant')
}

/** Lets time pass, and gives the service the chance to do harm. */
async function pass(ms: number) {
  await skip(ms)
  await sleep(500)
}

const withdrawn = (name = 'p') =>
  eventually(async () => {
    await skip(1000)
    expect(await t.placedOn(name)).toEqual([])
  })

describe('a withdrawal', () => {
  test.each<[string, () => Promise<unknown>]>([
    ['the placement of the binding p is missing', () => hub.client.delete(Placement, key())],
    ['no binding covers the policy', () => hub.client.delete(PlacementBinding, key())],
    ['no binding selects them', () => hub.client.delete(PlacementDecision, key('p-1'))],
  ])('waits 10 s, and says why: %s', async (why, remove) => {
    await placed()
    await remove()
    await warned(`The policy is not placed on east: ${why}`)
    await pass(9900)
    expect(await t.status('p')).toMatchObject({ compliant: 'NonCompliant', status: [{ clustername: 'east' }] })
    expect(await t.writes('p')).toEqual(['create east'])
    await withdrawn()
    await settles(async () => (await t.status('p'))?.status, undefined)
  })

  test('never comes for gaps that are short, however many', async () => {
    await placed()
    for (let gap = 0; gap < 2; gap++) {
      await hub.client.delete(Placement, key())
      await settles(async () => (await t.status('p'))?.placement, [{ placementBinding: 'p' }])
      await pass(6000)
      await t.select('p', ['east'])
      await settles(async () => (await t.status('p'))?.placement?.[0]?.placement, 'p')
    }
    await pass(20_000)
    expect(await t.writes('p')).toEqual(['create east'])
  })

  test('waits afresh after a restart', async () => {
    await placed()
    await t.select('p', [])
    await warned('is not placed on east')
    await pass(9000)
    await serve()
    await pass(0)
    await pass(9000)
    expect(await t.placedOn('p')).toEqual(['east'])
    await withdrawn()
  })

  test('waits afresh after another process has led', async () => {
    const lease = { namespace: 'hub', name: `lease-${t.namespace}` }
    const leaderElection = { ...lease, leaseDurationMs: 3000, renewDeadlineMs: 2500, retryMs: 100 }
    await serve({}, { leaderElection, clock: undefined })
    const leads = (leading: boolean) => settles(() => service?.manager.stats().leading, leading)
    await placed()
    await t.select('p', [])
    await warned('is not placed on east')
    await hub.client.patch(Lease, lease, { spec: { holderIdentity: 'other', leaseDurationSeconds: 1 } })
    await leads(false)
    await skip(60_000)
    await leads(true)
    await sleep(1000)
    expect(await t.placedOn('p')).toEqual(['east'])
  })

  test('does not trust a watch that has stalled', async () => {
    await placed()
    await hub.client.delete(Placement, key())
    await warned('is not placed on east')
    const stalled = proxy.hold({ stage: 'events', match: { resource: 'placements', verb: 'watch' } })
    await t.select('p', ['east'])
    await skip(11_000)
    await warned('are kept for now, because the service has yet to hear of a change to a Placement')
    stalled.undo()
    await settles(async () => (await t.status('p'))?.placement?.[0]?.placement, 'p')
    expect(await t.writes('p')).toEqual(['create east'])
  })

  test('is immediate for a root that is deleted or disabled, even if its binding is refused', async () => {
    await placed()
    await t.templated('q', [{}])
    await settles(() => t.placedOn('q'), ['east'])
    await hub.client.delete(Policy, key('q'))
    await t.set('huge', { policies: ['p', ...Array.from({ length: 2001 }, (_, i) => `n${i}`)] })
    await warned('its replicas stay as they are')
    await t.policy('p', { disabled: true })
    await settles(() => Promise.all(['p', 'q'].map(t.placedOn)), [[], []])
  })

  test('does not follow from a root that the cache lacks and the server has', async () => {
    await placed()
    await hub.client.patch(Policy, key(), { metadata: { labels: { [ROOT_LABEL]: 'pasted' } } })
    await warned('it is kept, because its root still exists', 'east')
    expect(await t.placedOn('p')).toEqual(['east'])
    await hub.client.delete(Policy, key())
    await withdrawn()
  })

  test('a PolicySet that is being replaced leaves the dependencies of a replica as they are', async () => {
    await t.set('base', { policies: ['x'] })
    await t.policy('p', { dependencies: [{ ...PolicySet, name: 'base', compliance: 'Compliant' }] })
    await t.bind('p', 'Policy/p', ['east'])
    await settles(() => t.placedOn('p'), ['east'])
    await hub.client.delete(PolicySet, key('base'))
    await warned('the PolicySet base that it depends on is missing. The replica is kept as it is')
    expect(await t.writes('p')).toEqual(['create east'])
    await pass(10_000)
    await settles(async () => (await t.replica('p'))?.spec.dependencies?.[0]?.kind, 'PolicySet')
  })
})

describe('absence from discovery', () => {
  const onRule = { placementRef: { apiGroup: APPS_GROUP, kind: 'PlacementRule', name: 'rule' } }

  function hide(group: string) {
    proxy.partialDiscovery({ groups: [group] })
    proxy.fail(404, { match: ({ path }) => new RegExp(`^/apis/${group}(/\\w+)?$`).test(path) })
  }

  test.each([CLUSTER_GROUP, APPS_GROUP])('of %s changes nothing, even just after a restart', async (group) => {
    await hub.client.create(PlacementRule, { metadata: key('rule') })
    const status = { decisions: [{ clusterName: 'west' }] }
    await hub.client.patch(PlacementRule, key('rule'), { status }, { subresource: 'status' })
    await t.bind('rule', 'Policy/p', [], onRule)
    await placed()
    await t.policy('reader', {}, {}, [
      definition({ n: action(`len (lookup "${APPS_GROUP}/v1" "PlacementRule" "" "").items`) }),
    ])
    await t.bind('reader', 'Policy/reader', ['east'])
    await settles(() => Promise.all([t.data('reader'), t.placedOn('p')]), [{ n: '1' }, ['east', 'west']])
    const before = await t.status('p')

    hide(group)
    await serve()
    for (let i = 0; i < 3; i++) await pass(11_000)
    expect(await t.status('p')).toEqual(before)
    expect([(await t.writes('p')).sort(), await t.writes('reader')]).toEqual([
      ['create east', 'create west'],
      ['create east'],
    ])

    proxy.clear()
    await t.select('p', [])
    await eventually(async () => {
      await skip(5000)
      expect(await t.placedOn('p')).toEqual(['west'])
    })
  })

  test('on a server that is not ready does not keep the service from starting', async () => {
    await placed()
    hide(APPS_GROUP)
    proxy.fail(500, { match: { path: '/readyz' } })
    const seen = proxy.requests.length
    const starting = serve()
    await eventually(() => proxy.requests.slice(seen).some(({ query }) => query.fieldSelector === 'metadata.name=-'))
    proxy.clear()
    await starting
    await t.select('p', ['east', 'west'])
    await settles(() => t.placedOn('p'), ['east', 'west'])
  })

  test('does not hold up a hub that really lacks PlacementRules', async () => {
    const crd = crds.find((each) => each.spec?.names?.kind === 'PlacementRule')!
    const name = { name: crd.metadata!.name! }
    await hub.client.delete(CustomResourceDefinition, name)
    onTestFinished(() => hub.cluster.install(crd))
    await settles(() => hub.client.get(CustomResourceDefinition, name), undefined)
    await serve()
    await t.bind('rule', 'Policy/p', [], onRule)
    await placed()
    await t.select('p', [])
    await withdrawn()
  })
})

describe("other people's objects", () => {
  const plant = (namespace: string, name: string, labels = {}) =>
    hub.client.create(Policy, { metadata: { namespace, name, labels }, spec })
  const isIntact = async (policy: Policy) => expect(await hub.client.get(Policy, policy.metadata)).toEqual(policy)

  test("a root stays one when a ManagedCluster takes its namespace's name, even with the opt-out", async () => {
    await placed()
    await t.policy('unbound')
    await hub.client.create(ManagedCluster, { metadata: { name: t.namespace } })
    await warned(`A ManagedCluster has the name of the namespace ${t.namespace}`)
    await serve({ deleteStrayPolicies: true, namespaces: [t.namespace] })
    await t.templated('p', [{ k: 'edited' }])
    await t.bind('unbound', 'Policy/unbound', ['west'])
    await settles(() => Promise.all([t.data('p'), t.placedOn('unbound')]), [{ k: 'edited' }, ['west']])
    expect(await t.writes('p')).toEqual(['create east', 'patch east'])
    const diff = await runCommand(render, '--diff', '--kubeconfig', hub.cluster.kubeconfig, '-n', t.namespace)
    expect([diff.code, diff.stderr]).toEqual([0, 'Replicas: 2 would stay the same.\n'])
    await t.policy('p', { disabled: true })
    await settles(() => t.placedOn('p'), [])
  })

  test("another hub's replica and key stay when a ManagedCluster takes their namespace's name", async () => {
    const replica = await hub.client.create(Policy, { metadata: marked(key('other.hub')), spec })
    const data = { key: Buffer.alloc(32, 1).toString('base64') }
    const secret = await hub.client.create(Secret, { metadata: key('policy-encryption-key'), data })
    await hub.client.create(ManagedCluster, { metadata: { name: t.namespace } })
    await warned('it is kept, because no propagator wrote it')
    await warned('policy-encryption-key is kept as it is, because somebody else made it')
    await isIntact(replica)
    expect(await hub.client.get(Secret, secret.metadata)).toEqual(secret)
  })

  test.each([undefined, 'some.other', 'NAME'])(
    "a Policy with a replica's name and the root label %j stays",
    async (label) => {
      const name = `${t.namespace}.p`
      const theirs = await plant('east', name, label ? { [ROOT_LABEL]: label.replace('NAME', name) } : {})
      await t.policy('p')
      await t.bind('p', 'Policy/p', ['east', 'west'])
      await warned(`Cluster east gets no replica: the Policy east/${t.namespace}.p is kept`)
      await t.policy('p', { disabled: true })
      await settles(() => t.replica('p', 'west'), undefined)
      await isIntact(theirs)

      await t.policy('p')
      await until(() => t.replica('p', 'west'))
      await hub.client.delete(Policy, theirs.metadata)
      await settles(() => t.rendered('p'), definition({}))
    },
  )

  test('a replica comes at once if the Policy in its place is deleted while it is being read', async () => {
    const theirs = await plant('east', `${t.namespace}.p`)
    const reading = proxy.hold({ match: { verb: 'get', resource: 'policies', namespace: 'east' } })
    await t.policy('p')
    await t.bind('p', 'Policy/p', ['east'])
    await until(() => reading.hits > 0)
    await pass(0)
    await hub.client.delete(Policy, theirs.metadata)
    await pass(0)
    reading.undo()
    await settles(() => t.rendered('p'), definition({}))
  })

  test('copies of a replica stay when its root goes', async () => {
    await placed()
    const { metadata, ...replica } = (await t.replica('p'))!
    const { name, labels, managedFields } = metadata
    const copy = (to: object) =>
      hub.client.create(Policy, { ...replica, metadata: { name, labels, managedFields, ...to } })
    const copies = [await copy({ namespace: 'east', name: `${name}-backup` }), await copy({ namespace: 'north' })]
    await hub.client.delete(Policy, key())
    await settles(() => t.replica('p'), undefined)
    await warned(`north/${name} here, but it is kept`, 'north')
    await warned(`east/${name}-backup here, but it is kept`, 'east')
    for (const each of copies) await isIntact(each)
  })

  test('the replicas of the original are withdrawn, and so are those that were taken over', async () => {
    await service?.stop()
    const labelled = (name: string) => marked(t.replicaKey(name, 'east'))
    await hub.client.create(
      Policy,
      { metadata: labelled('old'), spec },
      { fieldManager: 'governance-policy-propagator' },
    )
    await hub.client.create(Policy, { metadata: labelled('p'), spec })
    await serve()
    await placed({ k: 'v' })
    await settles(() => t.data('p'), { k: 'v' })
    await hub.client.delete(Policy, key())
    await settles(() => Promise.all(['old', 'p'].map(t.placedOn)), [[], []])
  })

  test('strays in a cluster namespace stay, unless the service is told to delete them', async () => {
    const strays = [
      await plant('west', 'un.labelled'),
      await plant('west', 'undotted', { [ROOT_LABEL]: 'undotted' }),
      await plant('west', 'no.root', { [ROOT_LABEL]: 'no.root', [`${P}/cluster-namespace`]: 'west' }),
    ]
    for (const text of ['is no replica. It is kept', 'west/undotted here', 'west/no.root here'])
      await warned(text, 'west')
    for (const stray of strays) await isIntact(stray)
    const outside = await plant(t.namespace, 'other.hub', { [ROOT_LABEL]: 'other.hub' })
    await serve({ deleteStrayPolicies: true })
    await settles(
      () => Promise.all(strays.map(({ metadata }) => hub.client.get(Policy, metadata))),
      Array(3).fill(undefined),
    )
    await isIntact(outside)
  })
})
