import { describe, expect, test } from 'vitest'
import { POLICY_GROUP as P } from './api.js'
import { canonicalSpec } from './dependencies.js'
import { kindsRead } from './guard.js'
import { decidePlacement } from './placement/decide.js'
import { buildReplica, digestOf } from './replica.js'
import { listsCluster, rootStatus } from './status/root.js'
import { setStatus } from './status/set.js'
import { createCompiler } from './templates/compiler.js'
import { policyProblem, policySetProblem } from './validation.js'

const enforce = { bindingOverrides: { remediationAction: 'Enforce' } }
const restricted = { subFilter: 'restricted' }
const set = (name: string, spec: object): any => ({ metadata: { name }, spec })
const route = (name: string, clusters: string[], extra: object = {}, via?: object): any => ({
  binding: { metadata: { name }, placementRef: { kind: 'Placement', name }, ...extra },
  set: via,
  selected: new Set(clusters),
})

describe('placement', () => {
  const routes = [route('b', ['y', 'x']), route('a', ['x', 'z'], { ...enforce, ...restricted })]

  test('an override applies unless the root already enforces', () => {
    const overrides = (spec: object) => decidePlacement('p', spec, routes).targets.map((t) => [t.cluster, t.override])
    expect(overrides({})).toEqual([
      ['x', 'Enforce'],
      ['y', undefined],
    ])
    expect(overrides({ remediationAction: 'enforce' })).toEqual([
      ['x', undefined],
      ['y', undefined],
    ])
  })

  test('a disabled root goes nowhere, and lists unrestricted bindings only', () => {
    expect(decidePlacement('p', { disabled: true }, routes)).toEqual({
      targets: [],
      placement: [{ placementBinding: 'b', placement: 'b' }],
    })
  })

  test("an excluded route's override does not apply, and another policy's exclusion does nothing", () => {
    const exclusions = [
      { policyName: 'p', clusterNames: ['x'] },
      { policyName: 'q', clusterNames: ['y'] },
    ]
    const { targets } = decidePlacement('p', {}, [
      route('a', ['x', 'y'], enforce, set('s', { exclusions })),
      route('b', ['x']),
    ])
    expect(targets).toEqual([
      { cluster: 'x', override: undefined, remainingBindings: ['b'] },
      { cluster: 'y', override: 'Enforce', remainingBindings: undefined },
    ])
  })
})

test.each<[any[], string | undefined]>([
  [[], undefined],
  [['Compliant', 'Compliant'], 'Compliant'],
  [['Compliant', undefined], undefined],
  [['Pending', undefined], 'Pending'],
  [['Pending', 'NonCompliant', undefined], 'NonCompliant'],
])('a root whose clusters report %j is %s', (states, expected) => {
  const reported = new Map(states.map((state, i) => [`c${i}`, state]))
  expect(rootStatus(decidePlacement('p', {}, [route('b', [...reported.keys()])]), reported).compliant).toBe(expected)
})

test('a status is searched by its entries', () => {
  const status = () => rootStatus(decidePlacement('p', {}, [route('r', ['f', 'b', 'd'])]), new Map())
  expect(Array.from('abcdefg').filter((cluster) => listsCluster(status(), cluster))).toEqual(['b', 'd', 'f'])
  expect(listsCluster(undefined, 'a')).toBe(false)
})

describe('a set', () => {
  const member = (name: string, states: Record<string, string | undefined>): [string, any] => [
    name,
    {
      metadata: { name },
      spec: {},
      status: {
        status: Object.entries(states).map(([clustername, compliant]) => ({ clustername, compliant })),
        placement: ['z', 'a'].map((placementBinding) => ({ placementBinding, policySet: 's' })),
      },
    },
  ]

  test('skips excluded, foreign and unreported clusters', () => {
    const members = new Map([
      member('p', { x: 'NonCompliant', y: 'Pending', foreign: 'NonCompliant' }),
      member('q', { x: 'Compliant', y: undefined }),
    ])
    expect(
      setStatus(set('s', { exclusions: [{ policyName: 'p', clusterNames: ['x'] }] }), members, new Set('xy')),
    ).toEqual({
      compliant: 'Pending',
      exclusions: [{ policyName: 'p', clusters: ['x'] }],
      placement: [{ placementBinding: 'a' }, { placementBinding: 'z' }],
      statusMessage:
        'Policies awaiting pending dependencies: p; One or more policies were excluded. For details, see status.exclusions.',
    })
  })

  test('has no state while a member is unknown, and no status without members', () => {
    const members = new Map([member('p', { x: 'NonCompliant' }), member('q', {})])
    expect(setStatus(set('s', {}), members, new Set('x')).compliant).toBeUndefined()
    expect(setStatus(set('s', {}), new Map(), new Set())).toEqual({})
  })
})

