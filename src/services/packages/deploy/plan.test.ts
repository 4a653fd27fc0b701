import { describe, expect, test } from 'vitest'
import { deployOptions } from './options.js'
import { deletionRankOf, nextBatch } from './order.js'
import { placeOutput, planDeployment } from './plan.js'

const object = (apiVersion: string, kind: string, name: string, metadata = {}, rest = {}) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...rest,
})
const configMap = (name: string, kapp: Record<string, string> = {}, namespace?: string) => {
  const annotations = Object.fromEntries(Object.entries(kapp).map(([key, value]) => [`kapp.k14s.io/${key}`, value]))
  return object('v1', 'ConfigMap', name, { annotations, namespace })
}
const config = (fields: object) => object('kapp.k14s.io/v1alpha1', 'Config', 'config', {}, fields)
const spec = { group: 'example.com', scope: 'Cluster', names: { kind: 'Widget' } }
const crd = object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'widgets.example.com', {}, { spec })
const widget = object('example.com/v1', 'Widget', 'widget', { namespace: 'ignored' })

function plan(manifests: ReturnType<typeof object>[], kapp = {}) {
  const output = placeOutput(manifests, {
    now: 0,
    defaultNamespace: 'home',
    options: deployOptions({ deploy: [{ kapp }] }),
    isNamespaced: ({ kind }) => (kind === 'Widget' ? undefined : !/^(Namespace|Custom|Validating)/.test(kind)),
  })
  return planDeployment(output, { histories: new Map(), nonce: 'n', now: 0 }).items
}

/** The batches, if the named objects never become ready. */
function batches(manifests: ReturnType<typeof object>[], ...stuck: string[]) {
  const [left, unfinished] = [new Set(plan(manifests)), new Set<ReturnType<typeof plan>[number]>()]
  const result: string[] = []
  for (let batch; (batch = nextBatch(left, [...left, ...unfinished])).length > 0;) {
    result.push(batch.map(({ ref }) => ref.name).join(' '))
    for (const item of batch) if (left.delete(item) && stuck.includes(item.ref.name)) unfinished.add(item)
  }
  return result
}

describe('order', () => {
  const all = [
    widget,
    object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'hook'),
    object('apps/v1', 'Deployment', 'web'),
    configMap('settings', {}, 'space'),
    object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'binding'),
    object('rbac.authorization.k8s.io/v1', 'Role', 'role'),
    object('v1', 'Namespace', 'space'),
    crd,
  ]

  test('definitions and namespaces go first, and custom resources last', () => {
    expect(batches(all)).toEqual(['space widgets.example.com', 'role', 'binding', 'settings', 'web', 'hook', 'widget'])
  })

  test('deletion takes definitions before their operator, and an aggregated role before its parts', () => {
    const role = (name: string, rest = {}) => object('rbac.authorization.k8s.io/v1', 'ClusterRole', name, {}, rest)
    const objects: any[] = [role('part'), role('whole', { aggregationRule: {} }), ...all.slice(0, 3), crd]
    const names = objects.sort((a, b) => deletionRankOf(a) - deletionRankOf(b)).map(({ metadata }) => metadata.name)
    expect(names).toEqual(['widget', 'widgets.example.com', 'hook', 'web', 'whole', 'part'])
  })

  test('only what depends on an object waits for it', () => {
    expect(batches(all, 'widgets.example.com', 'space', 'web').slice(1)).toEqual(['role', 'binding', 'web', 'hook'])
  })

  test('change rules work in both directions', () => {
    const manifests = [
      configMap('last', { 'change-rule.1': 'upsert after upserting db/middle' }),
      configMap('middle', { 'change-group': 'db/{name}' }),
      configMap('first', { 'change-rule': 'upsert before upserting db/middle' }),
    ]
    expect(batches(manifests)).toEqual(['first', 'middle', 'last'])
    expect(batches(manifests, 'middle')).toEqual(['first', 'middle'])
  })

  test('built-in groups can be waited for, and the default rules can be switched off', () => {
    const group = (name: string) => ({ 'change-rule': `upsert after upserting change-groups.kapp.k14s.io/${name}` })
    const manifests = [
      crd,
      object('v1', 'Namespace', 'space'),
      configMap('typed', group('crds-example.com-Widget')),
      configMap('placed', group('namespaces-space')),
      configMap('inside', {}, 'space'),
      configMap('eager', { 'disable-default-change-group-and-rules': '', unheard: 'of' }, 'space'),
    ]
    expect(batches(manifests, 'space')[1]).toBe('typed eager')
    expect(batches(manifests, 'widgets.example.com')[1]).toBe('placed inside eager')
  })

  test('bindings give groups and rules, and an optional rule gives way only where it makes a cycle', () => {
    const named = (name: string) => [{ kindNamespaceNameMatcher: { kind: 'ConfigMap', namespace: 'home', name } }]
    const manifests = (ignoreIfCyclical: boolean) => [
      configMap('c'),
      configMap('b'),
      configMap('a', { 'change-rule': 'upsert before upserting db/b' }),
      config({
        changeGroupBindings: [{ name: 'db/{name}', resourceMatchers: named('b') }],
        changeRuleBindings: [
          { rules: ['upsert after upserting db/b'], ignoreIfCyclical, resourceMatchers: [{ allMatcher: {} }] },
        ],
      }),
    ]
    expect(batches(manifests(true))).toEqual(['a', 'b', 'c'])
    expect(() => plan(manifests(false))).toThrow('form a cycle')
  })
})

