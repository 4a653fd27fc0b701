import { describe, expect, test } from 'vitest'
import { createManualClock } from '../../../testing/index.js'
import { configOf } from './config.js'
import { rebase } from './rebase.js'
import { CONTENT_ANNOTATION, withVersions } from './versions.js'
import { readinessBy } from './wait-rules.js'

const config = (fields: object) =>
  configOf([{ apiVersion: 'kapp.k14s.io/v1alpha1', kind: 'Config', metadata: { name: 'config' }, ...fields }])
const all = [{ allMatcher: {} }]
const object = (kind: string, name: string, kapp: Record<string, string> = {}, rest = {}, apiVersion = 'v1'): any => {
  const annotations = Object.fromEntries(Object.entries(kapp).map(([key, value]) => [`kapp.k14s.io/${key}`, value]))
  return { apiVersion, kind, metadata: { namespace: 'home', name, annotations }, ...rest }
}
const never = () => Promise.reject(new Error('no program should run'))

test.each([
  [{ apiGroupKindMatcher: { apiGroup: 'example.com', kind: 'Widget' } }, true],
  [{ apiGroupKindMatcher: { kind: 'Widget' } }, false],
  [{ apiVersionKindMatcher: { apiVersion: 'example.com/v1', kind: 'Widget', name: 'ignored' } }, true],
  [{ kindNamespaceNameMatcher: { kind: 'Widget', name: 'w' } }, false],
  [{ hasAnnotationMatcher: { keys: ['kapp.k14s.io/a'] } }, true],
  [{ hasAnnotationMatcher: { keys: ['kapp.k14s.io/a', 'constructor'] } }, false],
  [{ hasNamespaceMatcher: { names: null } }, true],
  [{ hasNamespaceMatcher: { names: ['away'] } }, false],
  [{ customResourceMatcher: {} }, true],
  [{ emptyFieldMatcher: { path: ['spec', 'items', { index: 0 }, 'x'] } }, true],
  [{ emptyFieldMatcher: { path: ['spec', 'items', { allIndexes: true }, 'x'] } }, false],
  [{ andMatcher: { matchers: [...all, { notMatcher: { matcher: { anyMatcher: { matchers: all } } } }] } }, false],
])('the matcher %j gives %s', (matcher, expected) => {
  const widget = object('Widget', 'w', { a: '' }, { spec: { items: [{ x: [] }, { x: 0 }] } }, 'example.com/v1')
  expect(config({ waitRules: [{ resourceMatchers: [matcher] }] }).waitRules[0]!.resourceMatchers(widget)).toBe(expected)
})

describe('rebase rules', () => {
  const copy = (path: unknown[], ...sources: string[]) => ({ type: 'copy', path, sources, resourceMatchers: all })
  const run = (rebaseRules: object[], fields: object, live?: object) =>
    rebase(
      object('Thing', 'a', {}, fields),
      live && object('Thing', 'a', {}, live),
      config({ rebaseRules }).rebaseRules,
      never,
    )

  test('copy takes the first source that has a value, and only on update', async () => {
    const rules = [copy(['data', 'a'], 'existing', 'new'), copy(['data', { regex: '^[bc]$' }], 'new', 'existing')]
    const { draft, kept } = await run(rules, { data: { a: 1, b: 1 } }, { data: { a: 2, b: 2, c: 2, d: 2 } })
    expect([draft.data, kept.map((steps) => steps[1])]).toEqual([{ a: 2, b: 1, c: 2 }, ['a', 'c']])
    expect(await run(rules, { data: { a: 1 } })).toMatchObject({ draft: { data: { a: 1 } }, kept: [] })
  })

  test('a later rule carves a key out of an earlier one', async () => {
    const example = ['data', '_example']
    const rules = [copy(['data'], 'existing'), { ...copy(example), type: 'remove' }, copy(example, 'new')]
    expect(await run(rules, { data: { _example: 2, a: 2 } }, { data: { _example: 1, a: 1 } })).toMatchObject({
      draft: { data: { _example: 2, a: 1 } },
      kept: [['data', 'a']],
      removed: [],
    })
  })

  test("an account keeps OpenShift's pull Secret, and no other that was added", async () => {
    const account = (...names: string[]) =>
      object('ServiceAccount', 'a', {}, { imagePullSecrets: names.map((name) => ({ name })) })
    const { draft } = await rebase(account('new'), account('old', 'a-dockercfg-x7k2p'), [], never)
    expect(draft).toEqual(account('new', 'a-dockercfg-x7k2p'))
  })

  test('list items are paired by name', async () => {
    const rules = [copy(['hooks', { allIndexes: true }, 'ca'], 'existing')]
    const { draft } = await run(
      rules,
      { hooks: [{ name: 'new' }, { name: 'old' }] },
      { hooks: [{ name: 'old', ca: 1 }] },
    )
    expect(draft.hooks).toEqual([{ name: 'new' }, { name: 'old', ca: 1 }])
  })
})

