import type { Cause } from 'kube-deputy'
import { ConfigMap, Secret, ServiceAccount } from 'kube-deputy/kinds'
import { createManualClock, eventually, settled } from 'kube-deputy/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { deferred } from '../../../src/core/signals.js'
import { explain, explainRun, runMermaid, runText } from '../../../src/tools/explain/index.js'
import { fetchText, rule, useCluster } from '../../support/cluster.js'
import { RULES, setUp } from '../writes/support.js'
import { Site, running } from './support.js'

const world = useCluster()
beforeAll(() => world.cluster.install(Site))

const beside = ({ metadata }: Site, name: string) => ({ namespace: metadata.namespace, name })

describe('causes', () => {
  test('name what was added, changed and deleted, and the fields without their bookkeeping', async () => {
    const seen: (readonly Cause[])[] = []
    const t = await running(world, async (site, ctx) => {
      seen.push(ctx.causes)
      await ctx.get(ConfigMap, beside(site, 'in'))
    })
    const about = { kind: 'ConfigMap', key: t.key('in') }
    expect(await t.causesAfter(() => {})).toEqual([{ type: 'start' }])
    expect(await t.causesAfter(() => world.put(t.namespace, 'in', { size: '1', same: '' }))).toEqual([
      { type: 'added', ...about },
    ])
    expect(await t.causesAfter(() => world.put(t.namespace, 'in', { size: '2', same: '' }))).toEqual([
      { type: 'changed', ...about, fields: ['/data/size'] },
    ])
    expect(await t.causesAfter(() => world.admin.delete(ConfigMap, t.key('in')))).toEqual([
      { type: 'deleted', ...about },
    ])
    expect(await t.causesAfter(() => t.site('a', { size: 1 }))).toEqual([
      { type: 'changed', kind: 'Site', key: t.key('a'), fields: ['/spec/size'] },
    ])
    expect(await t.causesAfter(() => t.controller.trigger(t.key('a')))).toEqual([{ type: 'trigger' }])
    expect(seen).toEqual(
      t
        .inspect()
        .runs.map(({ causes }) => causes)
        .reverse(),
    )
  })

  test('of merged wake-ups are several, and bounded', async () => {
    const gate = deferred()
    const t = await running(world, async (site, ctx) => {
      await ctx.list(ConfigMap, { namespace: site.metadata.namespace, labels: 'in' })
      await gate.promise
    })
    await eventually(() => t.inspect().runs[0]?.doing?.startsWith('after list') ?? false)
    for (let n = 0; n < 12; n++) await world.put(t.namespace, `in-${n}`, {}, { in: '' })
    await eventually(async () => (await t.manager.cache.list(ConfigMap, { labels: 'in' })).length === 12)
    gate.resolve()
    await settled(t.manager)
    expect(t.inspect().runs[0]?.causes.map(({ key }) => key?.name)).toEqual(
      Array.from({ length: 8 }, (_, n) => `in-${n}`),
    )
  })

  test('tell timers apart', async () => {
    const clock = createManualClock()
    const results = [() => Promise.reject(new Error('once')), () => ({ requeueAfterMs: 1000 })]
    const t = await running(world, () => results.shift()?.(), { resyncMs: 10_000, manager: { clock } })
    for (const [ms, type] of [
      [5, 'retry'],
      [1000, 'requeue'],
      [10_000, 'resync'],
    ] as const)
      expect(await t.causesAfter(() => clock.advance(ms))).toEqual([{ type }])
    expect(t.inspect().runs.map(({ outcome, error }) => [outcome, error])).toEqual([
      ['success', undefined],
      ['success', undefined],
      ['requeue', undefined],
      ['error', 'once'],
    ])
  })

  test('tell of an account and of its rights, and a refusal is explained even if it is caught', async () => {
    const t = await running(world, async (site, ctx) => {
      await ctx
        .as('tenant')
        .get(ConfigMap, beside(site, 'in'))
        .catch(() => {})
    })
    const tenant = t.key('tenant')
    const created = await t.causesAfter(() => world.admin.create(ServiceAccount, { metadata: tenant }))
    expect(created).toEqual([{ type: 'account', kind: 'ServiceAccount', key: tenant }])
    expect(t.inspect().runs[0]).toMatchObject({ outcome: 'refused', error: expect.stringContaining('is forbidden') })
    expect(t.inspect().holds).toContainEqual(expect.objectContaining({ name: 'in', account: tenant, how: 'refused' }))
    const question = { what: 'account', ...tenant, kubeconfig: world.cluster.kubeconfig, flags: [] } as never
    expect((await explain(question)).findings).toContainEqual(
      expect.objectContaining({ status: 'problem', message: expect.stringContaining('may not list configmaps "in"') }),
    )
    const granted = await t.causesAfter(async () => {
      await world.grant(tenant, t.namespace, [rule(['configmaps'])])
      await eventually(() =>
        world.admin.request({
          path: `/api/v1/namespaces/${t.namespace}/configmaps`,
          headers: { 'impersonate-user': `system:serviceaccount:${t.namespace}:tenant` },
        }),
      )
    })
    expect(granted).toEqual([{ type: 'rights', kind: 'ConfigMap', key: t.key('in') }])
  })
})

