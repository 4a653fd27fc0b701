import { type Kind, TerminalError, defineResource } from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { z } from 'zod'
import { settled, useCluster } from '../../support/cluster.js'
import { RULES, Site, group, setUp } from './support.js'

const world = useCluster()
beforeAll(() => world.cluster.install(Site))
const statusOf = async (key: { namespace: string; name: string }) => (await world.admin.get(Site, key))?.status
const theirs = { type: 'Theirs', status: 'True', reason: 'R', message: '', lastTransitionTime: '2020-01-01T00:00:00Z' }

describe('the status', () => {
  test('applyStatus can empty a map, and shortens a long message', async () => {
    const { key, context } = await setUp(world)
    const { ctx } = await context()
    await ctx.applyStatus({ failing: { db: 'down' } })
    await ctx.applyStatus({ failing: {} })
    expect(await statusOf(key('owner'))).toEqual({ failing: {} })
    await ctx.applyStatus({
      conditions: [ctx.condition({ type: 'A', status: 'False', reason: 'R', message: 'é'.repeat(45_000) })],
    })
    expect((await statusOf(key('owner')))?.conditions?.[0]?.message).toBe(`${'é'.repeat(16_382)}...`)
  })

  test('patchStatus replaces the fields that it names, and never writes to a new object of the same name', async () => {
    const { key, site, context, proxy, writes } = await setUp(world)
    const { ctx } = await context()
    proxy.hold({ stage: 'events' })
    await world.admin.patch(Site, key('owner'), { status: { count: 1 } }, { subresource: 'status' })
    await ctx.patchStatus({ id: 'x', failing: { a: '1' } })
    await ctx.patchStatus({ failing: { b: '1' } })
    expect(await statusOf(key('owner'))).toEqual({ id: 'x', count: 1, failing: { b: '1' } })
    await ctx.patchStatus({ failing: null, id: undefined })
    const sent = writes().length
    await ctx.patchStatus({ failing: null, id: 'x' })
    expect([await statusOf(key('owner')), writes().length]).toEqual([{ id: 'x', count: 1 }, sent])
    await expect(ctx.patchStatus({ id: 5 as never })).rejects.toMatchObject({ code: 422 })

    await world.admin.delete(Site, key('owner'))
    await site('owner')
    await expect(ctx.patchStatus({ id: 'y' })).rejects.toThrow('has been deleted')
    expect(await statusOf(key('owner'))).toBeUndefined()
  })

  test("setCondition writes once, even if the run throws, and keeps others' conditions", async () => {
    const { key, site, manager: managerOf, proxy, writes } = await setUp(world)
    await site('a')
    const manager = managerOf()
    manager.controller(
      Site,
      async (_, ctx) => {
        ctx.setCondition({ type: 'A', status: 'False', reason: 'Early' })
        ctx.setCondition({ type: 'B', status: 'True', reason: 'Done' })
        ctx.setCondition({ type: 'A', status: 'True', reason: 'Late' })
        proxy.hold({ stage: 'events' })
        await world.admin.patch(Site, key('a'), { status: { conditions: [theirs] } }, { subresource: 'status' })
        throw new TerminalError('no')
      },
      { rerunIf: () => false },
    )
    await manager.start()
    await eventually(async () =>
      expect((await statusOf(key('a')))?.conditions).toMatchObject([
        theirs,
        { type: 'A', reason: 'Late', observedGeneration: 1 },
        { type: 'B' },
      ]),
    )
    await settled(() => proxy.requests.length)
    expect(writes().filter(({ code }) => code === 200)).toHaveLength(1)
  })

  test('reportErrors tells of failures, refusals and time-outs, and erases nothing', async () => {
    const { key, site, manager: managerOf, events } = await setUp(world)
    const manager = managerOf()
    manager.controller(
      Site,
      async ({ spec: { pages: [step] = [] } }, ctx) => {
        if (step === 'throw') throw new Error('the cloud is down')
        if (step === 'refuse')
          await ctx
            .as('controller')
            .get(ConfigMap, key('x'))
            .catch(() => {})
        if (step === 'hang') await new Promise((resolve) => ctx.signal.addEventListener('abort', resolve))
        if (step === 'own') ctx.setCondition({ type: 'Ready', status: 'Unknown', reason: 'Starting' })
        if (!step) await ctx.patchStatus({ id: 'external' })
      },
      { reportErrors: 'Ready', timeoutMs: 3000, backoff: { initialMs: 60_000, maxMs: 60_000 } },
    )
    await manager.start()
    for (const [step, status, reason, message] of [
      [undefined, 'True', 'Reconciled', ''],
      ['throw', 'False', 'Failed', 'the cloud is down'],
      ['refuse', 'False', 'Refused', expect.stringContaining('forbidden')],
      ['hang', 'False', 'TimedOut', expect.stringContaining('3000 ms')],
      ['own', 'Unknown', 'Starting', ''],
    ]) {
      await site('a', { pages: step ? [step] : [] })
      const wanted = { id: 'external', conditions: [{ type: 'Ready', status, reason, message }] }
      await eventually(async () => expect(await statusOf(key('a'))).toMatchObject(wanted))
      if (status === 'False') expect(await events(reason)).toMatchObject([{ type: 'Warning', message }])
    }
  })
})

