import { AlreadyOwnedError } from 'kube-deputy'
import { ConfigMap, Namespace, Secret } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { rule, settled, useCluster } from '../../support/cluster.js'
import { RULES, Site, WRITE, group, setUp } from './support.js'

const world = useCluster({
  controllerManager: ['garbagecollector'],
  apiServerFlags: ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'],
})
beforeAll(() => world.cluster.install(Site))

// The owners whose deletion is tested are Secrets, which the garbage collector knows from its start.
const SECRET_RULES = [...RULES, rule(['secrets/finalizers'], ['update'])]
const ownersOf = async (key: { namespace: string; name: string }) =>
  (await world.admin.get(ConfigMap, key))?.metadata.ownerReferences?.map(({ name }) => name)
const namesIn = async (namespace: string) =>
  (await world.admin.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name)

const isWarning = ({ level }: { level: string }) => level === 'warn'

async function parents(count: number, late: boolean) {
  const scene = await setUp(world, SECRET_RULES)
  const keys = Array.from({ length: count }, (_, at) => scene.key(`p${at}`))
  for (const metadata of keys) await world.admin.create(Secret, { metadata })
  const manager = scene.manager()
  manager.controller(
    Secret,
    async (owner, ctx) => {
      await ctx.apply(ConfigMap, { metadata: scene.key(owner.metadata.name) }, { owner })
    },
    { concurrency: 4 },
  )
  await manager.start()
  await eventually(async () => (await namesIn(scene.namespace)).length === count)
  const silence = late ? scene.proxy.hold({ stage: 'events', match: { resource: 'secrets' } }) : undefined
  const gone = () =>
    eventually(async () => (await world.admin.list(Secret, { namespace: scene.namespace })).length === 0)
  return { ...scene, keys, manager, silence, gone }
}

test.each([false, true])('children survive an orphaning delete (owner seen late: %s)', async (late) => {
  const { namespace, keys, proxy, manager, silence, gone } = await parents(10, late)
  await Promise.all(keys.map((key) => world.admin.delete(Secret, key, { propagationPolicy: 'Orphan' })))
  await gone()
  await settled(() => proxy.requests.length, 700)
  silence?.undo()
  expect(await namesIn(namespace)).toHaveLength(10)
  expect(await Promise.all(keys.map(ownersOf))).toEqual(keys.map(() => undefined))
  expect(manager.lines.filter(({ level }) => level !== 'info')).toEqual([])
})

test.each([false, true])('a foreground delete waits for the child, which stays deleted (late: %s)', async (late) => {
  const {
    keys: [key],
    proxy,
    manager,
    gone,
    writes,
  } = await parents(1, late)
  const hold = (finalizers: string[]) => world.admin.patch(ConfigMap, key!, { metadata: { finalizers } })
  await hold(['example.com/slow'])
  await world.admin.delete(Secret, key!, { propagationPolicy: 'Foreground' })
  await eventually(async () => (await world.admin.get(ConfigMap, key!))?.metadata.deletionTimestamp !== undefined)
  await settled(() => proxy.requests.length)
  expect(await world.admin.get(Secret, key!)).toBeDefined()
  await hold([])
  await gone()
  await settled(() => proxy.requests.length)
  expect([writes().length, await world.admin.get(ConfigMap, key!)]).toEqual([1, undefined])
  expect(manager.lines.filter(({ level }) => level !== 'info')).toEqual([])
})

test('a program that handles its own finalizer is still run, and may make a child to clean up with', async () => {
  const { key, manager: managerOf } = await setUp(world, SECRET_RULES)
  await world.admin.create(Secret, { metadata: { ...key('p'), finalizers: ['example.com/own'] } })
  const manager = managerOf()
  let cleaned = false
  manager.controller(
    Secret,
    async (owner, ctx) => {
      await ctx.apply(ConfigMap, { metadata: key('child') }, { owner })
      if (!owner.metadata.deletionTimestamp) return
      await ctx.apply(ConfigMap, { metadata: key('cleanup') }, { owner })
      cleaned = true
      await ctx.removeFinalizer('example.com/own')
    },
    { rerunIf: () => false },
  )
  await manager.start()
  await eventually(async () => expect(await ownersOf(key('child'))).toEqual(['p']))
  await world.admin.delete(Secret, key('p'), { propagationPolicy: 'Foreground' })
  await eventually(async () => cleaned && !(await world.admin.get(Secret, key('p'))))
})

