import { CustomResourceDefinition } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest'
import { APPS_GROUP, Placement, PlacementBinding, PlacementRule, Policy } from '../../../src/services/policies/api.js'
import { crds } from '../../../src/services/policies/crds.js'
import { definition, hub as action, marked, P, samples, settles, startHub, type Hub, type Team } from './hub.js'

let hub: Hub
let service: Awaited<ReturnType<Hub['serve']>>
let t: Team

beforeAll(async () => {
  hub = await startHub()
  service = await hub.serve()
})
beforeEach(async () => void (t = await hub.team()))
afterAll(async () => {
  await service?.stop()
  await hub?.cluster.stop()
})

const actionOn = async (cluster: string) => (await t.replica('p', cluster))?.spec.remediationAction
const entry = (name: string, extra: object = {}) => ({ clustername: name, clusternamespace: name, ...extra })

test("the root controller's series have the original's label", async () => {
  await t.policy('p')
  await eventually(async () => {
    const runs = await samples(service.manager, 'controller_runtime_reconcile_total', 'controller="root-policy-spec"')
    expect(Math.max(...runs)).toBeGreaterThan(0)
  })
  expect(await samples(service.manager, 'workqueue_depth', 'name="root-policy-spec"')).toHaveLength(1)
})

test('a replica leaves out the empty values that the original leaves out', async () => {
  const dependency = { apiVersion: 'example.com/v1', kind: 'Check', name: 'c', compliance: 'Compliant' }
  const objectDefinition = definition({})
  const given = [{ ...dependency, namespace: '' }]
  await t.policy('p', {
    hubTemplateOptions: { serviceAccountName: '' },
    dependencies: given,
    'policy-templates': [
      { objectDefinition, ignorePending: false, extraDependencies: given },
      { objectDefinition, ignorePending: true },
    ],
  })
  await t.bind('b', 'Policy/p', ['east'])
  await settles(async () => (await t.replica('p'))?.spec, {
    disabled: false,
    remediationAction: 'inform',
    hubTemplateOptions: {},
    dependencies: [dependency],
    'policy-templates': [
      { objectDefinition, extraDependencies: [dependency] },
      { objectDefinition, ignorePending: true },
    ],
  })
})