describe('an object can always be deleted', () => {
  const name = 'example.com/clean'
  const stricter = (spec: z.ZodType, status: z.ZodType) =>
    defineResource({ group, version: 'v1', kind: 'Site', spec, status }) as Kind<any>
  const finalized = (key: any) =>
    eventually(async () => expect((await world.admin.get(Site, key))?.metadata.finalizers).toEqual([name]))
  const deleted = async (key: any) => {
    await world.admin.delete(Site, key)
    await eventually(async () => expect(await world.admin.get(Site, key)).toBeUndefined())
  }

  test('if it no longer fits its schema; a status never gates a run', async () => {
    const { key, site, manager: managerOf, events } = await setUp(world)
    await site('old')
    await world.admin.patch(Site, key('old'), { metadata: { finalizers: [name] } })
    await site('fits', { size: 1 })
    await world.admin.patch(Site, key('fits'), { status: { count: 1 } }, { subresource: 'status' })
    const calls: unknown[] = []
    const manager = managerOf()
    const kind = stricter(z.object({ size: z.int() }), z.object({ added: z.string() }))
    manager.controller(kind, ({ metadata, status }) => void calls.push([metadata.name, status]), {
      finalizer: { name, cleanup: ({ spec }) => (calls.push(['cleanup', spec]), { requeueAfterMs: undefined }) },
    })
    await manager.start()
    expect(await events('Invalid')).toMatchObject([{ type: 'Warning', involvedObject: { name: 'old' } }])
    await deleted(key('old'))
    expect(calls).toEqual([
      ['fits', { count: 1 }],
      ['cleanup', {}],
    ])
  })

  test("if it has left the selector, even across a restart, but not by another deployment's cleanup", async () => {
    const { key, site, manager: managerOf } = await setUp(world)
    const label = (object: string, shard: string | null) =>
      world.admin.patch(Site, key(object), { metadata: { labels: { shard } } })
    const cleaned: string[] = []
    const start = async (shard: string) => {
      const manager = managerOf({ name: shard })
      const cleanup = ({ metadata, spec }: Site) => void cleaned.push(`${shard} cleans ${metadata.name}${spec.size}`)
      manager.controller(manager.cache.informer(Site, { labels: { shard } }), () => {}, {
        finalizer: { name, cleanup },
      })
      await manager.start()
      return manager
    }
    const [first] = [await start('one'), await start('two')]
    for (const object of ['a', 'b']) {
      await site(object, { size: 1 }).then(() => label(object, 'one'))
      await finalized(key(object))
      await label(object, null)
    }
    await deleted(key('a'))
    await first!.stop()
    await world.admin.delete(Site, key('b'))
    await settled(() => cleaned.length)
    await start('one')
    await deleted(key('b'))
    expect(cleaned).toEqual(['one cleans a1', 'one cleans b1'])
  })

  test('a wait that is not a number is an error, not a busy loop', async () => {
    const { site, manager: managerOf } = await setUp(world)
    await site('a')
    let runs = 0
    const manager = managerOf({ clock: createManualClock() })
    manager.controller(Site, () => (runs++, { requeueAfterMs: NaN }))
    await manager.start()
    await eventually(() =>
      expect(manager.lines.find(({ level }) => level === 'error')?.error).toContain('requeueAfterMs: NaN'),
    )
    expect(await settled(() => runs)).toBe(1)
  })
})