describe('placement', () => {
  const namespaces = (kapp: object) =>
    plan([configMap('a'), configMap('b', {}, 'own'), crd, widget], kapp).map(({ ref }) => ref.namespace)

  test.each([
    [{}, ['home', 'own']],
    [{ intoNs: 'all' }, ['all', 'all']],
    [{ rawOptions: ['--into-ns=all'] }, ['all', 'all']],
    [{ mapNs: ['home=x', 'own=y'] }, ['x', 'y']],
  ])('%j', (kapp, expected) => {
    expect(namespaces(kapp)).toEqual([...expected, undefined, undefined])
  })

  test('an unmapped namespace is an error', () => {
    expect(() => namespaces({ mapNs: ['home=x'] })).toThrow('no entry for the namespace "own"')
  })

  test('an exact repeat counts once', () => {
    expect(plan([configMap('a'), configMap('a')])).toHaveLength(1)
  })
})

test.each([
  [[], 'the output holds no objects'],
  [[widget], 'Widget widget: the cluster does not serve Widget (example.com/v1)'],
  [[configMap('a'), configMap('a', { 'disable-wait': '' }, 'home')], 'rendered twice'],
  [[configMap('a', { versioned: '', 'num-versions': '0' })], 'num-versions must be a whole number'],
  [[configMap('a', { versioned: '' }), configMap('a-ver-1')], 'is also the name of a versioned object'],
  [[configMap('a', { 'change-group': '{nope}' })], 'the placeholder {nope}'],
  [[configMap('a', { 'update-strategy': 'x' })], 'the update strategy "x" is not supported'],
  [[configMap('a', { 'change-rule': 'later' })], 'write the change rule "later" like'],
  [[configMap('a', { 'change-group': 'g', 'change-rule': 'delete after deleting g' })], 'form a cycle'],
  [[config({})], 'the output holds no objects'],
  [
    [configMap('a'), config({ rebaseRules: [{ type: 'copy' }] })],
    'Config number 1: rebaseRules[0]: set type with path',
  ],
  [[configMap('a'), config({ waitRules: [{ resourceMatchers: [{ odd: {} }] }] })], 'resourceMatchers[0]: use one of'],
  [
    [configMap('a'), config({ waitRules: [{ resourceMatchers: Array(501).fill({ allMatcher: {} }) }] })],
    'limit of 500 matchers',
  ],
  [[configMap('a'), config({ additionalLabels: { a: 'x'.repeat(200_000) } })], 'limit of 128 KiB'],
  [[object('v1', 'ConfigMap', 'a', { labels: { 'kapp.k14s.io/config': '' } })], 'with the key "config.yml"'],
])('refuses the output %j', (manifests, message) => {
  expect(() => plan(manifests)).toThrow(message)
})

test('refuses a chain of change rules past the limit', () => {
  const link = (i: number) =>
    configMap(`c${i}`, { 'change-group': `g${i}`, 'change-rule': `upsert after upserting g${i - 1}` })
  expect(plan(Array.from({ length: 100 }, (_, i) => link(i)))).toHaveLength(100)
  expect(() => plan(Array.from({ length: 101 }, (_, i) => link(i)))).toThrow('limit of 100 steps')
})

describe('options', () => {
  test.each([
    [['--filter-name=web*,%-db'], ['web-1', 'main-db']],
    [['--filter-name=*e*', '--filter-ns=own'], ['other']],
    [
      ['--filter-kind-name=ConfigMap/other', '--filter-kind-name=ConfigMap/web-1'],
      ['web-1', 'other'],
    ],
    [['--filter-kind-ns-name=ConfigMap/home/main-db'], ['main-db']],
    [['--filter={"not":{"resource":{"kindNamespaces":["ConfigMap/home"]}}}'], ['other']],
    [['--filter-age=5m-'], []],
  ])('%j filters', (rawOptions, names) => {
    const manifests = [configMap('web-1'), configMap('main-db'), configMap('other', {}, 'own')]
    expect(plan(manifests, { rawOptions }).map(({ ref }) => ref.name)).toEqual(names)
  })

  test('are read as kapp reads them, and those without effect are listed', () => {
    const rawOptions = [
      '--wait=false',
      '--wait-timeout=1m30s',
      '--diff-changes',
      '--dangerous-allow-empty-list-of-resources',
    ]
    expect(deployOptions({ deploy: [{ kapp: { rawOptions } }] })).toMatchObject({
      wait: false,
      waitTimeoutMs: 90_000,
      allowEmpty: true,
      overrideOwnership: false,
      inert: ['--diff-changes'],
    })
  })

  test.each([
    [[], 'exactly one entry'],
    [[{ helm: {} }], '"helm" is not supported'],
    [[{ kapp: { rawOptions: ['--kubeconfig=a'] } }], 'the raw option "--kubeconfig" is not supported'],
    [[{ kapp: { rawOptions: ['--constructor'] } }], 'is not supported'],
    [[{ kapp: { rawOptions: ['--wait=maybe'] } }], 'use true or false'],
    [[{ kapp: { rawOptions: ['--wait-timeout', '5m'] } }], 'the raw option "--wait-timeout"'],
    [[{ kapp: { delete: { rawOptions: ['--filter-age=old'] } } }], 'write an age like'],
    [[{ kapp: { rawOptions: ['--filter={"resource":{"kind":["Pod"]}}'] } }], 'Unrecognized key'],
    [[{ kapp: { rawOptions: ['--labels=a'] } }], 'key=value'],
  ])('refuses %j', (deploy, message) => {
    expect(() => deployOptions({ deploy })).toThrow(message)
  })
})
