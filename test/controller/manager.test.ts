import { ConfigError, TerminalError, TimeoutError, defineResource } from 'kube-deputy'
import { ConfigMap, Event } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { z } from 'zod'
import { deferred } from '../../src/core/signals.js'
import { fetchText, rule, settled, useCluster } from '../support/cluster.js'

const world = useCluster()
const Widget = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Widget',
  spec: z.object({
    size: z
      .int()
      .refine((size) => size !== 13, 'unlucky')
      .meta({ parseOnly: true }),
  }),
  conditions: true,
})
beforeAll(() => world.cluster.install(Widget))
const loopback = { host: '127.0.0.1', port: 0 }

async function setUp(options = {}) {
  const namespace = await world.cluster.createNamespace()
  const rules = [rule(['widgets', 'widgets/status'], ['*'], 'example.com'), rule(['events', 'configmaps'], ['*'])]
  const { client } = await world.cluster.createAccount({ namespace, name: 'controller', rules })
  const manager = world.manager({ client, namespaces: [namespace], ...options })
  const widget = (name: string, size = 1) =>
    world.admin.apply(Widget, { metadata: { namespace, name }, spec: { size } })
  const read = (name: string) => world.admin.get(Widget, { namespace, name })
  return { namespace, manager, widget, read }
}

test('an invalid object and a throwing reconcile affect that object alone, and show in logs and metrics', async () => {
  const { namespace, manager, widget } = await setUp({ metrics: loopback, probes: loopback })
  const runs: string[] = []
  manager.controller(Widget, ({ metadata: { name } }) => {
    runs.push(name)
    if (name === 'throws') throw new Error('boom')
    if (name === 'terminal') throw new TerminalError('hopeless')
  })
  await Promise.all([widget('fine'), widget('throws'), widget('terminal'), widget('invalid', 13)])
  await manager.start()
  await eventually(() => runs.filter((name) => name === 'throws').length > 3)
  expect(runs.filter((name) => name !== 'throws').sort()).toEqual(['fine', 'terminal'])
  const line = (name: string) => manager.lines.find((entry) => entry.name === name)
  expect(line('throws')).toMatchObject({ controller: 'widget', kind: 'Widget', namespace, err: { message: 'boom' } })
  expect(line('invalid')?.error).toMatch(/spec\.size.*unlucky/)

  const { text } = await fetchText(manager.stats().metricsPort, '/metrics')
  for (const sample of [
    'controller_runtime_reconcile_total{controller="widget",result="success"} 1',
    'controller_runtime_terminal_reconcile_errors_total{controller="widget"} 2',
    'deputy_invalid_objects_total{controller="widget"} 1',
    'controller_runtime_max_concurrent_reconciles{controller="widget"} 1',
    'controller_runtime_reconcile_time_seconds_count{controller="widget"}',
    'workqueue_depth{name="widget",controller="widget"}',
    'rest_client_requests_total{code="200",method="GET"',
    'deputy_watches 1',
  ]) {
    expect(text).toContain(sample)
  }
  expect(await fetchText(manager.stats().probesPort, '/readyz')).toEqual({ status: 200, text: 'ok' })
  expect((await fetchText(manager.stats().probesPort, '/constructor')).status).toBe(404)
})

test('back-off, requeue-after, resync and the time-out follow the injected clock', async () => {
  const clock = createManualClock()
  const { manager, widget } = await setUp({ clock })
  const times: number[] = []
  let reason: unknown
  manager.controller(
    Widget,
    async (_, ctx) => {
      const run = times.push(clock.monotonic())
      if (run <= 3) throw new Error('not yet')
      if (run === 4) return { requeueAfterMs: 1000 }
      if (run > 5) return
      await new Promise((resolve) => ctx.signal.addEventListener('abort', resolve))
      reason = ctx.signal.reason
    },
    { timeoutMs: 500, resyncMs: 100_000 },
  )
  await widget('one')
  await manager.start()
  for (const [at, ms] of [5, 10, 20, 1000, 500, 5, 110_000].entries()) {
    await eventually(() => times.length === [1, 2, 3, 4, 5, 5, 6][at])
    await settled(() => times.length, 30)
    await clock.advance(ms)
  }
  await eventually(() => times.length === 7)
  expect(times.slice(0, 6)).toEqual([0, 5, 15, 35, 1035, 1540])
  expect(reason).toBeInstanceOf(TimeoutError)
})

