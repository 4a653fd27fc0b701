// What a controller needs to manage an outside system.
import { RetryError, defineResource } from 'kube-deputy'
import { ConfigMap, Event } from 'kube-deputy/kinds'
import { createManualClock, eventually, settled, until } from 'kube-deputy/testing'
import { beforeAll, expect, test } from 'vitest'
import { z } from 'zod'
import { READ, rule, useCluster } from '../support/cluster.js'

const Zone = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Zone',
  spec: z.object({ ttl: z.int().default(1) }),
  conditions: true,
})
const world = useCluster()
beforeAll(() => world.cluster.install(Zone))

async function setUp() {
  const namespace = await world.cluster.createNamespace()
  const rules = [
    rule(['configmaps']),
    rule(['events'], ['create', 'patch']),
    rule(['zones'], [...READ, 'patch'], 'example.com'),
    rule(['zones/status'], ['patch'], 'example.com'),
  ]
  const { client } = await world.cluster.createAccount({ namespace, name: 'operator', rules })
  const clock = createManualClock()
  const manager = world.manager({ client, clock, namespaces: [namespace] })
  const key = { namespace, name: 'a' }
  const conditions = async () =>
    (await world.admin.get(Zone, key))?.status?.conditions?.map(
      ({ type, status, reason }) => `${type} ${status} ${reason}`,
    )
  return { namespace, key, clock, manager, conditions }
}

test('a RetryError is a failure that comes back when it says, or by the back-off if it does not', async () => {
  const { key, clock, manager, conditions } = await setUp()
  const delays = [90_000, 7, Number('soon')]
  const times = []
  const reconcile = () => {
    times.push(clock.monotonic())
    if (delays.length) throw new RetryError('busy', { afterMs: delays.shift() })
  }
  manager.controller(Zone, reconcile, { reportErrors: 'Ready', backoff: { initialMs: 1000, maxMs: 1000 } })
  await manager.start()
  await world.admin.create(Zone, { metadata: key, spec: {} })
  await settled(manager)
  expect(await conditions()).toEqual(['Ready False Failed'])
  await clock.advance(100_000)
  expect(times).toEqual([0, 90_000, 90_007, 91_007])
  expect(await conditions()).toEqual(['Ready True Reconciled'])
})

test('in an outage, the rate limit bounds the runs of all keys together, and each key gets its turn', async () => {
  const { namespace, clock, manager } = await setUp()
  await Promise.all(Array.from({ length: 200 }, (_, at) => world.put(namespace, `c${at}`)))
  const calls = []
  const reconcile = ({ metadata }) => {
    calls.push(metadata.name)
    throw new Error('down')
  }
  manager.controller(ConfigMap, reconcile, { concurrency: 8, rateLimit: { perSecond: 10, burst: 20 } })
  await manager.start()
  await settled(manager)
  expect(calls).toHaveLength(20)
  await clock.advance(5000)
  expect(calls).toHaveLength(70)
  await clock.advance(55_000)
  expect([calls.length, new Set(calls).size]).toEqual([620, 200])
  await manager.stop()
  expect(clock.pending).toBe(0)
})

test('a rate limit that makes no sense is refused', () => {
  const add = (name, rateLimit) => () => world.manager().controller(ConfigMap, () => {}, { name, rateLimit })
  expect(add('a', { perSecond: 0, burst: 1 })).toThrow('rateLimit.perSecond must be above 0')
  expect(add('b', { perSecond: 1 })).toThrow('rateLimit.burst must be a number')
})

test('a paused object is neither reconciled nor cleaned up, and says so', async () => {
  const { key, manager, conditions } = await setUp()
  const calls = []
  manager.controller(Zone, () => void calls.push('reconcile'), {
    reportErrors: 'Ready',
    finalizer: { name: 'example.com/zone', cleanup: () => void calls.push('cleanup') },
    paused: ({ metadata }) => metadata.annotations?.paused === 'true',
    rerunIf: (previous, current) => previous.metadata.generation !== current.metadata.generation,
  })
  const change = async (patch) => {
    await world.admin.patch(Zone, key, patch)
    await settled(manager)
  }
  const pause = (paused) => change({ metadata: { annotations: { paused } } })
  await manager.start()
  await world.admin.create(Zone, { metadata: key, spec: {} })
  await settled(manager)

  await pause('true')
  await change({ spec: { ttl: 2 } })
  expect([calls, await conditions()]).toEqual([['reconcile'], ['Ready Unknown Paused', 'Paused True Paused']])
  expect(manager.inspect(Zone, key)).toMatchObject({ state: 'skipped', reason: 'it is paused' })
  await pause(null)
  expect([calls, await conditions()]).toEqual([['reconcile', 'reconcile'], ['Ready True Reconciled']])

  await pause('true')
  await world.admin.delete(Zone, key)
  await settled(manager)
  expect([calls.length, await conditions()]).toEqual([2, ['Ready Unknown Paused', 'Paused True Paused']])
  await pause(null)
  expect([calls.slice(2), await world.admin.get(Zone, key)]).toEqual([['cleanup'], undefined])
  expect(manager.lines.filter(({ level }) => level !== 'info')).toEqual([])
})

test("one controller's pause does not trouble another of the same kind", async () => {
  const { key, manager, conditions } = await setUp()
  manager.controller(Zone, () => {}, { name: 'stopped', paused: () => true })
  manager.controller(Zone, () => {}, { name: 'running', paused: () => false })
  await manager.start()
  await world.admin.create(Zone, { metadata: key, spec: {} })
  await settled(manager)
  expect(await conditions()).toEqual(['Paused True Paused'])
})

test('a kind without conditions gets an Event, and an option that throws holds the run back', async () => {
  const { namespace, manager } = await setUp()
  const calls = []
  const paused = ({ data }) => JSON.parse(data.paused)
  manager.controller(ConfigMap, ({ metadata }, ctx) => ctx.log.info(`ran ${calls.push(metadata.name)}`), { paused })
  await manager.start()
  for (const [name, value] of Object.entries({ on: 'true', off: 'false', broken: '{' }))
    await world.put(namespace, name, { paused: value })
  const event = await until(async () => (await world.admin.list(Event, { namespace }))[0])
  expect([event.involvedObject.name, event.reason]).toEqual(['on', 'Paused'])
  await eventually(() =>
    expect(manager.inspect(ConfigMap, { namespace, name: 'broken' }).runs[0].outcome).toBe('error'),
  )
  await settled(manager)
  expect(calls).toEqual(['off'])
  expect(manager.lines).toContainEqual(expect.objectContaining({ message: 'ran 1', name: 'off' }))
})
