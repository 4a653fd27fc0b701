import { type Kind, NamespaceNotWatchedError, UnknownKindError, defineResource } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { z } from 'zod'
import { rule, settled, useCluster } from '../support/cluster.js'

const world = useCluster({ audit: true })
const Job = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Chore',
  spec: z.object({ target: z.string() }),
  status: z.object({ stamp: z.string().optional() }),
})
beforeAll(() => world.cluster.install(Job))

async function setUp(rules = [rule(['configmaps', 'secrets'], ['*'])], options = {}) {
  const namespace = await world.cluster.createNamespace()
  const chores = rule(['chores', 'chores/status'], ['*'], 'example.com')
  const account = await world.cluster.createAccount({ namespace, name: 'controller', rules: [chores, ...rules] })
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const manager = world.manager({ client, namespaces: [namespace], ...options })
  const chore = (name: string, target = 'a') =>
    world.admin.apply(Job, { metadata: { namespace, name }, spec: { target } })
  return { namespace, account, proxy, manager, chore }
}

test('a read runs the reconcile again when its object appears, changes and goes, and no longer once it is dropped', async () => {
  const { namespace, manager, chore, proxy } = await setUp()
  const seen: (string | undefined)[] = []
  manager.controller(
    Job,
    async ({ spec }, ctx) => void seen.push((await ctx.get(ConfigMap, { namespace, name: spec.target }))?.data?.v),
  )
  await chore('one')
  await manager.start()
  const steps = [
    () => world.put(namespace, 'a', { v: '1' }),
    () => world.put(namespace, 'a', { v: '2' }),
    () => world.admin.delete(ConfigMap, { namespace, name: 'a' }),
    () => world.put(namespace, 'b', { v: 'b' }).then(() => chore('one', 'b')),
  ]
  for (const [at, step] of steps.entries()) {
    await eventually(() => seen.length === at + 1)
    await step()
  }
  await eventually(() => expect(seen).toEqual([undefined, '1', '2', undefined, 'b']))
  await eventually(() => expect(proxy.openWatches).toBe(2))
  await world.put(namespace, 'a', { v: '3' })
  expect(await settled(() => seen.length)).toBe(5)
  const reads = proxy.requests.filter(({ resource }) => resource === 'configmaps')
  expect(new Set(reads.map(({ uri }) => uri.includes('fieldSelector=metadata.name')))).toEqual(new Set([true]))
})

test('a list runs it again when an object enters, changes in or leaves the result, and rerunIf narrows that', async () => {
  const { namespace, manager, chore } = await setUp()
  const seen: string[][] = []
  const rerunIf = (previous: ConfigMap, current: ConfigMap) => previous.data?.v !== current.data?.v
  manager.controller(Job, async (_, ctx) => {
    seen.push(
      (await ctx.list(ConfigMap, { labels: { app: 'x' }, rerunIf })).map(
        ({ metadata, data }) => metadata.name + data?.v,
      ),
    )
  })
  await chore('one')
  await manager.start()
  await eventually(() => seen.length === 1)
  await world.put(namespace, 'other', { v: '1' })
  await world.put(namespace, 'a', { v: '1' }, { app: 'x' })
  await eventually(() => seen.length === 2)
  await world.put(namespace, 'a', { v: '1', ignored: 'yes' }, { app: 'x' })
  await settled(() => seen.length)
  await world.put(namespace, 'a', { v: '2' }, { app: 'x' })
  await eventually(() => seen.length === 3)
  await world.put(namespace, 'a', { v: '2' }, { app: 'y' })
  await eventually(() => expect(seen).toEqual([[], ['a1'], ['a2'], []]))
})

test('a change between a read and the start of its watch is not lost', async () => {
  const { namespace, manager, chore, proxy } = await setUp()
  let seen: string | undefined
  manager.controller(Job, async (_, ctx) => void (seen = (await ctx.get(ConfigMap, { namespace, name: 'a' }))?.data?.v))
  await world.put(namespace, 'a', { v: 'old' })
  const late = proxy.hold({
    stage: 'request',
    match: ({ resource, uri }) => resource === 'configmaps' && uri.includes('resourceVersion='),
  })
  await chore('one')
  await manager.start()
  await eventually(() => seen === 'old')
  await world.put(namespace, 'a', { v: 'new' })
  late.undo()
  await eventually(() => expect(seen).toBe('new'))
})