test('without the right to block a deletion, the owner is set all the same', async () => {
  const { key, context, writes } = await setUp(world, [rule(['sites'], WRITE, group), RULES[1]!])
  const { ctx, owner } = await context()
  const made = [
    await ctx.apply(ConfigMap, { metadata: key('a') }, { owner }),
    await ctx.create(ConfigMap, { metadata: key('b') }, { owner }),
  ]
  const { apiVersion, kind, metadata } = owner
  const reference = { apiVersion, kind, name: 'owner', uid: metadata.uid, controller: true }
  expect(made.map(({ metadata }) => metadata.ownerReferences)).toEqual([[reference], [reference]])
  const sent = writes().length
  await ctx.apply(ConfigMap, { metadata: key('a') }, { owner })
  expect(writes()).toHaveLength(sent)
})

test.each([
  ['watched', WRITE],
  ['unreadable', ['create', 'patch', 'delete']],
])('of two owners the second is refused, and runs again when the %s object is free', async (_, verbs) => {
  const { key, site, manager: managerOf, proxy } = await setUp(world, [RULES[0]!, rule(['configmaps'], verbs)])
  await Promise.all([site('a'), site('b')])
  // Both find it absent, and neither hears of the other's write.
  const silence = proxy.hold({
    stage: 'events',
    match: ({ resource, query }) => resource === 'configmaps' && !query.sendInitialEvents,
  })
  proxy.fail(400, { match: ({ query }) => 'sendInitialEvents' in query })
  proxy.delay(200, { stage: 'request', match: { verb: 'patch' } })
  const errors: unknown[] = []
  const manager = managerOf()
  manager.controller(
    Site,
    async (owner, ctx) => {
      const draft = { metadata: key('shared'), data: { by: owner.metadata.name } }
      await ctx
        .apply(ConfigMap, draft, { owner })
        .catch((error: unknown) => Promise.reject(errors[errors.push(error) - 1]))
    },
    { concurrency: 2 },
  )
  await manager.start()
  await eventually(() => errors.length > 0)
  silence.undo()
  const { data, metadata } = (await world.admin.get(ConfigMap, key('shared')))!
  const [winner, loser] = data?.by === 'a' ? ['a', 'b'] : ['b', 'a']
  expect(errors[0]).toBeInstanceOf(AlreadyOwnedError)
  expect(errors[0]).toMatchObject({
    owner: { name: winner },
    message: expect.stringContaining(`controlled by Site ${winner}`),
  })
  await settled(() => errors.length, 500)
  expect((await world.admin.get(ConfigMap, key('shared')))?.metadata.resourceVersion).toBe(metadata.resourceVersion)

  await world.admin.delete(Site, key(winner!))
  await world.admin.delete(ConfigMap, key('shared'))
  await eventually(async () => expect(await ownersOf(key('shared'))).toEqual([loser]))
})

test("somebody else's object is adopted only with adopt: true", async () => {
  const { key, context, client } = await setUp(world)
  const { ctx, owner } = await context()
  const byHand = (name: string) =>
    world.admin.create(ConfigMap, { metadata: key(name), data: { v: 'theirs' } }, { fieldManager: 'kubectl' })
  await byHand('theirs')
  // Having patched it does not make it ours.
  const { metadata } = await ctx.patch(ConfigMap, key('theirs'), { metadata: { labels: { seen: 'yes' } } })
  const draft = { metadata: key('theirs'), data: { v: 'ours' } }
  for (const actor of [ctx, client]) {
    for (const options of [{}, { adopt: false }, { takeOver: ['kubectl'] }, { recreate: 'if-changed' as const }]) {
      const error = await actor.apply(ConfigMap, draft, { owner, ...options }).catch((thrown: unknown) => thrown)
      expect(error).toBeInstanceOf(AlreadyOwnedError)
      expect(error).toMatchObject({ message: expect.stringContaining('adopt: true') })
    }
  }
  const ensure = (name: string, adopt?: boolean) => ctx.ensure(ConfigMap, key(name), () => ({}), { owner, adopt })
  await expect(ensure('theirs', false)).rejects.toThrow(AlreadyOwnedError)
  await ensure('theirs')
  expect((await world.admin.get(ConfigMap, key('theirs')))?.metadata.resourceVersion).toBe(metadata.resourceVersion)

  await ctx.apply(ConfigMap, draft, { owner, adopt: true })
  await ctx.apply(ConfigMap, { ...draft, data: { v: 'again' } }, { owner, adopt: false })
  expect(await ownersOf(key('theirs'))).toEqual(['owner'])
  await byHand('ensured')
  expect((await ensure('ensured', true)).data).toEqual({ v: 'theirs' })
  expect(await ownersOf(key('ensured'))).toEqual(['owner'])
})

