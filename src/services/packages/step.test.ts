import { setImmediate } from 'node:timers/promises'
import { createManualClock } from 'kube-deputy/testing'
import { expect, test } from 'vitest'
import { stepContext } from '../../../test/packages/sources.js'
import { abortable, deferred } from '../../core/signals.js'
import { retryMsAfter, SyncBudget } from './budget.js'
import { withSandbox } from './sandbox.js'
import { roomFor, withinBudget } from './step.js'

const MIB = 2 ** 20

function setUp() {
  const clock = createManualClock()
  const context = stepContext({ budget: new SyncBudget(clock, 1024 * MIB) })
  const running: string[] = []
  const start = (name: string, bytes: number) => {
    const { promise, resolve: finish } = deferred()
    const outcome = withinBudget(context, async (own) => {
      await roomFor(own, 'unpackedBytes', bytes)
      running.push(name)
      await abortable(promise, own.signal)
    }).catch((error: Error) => error)
    return { finish, outcome }
  }
  return { clock, context, running, start }
}

test('large syncs take turns, and small ones pass them', async () => {
  const { running, start } = setUp()
  const first = start('first', 100 * MIB)
  start('second', 100 * MIB)
  start('small', MIB)
  expect(retryMsAfter(await start('third', 100 * MIB).outcome)).toBeDefined()
  await setImmediate()
  expect(running.toSorted()).toEqual(['first', 'small'])
  first.finish()
  await setImmediate()
  expect(running.at(-1)).toBe('second')
})

test('one that finds no turn is put off, and only then does a slow one lose its own', async () => {
  const { clock, running, start } = setUp()
  const slow = start('slow', 100 * MIB)
  await setImmediate()
  await clock.advance(60_000)
  const refused = start('refused', 100 * MIB)
  await setImmediate()
  await clock.advance(3000)
  expect(retryMsAfter(await refused.outcome)).toBeGreaterThanOrEqual(5000)
  await clock.advance(57_000)
  expect(await slow.outcome).toHaveProperty('message', 'this large sync held up others for more than 60 s')
  start('next', 100 * MIB)
  await setImmediate()
  expect(running).toEqual(['slow', 'next'])
})

test('a program that grows large is suspended until its turn', async () => {
  const { promise: asked, resolve: ask } = deferred()
  const { promise: turn, resolve: allow } = deferred()
  const context = stepContext({ enterLane: () => (ask(), turn) })
  const output = withSandbox(context, (sandbox) => sandbox.run('head', ['-c', String(30 * MIB), '/dev/zero']))
  expect(await Promise.race([output, asked])).toBeUndefined()
  allow()
  expect((await output).stdout).toHaveLength(30 * MIB)
})

test('what is kept of the output is bounded for a namespace and for all, and a small App always fits', () => {
  const { budget } = setUp().context
  const keep = (namespace: string, uid: string, mebibytes: number) =>
    budget!.keep({ namespace, uid, name: uid, resourceVersion: '1' }, mebibytes * MIB)
  keep('a', 'a1', 100)
  keep('a', 'a1', 128)
  expect(() => keep('a', 'a2', 1)).toThrow('this namespace would take more than the limit of 128 MiB')
  keep('b', 'b1', 128)
  keep('c', 'c1', 1)
  expect(() => keep('c', 'c2', 50)).toThrow('all Apps would take more than the limit of 256 MiB')
  budget!.release('a1')
  keep('c', 'c2', 50)
})
