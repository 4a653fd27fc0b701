import { defineResource } from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition, Secret } from 'kube-deputy/kinds'
import { createManualClock, eventually, settled, until } from 'kube-deputy/testing'
import { expect, test } from 'vitest'
import { z } from 'zod'
import { fetchText, pause, rule, useCluster } from '../support/cluster.js'

const world = useCluster()
const kindNamed = (kind) => defineResource({ group: 'example.com', version: 'v1', kind, spec: z.object({}) })
const probes = { host: '127.0.0.1', port: 0 }
const readiness = async (manager) => (await fetchText(manager.stats().probesPort, '/readyz')).status

test('a stopped controller leaves no key, watch, timer, metric or name behind', async () => {
  const namespace = await world.cluster.createNamespace()
  await world.cluster.createAccount({ namespace, name: 'tenant', rules: [rule(['secrets'])] })
  const { client, proxy } = await world.proxied()
  const clock = createManualClock()
  const manager = world.manager({ client, clock, namespaces: [namespace] })
  await manager.start()
  await world.put(namespace, 'a')
  const ended = []
  const part = manager.task('part', (_, ctx) => void ctx.state(() => ({ [Symbol.dispose]: () => ended.push('part') })))
  let runs = 0
  const reconcile = async (_, ctx) => {
    runs++
    ctx.state(() => ({ [Symbol.dispose]: () => ended.push('key') }))
    ctx.keep(part, 'a', 1)
    await ctx.get(Secret, { namespace, name: 'login' })
    await ctx.as('tenant').list(Secret, { namespace })
    return { requeueAfterMs: 1000 }
  }

  for (const round of [1, 2]) {
    const controller = manager.controller(ConfigMap, reconcile, { name: 'guest', resyncMs: 5000 })
    await settled(manager)
    expect(await manager.registry.metrics()).toContain('controller="guest"')
    await controller.stop()
    await clock.advance(10_000)
    expect([runs, new Set(ended.splice(0)), controller.trigger()]).toEqual([round, new Set(['key', 'part']), false])
    expect(await manager.registry.metrics()).not.toContain('guest')
    expect(() => manager.inspect(ConfigMap, { namespace, name: 'a' })).toThrow('no controller')
    await eventually(() => expect([manager.stats().watches, proxy.openWatches]).toEqual([0, 0]))
    expect(manager.stats().accounts).toBe(0)
  }
})

test("an informer stays while another controller has it, or if it is the program's own", async () => {
  const namespace = await world.cluster.createNamespace()
  const manager = world.manager({ namespaces: [namespace] })
  const seen = []
  const add = (name, kind = ConfigMap) => manager.controller(kind, () => void seen.push(name), { name })
  const [first, second] = [add('first'), add('second')]
  const secrets = add('secrets', Secret)
  const own = manager.cache.informer(Secret)
  await manager.start()
  await Promise.all([first.stop(), secrets.stop()])
  await world.put(namespace, 'a')
  await world.admin.create(Secret, { metadata: { namespace, name: 'a' } })
  await settled(manager)
  expect([seen, own.peekAll().length, manager.stats().watches]).toEqual([['second'], 1, 2])
  await second.stop()
  expect(manager.stats().watches).toBe(1)
})

test('a run may finish, and is aborted if it does not; the name is taken until then', async () => {
  const namespace = await world.cluster.createNamespace()
  const clock = createManualClock()
  const manager = world.manager({ namespaces: [namespace], clock })
  let signal
  const hang = (_, ctx) => new Promise((resolve) => (signal = ctx.signal).addEventListener('abort', resolve))
  const controller = manager.controller(ConfigMap, hang)
  await manager.start()
  await world.put(namespace, 'a')
  await until(() => signal)
  const stopped = controller.stop()
  await clock.advance(24_000)
  expect(signal.aborted).toBe(false)
  expect(() => manager.controller(ConfigMap, hang)).toThrow('two controllers')
  await clock.advance(1000)
  await stopped
  expect([signal.reason.message, manager.stats().watches]).toEqual(['the controller is stopping', 0])
})

test('the children of a stopped controller are not pruned by another', async () => {
  const namespace = await world.cluster.createNamespace()
  const manager = world.manager({ namespaces: [namespace] })
  const add = (name) =>
    manager.controller(
      ConfigMap,
      async (owner, ctx) => {
        await ctx.apply(Secret, { metadata: { namespace, name } }, { owner })
        await ctx.prune(Secret)
      },
      { name },
    )
  const [leaving, staying] = [add('leaving'), add('staying')]
  await manager.start()
  await world.put(namespace, 'a')
  await settled(manager)
  await leaving.stop()
  staying.trigger()
  await settled(manager)
  expect(await world.admin.list(Secret, { namespace })).toHaveLength(2)
  expect(manager.lines.filter(({ level }) => level !== 'info')).toEqual([])
})

test('an optional controller waits for its CRD, survives its removal, and never fails /readyz', async () => {
  const Guest = kindNamed('Guest')
  const namespace = await world.cluster.createNamespace()
  const manager = world.manager({ probes })
  const seen = []
  manager.controller(Guest, ({ metadata }) => void seen.push(metadata.name), { optional: true })
  await manager.start()
  for (const name of ['first', 'second']) {
    expect(await readiness(manager)).toBe(200)
    expect(await manager.registry.metrics()).not.toContain('deputy_informer_failing{')
    await world.cluster.install(Guest)
    await world.admin.create(Guest, { metadata: { namespace, name }, spec: {} })
    await eventually(() => expect(seen.at(-1)).toBe(name))
    await world.admin.delete(CustomResourceDefinition, Guest.crd.metadata)
    await eventually(() => expect(manager.inspect(Guest, { namespace, name }).reason).toMatch(/cannot be read/))
  }
  expect(await readiness(manager)).toBe(200)

  const required = manager.controller(Guest, () => {}, { name: 'required' })
  expect(await readiness(manager)).toBe(503)
  await required.stop()
  expect(await readiness(manager)).toBe(200)
})

test('a list that hangs makes it unready only for a required controller whose kind is not converted here', async () => {
  const { client, proxy } = await world.proxied()
  proxy.hold({ match: { resource: 'secrets' } })
  const start = (options, converts?) => {
    const manager = world.manager({ client, probes })
    manager.add({ start() {}, stop() {}, converts })
    manager.controller(Secret, () => {}, options)
    void manager.start()
    return manager
  }
  const [required, ...others] = [start({}), start({ optional: true }), start({}, ({ kind }) => kind === 'Secret')]
  for (const manager of others) await eventually(async () => expect(await readiness(manager)).toBe(200))
  await pause(50)
  expect(await readiness(required)).toBe(503)
})
