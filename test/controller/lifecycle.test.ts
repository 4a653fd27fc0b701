import { ConfigMap, Lease } from 'kube-deputy/kinds'
import { createManualClock, eventually, settled } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { fetchText, rule, useCluster } from '../support/cluster.js'
import { RULES, Site, setUp } from './writes/support.js'

const world = useCluster()
beforeAll(() => world.cluster.install(Site))

test('a runnable that is added whileLeading starts and stops with the Lease, and only the leader triggers', async () => {
  const scene = await setUp(world, [...RULES, rule(['leases'], ['get', 'create', 'update'], 'coordination.k8s.io')])
  const [clock, story] = [createManualClock(), [] as string[]]
  const manager = scene.manager({ clock, leaderElection: { namespace: scene.namespace } })
  const controller = manager.controller(Site, () => {})
  manager.add({ start: () => story.push('start'), stop: () => story.push('stop') }, { whileLeading: true })
  await scene.site('a')
  await manager.start()
  await settled(manager)
  expect([story, controller.trigger(scene.key('a')), controller.trigger(scene.key('absent'))]).toEqual([
    ['start'],
    true,
    false,
  ])

  const holdBy = (holderIdentity: string) => world.admin.patch(Lease, scene.key('test'), { spec: { holderIdentity } })
  const comesTo = (length: number) => eventually(() => clock.advance(500).then(() => story.length === length))
  await holdBy('another')
  await comesTo(2)
  expect(controller.trigger(scene.key('a'))).toBe(false)
  expect(manager.inspect(Site, scene.key('a'))).toMatchObject({
    state: 'skipped',
    reason: 'this replica is not the leader',
  })
  await holdBy('')
  await comesTo(3)
  await manager.stop()
  expect(story).toEqual(['start', 'stop', 'start', 'stop'])
})

test('such a runnable that cannot start stops the manager with its error', async () => {
  const manager = world.manager()
  manager.add({ start: () => Promise.reject(new Error('no queue')), stop() {} }, { whileLeading: true })
  await expect(manager.start()).rejects.toThrow('no queue')
})

test('checks join the probes, and one that hangs is called once', async () => {
  const clock = createManualClock()
  const manager = world.manager({ clock, probes: { port: 0, host: '127.0.0.1' } })
  let [ping, calls]: [() => unknown, number] = [() => {}, 0]
  manager.check('cloud', () => (calls++, ping()))
  manager.check('disk', () => false, { probe: 'healthz' })
  expect(() => manager.check('cloud', () => {})).toThrow('two checks of readyz are named "cloud"')
  await manager.start()
  const probe = async (path: string) => Object.values(await fetchText(manager.stats().probesPort, path)).join(' ')
  expect([await probe('/readyz'), await probe('/healthz')]).toEqual(['200 ok', '503 disk: failed'])
  ping = () => Promise.reject(new Error('down'))
  expect(await probe('/readyz')).toBe('503 cloud: down')
  ping = () => new Promise(() => {})
  const probes = Promise.all([probe('/readyz'), probe('/readyz')])
  await eventually(() => clock.pending === 2)
  await clock.advance(5000)
  expect([await probes, calls]).toEqual([Array(2).fill('503 cloud: no answer within 5000 ms'), 3])
})

test("requeueAt is on the manager's clock, also for a cleanup, and must be a date", async () => {
  const scene = await setUp(world)
  const clock = createManualClock({ now: Date.parse('2030-01-01T00:00:00Z') })
  const manager = scene.manager({ clock })
  const noon = new Date('2030-01-01T12:00:00Z')
  manager.controller(Site, ({ spec }) => ({ requeueAt: spec.size ? new Date('never') : noon }), {
    finalizer: { name: 'example.com/a', cleanup: (_, ctx) => (ctx.now() < noon ? { requeueAt: noon } : undefined) },
  })
  await Promise.all([scene.site('a'), scene.site('bad', { size: 1 })])
  await manager.start()
  await settled(manager)
  expect(manager.inspect(Site, scene.key('a'))).toMatchObject({ state: 'waiting', nextRunAt: noon })
  expect(manager.inspect(Site, scene.key('bad')).runs[0]?.error).toContain('not a valid Date')
  await world.admin.delete(Site, scene.key('a'))
  await settled(manager)
  expect(await world.admin.get(Site, scene.key('a'))).toBeDefined()
  await clock.advance(12 * 3_600_000)
  await settled(manager)
  expect(await world.admin.get(Site, scene.key('a'))).toBeUndefined()
})

test.each([1, 30])('settled waits for a late watch of %i names, and says so when it gives up', async (count) => {
  const scene = await setUp(world)
  const manager = scene.manager()
  const seen: unknown[] = []
  manager.controller(Site, async (_, ctx) => {
    const names = Array.from({ length: count }, (_unused, n) => `in-${n}`)
    seen.push((await Promise.all(names.map((name) => ctx.get(ConfigMap, scene.key(name)))))[0]?.data?.v)
  })
  await expect(settled(manager)).rejects.toThrow('needs a manager that has been started')
  await scene.site('a')
  await manager.start()
  await settled(manager)
  const late = scene.proxy.hold({ stage: 'events' })
  await world.put(scene.namespace, 'in-0', { v: 'new' })
  await expect(settled(manager, { timeoutMs: 2000 })).rejects.toThrow('the cache of ConfigMap is behind')
  late.undo()
  await settled(manager)
  expect(seen).toEqual([undefined, 'new'])
})
