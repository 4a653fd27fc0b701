import { defineResource } from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition, Deployment } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { z } from 'zod'
import { rule, settled, useCluster } from '../../support/cluster.js'
import { RULES, Site, group, setUp, workload } from './support.js'

const world = useCluster()
const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string(),
  message: z.string(),
  lastTransitionTime: z.string(),
  observedGeneration: z.int().optional(),
})
const parentRef = z.object({ name: z.string(), kind: z.string().default('Gateway') })
const Route = defineResource({
  group,
  version: 'v1',
  kind: 'Route',
  spec: z.object({ accepted: z.array(z.string()) }),
  status: z.object({ parents: z.array(z.object({ parentRef, conditions: z.array(condition).optional() })) }),
})
const ALL_RULES = [...RULES, rule(['routes', 'routes/status', 'volumes'], ['*'], group)]
const Volume = { apiVersion: `${group}/v1`, kind: 'Volume' }
const validated = (rule: string, message: string) => ({ 'x-kubernetes-validations': [{ rule, message }] })
const port = { port: { type: 'integer' }, protocol: { type: 'string', default: 'TCP' } }
const volumeSpec = {
  type: 'object',
  ...validated('has(self.pool) == has(oldSelf.pool)', 'pick a pool once'),
  properties: {
    pool: { type: 'string' },
    zone: { type: 'string', maxLength: 9, ...validated('self == oldSelf', 'volumes do not travel') },
    size: { type: 'integer', ...validated('self >= oldSelf', 'volumes only grow') },
    bare: { type: 'object' },
    values: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
    ports: {
      type: 'array',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['port', 'protocol'],
      items: { type: 'object', required: ['port'], properties: port },
    },
  },
}