describe('a fight', () => {
  test.each(['another program', 'another controller', 'deletion', 'the status'])(
    'is slowed and named once: %s',
    async (rival) => {
      const clock = createManualClock()
      const { key, site, manager: managerOf, events, proxy } = await setUp(world)
      await site('a')
      let runs = 0
      const manager = managerOf({ clock })
      const writing = (v: string) => async (_: unknown, ctx: any) => {
        if (v === 'ours') runs++
        if (rival === 'the status') await ctx.applyStatus({ id: v })
        else if (rival !== 'deletion' || v === 'ours')
          await ctx.apply(ConfigMap, { metadata: key('prize'), data: { v } })
        else if (await ctx.get(ConfigMap, key('prize'))) await world.admin.delete(ConfigMap, key('prize'))
      }
      manager.controller(Site, writing('ours'))
      const other = rival === 'another controller' ? manager : managerOf({ client: world.admin, name: 'rival' })
      // The rival has no brake of its own, unless it is in the same manager.
      if (other === manager) manager.controller(Site, writing('theirs'), { name: 'second', fieldManager: 'rival' })
      else {
        const [kind, name] = rival === 'the status' ? [Site as Kind<any>, 'a'] : [ConfigMap, 'prize']
        other.cache.informer(kind).on(async ({ type, object }: any) => {
          if (type === 'delete' || (object.data?.v ?? object.status?.id) !== 'ours') return
          if (rival === 'deletion') return world.admin.delete(kind, key(name))
          const [patch, subresource] =
            kind === ConfigMap ? [{ data: { v: 'theirs' } }] : [{ status: { id: 'theirs' } }, 'status']
          return world.admin.patch(kind, key(name), patch, { fieldManager: 'rival', subresource })
        })
      }
      await manager.start()
      const message = (await events('WriteConflict'))[0]?.message
      const before = await settled(() => runs, 500)
      expect(before).toBeLessThan(10)
      expect(message).toMatch(
        {
          deletion: /keeps deleting ConfigMap .*\/prize/,
          'the status': /"rival" keeps overwriting \/status\/id of Site .*\/a/,
          'another controller': /"(rival|test)" keeps overwriting \/data\/v of ConfigMap .*\/prize/,
        }[rival] ?? /"rival" keeps overwriting \/data\/v of ConfigMap .*\/prize/,
      )
      await clock.advance(1000)
      await settled(() => proxy.requests.length, 500)
      expect(runs - before).toBeOneOf(other === manager ? [0, 1, 2] : [1])
      const warnings = manager.lines.filter(({ level }) => level === 'warn').map(({ controller }) => controller)
      expect(warnings).toEqual([...new Set(warnings)])
      expect(warnings).not.toEqual([])

      const again = runs
      await site('a', { size: 1 })
      await eventually(() => runs > again)
    },
  )

  test('inputs that merely change often are not slowed', async () => {
    const { namespace, key, site, manager: managerOf } = await setUp(world)
    const manager = managerOf({ clock: createManualClock() })
    manager.controller(Site, async ({ spec }, ctx) => {
      const shared = await ctx.get(ConfigMap, key('shared'))
      await ctx.apply(ConfigMap, { metadata: key('shared'), data: { out: `${shared?.data?.in} ${spec.size}` } })
      await ctx.applyStatus({ count: spec.size })
    })
    await manager.start()
    for (let size = 0; size < 15; size++) {
      await Promise.all([site('a', { size }), world.put(namespace, 'shared', { in: `${size % 2}` })])
      const out = async () => (await world.admin.get(ConfigMap, key('shared')))?.data?.out
      await eventually(async () => expect(await out()).toBe(`${size % 2} ${size}`), { intervalMs: 5 })
    }
    expect(manager.lines.filter(({ level }) => level === 'warn')).toEqual([])
  })
})

test.each([
  ['Namespaced', 'Cluster'],
  ['Cluster', 'Namespaced'],
] as const)('a controller follows a CRD that was %s and comes back as %s', async (...scopes) => {
  const { namespace, manager: managerOf } = await setUp(world, RULES)
  const kindOf = (scope: any) =>
    defineResource({ group, version: 'v1', kind: `From${scopes[0]}`, scope, spec: z.object({}), conditions: true })
  const { client } = await world.proxied()
  const manager = managerOf({ client })
  manager.controller(kindOf(scopes[0]), () => {}, { reportErrors: 'Ready' })
  await manager.start()
  for (const scope of scopes) {
    const kind = kindOf(scope)
    const key = { namespace: scope === 'Cluster' ? undefined : namespace, name: scope.toLowerCase() }
    const { client: fresh } = await world.proxied()
    await fresh.apply(CustomResourceDefinition, kind.crd)
    await eventually(() => fresh.apply(kind, { metadata: key, spec: {} }))
    await eventually(
      async () => expect((await fresh.get(kind, key))?.status?.conditions).toMatchObject([{ status: 'True' }]),
      { timeoutMs: 60_000 },
    )
    await fresh.delete(CustomResourceDefinition, kind.crd.metadata)
    await eventually(async () => !(await fresh.get(CustomResourceDefinition, kind.crd.metadata)))
  }
})