const newWait = () => ({ clock: createManualClock(), since: new Map() })

test.each([
  [{ observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True' }] }, 'waiting'],
  [{ conditions: [] }, 'waiting'],
  [{ conditions: [{ type: 'Ready', status: 'True' }] }, 'ready'],
  [{ conditions: ['Ready', 'Failed'].map((type) => ({ type, status: 'True', observedGeneration: 2 })) }, 'failed'],
  [{ conditions: [{ type: 'Failed', status: 'True', observedGeneration: 1 }] }, 'waiting'],
  [{ conditions: [{ type: 'Started', status: 'True' }] }, 'unblocking'],
])('a wait rule finds the status %j %s', async (status, state) => {
  const conditionMatchers = [
    { type: 'Ready', status: true, success: true },
    { type: 'Failed', status: 'True', failure: true, supportsObservedGeneration: true },
    { type: 'Started', status: 'True', unblockChanges: true },
  ]
  const [rule] = config({ waitRules: [{ supportsObservedGeneration: true, conditionMatchers }] }).waitRules
  const live: any = { metadata: { generation: 2 }, status: { observedGeneration: 2, ...status } }
  expect((await readinessBy(rule!, live, never, newWait())).state).toBe(state)
})

test('a condition with a timeout holds up a success, and fails once it has held for that long', async () => {
  const conditionMatchers = [
    { type: 'Ready', status: 'True', success: true },
    { type: 'Synced', status: 'False', failure: true, timeout: '30s' },
  ]
  const [rule] = config({ waitRules: [{ conditionMatchers }] }).waitRules
  const wait = newWait()
  const after = async (seconds: number, synced: string) => {
    await wait.clock.advance(seconds * 1000)
    const conditions = [
      { type: 'Ready', status: 'True' },
      { type: 'Synced', status: synced },
    ]
    return (await readinessBy(rule!, { metadata: {}, status: { conditions } } as any, never, wait)).state
  }
  const states = [await after(0, 'False'), await after(29, 'True'), await after(0, 'False'), await after(29, 'False')]
  expect([...states, await after(1, 'False')]).toEqual(['waiting', 'ready', 'waiting', 'waiting', 'failed'])
  expect(() => config({ waitRules: [{ conditionMatchers: [{ type: 'A', status: 'B', timeout: 'soon' }] }] })).toThrow(
    'conditionMatchers[0].timeout',
  )
})

test("a wait rule's function is told the time, and is asked again only if it reads it", async () => {
  const wait = newWait()
  const ask = (program: string) => {
    const [rule] = config({ waitRules: [{ ytt: { funcContractV1: { 'resource.star': program } } }] }).waitRules
    const starlark = async (_: string, { startTime, currentTime }: any) => ({ message: `${currentTime - startTime} s` })
    return readinessBy(rule!, { metadata: {} } as any, starlark, wait)
  }
  expect(await ask('')).toEqual({ state: 'waiting', why: '0 s' })
  await wait.clock.advance(7000)
  expect(await ask('resource.currentTime')).toEqual({
    state: 'waiting',
    why: '7 s',
    until: wait.clock.monotonic() + 5000,
  })
})

test('keys count in any case, and those without effect are listed', () => {
  const resourceMatchers = [{ APIVersionKindMatcher: { APIVersion: 'v1', Kind: 'Secret', name: 'a' } }]
  const { waitRules, additionalLabels, ignored } = config({
    minimumRequiredVersion: '0.40.0',
    WaitRules: [{ resourceMatchers, timeout: '1s' }],
    additionalLabels: { Kind: 'a' },
  })
  expect([waitRules[0]?.resourceMatchers(object('Secret', 'b')), additionalLabels]).toEqual([true, { Kind: 'a' }])
  expect(ignored.toSorted()).toEqual([
    'minimumRequiredVersion',
    'waitRules[0].resourceMatchers[0].apiVersionKindMatcher.name',
    'waitRules[0].timeout',
  ])
})

describe('versions', () => {
  const settings = (v: string, kapp = {}) =>
    object('ConfigMap', 'settings', { versioned: '', ...kapp }, { data: { v } })
  const job = (kapp = {}) => {
    const spec = { volumes: [{ configMap: { name: 'settings' } }, { secret: { secretName: 'settings' } }] }
    return object('Job', 'job', kapp, { spec: { template: { spec } } }, 'batch/v1')
  }
  /** Deploys on top of what an earlier call gave. */
  function deploy(manifests: any[], live: any[] = [], { now = 0, rules = {}, versions = [1] } = {}) {
    const histories = new Map(
      live.map((latest) => {
        const id = `${latest.kind === 'Job' ? 'Job.batch' : latest.kind} home/${latest.metadata.name.split('-ver-')[0]}`
        return [id, { versions, latest, plain: latest }]
      }),
    )
    const { objects, earlier } = withVersions(manifests, config(rules), { histories, nonce: `at ${now}`, now })
    const deployed: any[] = objects.map(({ manifest }) => manifest)
    return Object.assign(deployed, { names: deployed.map(({ metadata }) => metadata.name), earlier })
  }

  test('the digest that is stored on a version never changes', () => {
    expect(deploy([settings('1')])[0].metadata.annotations[CONTENT_ANNOTATION]).toBe('9f797d0c4e1549cb48f2aeda4be42cdc')
    expect(CONTENT_ANNOTATION).toBe('packages.kube-deputy.dev/content')
  })

  test('a change makes the next version, of versioned referrers too, and nothing else does', () => {
    const first = deploy([job({ versioned: '' }), settings('1')])
    expect(deploy([job({ versioned: '' }), settings('1')], first).names).toEqual(['job-ver-1', 'settings-ver-1'])
    const second = deploy([job({ versioned: '' }), settings('2')], first)
    expect(second.names).toEqual(['job-ver-2', 'settings-ver-2'])
    expect(second[0].spec.template.spec.volumes).toEqual([
      { configMap: { name: 'settings-ver-2' } },
      { secret: { secretName: 'settings' } },
    ])
  })

  test("kapp's latest version is continued, and the history is bounded", () => {
    const kapps = { ...settings('1'), metadata: { ...settings('1').metadata, name: 'settings-ver-9' } }
    const versions = [9, 8, 7, 6, 5]
    expect(deploy([settings('1')], [kapps], { versions }).names).toEqual(['settings-ver-9'])
    expect(deploy([settings('1')], [{ ...kapps, data: { v: '1', dropped: '' } }]).names).toEqual(['settings-ver-10'])
    const { names, earlier } = deploy(
      [settings('2', { 'num-versions': '3', 'versioned-keep-original': '' })],
      [kapps],
      { versions },
    )
    expect([...names, ...earlier.map(({ name }) => name)]).toEqual([
      'settings',
      ...[10, 9, 8].map((n) => `settings-ver-${n}`),
    ])
  })

  test('templateRules and explicit references name more referrers', () => {
    const objectReferences = [{ path: ['spec', 'from'], nameKey: 'map', resourceMatchers: all }]
    const rules = { templateRules: [{ resourceMatchers: all, affectedResources: { objectReferences } }] }
    const explicit = { 'versioned-explicit-ref.a': 'apiVersion: v1\nkind: ConfigMap\nname: settings' }
    const [, thing] = deploy(
      [settings('1'), object('Thing', 'a', explicit, { spec: { from: { map: 'settings' } } })],
      [],
      { rules },
    )
    expect(thing.spec.from.map).toBe('settings-ver-1')
    expect(Object.values(thing.metadata.annotations)).toEqual([
      'apiVersion: v1\nkind: ConfigMap\nname: settings-ver-1\n',
    ])
  })

  test('a nonce is fresh, and a renewal comes when its time has passed', () => {
    expect(deploy([job({ nonce: '' })], [], { now: 5 })[0].metadata.annotations['kapp.k14s.io/nonce']).toBe('at 5')
    const manifests = [job({ 'renew-duration': '1m' }), settings('1', { 'renew-duration': '1m' })]
    const live = deploy(manifests).map((each) => ({
      ...each,
      metadata: { ...each.metadata, creationTimestamp: '1970-01-01T00:00:10Z' },
    }))
    const at = (now: number) => {
      const [renewed, versioned] = deploy(manifests, live, { now })
      return [renewed.metadata.annotations['kapp.k14s.io/last-renewed-time'], versioned.metadata.name]
    }
    expect([at(69_000), at(70_000)]).toEqual([
      [undefined, 'settings-ver-1'],
      ['1970-01-01T00:01:10Z', 'settings-ver-2'],
    ])
  })
})