test('dependencies keep their order and duplicates, and empty lists go', async () => {
  const policy = (name: string, namespace?: string) => ({
    apiVersion: `${P}/v1`,
    kind: 'Policy',
    name,
    ...(namespace && { namespace }),
  })
  const onSet = (name: string) => ({ apiVersion: `${P}/v1beta1`, kind: 'PolicySet', name, namespace: 'there' })
  const other = { apiVersion: `${P}/v1`, kind: 'ConfigurationPolicy', name: 'c' }
  const spec = {
    dependencies: [onSet('empty')],
    'policy-templates': [
      {
        objectDefinition: {},
        extraDependencies: [policy('a', 'there'), policy('x.y'), policy('a'), other, onSet('s')],
      },
    ],
  }
  const getSet = async ({ name }: { name: string }) => set(name, { policies: name === 's' ? ['a'] : [] })
  expect(await canonicalSpec(spec, 'home', getSet)).toEqual({
    'policy-templates': [
      {
        objectDefinition: {},
        extraDependencies: [policy('there.a'), policy('x.y'), policy('home.a'), other, policy('there.a')],
      },
    ],
  })
})

describe('a replica', () => {
  const metadata = { team: 'a', [`${P}/standards`]: 'b' }
  const root = {
    namespace: 'ns',
    name: 'p',
    uid: '',
    labels: metadata,
    annotations: metadata,
    spec: { copyPolicyMetadata: false },
  }
  const build = (objectDefinition: any) =>
    buildReplica(root, { cluster: 'x', override: undefined, templates: [{ objectDefinition }], iv: undefined })

  test("without copyPolicyMetadata has only the group's own keys", () => {
    expect(build({}).metadata).toEqual({
      namespace: 'x',
      name: 'ns.p',
      labels: {
        [`${P}/standards`]: 'b',
        [`${P}/root-policy`]: 'ns.p',
        [`${P}/cluster-name`]: 'x',
        [`${P}/cluster-namespace`]: 'x',
      },
      annotations: { [`${P}/standards`]: 'b', 'argocd.argoproj.io/compare-options': 'IgnoreExtraneous' },
    })
  })

  test('has a digest that ignores the order of keys, and nothing else', () => {
    expect(digestOf(build({ a: 1, b: [2] }))).toBe(digestOf(build({ b: [2], a: 1 })))
    const different = [{ a: 1 }, { a: '1' }, { a: [1] }, { a: null }, { a1: 1 }, { a: 11 }, { a: {} }, { a: [] }, {}]
    expect(new Set(different.map((each) => digestOf(build(each)))).size).toBe(different.length)
  })
})

test('the length limit is for new roots only', () => {
  const problem = (name: string, isNew: boolean, labels = {}) =>
    policyProblem({ metadata: { name, labels }, spec: {} } as never, 'ns', isNew)
  expect(problem('x'.repeat(61), true)).toMatch('cannot exceed 62 characters')
  const allowed = [
    problem('x'.repeat(60), true),
    problem('x'.repeat(61), false),
    problem('x'.repeat(61), true, { [`${P}/root-policy`]: 'a' }),
  ]
  expect(allowed).toEqual([undefined, undefined, undefined])
})

test("a set's problems are reported together", () => {
  expect(
    policySetProblem({ policies: ['a'], exclusions: ['a', 'a', 'b', 'c'].map((policyName) => ({ policyName })) }),
  ).toBe(
    'policy in spec.exclusions has a duplicate entry: a\npolicy in spec.exclusions is not listed in spec.policies: b, c',
  )
})

test.each([
  ['.ManagedClusterName', []],
  ['$x := (fromSecret "" "a" "b")', ['Secret']],
  ['lookup "apps/v1" "Deployment" "" (fromConfigMap "" "a" "b")', ['ConfigMap', 'Deployment']],
  ['lookup "v1" (print "Sec" "ret") "" "a"', ['*']],
  ['print .élookup "v1" "Pod" (lookup "v1" (print "Secret") "" "a")', ['*']],
  ['lookup "v1" "\\x53ecret" "" "a"', ['*']],
  ['lookup "v1" (print "Secret") "" `lookup "v1" "Pod"`', ['*']],
])('%s may read %j', (pipeline, kinds) => {
  expect(kindsRead(createCompiler()({ a: `{{hub ${pipeline} hub}}` })!).map(({ kind }) => kind)).toEqual(kinds)
})
