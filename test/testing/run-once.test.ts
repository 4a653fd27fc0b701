import { AlreadyOwnedError, ApiError, InvalidObjectError, RetryError, defineResource, secretText } from 'kube-deputy'
import { ConfigMap, Deployment, Namespace, Pod, Secret } from 'kube-deputy/kinds'
import { createManualClock, runOnce, settled } from 'kube-deputy/testing'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { READ, rule, useCluster } from '../support/cluster.js'

const Site = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Site',
  spec: z.object({ pages: z.array(z.string()).default(['home']) }),
  status: z.object({ pages: z.int().optional(), at: z.string().optional() }),
  conditions: true,
})
const namespace = 'team'
const key = { namespace, name: 'site' }
const object = { metadata: key, spec: {} }
const account = { namespace, name: 'editor' }
const now = new Date('2030-01-01T00:00:00Z')
const named = (kind, name, fields = {}, metadata = {}) => ({
  ...kind,
  metadata: { namespace, name, ...metadata },
  ...fields,
})
const childOf = (name) => ({ ownerReferences: [{ apiVersion: Site.apiVersion, kind: 'Site', name, controller: true }] })
const summary = (writes) =>
  writes.map(
    ({ verb, object: { kind, metadata }, account: as }) => `${verb} ${kind} ${metadata.name} ${as?.name ?? '-'}`,
  )

async function publish(site, ctx) {
  const editor = ctx.as('editor')
  const title = secretText(await editor.get(Secret, { namespace, name: 'title' }), 'text')
  if (!title) return { waitingFor: 'the title' }
  for (const name of site.spec.pages)
    await editor.apply(ConfigMap, { metadata: { namespace, name }, data: { title } }, { owner: site })
  await editor.prune(ConfigMap)
  await ctx.patchStatus({ pages: site.spec.pages.length, at: ctx.now().toISOString() })
  ctx.event({ reason: 'Published', message: title })
  return { requeueAt: new Date(ctx.now().getTime() + 1000), ready: true }
}
const title = named(Secret, 'title', { stringData: { text: 'Hello' } })

test('it gives the writes with their account, the status, the Events and the result', async () => {
  const given = [title, named(ConfigMap, 'old', {}, childOf('site')), named(ConfigMap, 'theirs', {}, childOf('other'))]
  const outcome = await runOnce(Site, publish, { object, given, now, reportErrors: 'Ready' })
  const ownerReferences = [expect.objectContaining({ kind: 'Site', name: 'site', controller: true })]
  expect(outcome).toEqual({
    writes: [
      { verb: 'apply', account, object: named(ConfigMap, 'home', { data: { title: 'Hello' } }, { ownerReferences }) },
      {
        verb: 'delete',
        account,
        object: expect.objectContaining({ metadata: expect.objectContaining({ name: 'old' }) }),
      },
    ],
    status: {
      pages: 1,
      at: now.toISOString(),
      conditions: [
        expect.objectContaining({ type: 'Ready', status: 'True', lastTransitionTime: '2030-01-01T00:00:00Z' }),
      ],
    },
    events: [{ type: 'Normal', reason: 'Published', message: 'Hello' }],
    result: { requeueAt: new Date('2030-01-01T00:00:01Z'), ready: true },
    error: undefined,
  })
  expect(given[1].metadata).not.toHaveProperty('uid')
})

const world = useCluster()

test('the same run on a real server has the same writes and status', async () => {
  const { admin, cluster } = world
  await cluster.install(Site, { ...Namespace, metadata: { name: namespace } }, title)
  await cluster.createAccount({ ...account, rules: [rule(['secrets', 'configmaps'], [...READ, 'create', 'patch'])] })
  const options = { reportErrors: 'Ready', finalizer: { name: 'example.com/site', cleanup() {} } }
  const clock = createManualClock()
  const manager = world.manager({ clock })
  manager.controller(Site, publish, options)
  await manager.start()
  await admin.create(Site, object)
  await settled(manager)

  const { writes, status } = await runOnce(Site, publish, { object, given: [title], now: clock.now(), ...options })
  const real = manager
    .inspect(Site, key)
    .runs.at(-1)
    .writes.filter(({ subresource }) => !subresource)
  expect(writes.map(({ verb, object: sent }) => [verb, sent.kind, sent.metadata.name])).toEqual(
    real.map(({ verb, kind, key: { name } }) => [verb, kind, name]),
  )
  expect(status).toEqual((await admin.get(Site, key)).status)
})