test('a real change goes ahead of the initial list', async () => {
  const { manager, widget } = await setUp()
  await Promise.all(['a', 'b', 'c', 'd'].map((name) => widget(name)))
  const order: string[] = []
  const gate = deferred()
  manager.controller(Widget, async ({ metadata }) => {
    order.push(metadata.name)
    await gate.promise
  })
  await manager.start()
  await eventually(() => order.length === 1)
  const { metadata } = await widget('new')
  await eventually(() => manager.cache.informer(Widget).peek(metadata) !== undefined)
  gate.resolve()
  await eventually(() => expect(order).toEqual(['a', 'new', 'b', 'c', 'd']))
})

test('filters, triggers and abortIf', async () => {
  const { namespace, manager, widget } = await setUp()
  const runs: string[] = []
  const controller = manager.controller(
    Widget,
    async ({ metadata, spec }, ctx) => {
      runs.push(metadata.name + spec.size)
      if (spec.size === 2) await new Promise((resolve) => ctx.signal.addEventListener('abort', resolve))
    },
    {
      filter: ({ metadata }) => metadata.name !== 'skipped',
      rerunIf: (previous, current) => previous.metadata.generation !== current.metadata.generation,
      abortIf: (_, current) => current.spec.size === 3,
    },
  )
  await Promise.all([widget('a'), widget('skipped')])
  await manager.start()
  await world.admin.patch(Widget, { namespace, name: 'a' }, { metadata: { labels: { noise: 'yes' } } })
  expect(await settled(() => runs.length)).toBe(1)
  for (const name of ['a', 'skipped', 'absent']) controller.trigger({ namespace, name })
  await eventually(() => runs.length === 2)
  await widget('a', 2)
  await eventually(() => runs.length === 3)
  await widget('a', 3)
  await eventually(() => expect(runs).toEqual(['a1', 'a1', 'a2', 'a3']))
  expect(manager.lines.filter(({ level }) => level === 'error')).toEqual([])
})

test('a filter that throws skips the object, and says so once', async () => {
  const { manager, widget } = await setUp()
  const runs: string[] = []
  const filter = ({ spec }: any) => spec.size > 2 || spec.missing.field
  const controller = manager.controller(Widget, ({ metadata, spec }) => void runs.push(metadata.name + spec.size), {
    filter,
  })
  await widget('a')
  await manager.start()
  controller.trigger()
  for (const size of [2, 3]) await widget('a', size)
  await eventually(() => expect(runs).toEqual(['a3']))
  expect(manager.lines.filter(({ level }) => level === 'warn')).toMatchObject([
    { controller: 'widget', name: 'a', err: expect.any(TypeError), message: expect.stringContaining('filter threw') },
  ])
})

test("a finalizer is added first, waits for its cleanup, and leaves others' alone", async () => {
  const { namespace, manager, widget, read } = await setUp()
  const key = { namespace, name: 'a' }
  await world.put(namespace, 'blocker')
  const calls: string[] = []
  manager.controller(
    Widget,
    async () => void calls.push(`reconcile ${(await read('a'))?.metadata.finalizers?.join()}`),
    {
      finalizer: {
        name: 'example.com/clean',
        async cleanup(_, ctx) {
          calls.push('cleanup')
          if (await ctx.get(ConfigMap, { namespace, name: 'blocker' })) return { requeueAfterMs: 3_600_000 }
        },
      },
    },
  )
  await widget('a')
  await manager.start()
  await eventually(() => expect(calls).toEqual(['reconcile example.com/clean']))
  await world.admin.patch(Widget, key, [{ op: 'add', path: '/metadata/finalizers/-', value: 'example.com/other' }])
  await world.admin.delete(Widget, key)
  await eventually(() => calls.includes('cleanup'))
  expect((await read('a'))?.metadata.finalizers).toHaveLength(2)
  await world.admin.delete(ConfigMap, { namespace, name: 'blocker' })
  await eventually(async () => expect((await read('a'))?.metadata.finalizers).toEqual(['example.com/other']))
})

test('conditions carry the generation and keep their transition time; repeated events raise a count', async () => {
  const clock = createManualClock({ now: Date.parse('2030-01-01T00:00:00Z') })
  const { namespace, manager, widget, read } = await setUp({ clock })
  manager.controller(Widget, async ({ spec }, ctx) => {
    await ctx.applyStatus({
      conditions: [ctx.condition({ type: 'Ready', status: spec.size < 3 ? 'True' : 'False', reason: 'Sized' })],
    })
    ctx.event({ type: 'Warning', reason: 'Seen', message: 'é'.repeat(2000) })
  })
  await manager.start()
  for (const [size, minute] of [
    [1, 0],
    [2, 0],
    [3, 2],
  ] as const) {
    await widget('a', size)
    const wanted = { observedGeneration: size, lastTransitionTime: `2030-01-01T00:0${minute}:00Z` }
    await eventually(async () => expect((await read('a'))?.status?.conditions).toMatchObject([wanted]))
    await clock.advance(60_000)
  }
  const event = {
    count: 3,
    type: 'Warning',
    involvedObject: { kind: 'Widget', name: 'a' },
    message: `${'é'.repeat(510)}...`,
  }
  await eventually(async () => expect(await world.admin.list(Event, { namespace })).toMatchObject([event]))
})