describe('inspect', () => {
  test('shows what a key holds and wrote, here, on the debug port and to a person', async () => {
    const scene = await setUp(world)
    const { namespace, key } = scene
    const manager = scene.manager({ debug: { port: 0 } })
    const part = manager.task('part', () => {})
    manager.controller(Site, async (site, ctx) => {
      await ctx.list(Secret, { namespace, labels: 'a=b' })
      await ctx.apply(ConfigMap, { metadata: key('out') }, { owner: site })
      await ctx.patchStatus({ id: 'x' })
      ctx.keep(part, 'one', undefined)
      return { requeueAfterMs: 3_600_000 }
    })
    await scene.site('a')
    await manager.start()
    await settled(manager)

    const inspection = manager.inspect(Site, key('a'))
    expect(inspection).toEqual({
      controller: 'site',
      state: 'waiting',
      nextRunAt: expect.any(Date),
      holds: [
        { type: 'applied', kind: 'ConfigMap', ...key('out'), how: 'watched' },
        { type: 'read', kind: 'Secret', namespace, selector: 'a=b', how: 'watched' },
        { type: 'task', task: 'part', name: 'one' },
      ],
      runs: [
        {
          causes: [{ type: 'start' }],
          startedAt: expect.any(Date),
          durationMs: expect.any(Number),
          outcome: 'requeue',
          writes: [
            { verb: 'apply', kind: 'ConfigMap', key: key('out') },
            { verb: 'patch', kind: 'Site', key: key('a'), subresource: 'status' },
          ],
        },
      ],
    })
    expect(manager.inspect(part, 'one').runs[0]?.causes).toEqual([{ type: 'added' }])

    const url = `http://127.0.0.1:${manager.stats().debugPort}`
    const answer = await explainRun({ target: 'sites.example.com/a', namespace, url })
    expect(answer).toMatchObject({ ...JSON.parse(JSON.stringify(inspection)), nextRunAt: expect.any(String) })
    expect(runText(answer)).toMatch(
      /: waiting until \d+-.*applied +ConfigMap \S+\/out +\(watched\).*cause +start.*write +patch Site \S+ status/s,
    )
    expect(runMermaid(answer)).toContain(`  h1["Secret in ${namespace} #40;a#61;b#41;"] -->|"read watched"| key\n`)
    expect((await explainRun({ target: 'task/part/one', url })).state).toBe('idle')
    await expect(explainRun({ target: 'pod/a', url })).rejects.toThrow('no controller reconciles pod')
    await expect(explainRun({ target: 'a', url })).rejects.toThrow('write KIND/NAME')
    expect((await fetchText(manager.stats().debugPort, '/inspect')).status).toBe(400)
  })

  test('tells running from queued', async () => {
    const gate = deferred()
    const t = await running(world, () => gate.promise)
    await t.site('b')
    await eventually(() => expect([t.inspect('a').state, t.inspect('b').state]).toEqual(['running', 'queued']))
    gate.resolve()
    await settled(t.manager)
    expect(t.inspect('b').state).toBe('idle')
  })

  test('says why an object is skipped', async () => {
    const scene = await setUp(world)
    const [refused, other] = [await world.cluster.createNamespace(), await world.cluster.createNamespace()]
    const manager = scene.manager({ namespaces: [scene.namespace, refused] })
    const Strict = {
      ...Site,
      parse: (site: Site) => (site.spec.size ? Site.parse({ ...site, spec: { size: 'x' } } as never) : site),
    }
    manager.controller(Strict, () => {}, { filter: ({ metadata }) => metadata.name !== 'filtered' })
    await Promise.all([scene.site('filtered'), scene.site('invalid', { size: 1 })])
    const reason = (name: string, namespace = scene.namespace) => {
      const { state, reason } = manager.inspect(Site, { namespace, name })
      return `${state}: ${reason}`
    }
    expect(reason('filtered')).toBe('skipped: this replica is not the leader')
    await manager.start()
    await settled(manager)
    expect(reason('filtered')).toBe('skipped: it is filtered out')
    expect(reason('invalid')).toMatch(/^skipped: it is invalid: .*spec\.size/)
    expect(reason('absent')).toMatch(/^skipped: it is not found/)
    expect(reason('a', refused)).toMatch(/^skipped: its namespace is refused: .*forbidden/)
    expect(reason('a', other)).toBe('skipped: its namespace is not watched')
    expect(() => manager.inspect(Secret, scene.key('a'))).toThrow('no controller reconciles Secret')
    expect(manager.stats().debugPort).toBeUndefined()
  })
})

