import { randomUUID } from 'node:crypto'
import { ConfigError } from 'kube-deputy'
import { ConfigMap, Event, Namespace, Secret } from 'kube-deputy/kinds'
import { type CheckOptions, checkController, until } from 'kube-deputy/testing'
import { afterEach, beforeAll, describe, expect, test } from 'vitest'
import { useCluster } from '../../support/cluster.js'
import { Cloud, Database, SPECIMENS, create, edit, remove } from './controllers.js'
import { bounded, expectNoFailure, timeout } from './support.js'

const world = useCluster()
beforeAll(() => world.cluster.install(Database))

afterEach(async () => {
  const lists = [Namespace, Database, ConfigMap, Secret, Event].map((kind) => world.admin.list<any>(kind))
  const left = (await Promise.all(lists)).flat().map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)
  expect(left.filter((name) => name.includes('check-'))).toEqual([])
})

const check = (reconcile, options: Partial<CheckOptions> = {}, controllerOptions = {}) =>
  checkController({
    cluster: world.cluster,
    setUp: (manager) => manager.controller(Database, reconcile, controllerOptions),
    steps: [create()],
    ...options,
  })
const keyOf = ({ metadata: { namespace, name } }) => ({ namespace, name })
const copySize = (db, ctx) =>
  ctx.apply(ConfigMap, { metadata: keyOf(db), data: { size: `${db.spec.size}` } }, { owner: db }).then(() => {})