beforeAll(async () => {
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec: volumeSpec } } }
  await world.admin.create(CustomResourceDefinition, {
    metadata: { name: `volumes.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Volume', plural: 'volumes' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  })
  await world.cluster.install(Site, Route)
  await eventually(() =>
    world.admin
      .request({ path: `/openapi/v3/apis/${group}/v1` })
      .then((document) => JSON.stringify(document).includes('do not travel')),
  )
})

const statusOf = async (key) => (await world.admin.get(Site, key))?.status
const reported = async (key) => (await readyOf(key)) ?? false
const errorOf = ({ lines }) => lines.find(({ level }) => level === 'error') ?? false
const readyOf = async (key) => (await statusOf(key))?.conditions?.find(({ type }) => type === 'Ready')

describe("a run's own write", () => {
  test.each(['manager', 'account'])('as the %s runs it again if the run had read what it changed', async (writer) => {
    const tokens = rule(['serviceaccounts', 'serviceaccounts/token'], ['get', 'list', 'watch', 'create'])
    const { key, namespace, site, manager: managerOf } = await setUp(world, [...RULES, tokens])
    const manager = managerOf()
    let runs = 0
    manager.controller(Site, async (owner, ctx) => {
      runs++
      const children = await ctx.list(ConfigMap, { namespace, labels: { child: 'yes' } })
      await ctx.patchStatus({ count: children.length })
      const metadata = { ...key(`child-${children.length}`), labels: { child: 'yes' } }
      const actor = writer === 'manager' ? ctx : ctx.as('controller')
      if (children.length < owner.spec.size) await actor.create(ConfigMap, { metadata })
    })
    await site('a', { size: 3 })
    await manager.start()
    await eventually(async () => expect((await statusOf(key('a')))?.count).toBe(3))
    expect(await settled(() => runs)).toBe(4)
  })

  test('does not run it again for a read that ignores it, though a stranger does', async () => {
    const { key, site, manager: managerOf } = await setUp(world)
    const manager = managerOf()
    let runs = 0
    manager.controller(Site, async (_, ctx) => {
      const draft = { metadata: key('stamp'), data: { run: `${++runs}` } }
      const existing = await ctx.get(ConfigMap, key('stamp'), { ignoreOwnWrites: true })
      await (existing ? ctx.patch(ConfigMap, key('stamp'), draft) : ctx.create(ConfigMap, draft))
    })
    await site('a')
    await manager.start()
    await eventually(async () => (await world.admin.get(ConfigMap, key('stamp'))) !== undefined)
    expect(await settled(() => runs)).toBe(1)
    await world.admin.patch(ConfigMap, key('stamp'), { data: { run: 'edited' } })
    await eventually(() => runs > 1)
    expect(await settled(() => runs)).toBe(2)
  })

  test('runs it again if it raises the generation, so that the conditions catch up', async () => {
    const { key, site, manager: managerOf } = await setUp(world)
    const manager = managerOf()
    const reconcile = async ({ metadata, spec }, ctx) => {
      if (!spec.size) await ctx.patch(Site, metadata, { spec: { size: 1 } })
    }
    manager.controller(Site, reconcile, { reportErrors: 'Ready' })
    await site('a')
    await manager.start()
    await eventually(async () =>
      expect(await readyOf(key('a'))).toMatchObject({ status: 'True', observedGeneration: 2 }),
    )
  })

  test('is reported as a hot loop if it never settles', async () => {
    const { key, site, manager: managerOf } = await setUp(world)
    const manager = managerOf()
    manager.controller(Site, async (_, ctx) => {
      const count = Number((await ctx.get(ConfigMap, key('counter')))?.data?.count ?? 0)
      await ctx.apply(ConfigMap, { metadata: key('counter'), data: { count: `${Math.min(count + 1, 40)}` } })
    })
    await site('a')
    await manager.start()
    await eventually(() => expect(manager.lines.filter(({ warning }) => warning === 'hot_loop')).toHaveLength(1))
  })

  test('causes no run if it is its status, an apply or prune, or comes before the read', async () => {
    const { key, namespace, site, manager: managerOf } = await setUp(world)
    const manager = managerOf()
    let runs = 0
    const reconcile = async (owner, ctx) => {
      runs++
      await ctx.list(Site, { namespace })
      for (const page of owner.spec.pages)
        await ctx.apply(ConfigMap, { metadata: key(page), data: { runs: `${runs}` } }, { owner })
      await ctx.ensure(ConfigMap, key('once'), () => ({}))
      await ctx.prune(ConfigMap)
      await ctx.list(ConfigMap, { namespace })
      await ctx.patchStatus({ count: runs })
    }
    manager.controller(Site, reconcile, { owns: [ConfigMap] })
    await site('a', { pages: ['x', 'y'] })
    await manager.start()
    expect(await settled(() => runs)).toBe(1)
    await site('a', { pages: ['x'] })
    await eventually(() => runs > 1)
    expect(await settled(() => runs)).toBe(2)
  })
})

describe('a status write', () => {
  test.each(['patchStatus', 'applyStatus'])(
    "by %s does not erase an entry that was added since the run's read",
    async (verb) => {
      const { key, manager: managerOf, proxy } = await setUp(world, ALL_RULES)
      const manager = managerOf()
      let runs = 0
      const reconcile = async ({ metadata, status }, ctx) => {
        const others = status?.parents.filter(({ parentRef }) => parentRef.name !== 'mine') ?? []
        if (runs++ === 0) {
          proxy.delay(300, { stage: 'events' })
          const parents = [{ parentRef: { name: 'theirs <&>' } }]
          await world.admin.patch(Route, metadata, { status: { parents } }, { subresource: 'status' })
        }
        await ctx[verb]({ parents: [...others, { parentRef: { name: 'mine' } }] }).catch(() => {})
      }
      manager.controller(Route, reconcile, { rerunIf: () => false })
      await world.admin.create(Route, { metadata: key('a'), spec: { accepted: [] } })
      await manager.start()
      const names = async () =>
        (await world.admin.get(Route, key('a')))?.status?.parents.map(({ parentRef }) => parentRef.name)
      await eventually(async () => expect(await names()).toEqual(['theirs <&>', 'mine']))
      expect([runs, manager.lines.filter(({ level }) => level === 'error')]).toEqual([2, []])
    },
  )

  test("is not held up by the run's own writes, or by what its informer drops", async () => {
    const { key, site, manager: managerOf } = await setUp(world)
    await site('a')
    await world.admin.patch(Site, key('a'), { status: { count: 1 } }, { subresource: 'status' })
    const manager = managerOf()
    let runs = 0
    manager.controller(
      manager.cache.informer(Site, { transform: ({ spec }) => ({ spec }) }),
      async ({ metadata }, ctx: any) => {
        runs++
        await Promise.all([2, 3].map((count) => ctx.patchStatus({ count })))
        await ctx.patch(Site, metadata, { status: { id: 'plain' } }, { subresource: 'status' })
        await ctx.patchStatus({ id: 'last' })
      },
    )
    await manager.start()
    await eventually(async () => expect(await statusOf(key('a'))).toEqual({ count: 3, id: 'last' }))
    expect(await settled(() => runs)).toBe(1)
  })

  test('of a field that the CRD lacks is an error, and is not tried again at once', async () => {
    const { key, site, manager: managerOf } = await setUp(world)
    const clock = createManualClock()
    const manager = managerOf({ clock })
    let created = 0
    manager.controller(Site, (_, ctx) => ctx.patchStatus({ externalId: `${++created}` } as never), {
      reportErrors: 'Ready',
    })
    await site('a', { settings: { password: 'hunter2' } })
    await manager.start()
    const ready = await eventually(() => reported(key('a')))
    expect(ready).toMatchObject({
      status: 'False',
      message: expect.stringContaining('unknown field "status.externalId"'),
    })
    expect(ready.message).not.toContain('hunter2')
    await clock.advance(30_000)
    expect(await settled(() => created)).toBe(1)
  })

  test('keeps the transition time of a nested condition until its status changes', async () => {
    const { key, manager: managerOf, writes } = await setUp(world, ALL_RULES)
    const clock = createManualClock()
    const manager = managerOf({ clock })
    let runs = 0
    const controller = manager.controller(Route, async ({ spec }, ctx) => {
      const parents = (spec.accepted.length > 1 ? ['b', 'a'] : ['a', 'b']).map((name) => ({
        parentRef: { name, kind: 'Gateway' },
        conditions: [
          ctx.condition({ type: 'Accepted', status: spec.accepted.includes(name) ? 'True' : 'False', reason: 'R' }),
        ],
      }))
      await ctx.patchStatus({ parents })
      runs++
    })
    const times = async () => {
      const { parents } = (await world.admin.get(Route, key('a')))!.status!
      return Object.fromEntries(
        parents.map(({ parentRef, conditions }) => [parentRef.name, conditions![0].lastTransitionTime]),
      )
    }
    await world.admin.apply(Route, { metadata: key('a'), spec: { accepted: ['a'] } })
    await manager.start()
    await eventually(() => runs === 1)
    const [first, sent] = [await times(), writes().length]
    await clock.advance(5000)
    controller.trigger()
    await eventually(() => runs === 2)
    expect(writes()).toHaveLength(sent)
    await world.admin.apply(Route, { metadata: key('a'), spec: { accepted: ['a', 'b'] } })
    await eventually(() => runs === 3)
    expect(await times()).toEqual({
      a: first.a,
      b: new Date(Date.parse(first.b) + 5000).toISOString().replace('.000', ''),
    })
  })

  test('can change a condition whose message the server spells differently, and remove one', async () => {
    const { key, site, manager: managerOf } = await setUp(world)
    const manager = managerOf()
    manager.controller(Site, ({ spec: { size } }, ctx) => {
      ctx.setCondition({ type: 'A', status: 'True', reason: 'R', message: `<${size}> & é` })
      if (size === 1) ctx.setCondition({ type: 'B', status: 'True', reason: 'R' })
      else ctx.removeCondition('B')
    })
    await manager.start()
    for (const [size, more] of [
      [1, [{ type: 'B' }]],
      [2, []],
    ] as const) {
      await site('a', { size })
      await eventually(async () =>
        expect((await statusOf(key('a')))?.conditions).toMatchObject([{ message: `<${size}> & é` }, ...more]),
      )
    }
  })
})

test('every write refuses a field that the schema lacks, unless it is told otherwise', async () => {
  const { key, client } = await setUp(world, ALL_RULES)
  const typo: any = { metadata: key('a'), spec: { sizee: 1 } }
  await expect(client.create(Site, typo)).rejects.toThrow('unknown field "spec.sizee"')
  const { metadata } = await client.create(Site, typo, { fieldValidation: 'Ignore' })
  await expect(client.update(Site, { ...typo, metadata })).rejects.toThrow('unknown field "spec.sizee"')
  await expect(client.patch(Site, metadata, typo)).rejects.toThrow('unknown field "spec.sizee"')
  await expect(client.apply(Site, typo)).rejects.toThrow('.spec.sizee')
  await expect(client.apply(Volume, { metadata: key('a'), spec: { bare: { typo: 1 } } })).rejects.toThrow(
    'spec.bare.typo',
  )
})

test('Ready is claimed only for work that is done', async () => {
  const { key, site, manager: managerOf } = await setUp(world)
  const manager = managerOf()
  const results = [
    { requeueAfterMs: 1e6 },
    { waitingFor: 'the zone' },
    { ready: true, requeueAt: new Date(Date.now() + 1e6) },
  ] as const
  let finishCleanup: (result: unknown) => void = () => {}
  const controller = manager.controller(Site, ({ spec }) => results[spec.size!], {
    reportErrors: 'Ready',
    finalizer: { name: 'example.com/zone', cleanup: () => new Promise<any>((resolve) => (finishCleanup = resolve)) },
  })
  const becomes = (expected: object) => eventually(async () => expect(await readyOf(key('a'))).toMatchObject(expected))
  await manager.start()
  await site('a', { size: 0 })
  await becomes({ status: 'False', reason: 'Waiting' })
  await site('a', { size: 1 })
  await becomes({ status: 'False', reason: 'Waiting', message: 'waiting for the zone' })
  await site('a', { size: 2 })
  await becomes({ status: 'True' })
  await world.admin.delete(Site, key('a'))
  await becomes({ status: 'False', reason: 'Deleting' })
  await eventually(
    () => (
      finishCleanup({ waitingFor: 'its records' }),
      readyOf(key('a')).then((ready) => ready?.message === 'waiting for its records')
    ),
  )
  controller.trigger()
  await eventually(async () => (finishCleanup(undefined), !(await world.admin.get(Site, key('a')))))
})

test.each([
  ['a failed fetch', () => fetch('http://127.0.0.1:1'), /^fetch failed: bad port$/],
  ['causes', () => Promise.reject(new Error('a', { cause: new AggregateError([new Error('b'), 'c']) })), /^a: b: c$/],
  [
    'an object',
    () => Promise.reject({ status: 429, message: 'slow', headers: { token: 's3cret' } }),
    /^slow, status 429$/,
  ],
])('the condition and the log keep %s', async (_, fail, expected) => {
  const { key, site, manager: managerOf } = await setUp(world)
  const manager = managerOf({ clock: createManualClock() })
  manager.controller(Site, fail as never, { reportErrors: 'Ready' })
  await site('a')
  await manager.start()
  expect((await eventually(() => reported(key('a')))).message).toMatch(expected)
  expect((await eventually(() => errorOf(manager))).error).toMatch(expected)
})

test("the log of a server's refusal has the stack of the program's call", async () => {
  const { key, site, manager: managerOf } = await setUp(world)
  const manager = managerOf({ clock: createManualClock() })
  manager.controller(Site, async function myReconcile(_, ctx) {
    await ctx.patch(ConfigMap, key('absent'), {})
  })
  await site('a')
  await manager.start()
  expect((await eventually(() => errorOf(manager))).stack).toContain('myReconcile')
})

describe('an apply', () => {
  test('takes null for absent in the keys and items of lists, and keeps it where it is a value', async () => {
    const { key, client } = await setUp(world, ALL_RULES)
    const ports = [{ port: 80, protocol: null }, null]
    const draft = workload(key('a'), {
      env: [null, { name: 'A', value: null }],
      ports: [{ containerPort: 80, protocol: null }],
    })
    for (let sync = 0; sync < 3; sync++) {
      const volume = await client.apply(Volume, { metadata: key('a'), spec: { ports, values: { gone: null } } })
      expect(volume.spec).toEqual({ ports: [{ port: 80, protocol: 'TCP' }], values: { gone: null } })
      expect(volume.metadata.generation).toBe(1)
      const { metadata, spec } = await client.apply(Deployment, draft)
      expect(spec?.template.spec?.containers).toMatchObject([{ env: [{ name: 'A' }], ports: [{ containerPort: 80 }] }])
      expect(metadata.generation).toBe(1)
    }
  })

  test('recreates for a rule of equality whatever its message, and for no other rule', async () => {
    const { key, client } = await setUp(world, ALL_RULES)
    const apply = async (spec: object) =>
      (await client.apply(Volume, { metadata: key('a'), spec }, { recreate: 'if-immutable' })).metadata.uid
    const uids = [await apply({ zone: 'a', size: 2 })]
    await expect(apply({ zone: 'a', size: 1 })).rejects.toThrow('volumes only grow')
    uids.push(await apply({ zone: 'b', size: 2 }), await apply({ zone: 'b', size: 2, pool: 'p' }))
    expect(new Set(uids).size).toBe(3)
  })
})
