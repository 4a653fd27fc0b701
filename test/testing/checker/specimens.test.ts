import { ConfigMap, PersistentVolumeClaim, Secret } from 'kube-deputy/kinds'
import { checkController, settled } from 'kube-deputy/testing'
import { beforeAll, describe, expect, test } from 'vitest'
import { collectGarbage } from '../../../src/testing/checker/run/objects.js'
import { useCluster } from '../../support/cluster.js'
import { Cloud, Database, SPECIMENS } from './controllers.js'
import { ALL, expectNoFailure, timeout } from './support.js'

const world = useCluster()
beforeAll(() => world.cluster.install(Database))

describe.each(SPECIMENS)('$bug', { timeout }, (specimen) => {
  /** What there is after each step of an ordinary test. */
  async function ordinaryOutcome(fixed: boolean) {
    const cloud = new Cloud()
    const { setUp, steps } = specimen.build(fixed, cloud)
    const namespace = await world.cluster.createNamespace()
    const manager = world.manager({ namespaces: [namespace] })
    setUp(manager, namespace, undefined as never)
    await manager.start()
    const read = async () =>
      (
        await Promise.all(
          [Database, ConfigMap, Secret, PersistentVolumeClaim].map((kind) =>
            world.admin.list<any>(kind, { namespace }),
          ),
        )
      ).flat()
    const outcome = []
    for (const step of steps) {
      await step(world.admin, namespace)
      do await settled(manager)
      while (await collectGarbage(world.admin, await read()))
      const objects = (await read()).map(({ kind, data, status }) => [
        kind,
        kind === 'ConfigMap' && data,
        status?.size,
        status?.phase,
      ])
      outcome.push({ objects, sizes: [...cloud.of(namespace).values()].map(({ size }) => size) })
    }
    await manager.stop()
    expect(manager.lines.filter(({ level }) => level === 'error')).toEqual([])
    return outcome
  }

  const check = (fixed: boolean) =>
    checkController({
      cluster: world.cluster,
      ...specimen.build(fixed, new Cloud()),
      replay: ALL ? undefined : specimen.schedule,
    })

  test('an ordinary test cannot tell it from its twin', async () => {
    const outcome = await ordinaryOutcome(true)
    expect(outcome[0].objects).not.toEqual([])
    expect(await ordinaryOutcome(false)).toEqual(outcome)
  })

  test('the checker flags it', async () => {
    expect((await check(false)).failures.map(({ fault }) => fault)).toContainEqual(
      expect.stringMatching(specimen.fault),
    )
  })

  test('the checker passes its twin', async () => expectNoFailure(await check(true)))
})