describe('checkController', { timeout }, () => {
  test('a failure says what happened, can be replayed, and leaves no timer or socket', async () => {
    const resources = () => process.getActiveResourcesInfo().filter((type) => /Timeout|Server/.test(type)).length
    const before = resources()
    const { failures } = await checkController({
      cluster: world.cluster,
      ...SPECIMENS[0].build(false, new Cloud()),
      steps: [create()],
    })
    expect(resources()).toBeLessThanOrEqual(before)
    const failure = failures.find(({ fault }) => fault.startsWith('crash'))!
    expect(failure).toMatchObject({ writes: ['patch ConfigMap a'], difference: 'after step 1, Secret a is missing' })
    expect(failure.message.split('\n')).toEqual([
      'crash before write 2 (patch Secret a): after step 1, Secret a is missing',
      '  Writes before the fault:',
      '    step 1: patch ConfigMap a',
      '  Writes after it: none',
      "  To run only this schedule, pass replay: 'crash-before patch Secret 1.1'",
    ])
    expect(await failure.replay()).toMatchObject({ schedules: 1, failures: [{ message: failure.message }] })
  })

  test('a crash is abrupt: no catch block tidies up, and the new manager remembers nothing', async () => {
    const cloud = new Cloud()
    const reconcile = async ({ metadata, status }, ctx) => {
      if (status?.id) return
      const id = cloud.create(metadata.namespace, metadata.name)
      await ctx.patchStatus({ id }).catch(() => cloud.remove(id))
    }
    const { failures } = await check(reconcile, {
      snapshot: cloud.of,
      replay: 'crash-before patch Database/status 1.1',
    })
    expect(failures).toMatchObject([{ difference: expect.stringMatching(/the snapshot \/i-\w+ is extra/) }])
  })

  test('times, random values, generated names, events and long polls raise no false alarm', async () => {
    const polls = new Map<string, number>()
    const reconcile = async (db, ctx) => {
      const { namespace, uid } = db.metadata
      ctx.event({ reason: 'Seen', message: randomUUID() })
      await ctx.ensure(Secret, keyOf(db), () => ({ stringData: { key: randomUUID(), at: `${Date.now()}` } }), {
        owner: db,
      })
      if ((await ctx.list(ConfigMap, { namespace, live: true })).length === 0)
        await ctx.create(ConfigMap, {
          metadata: { namespace, generateName: 'c-' },
          data: { uid, at: new Date().toISOString() },
        })
      polls.set(uid, (polls.get(uid) ?? 0) + 1)
      if (polls.get(uid)! > 4) await ctx.patchStatus({ phase: 'Ready' })
      return { requeueAfterMs: 60_000 }
    }
    const report = await check(reconcile, { steps: [create(), edit({ size: 2 })], ...bounded(6) })
    expectNoFailure(report)
    expect(report.varying).toEqual(['Secret a /data/key', 'ConfigMap *'])
  })

  test("a difference quotes no Secret's data, and `transform` can leave a field out", async () => {
    const tries = new Map<string, number>()
    const reconcile = async (db, ctx) => {
      const count = tries.set(db.metadata.uid, (tries.get(db.metadata.uid) ?? 0) + 1).get(db.metadata.uid)
      await ctx.ensure(Secret, keyOf(db), () => ({ stringData: { key: `hunter${count}` } }))
    }
    const replay = 'crash-before create Secret 1.1'
    const { failures } = await check(reconcile, { replay })
    expect(failures[0].difference).toBe('after step 1, Secret a /data/key is (hidden), and without faults (hidden)')
    expectNoFailure(await check(reconcile, { replay, transform: (object) => ({ ...object, data: undefined }) }))
  })

  test('a step that relies on the controller is left out of the schedules that hold it up', async () => {
    const awaitChild = async (client, namespace) => {
      await until(() => client.get(ConfigMap, { namespace, name: 'a' }))
      await edit({ size: 2 })(client, namespace)
    }
    const editChild = (client, namespace) => client.patch(ConfigMap, { namespace, name: 'a' }, { data: { size: '9' } })
    const reasons = []
    for (const step of [awaitChild, editChild, () => {}]) {
      const report = await check(copySize, { steps: [create(), step], replay: 'unseen 1-2' })
      expect(report).toMatchObject({ schedules: 0, failures: [] })
      reasons.push(report.leftOut[0].reason)
    }
    expect(reasons).toEqual([
      'step 2 waits for the controller',
      'step 2 relies on the controller: configmaps "a" not found',
      'step 2 writes nothing through its client, so it may rely on the controller',
    ])
  })

  test.each([
    ['Background', 0],
    ['Foreground', 0],
    ['Orphan', 1],
  ])('it plays the garbage collector for a %s deletion', async (propagationPolicy, children) => {
    const steps = [
      create(),
      (client, namespace) => client.delete(Database, { namespace, name: 'a' }, { propagationPolicy }),
      async (client, namespace) => {
        expect(await client.list(Database, { namespace })).toEqual([])
        const left = await client.list(ConfigMap, { namespace })
        expect(left.map(({ metadata }) => metadata.ownerReferences)).toEqual(Array(children).fill(undefined))
      },
    ]
    const reconcile = (db, ctx) => (db.metadata.deletionTimestamp ? undefined : copySize(db, ctx))
    expectNoFailure(await check(reconcile, { steps, replay: 'late-watch Database 2-2' }))
  })

  test('a limit or a signal ends it early, and it says what it left out', async () => {
    const steps = [create(), remove]
    const limited = await check(copySize, { steps, maxSchedules: 2 })
    expect(limited.schedules).toBe(2)
    expect(new Set(limited.leftOut.map(({ reason }) => reason))).toEqual(new Set(['past maxSchedules']))
    const aborting = new AbortController()
    const onProgress = ({ done, total }) => aborting.abort(`${done} of ${total}`)
    const aborted = await check(copySize, { steps, signal: aborting.signal, onProgress })
    const total = 2 + limited.leftOut.length
    expect([aborted.schedules, aborted.leftOut.length, aborting.signal.reason]).toEqual([1, total - 1, `1 of ${total}`])
  })

  test.each([
    ['is in a loop', (db, ctx) => ctx.patchStatus({ id: randomUUID() }).then(() => ({ requeueAfterMs: 0 }))],
    ['keeps failing: no quota', () => Promise.reject(new Error('no quota'))],
    [
      'keep changing the outcome',
      (db, ctx) => ctx.patchStatus({ size: (db.status?.size ?? 0) + 1 }).then(() => ({ requeueAfterMs: 1000 })),
    ],
    ['is running', (db, ctx) => new Promise((resolve) => ctx.signal.addEventListener('abort', resolve))],
  ])('a controller that never settles without faults is an error: %s', async (cause, reconcile) => {
    const settleTimeoutMs = cause === 'is running' ? 1000 : undefined
    await expect(check(reconcile, { settleTimeoutMs })).rejects.toThrow(
      new RegExp(`^the controller never settles, even without faults: .*${cause}`),
    )
  })

  test('mistakes in the test itself are named', async () => {
    await expect(check(copySize, { steps: [] })).rejects.toThrow(ConfigError)
    await expect(check(copySize, { steps: [edit({})] })).rejects.toThrow(/^step 1 failed: .*not found/)
    await expect(check(copySize, { setUp: () => JSON.parse('{') })).rejects.toThrow(SyntaxError)
    await expect(check(copySize, { replay: 'down 7-7' })).rejects.toThrow('there is no schedule "down 7-7"')
  })
})