test('what the controller wrote before is taken back, unless adopt is false', async () => {
  const { key, context } = await setUp(world)
  const { ctx, owner } = await context()
  await ctx.apply(ConfigMap, { metadata: key('applied'), data: { v: '1' } })
  await world.admin.patch(ConfigMap, key('applied'), { metadata: { labels: { edited: 'yes' } } })
  await ctx.create(ConfigMap, { metadata: key('created'), data: { v: '1' } })
  for (const name of ['applied', 'created']) {
    await expect(ctx.apply(ConfigMap, { metadata: key(name) }, { owner, adopt: false })).rejects.toThrow('exists')
    await ctx.apply(ConfigMap, { metadata: key(name) }, { owner })
    expect(await ownersOf(key(name))).toEqual(['owner'])
  }
})

test('an apply to the reconciled object does not bring it back', async () => {
  const { key, context, proxy } = await setUp(world)
  const { ctx } = await context()
  proxy.hold({ stage: 'events' })
  await world.admin.delete(Site, key('owner'))
  await expect(ctx.apply(Site, { metadata: { ...key('owner'), labels: { a: '' } }, spec: {} })).rejects.toThrow(
    'has been deleted',
  )
  expect(await world.admin.get(Site, key('owner'))).toBeUndefined()
})

test('ensure makes an object once, through a lost reply and a race, and again once it is deleted', async () => {
  const { key, site, manager: managerOf, proxy } = await setUp(world)
  await site('a')
  const stored = async () => (await world.admin.get(Secret, key('password')))?.data?.value
  const seen: unknown[] = []
  let made = 0
  proxy.reset({ stage: 'response', times: 1, match: { verb: 'create', resource: 'secrets' } })
  const manager = managerOf()
  manager.controller(Site, async (owner, ctx) => {
    const ensure = () => ctx.ensure(Secret, key('password'), () => ({ stringData: { value: `${++made}` } }), { owner })
    const results = await Promise.allSettled([ensure(), ensure()])
    for (const result of results) if (result.status === 'rejected') throw result.reason
    seen.push(...results.map((result: any) => result.value.data.value))
  })
  await manager.start()
  await eventually(() => seen.length > 0)
  const first = await stored()
  await settled(() => proxy.requests.length)
  expect(new Set(seen)).toEqual(new Set([first]))
  await world.admin.delete(Secret, key('password'))
  await eventually(async () => expect([undefined, first]).not.toContain(await stored()))
})

test('owns runs it again for a child that it created, though the run returned early', async () => {
  const { namespace, key, site, manager: managerOf, proxy } = await setUp(world)
  await site('a')
  let runs = 0
  const manager = managerOf()
  manager.controller(
    Site,
    async (owner, ctx) => {
      if (++runs === 1) await ctx.create(ConfigMap, { metadata: key('child') }, { owner })
    },
    { owns: [ConfigMap] },
  )
  await manager.start()
  await eventually(async () => expect(await ownersOf(key('child'))).toEqual(['a']))
  await world.put(namespace, 'stranger')
  await settled(() => proxy.requests.length)
  expect(runs).toBe(1)
  await world.put(namespace, 'child', { v: '1' })
  await eventually(() => runs === 2)
  await world.admin.delete(ConfigMap, key('child'))
  await eventually(() => runs === 3)
})