describe('placement', () => {
  test("follows all of a Placement's decisions, and the Placement itself", async () => {
    await t.policy('p')
    await t.bind('b', 'Policy/p', ['east'])
    await t.select('b', ['west'], 2)
    await settles(() => t.placedOn('p'), ['east', 'west'])
    await t.select('b', ['north'])
    await settles(() => t.placedOn('p'), ['north', 'west'])

    await hub.client.delete(Placement, { namespace: t.namespace, name: 'b' })
    await settles(() => t.placedOn('p'), [])
    await settles(() => t.status('p'), { placement: [{ placementBinding: 'b' }] })
    await hub.client.delete(PlacementBinding, { namespace: t.namespace, name: 'b' })
    await settles(() => t.status('p'), {})
  })

  test('follows a PlacementRule, even if its CRD comes late, unless rules are turned off', async () => {
    const crd = crds.find(({ spec }) => spec?.names?.kind === 'PlacementRule')!
    await service.stop()
    await hub.client.delete(CustomResourceDefinition, { name: crd.metadata!.name! })
    await settles(() => hub.client.get(CustomResourceDefinition, { name: crd.metadata!.name! }), undefined)
    service = await hub.serve()
    const rule = { namespace: t.namespace, name: 'rule' }
    await t.policy('p')
    await t.bind('b', 'Policy/p', [], { placementRef: { apiGroup: APPS_GROUP, kind: 'PlacementRule', name: 'rule' } })
    await settles(() => t.status('p'), { placement: [{ placementBinding: 'b' }] })
    await hub.cluster.install(crd)
    await hub.client.create(PlacementRule, { metadata: rule })
    const status = { decisions: [{ clusterName: 'west' }] }
    await hub.client.patch(PlacementRule, rule, { status }, { subresource: 'status' })
    await settles(() => t.placedOn('p'), ['west'])
    await settles(async () => (await t.status('p'))?.placement, [{ placementBinding: 'b', placementRule: 'rule' }])

    await service.stop()
    service = await hub.serve({ placementRules: false })
    await settles(() => t.placedOn('p'), [])
  })

  test('a restricted binding enforces only where the policy already is', async () => {
    await t.policy('p')
    await t.bind('all', 'Policy/p', ['east', 'west'])
    const strict = { subFilter: 'restricted', bindingOverrides: { remediationAction: 'enforce' } }
    await t.bind('strict', 'Policy/p', ['west', 'north'], strict)
    await settles(() => Promise.all(['east', 'west', 'north'].map(actionOn)), ['inform', 'enforce', undefined])
    await Promise.all([t.report('p', 'east', 'Compliant'), t.report('p', 'west', 'Compliant')])
    await settles(async () => (await t.status('p'))?.compliant, 'Compliant')

    await t.select('strict', ['north'])
    await settles(() => actionOn('west'), 'inform')
    await settles(async () => (await t.status('p'))?.placement, [{ placementBinding: 'all', placement: 'all' }])
  })

  test("a set's exclusion closes its own route only", async () => {
    await t.policy('p')
    await t.set('s', { policies: ['p'], exclusions: [{ policyName: 'p', clusterNames: ['west', 'north'] }] })
    await t.bind('via-set', 'PolicySet/s', ['east', 'west', 'north'])
    await t.bind('direct', 'Policy/p', ['west'])
    await settles(() => t.status('p'), {
      placement: [
        { placementBinding: 'direct', placement: 'direct' },
        {
          placementBinding: 'via-set',
          placement: 'via-set',
          policySet: 's',
          exclusions: [{ clusterName: 'north' }, { clusterName: 'west' }],
        },
      ],
      status: [entry('east'), entry('west', { remainingBindings: [{ placementBinding: 'direct' }] })],
    })
    await settles(() => t.placedOn('p'), ['east', 'west'])
    await t.set('s', { policies: [] })
    await settles(() => t.placedOn('p'), ['west'])
  })

  test('a cluster whose namespace comes late gets its replica, and delays no other', async () => {
    await t.policy('p')
    await t.bind('b', 'Policy/p', ['late', 'west'])
    await settles(() => t.placedOn('p'), ['west'])
    await hub.addCluster('late')
    await settles(() => t.placedOn('p'), ['late', 'west'])
  })
})