test.each(['events', 'response'] as const)(
  'own writes that differ each time do not loop it, with late %s',
  async (stage) => {
    const { namespace, manager, chore, proxy } = await setUp()
    proxy.delay(60, { stage, match: stage === 'response' ? { verb: 'patch' } : undefined })
    let runs = 0
    manager.controller(Job, async (owner, ctx) => {
      const stamp = `run ${++runs}`
      await ctx.apply(ConfigMap, { metadata: { namespace, name: 'out' }, data: { stamp } }, { owner })
      await ctx.apply(Secret, { metadata: { namespace, name: 'out' }, stringData: { stamp } })
      await ctx.patch(ConfigMap, { namespace, name: 'out' }, [{ op: 'add', path: '/data/extra', value: stamp }])
      await ctx.list(ConfigMap)
      await ctx.applyStatus({ stamp })
    })
    await chore('one')
    await manager.start()
    const stamp = async () => (await world.admin.get(Job, { namespace, name: 'one' }))?.status?.stamp
    await eventually(async () => expect(await stamp()).toBe('run 1'))
    await settled(() => proxy.requests.length, 700)
    expect(runs).toBe(1)

    // The Secret, since the ConfigMap is held through two watches, and each may report one change.
    await world.admin.patch(Secret, { namespace, name: 'out' }, { stringData: { stamp: 'drift' } })
    await eventually(async () => expect(await stamp()).toBe('run 2'))
    await settled(() => proxy.requests.length, 700)
    expect(runs).toBe(2)
  },
)

test("someone else's change is not mistaken for an echo when a write that changes nothing returns its version", async () => {
  const { manager, chore, proxy } = await setUp()
  const targets: string[] = []
  const controller = manager.controller(Job, async ({ metadata, spec }, ctx) => {
    if (targets.push(spec.target) === 2) {
      proxy.hold({ stage: 'events' })
      await chore('one', 'b')
    }
    // A patch, because an apply that changes nothing is not sent at all.
    await ctx.patch(Job, metadata, { status: { stamp: 'constant' } }, { subresource: 'status' })
  })
  await chore('one')
  await manager.start()
  await eventually(() => targets.length === 1)
  await settled(() => proxy.requests.length)
  controller.trigger()
  await eventually(() => expect(targets).toEqual(['a', 'a', 'b']))
})

test.each([false, true])(
  'after a write no read is older, though the watch is silent (informer: %s)',
  async (declared) => {
    const { namespace, manager, chore, proxy } = await setUp()
    if (declared) manager.cache.informer(ConfigMap)
    const key = { namespace, name: 'a' }
    const seen: unknown[] = []
    manager.controller(Job, async (_, ctx) => {
      const look = async () =>
        seen.push([(await ctx.get(ConfigMap, key))?.data?.v, (await ctx.list(ConfigMap, { labels: 'on' })).length])
      await look()
      const silence = proxy.hold({ stage: 'events' })
      const created = await ctx.create(ConfigMap, { metadata: { ...key, labels: { on: '' } }, data: { v: '1' } })
      await look()
      await ctx.update(ConfigMap, { ...created, metadata: { ...created.metadata, labels: {} }, data: { v: '2' } })
      await look()
      await ctx.delete(ConfigMap, key)
      await look()
      silence.undo()
      await settled(() => 0, 200)
      await look()
    })
    await chore('one')
    await manager.start()
    await eventually(() => seen.length >= 5)
    expect(seen.slice(0, 5)).toEqual([
      [undefined, 0],
      ['1', 1],
      ['2', 0],
      [undefined, 0],
      [undefined, 0],
    ])
  },
)

test('with get rights alone a read works, by polling', async () => {
  const { namespace, manager, chore, proxy } = await setUp([rule(['configmaps'], ['get'])], { pollIntervalMs: 100 })
  const seen: unknown[] = []
  manager.controller(
    Job,
    async (_, ctx) => void seen.push((await ctx.get(ConfigMap, { namespace, name: 'a' }))?.data?.v),
  )
  await chore('one')
  await manager.start()
  await eventually(() => seen.length === 1)
  await world.put(namespace, 'a', { v: '1' })
  await eventually(() => seen.length === 2)
  const polls = () => proxy.requests.filter(({ verb, resource }) => verb === 'get' && resource === 'configmaps').length
  await eventually(() => polls() > 6)
  expect(seen).toEqual([undefined, '1'])
})

test('an apply needs no right to read', async () => {
  const { namespace, manager, chore } = await setUp([rule(['configmaps'], ['create', 'patch'])])
  manager.controller(Job, async (_, ctx) => {
    await ctx.apply(ConfigMap, { metadata: { namespace, name: 'out' } })
  })
  await chore('one')
  await manager.start()
  await eventually(async () => expect(await world.admin.get(ConfigMap, { namespace, name: 'out' })).toBeDefined())
})

