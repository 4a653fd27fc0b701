import { ConfigMap, Job } from 'kube-deputy/kinds'
import { checkController, createManualClock, settled } from 'kube-deputy/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { pause, useCluster } from '../support/cluster.js'
import { Cron, addCron } from './cron-job.js'

const HOUR = 3_600_000
const world = useCluster()
beforeAll(() => world.cluster.install(Cron))

describe('on a manual clock', () => {
  async function start(add) {
    const namespace = await world.cluster.createNamespace()
    // Just past a whole minute, and ahead of the server.
    const clock = createManualClock({ now: Math.ceil(Date.now() / 60_000 + 1) * 60_000 + 1000 })
    const manager = world.manager({ namespaces: [namespace], clock })
    add(manager, clock)
    await manager.start()
    return { namespace, clock, manager }
  }

  test('an hour gives one Job for each minute, and no run times out', async () => {
    const { namespace, clock, manager } = await start(addCron)
    const key = { namespace, name: 'tick' }
    const minutes = async () =>
      (await world.admin.list(Job, { namespace })).map(({ metadata }) => Number(metadata.name.slice('tick-'.length)))
    await world.admin.create(Cron, { metadata: key, spec: {} })
    await settled(manager)
    const first = Math.floor(clock.now() / 60_000)

    await clock.advance(HOUR)
    expect(await minutes()).toEqual(Array.from({ length: 61 }, (_, at) => first + at))
    expect(manager.lines.filter(({ level }) => level !== 'info')).toEqual([])

    await world.admin.patch(Cron, key, { spec: { concurrencyPolicy: 'Forbid', historyLimit: 2 } })
    await settled(manager)
    await clock.advance(HOUR)
    expect(await minutes()).toEqual([first + 59, first + 60])
  })

  test('a run that calls an outside system is awaited, and one that hangs still times out', async () => {
    const runs = []
    const { namespace, clock, manager } = await start((manager) =>
      manager.controller(ConfigMap, async (_, ctx) => {
        if (runs.length === 3) await new Promise((resolve) => ctx.signal.addEventListener('abort', resolve))
        await pause(20)
        runs.push(ctx.signal.reason?.name ?? 'done')
        return runs.length < 4 ? { requeueAfterMs: 60_000 } : undefined
      }),
    )
    await world.put(namespace, 'a')
    await settled(manager)
    await clock.advance(HOUR)
    await settled(manager)
    expect(runs.slice(0, 4)).toEqual(['done', 'done', 'done', 'TimeoutError'])
  })
})

describe('under the checker', () => {
  const check = (options, bugs?) =>
    checkController({
      cluster: world.cluster,
      setUp: (manager) => addCron(manager, bugs),
      horizonMs: 120_000,
      steps: [
        (client, namespace) =>
          client.create(Cron, { metadata: { namespace, name: 'a' }, spec: { historyLimit: bugs ? 100 : 2 } }),
        (client, namespace) => client.patch(Cron, { namespace, name: 'a' }, { spec: { suspend: true } }),
      ],
      onProgress() {},
      ...options,
    })

  test('it passes', async () => {
    const { failures, schedules, leftOut, varying } = await check({ maxSchedules: process.env.CHECK_ALL ? 1000 : 6 })
    expect(failures.map(({ message }) => message)).toEqual([])
    expect(schedules).toBeGreaterThanOrEqual(6)
    expect(leftOut.map(({ reason }) => reason)).toContain(
      'the controller works on a schedule, so the time between steps counts',
    )
    expect(varying.join()).not.toMatch(/name/)
  }, 600_000)

  test('one that can start a Job twice is caught', async () => {
    const { failures } = await check({ replay: 'lost-reply create Job 1.2' }, { randomNames: true })
    expect(failures.map(({ difference }) => difference)).toEqual([expect.stringContaining('Job')])
  }, 240_000)
})