test.each(['alone', 'beside a controller with the same field manager'])(
  'prune deletes only what it applied, across a restart: %s',
  async (how) => {
    const { namespace, key, site, manager: managerOf, proxy } = await setUp(world)
    const owner = await site('a', { pages: ['one', 'two', 'three'] })
    await site('b', { pages: ['sibling'] })
    await world.admin.apply(ConfigMap, { metadata: key('foreign') }, { owner })
    const start = async (first: boolean) => {
      const manager = managerOf()
      manager.controller(Site, async (owner, ctx) => {
        if (owner.spec.size) return
        for (const name of owner.spec.pages ?? []) await ctx.apply(ConfigMap, { metadata: key(name) }, { owner })
        if (first && owner.metadata.name === 'a') await ctx.ensure(ConfigMap, key('ensured'), () => ({}), { owner })
        await ctx.prune(ConfigMap, Secret)
      })
      if (how !== 'alone') {
        manager.controller(
          Site,
          async (owner, ctx) => {
            if (first && owner.metadata.name === 'a') await ctx.apply(ConfigMap, { metadata: key('second') }, { owner })
          },
          { name: 'second' },
        )
      }
      await manager.start()
      return manager
    }
    const others = ['ensured', 'foreign', 'sibling', ...(how === 'alone' ? [] : ['second'])]
    const left = (...pages: string[]) =>
      eventually(async () => expect(await namesIn(namespace)).toEqual([...others, ...pages].sort()))
    const manager = await start(true)
    await left('one', 'two', 'three')
    await site('a', { pages: ['one', 'two'] })
    await left('one', 'two')
    await site('a', { size: 1 })
    await settled(() => proxy.requests.length)
    await left('one', 'two')
    await manager.stop()
    await site('a', { pages: ['two'] })
    await start(false)
    await left('two')
    await settled(() => proxy.requests.length)
    await left('two')
  },
)

test.each(['on each apply', 'on the controller', 'nowhere'])(
  'prune after a rename, with takeOver %s',
  async (where) => {
    const { namespace, key, site, manager: managerOf, events } = await setUp(world)
    const start = async (name: string, takeOver?: string[]) => {
      const manager = managerOf({ name })
      manager.controller(
        Site,
        async (owner, ctx) => {
          const options = { owner, takeOver: where === 'on each apply' ? takeOver : undefined }
          for (const page of owner.spec.pages ?? []) await ctx.apply(ConfigMap, { metadata: key(page) }, options)
          await ctx.prune(ConfigMap)
          await ctx.patchStatus({ id: name, count: owner.spec.pages?.length })
        },
        { takeOver: where === 'on the controller' ? takeOver : undefined },
      )
      await manager.start()
      return manager
    }
    const reaches = (status: object) =>
      eventually(async () => expect((await world.admin.get(Site, key('a')))?.status).toMatchObject(status))
    await site('a', { pages: ['one', 'two', 'three'] })
    const old = await start('old')
    await reaches({ id: 'old' })
    await old.stop()
    await site('a', { pages: ['one', 'two'] })
    const renamed = await start('new', ['old'])
    await reaches({ id: 'new', count: 2 })
    await site('a', { pages: [] })
    await reaches({ count: 0 })
    if (where !== 'nowhere')
      return expect([await namesIn(namespace), renamed.lines.filter(isWarning)]).toEqual([[], []])
    expect(await namesIn(namespace)).toEqual(['one', 'three', 'two'])
    await eventually(async () => expect(await events('Kept')).toHaveLength(3))
    expect(renamed.lines.filter(isWarning).map(({ message }) => message)).toEqual(
      ['three', 'one', 'two'].map(() =>
        expect.stringMatching(/is kept and not pruned.* "old" has applied it.*takeOver/),
      ),
    )
  },
)

test('prune keeps a Namespace, unless it consents to losing what is in it', async () => {
  const name = await world.cluster.createNamespace()
  const owner = await world.admin.create(Namespace, { metadata: { name: `${name}-owner`, labels: { tenant: name } } })
  const manager = world.manager()
  let children = { [`${name}-kept`]: {}, [`${name}-pruned`]: { 'kube-deputy.dev/delete-contents': 'true' } }
  const { trigger } = manager.controller(
    Namespace,
    async (_, ctx) => {
      for (const [child, annotations] of Object.entries(children))
        await ctx.apply(Namespace, { metadata: { name: child, annotations } }, { owner })
      await ctx.prune(Namespace)
    },
    { filter: ({ metadata }) => metadata.uid === owner.metadata.uid },
  )
  const phaseOf = async (suffix: string) => (await world.admin.get(Namespace, { name: name + suffix }))?.status?.phase
  await manager.start()
  await eventually(async () => (await phaseOf('-pruned')) === 'Active')
  children = {}
  trigger()
  await eventually(async () => (await phaseOf('-pruned')) === 'Terminating' && manager.lines.some(isWarning))
  expect(await phaseOf('-kept')).toBe('Active')
  expect(manager.lines.find(isWarning)?.message).toContain('everything in the Namespace would be deleted with it')
})