test.each([
  [{ verb: 'get', kind: 'Secret' }, []],
  [[{ name: 'nothing' }, { verb: 'apply', name: 'b', account }], ['apply ConfigMap a editor']],
  [({ verb, name }) => verb === 'apply' && name === 'b', ['apply ConfigMap a editor']],
])('a chosen request is refused: %j', async (refuse, written) => {
  const options = { object: { ...object, spec: { pages: ['a', 'b'] } }, given: [title], refuse, reportErrors: 'Ready' }
  const { writes, status, error, events } = await runOnce(Site, publish, options)
  expect([summary(writes), error.code, status.conditions[0].reason]).toEqual([written, 403, 'Refused'])
  expect(events).toMatchObject([
    { type: 'Warning', message: expect.stringContaining('the account team/editor cannot') },
  ])
})

test('a refusal may be any error, and the error of a run is part of the result', async () => {
  const busy = new ApiError({ code: 429, message: 'busy' })
  expect((await runOnce(Site, publish, { object, refuse: () => busy })).error).toBe(busy)
  const retry = new RetryError('later', { afterMs: 5 })
  expect(await runOnce(Site, () => Promise.reject(retry), { object })).toMatchObject({
    error: retry,
    result: undefined,
  })
  const invalid = await runOnce(Site, publish, { object: { ...object, spec: { pages: 3 } } })
  expect(invalid.error).toBeInstanceOf(InvalidObjectError)
  const taken = await runOnce(Site, publish, { object, given: [title, named(ConfigMap, 'home', {}, childOf('other'))] })
  expect([taken.error, taken.writes]).toEqual([expect.any(AlreadyOwnedError), []])
})

test('a finalizer is added, cleaned up and removed, unless the object is paused', async () => {
  const calls = []
  const finalizer = { name: 'example.com/site', cleanup: () => void calls.push('cleanup') }
  const finalizersOf = ({ writes }) => writes.map((write) => write.object.metadata.finalizers)
  const leaving = {
    ...object,
    metadata: { ...key, deletionTimestamp: now.toISOString(), finalizers: [finalizer.name] },
  }
  expect(finalizersOf(await runOnce(Site, () => {}, { object, finalizer }))).toEqual([[finalizer.name]])
  const paused = await runOnce(Site, () => {}, { object: leaving, finalizer, paused: () => true })
  expect([paused.writes, paused.status.conditions[0].type, calls]).toEqual([[], 'Paused', []])
  expect([finalizersOf(await runOnce(Site, () => {}, { object: leaving, finalizer })), calls]).toEqual([
    [[]],
    ['cleanup'],
  ])
})