test('past a few dozen names one metadata watch stands in for them, and each name still follows its object', async () => {
  const { namespace, manager, chore, proxy, account } = await setUp()
  const names = Array.from({ length: 60 }, (_, at) => `n${at}`)
  await Promise.all(names.flatMap((name) => [chore(name, name), world.put(namespace, name, { v: '0' })]))
  const seen = new Map<string, string | undefined>()
  let runs = 0
  manager.controller(
    Job,
    async ({ spec: { target: name } }, ctx) => {
      runs++
      seen.set(name, (await ctx.get(ConfigMap, { namespace, name }))?.data?.v)
      await ctx.apply(ConfigMap, { metadata: { namespace, name: `${name}-copy` }, data: { run: `${runs}` } })
    },
    { concurrency: 4 },
  )
  await manager.start()
  await eventually(() => expect([seen.size, proxy.openWatches, manager.stats().watches]).toEqual([60, 2, 2]))
  await settled(() => proxy.requests.length)
  expect(runs).toBe(60)

  proxy.requests.length = 0
  await world.put(namespace, 'unheld', { v: 'x' })
  await world.put(namespace, 'n0', { v: '1' })
  await world.admin.delete(ConfigMap, { namespace, name: 'n59' })
  await eventually(() => expect([seen.get('n0'), seen.get('n59')]).toEqual(['1', undefined]))
  await settled(() => proxy.requests.length)
  expect(runs).toBe(62)
  expect(proxy.requests.map(({ verb }) => verb).sort()).toEqual(['list', 'patch', 'patch'])
  expect(await world.refusalsOf(account.username)).toEqual([])

  await Promise.all(names.map((name) => world.admin.delete(Job, { namespace, name })))
  await eventually(() => expect(proxy.openWatches).toBe(1))
})

test('a read of a kind or namespace that is not there yet runs again when it is', async () => {
  const { namespace, chore } = await setUp()
  const other = await world.cluster.createNamespace()
  const Late = defineResource({ group: 'example.com', version: 'v1', kind: 'Latecomer', spec: z.object({}) })
  const manager = world.manager({ namespaces: [namespace] })
  let seen: unknown[] = []
  manager.controller(Job, async (_, ctx) => {
    const attempt = (kind: Kind<any>, where: string) =>
      ctx.list(kind, { namespace: where }).catch((error: Error) => error.constructor)
    seen = [await attempt(Late, namespace), await attempt(ConfigMap, other)]
  })
  await chore('one')
  await manager.start()
  await eventually(() => expect(seen).toEqual([UnknownKindError, NamespaceNotWatchedError]))
  manager.cache.addNamespace(other)
  await eventually(() => expect(seen).toEqual([UnknownKindError, []]))
  await world.cluster.install(Late)
  await eventually(() => expect(seen).toEqual([[], []]))
  manager.cache.removeNamespace(other)
  await eventually(() => expect(seen).toEqual([[], NamespaceNotWatchedError]))
})

test('a task runs per kept key with holds of its own, outlives a failed keeper, and ends with its last keeper', async () => {
  const { namespace, manager, chore } = await setUp()
  const seen: string[] = []
  const part = manager.task('part', async ({ name }: { name: string }, ctx) => {
    seen.push(`${name}=${(await ctx.get(ConfigMap, { namespace, name }))?.data?.v}`)
  })
  let keeperRuns = 0
  manager.controller(Job, ({ spec }, ctx) => {
    keeperRuns++
    if (spec.target === 'throw') throw new Error('broken')
    for (const name of spec.target.split(',')) ctx.keep(part, name, { name })
  })
  await chore('one', 'a,b')
  await manager.start()
  await eventually(() => expect(seen).toEqual(['a=undefined', 'b=undefined']))
  await world.put(namespace, 'b', { v: '1' })
  await eventually(() => expect(seen.slice(2)).toEqual(['b=1']))
  expect(keeperRuns).toBe(1)

  await chore('one', 'throw')
  await eventually(() => keeperRuns > 2)
  expect(part.reads().map(({ name }) => name)).toEqual(['a', 'b'])
  await chore('one', 'b,c')
  await eventually(() => expect(part.reads().map(({ name }) => name)).toEqual(['b', 'c']))
  expect(seen.slice(3)).toEqual(['c=undefined'])
  await world.admin.delete(Job, { namespace, name: 'one' })
  await eventually(() => expect([part.reads(), manager.stats().watches]).toEqual([[], 1]))
})

test('a read of an informer that has yet to hear of its new kind runs again when the informer starts', async () => {
  const clock = createManualClock()
  const { namespace, chore } = await setUp()
  const Later = defineResource({ group: 'example.com', version: 'v1', kind: 'Straggler', spec: z.object({}) })
  const manager = world.manager({ namespaces: [namespace], clock })
  const informer = manager.cache.informer(Later)
  let seen: unknown
  manager.controller(Job, async (_, ctx) => void (seen = await ctx.list(informer).catch((error: Error) => error.name)))
  await manager.start()
  await world.cluster.install(Later)
  await world.admin.resource(Later)
  await chore('one')
  await eventually(() => seen === 'UnknownKindError')
  await clock.advance(5000)
  await eventually(() => expect(seen).toEqual([]))
})