describe('replicas', () => {
  test("carry the root's metadata, and have outside edits undone", async () => {
    const annotations = { note: 'kept', [`${P}/trigger-update`]: '1' }
    const root = await t.policy('p.v1', {}, { labels: { team: 'a' }, annotations })
    await t.bind('b', 'Policy/p.v1', ['east'])
    const key = t.replicaKey('p.v1', 'east')
    const content = async () => {
      const replica = await t.replica('p.v1')
      return [replica?.metadata.labels, replica?.metadata.annotations, replica?.spec]
    }
    const expected = [
      { team: 'a', [`${P}/root-policy`]: key.name, [`${P}/cluster-name`]: 'east', [`${P}/cluster-namespace`]: 'east' },
      { note: 'kept', 'argocd.argoproj.io/compare-options': 'IgnoreExtraneous' },
      root.spec,
    ]
    await settles(content, expected)

    await t.report('p.v1', 'east', 'NonCompliant')
    const metadata = { labels: { extra: 'x' }, annotations: { note: null }, finalizers: ['example.com/keep'] }
    await hub.client.patch(Policy, key, { metadata, spec: { disabled: true } })
    await settles(content, expected)
    expect(await t.replica('p.v1')).toMatchObject({
      metadata: { finalizers: ['example.com/keep'] },
      status: { compliant: 'NonCompliant' },
    })

    await hub.client.patch(Policy, key, { metadata: { finalizers: null } })
    await hub.client.delete(Policy, key)
    await settles(content, expected)
    await hub.client.patch(Policy, key, { metadata: { labels: null } })
    await settles(content, expected)
  })

  test('are written once for each change, and status changes never render them', async () => {
    const definitions = [definition({ id: action('uuidv4') })]
    await t.policy('p', {}, {}, definitions)
    await t.bind('b', 'Policy/p', ['east'])
    for (const state of ['NonCompliant', 'Pending', 'Compliant'] as const) {
      await t.report('p', 'east', state)
      await settles(async () => (await t.status('p'))?.compliant, state)
    }
    await t.select('b', ['east', 'west'])
    await t.report('p', 'west', 'Pending')
    await settles(async () => (await t.status('p'))?.compliant, 'Pending')
    expect(await t.writes('p')).toEqual(['create east', 'create west'])

    const before = await t.data('p')
    await t.policy('p', {}, { annotations: { [`${P}/trigger-update`]: 'now' } }, definitions)
    await eventually(async () => expect(await t.data('p')).not.toEqual(before))
    await settles(async () => (await t.writes('p')).slice(2).sort(), ['patch east', 'patch west'])
  })

  test('name dependencies as the cluster knows them, and follow a set among them', async () => {
    const onSet = { apiVersion: `${P}/v1beta1`, kind: 'PolicySet', name: 'base', compliance: 'Compliant' }
    const onPolicy = (name: string) => ({ apiVersion: `${P}/v1`, kind: 'Policy', name, compliance: 'Compliant' })
    await t.policy('p', { dependencies: [onPolicy('first'), onSet] })
    await t.bind('b', 'Policy/p', ['east'])
    const dependencies = async () => (await t.replica('p'))?.spec.dependencies
    await settles(dependencies, [onPolicy(`${t.namespace}.first`), { ...onSet, namespace: t.namespace }])
    await t.set('base', { policies: ['x', 'y'] })
    await settles(
      dependencies,
      ['first', 'x', 'y'].map((name) => onPolicy(`${t.namespace}.${name}`)),
    )
  })
})

describe('status, events and metrics', () => {
  test('a root sums up its clusters, and has edits of its status undone', async () => {
    await t.policy('p')
    await t.bind('b', 'Policy/p', ['west', 'east'])
    const placement = [{ placementBinding: 'b', placement: 'b' }]
    await t.report('p', 'east', 'Compliant')
    await settles(() => t.status('p'), {
      placement,
      status: [entry('east', { compliant: 'Compliant' }), entry('west')],
    })
    await t.report('p', 'west', 'NonCompliant')
    await settles(async () => (await t.status('p'))?.compliant, 'NonCompliant')
    const lie = { status: { compliant: 'Compliant' } }
    await hub.client.patch(Policy, { namespace: t.namespace, name: 'p' }, lie, { subresource: 'status' })
    await settles(async () => (await t.status('p'))?.compliant, 'NonCompliant')

    const info = (...texts: string[]) => samples(service.manager, 'policy_governance_info', t.namespace, ...texts)
    await settles(() => info('type="root"', 'cluster_namespace="<null>"', 'policy="p"'), [1])
    expect(await info('type="propagated"', 'cluster_namespace="east"')).toEqual([0])
    const [timed] = await samples(service.manager, 'ocm_handle_root_policy_duration_seconds_bucket_bucket', '+Inf')
    expect(timed).toBeGreaterThan(0)

    await t.policy('p', { remediationAction: 'enforce' })
    await settles(() => Promise.all(['east', 'west'].map(actionOn)), ['enforce', 'enforce'])
    await t.policy('p', { disabled: true })
    await settles(() => t.placedOn('p'), [])
    await settles(() => t.status('p'), { placement })
    await settles(() => info(), [])
    const ends = [
      'disabled',
      ...['propagated to', 'updated for'].flatMap((x) => [`${x} cluster east`, `${x} cluster west`]),
    ]
    await settles(
      async () => (await t.events()).sort((a, b) => a.message!.localeCompare(b.message!)),
      ends.map((end) => ({
        type: 'Normal',
        reason: 'PolicyPropagation',
        message: `Policy ${t.namespace}/p was ${end}`,
        count: 1,
      })),
    )
  })

  test('a set sums up its members on its own clusters', async () => {
    await Promise.all([t.policy('a'), t.policy('off', { disabled: true })])
    await t.set('s', { policies: ['a', 'off', 'gone'] })
    await t.bind('via-set', 'PolicySet/s', ['east'])
    await t.bind('direct', 'Policy/a', ['west'])
    await t.report('a', 'west', 'NonCompliant')
    const placement = [{ placementBinding: 'via-set', placement: 'via-set' }]
    await settles(() => t.setStatus('s'), {
      placement,
      statusMessage:
        'Disabled policies: off; No status provided while awaiting policy status: a; Deleted policies: gone',
    })
    await t.report('a', 'east', 'Compliant')
    await settles(async () => (await t.setStatus('s'))?.compliant, 'Compliant')
    await t.set('s', { policies: ['a'] })
    await settles(() => t.setStatus('s'), {
      compliant: 'Compliant',
      placement,
      statusMessage: 'All policies are reporting status',
    })

    const missing = `Policy gone is in PolicySet s but could not be found in namespace ${t.namespace}`
    const updated = `Status successfully updated for policySet s in namespace ${t.namespace}`
    await settles(
      t.events,
      expect.arrayContaining([
        { type: 'Warning', reason: 'PolicyNotFound', message: missing, count: 1 },
        expect.objectContaining({ type: 'Normal', reason: 'PolicySetStatusUpdate', message: updated }),
      ]),
    )
  })
})