describe('warnings', () => {
  const counted = async (t, type: string) =>
    new RegExp(`deputy_warnings_total{controller="site",type="${type}"} (\\d+)`).exec(
      await t.manager.registry.metrics(),
    )?.[1]

  test('a key that feeds itself is named once for each episode, and settled rejects', async () => {
    let spins = true
    const t = await running(world, () => (spins ? { requeueAfterMs: 0 } : undefined))
    await expect(settled(t.manager)).rejects.toThrow(/site \S+\/a is in a loop.*requeue/)
    expect(t.warnings('hot_loop')).toEqual([
      expect.objectContaining({ controller: 'site', ...t.key('a'), runs: 25, causes: ['requeue'] }),
    ])
    spins = false
    await settled(t.manager)
    spins = true
    await t.site('a', { size: 1 })
    await eventually(async () => expect(await counted(t, 'hot_loop')).toBe('2'))
  })

  test('two controllers that wake each other are a loop, but a chain with a busy input is none', async () => {
    let isCycle = false
    const t = await running(world, async (site, ctx) => {
      const echo = isCycle ? (await ctx.get(Secret, beside(site, 'n')))?.metadata.labels?.n : site.spec.size
      await ctx.apply(ConfigMap, { metadata: beside(site, 'n'), data: { n: `${Number(echo ?? 0) + 1}` } })
    })
    t.manager.controller(ConfigMap, async ({ metadata: { namespace, name }, data }, ctx) => {
      await ctx.apply(Secret, { metadata: { namespace, name, labels: data } })
    })
    for (let size = 1; size <= 40; size++) await t.site('a', { size })
    await settled(t.manager)
    expect(t.warnings('hot_loop')).toEqual([])
    isCycle = true
    t.controller.trigger()
    await eventually(() =>
      expect(t.warnings('hot_loop').flatMap(({ causes }) => causes)).toContain(
        `changed Secret ${t.namespace}/n (/metadata/labels/n)`,
      ),
    )
  })

  test('a run that hangs says what it last did, and in the end fails /healthz', async () => {
    const [clock, gate] = [createManualClock(), deferred()]
    const t = await running(
      world,
      async (site, ctx) => {
        await ctx.get(ConfigMap, beside(site, 'in'))
        await gate.promise
      },
      { timeoutMs: 60_000, manager: { clock, probes: { port: 0, host: '127.0.0.1' } } },
    )
    const doing = `after get ConfigMap ${t.namespace}/in`
    const health = () => fetchText(t.manager.stats().probesPort, '/healthz')
    await eventually(() => t.inspect().runs[0]?.doing === doing)
    await expect(settled(t.manager, { timeoutMs: 100 })).rejects.toThrow(`is running, ${doing}, for: start`)
    await clock.advance(119_000)
    expect([...t.warnings('timeout'), ...t.warnings('ignores_signal')]).toMatchObject([
      { runningMs: 60_000, doing },
      { runningMs: 65_000, doing },
    ])
    expect((await health()).status).toBe(200)
    await clock.advance(1000)
    expect(await health()).toEqual({ status: 503, text: `site ${t.namespace}/a: blocked for 120 s, ${doing}` })
    gate.resolve()
    await eventually(async () => (await health()).status === 200)
    expect(t.inspect().runs[0]?.outcome).toBe('timeout')
  })

  test('a missing right says what follows from it, once', async () => {
    const rules = [
      RULES[0]!,
      rule(['configmaps'], ['create', 'patch']),
      rule(['secrets'], ['list']),
      rule(['services'], ['get']),
    ]
    const t = await running(
      world,
      async (site, ctx) => {
        await ctx.apply(ConfigMap, { metadata: beside(site, 'x') })
        await ctx.get(Secret, beside(site, 'x'))
        await ctx.get({ apiVersion: 'v1', kind: 'Service' }, beside(site, 'x'))
      },
      { rules },
    )
    await eventually(() => t.warnings('missing_right').length === 3)
    await t.causesAfter(() => t.controller.trigger())
    expect(
      t
        .warnings('missing_right')
        .map(({ message }) => message)
        .sort(),
    ).toEqual([
      `the manager may not list and watch ConfigMap ${t.namespace}/x, so its drift is not repaired`,
      `the manager may not list and watch Service ${t.namespace}/x, so it polls every 30 s`,
      `the manager may not watch Secret ${t.namespace}/x, so it polls every 30 s`,
    ])
    expect(t.inspect().holds.map(({ how }) => how)).toEqual(['refused', 'polled', 'polled'])
  })

  test.each([
    [['watch'], /may not watch ConfigMap .*, so it polls/],
    [['get', 'list', 'watch'], /may not list and watch ConfigMap .*, so its drift is not repaired/],
  ])('so does losing %j later, though the key holds nothing new', async (verbs, message) => {
    const t = await running(world, async (site, ctx) => {
      await ctx.apply(ConfigMap, { metadata: beside(site, 'x') })
    })
    await t.causesAfter(() => t.controller.trigger())
    expect(t.warnings('missing_right')).toEqual([])
    t.proxy.fail(403, { match: ({ resource, verb }) => resource === 'configmaps' && verbs.includes(verb) })
    t.proxy.endWatches({ resource: 'configmaps' })
    await eventually(() => expect(t.warnings('missing_right').at(-1)?.message).toMatch(message))
  })

  test.each(['filter', 'rerunIf', 'abortIf', 'a read'])('%s that throws is logged once', async (which) => {
    const fail = () => {
      throw new Error('oops')
    }
    const gate = deferred()
    const t = await running(
      world,
      async (site, ctx) => {
        if (which === 'a read') await ctx.list(Site, { namespace: site.metadata.namespace, rerunIf: fail })
        if (which === 'abortIf') await gate.promise
      },
      { [which]: fail },
    )
    if (which === 'abortIf') await eventually(() => t.inspect().state === 'running')
    else await settled(t.manager)
    for (const size of [1, 2, 3]) await t.site('a', { size })
    await eventually(() => t.manager.cache.informer(Site).peek(t.key('a'))?.spec.size === 3)
    gate.resolve()
    expect(t.warnings('filter_threw')).toMatchObject([{ controller: 'site', ...t.key('a'), err: { message: 'oops' } }])
    expect(await counted(t, 'filter_threw')).toBe('1')
  })
})