test('every member of ctx works, or says that it needs a server', async () => {
  const fleet = named(Secret, 'east', { stringData: { kubeconfig: 'east' } })
  const web = named(
    Deployment,
    'web',
    { spec: { replicas: 1 }, status: { readyReplicas: 1 } },
    { labels: { app: 'web' } },
  )
  const given = [web, fleet, named(Deployment, 'db'), { ...Namespace, metadata: { name: namespace } }]
  const ready = { type: 'Ready', status: 'True', reason: 'Done' }
  const at = (name) => ({ namespace, name })
  const noServer = (call) => expect(call).rejects.toThrow('test that with startCluster()')
  const members = (site, ctx) => ({
    ready: () => ctx.as('editor').ready(),
    resource: async () => expect((await ctx.resource(Namespace)).namespaced).toBe(false),
    resources: async () => expect(await ctx.resources()).toHaveLength(4),
    get: async () => expect(await ctx.get(Namespace, { namespace: 'ignored', name: namespace })).toBeDefined(),
    list: async () => expect(await ctx.list(Deployment, { namespace, labels: { app: 'web' } })).toHaveLength(1),
    scan: () =>
      ctx.scan(Deployment, { fields: 'metadata.name=db' }, ({ metadata }) => expect(metadata.name).toBe('db')),
    create: async () => {
      await ctx.create(ConfigMap, { metadata: at('made') })
      await expect(ctx.create(ConfigMap, { metadata: at('made') })).rejects.toMatchObject({ code: 409 })
    },
    update: () => ctx.update(ConfigMap, { metadata: at('made'), data: { a: 'b' } }),
    apply: async () =>
      expect(await ctx.apply(Deployment, { metadata: at('web'), spec: { replicas: 2 } })).toMatchObject({
        spec: { replicas: 2 },
        status: { readyReplicas: 1 },
      }),
    ensure: async () => {
      for (const text of ['first', 'second'])
        expect(
          secretText(await ctx.ensure(Secret, at('once'), () => ({ stringData: { text } }), { owner: site }), 'text'),
        ).toBe('first')
    },
    patch: async () =>
      expect((await ctx.patch(ConfigMap, at('made'), { data: { a: null, c: 'd' } })).data).toEqual({ c: 'd' }),
    delete: async () =>
      expect([await ctx.delete(ConfigMap, at('made')), await ctx.get(ConfigMap, at('made'))]).toEqual([
        true,
        undefined,
      ]),
    prune: () => ctx.prune(Secret),
    createSubresource: () =>
      ctx.createSubresource(Pod, at('web-0'), 'eviction', { apiVersion: 'policy/v1', kind: 'Eviction' }),
    can: async () =>
      expect([await ctx.can({ verb: 'get', kind: Pod }), await ctx.can({ verb: 'bind', kind: Pod })]).toEqual([
        true,
        false,
      ]),
    request: () => noServer(ctx.request({ path: '/version' })),
    exec: () => noServer(ctx.exec(at('web-0'), ['ls'])),
    logs: () => noServer(ctx.logs(at('web-0'))),
    followLogs: () => noServer(ctx.followLogs(at('web-0')).next()),
    portForward: () => noServer(ctx.portForward(at('web-0'), 80)),
    signal: () => expect(ctx.signal.aborted).toBe(false),
    log: () => ctx.log.info('text'),
    causes: () => expect(ctx.causes).toEqual([{ type: 'trigger' }]),
    now: () => expect(ctx.now()).toEqual(now),
    as: () => expect(() => ctx.as(undefined)).toThrow('needs a namespace and a name'),
    cluster: async () => {
      const east = ctx.cluster({ secret: at('east') })
      expect(await east.list(Deployment)).toMatchObject([{ metadata: { name: 'remote' } }])
      await east.as(account).apply(ConfigMap, { metadata: at('far') })
    },
    keep: () => ctx.keep({ name: 'part' }, 'a', 1),
    state: () => expect(ctx.state(() => 1)).toBe(ctx.state(() => 2)),
    charge: () => ctx.charge(100),
    heavy: () => ctx.heavy(),
    event: () => ctx.event({ reason: 'Seen', message: '' }, web),
    applyStatus: () => ctx.applyStatus({ at: 'then' }),
    patchStatus: () => ctx.patchStatus({ pages: 2 }),
    condition: () => expect(ctx.condition(ready).observedGeneration).toBe(1),
    setCondition: () => ctx.setCondition(ready),
    removeCondition: () => ctx.removeCondition('Other'),
    addFinalizer: () => ctx.addFinalizer('example.com/a'),
    removeFinalizer: () => ctx.removeFinalizer('example.com/a'),
  })

  const { error, writes, status, kept } = await runOnce(
    Site,
    async (site, ctx) => {
      const all = new Set()
      for (let each = ctx; each !== Object.prototype; each = Object.getPrototypeOf(each))
        for (const name of Object.getOwnPropertyNames(each)) all.add(name)
      expect(new Set(['constructor', 'act', ...Object.keys(members(site, ctx))])).toEqual(all)
      for (const use of Object.values(members(site, ctx))) await use()
    },
    { object, given, givenRemotely: [named(Deployment, 'remote')], now, refuse: { verb: 'bind' } },
  )
  expect(error).toBeUndefined()
  expect(summary(writes)).toEqual([
    'create ConfigMap made -',
    'update ConfigMap made -',
    'apply Deployment web -',
    'create Secret once -',
    'patch ConfigMap made -',
    'delete ConfigMap made -',
    'create Eviction web-0 -',
    'apply ConfigMap far editor',
    'patch Site site -',
    'patch Site site -',
  ])
  expect(writes[7].cluster).toBe('the Secret team/east')
  expect([status, kept]).toMatchObject([
    { at: 'then', pages: 2, conditions: [ready] },
    [{ task: 'part', key: 'a', input: 1 }],
  ])
})

test('a mistake in the test itself is named', async () => {
  await expect(runOnce(Site, publish, { object, given: [{ metadata: key }] })).rejects.toThrow(
    'needs its kind and a name',
  )
  await expect(runOnce(Site, publish, { object, given: [title, title] })).rejects.toThrow('team/title is given twice')
})