describe('cleanup', () => {
  test('deletes a replica that turns up where its root is not placed', async () => {
    await t.templated('p', [{}])
    await t.report('p', 'east', 'Compliant')
    await settles(async () => (await t.status('p'))?.compliant, 'Compliant')
    const metadata = marked(t.replicaKey('p', 'west'))
    const spec = { disabled: false, 'policy-templates': [] }
    await hub.client.create(Policy, { metadata, spec }, { fieldManager: 'policy-propagator' })
    await settles(() => t.placedOn('p'), ['east'])
  })

  test('catches up after downtime, without writing what is unchanged', async () => {
    const names = ['deleted', 'disabled', 'moved', 'same']
    await t.configMap('in', { '10': 'a', '9': 'b' })
    for (const name of names) await t.templated(name, [{ z: action('copyConfigMapData "" "in"'), a: 1.5 }])
    await settles(() => Promise.all(names.map(t.placedOn)), [['east'], ['east'], ['east'], ['east']])
    await service.stop()
    await hub.client.delete(Policy, { namespace: t.namespace, name: 'deleted' })
    await t.policy('disabled', { disabled: true })
    await t.select('moved', ['west'])
    service = await hub.serve()
    await settles(() => Promise.all(names.map(t.placedOn)), [[], [], ['west'], ['east']])
    await t.report('same', 'east', 'Compliant')
    await settles(async () => (await t.status('same'))?.compliant, 'Compliant')
    expect(await t.writes('same')).toEqual(['create east'])
  })

  test("limited to some namespaces, it leaves the others' roots and replicas alone", async () => {
    const [other, second] = [await hub.team(), await hub.team()]
    await other.templated('old', [{}])
    await settles(() => other.placedOn('old'), ['east'])
    await service.stop()
    await other.templated('new', [{}])
    service = await hub.serve({ namespaces: [t.namespace, second.namespace] })
    await Promise.all([t.templated('p', [{}]), second.templated('p', [{}])])
    await settles(() => Promise.all([t.placedOn('p'), second.placedOn('p')]), [['east'], ['east']])
    expect([await other.placedOn('old'), await other.placedOn('new')]).toEqual([['east'], []])
  })
})