test('a status survives a change that the watch has not shown yet, but is not applied to a namesake', async () => {
  const { client, proxy } = await world.proxied()
  const { namespace, manager, widget, read } = await setUp({ client })
  let first: unknown
  let outcome: unknown
  manager.controller(Widget, async ({ spec }, ctx) => {
    if (spec.size !== 1) return
    proxy.hold({ stage: 'events' })
    await widget('a', 3)
    await ctx.applyStatus({ conditions: [ctx.condition({ type: 'First', status: 'True', reason: 'First' })] })
    first = (await read('a'))?.status
    await world.admin.delete(Widget, { namespace, name: 'a' })
    await widget('a', 2)
    outcome = await ctx
      .applyStatus({ conditions: [ctx.condition({ type: 'Old', status: 'True', reason: 'Old' })] })
      .catch((error) => error)
  })
  await widget('a')
  await manager.start()
  await eventually(() => expect(outcome).toBeInstanceOf(Error))
  expect(first).toMatchObject({ conditions: [{ type: 'First', observedGeneration: 1 }] })
  expect((await read('a'))?.status).toBeUndefined()
})

test('runnables start in order before controllers, and a stop drains runs before it stops them in reverse', async () => {
  const { manager, widget } = await setUp({ probes: loopback })
  const order: string[] = []
  const gate = deferred()
  for (const name of ['a', 'b'])
    manager.add({ start: () => order.push(`start ${name}`), stop: () => order.push(`stop ${name}`) })
  manager.controller(Widget, async (_, ctx) => {
    order.push('run')
    await gate.promise
    await ctx.applyStatus({ conditions: [] })
    order.push('ran')
  })
  await Promise.all([widget('a'), widget('b')])
  await manager.start()
  await eventually(() => order.includes('run'))
  const stopped = manager.stop()
  expect(await fetchText(manager.stats().probesPort, '/readyz')).toEqual({ status: 503, text: 'stopping' })
  gate.resolve()
  await stopped
  expect(order).toEqual(['start a', 'start b', 'run', 'ran', 'stop b', 'stop a'])
})

test('a forbidden namespace and a silent one hold up no other, and are reported', async () => {
  const [open, silent, forbidden] = await Promise.all([1, 2, 3].map(() => world.cluster.createNamespace()))
  const rules = [rule(['configmaps'])]
  const account = await world.cluster.createAccount({
    namespace: open!,
    name: 'narrow',
    rules,
    namespaces: [open!, silent!],
  })
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const silence = proxy.hold({ match: { namespace: silent } })
  const manager = world.manager({
    client,
    namespaces: [open!, silent!, forbidden!],
    syncTimeoutMs: 200,
    probes: loopback,
  })
  const seen = new Set()
  manager.controller(ConfigMap, ({ metadata }) => void seen.add(metadata.namespace))
  for (const namespace of [open, silent, forbidden]) await world.put(namespace!, 'a')
  await manager.start()
  await eventually(() => expect([...seen]).toEqual([open]))
  expect((await fetchText(manager.stats().probesPort, '/readyz')).status).toBe(200)
  await eventually(async () =>
    expect(await manager.registry.metrics()).toContain(
      `deputy_informer_failing{kind="ConfigMap",namespace="${forbidden}"} 1`,
    ),
  )
  silence.undo()
  await eventually(() => expect([...seen]).toEqual([open, silent]))
})

test('a context cannot be used after its run, and bad options are refused by name', async () => {
  const { namespace, manager, widget } = await setUp()
  let kept: any
  manager.controller(Widget, (_, ctx) => void (kept = ctx))
  await widget('a')
  await manager.start()
  await eventually(() => expect(kept.get(ConfigMap, { namespace, name: 'a' })).rejects.toThrow('the run has ended'))
  expect(() => manager.controller(Widget, () => {})).toThrow('two controllers or tasks are named "widget"')
  expect(() => manager.task('zero', () => {}, { concurrency: 0 })).toThrow(ConfigError)
  expect(() => world.manager({ name: 'Bad Name' })).toThrow(ConfigError)
  expect(() => world.manager({ leaderElection: { renewDeadlineMs: 20_000 } })).toThrow(
    'leaseDurationMs > renewDeadlineMs',
  )
})
