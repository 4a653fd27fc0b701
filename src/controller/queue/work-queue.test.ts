import { describe, expect, test } from 'vitest'
import { createManualClock } from '../../testing/manual-clock.js'
import { type Turn, WorkQueue, type WorkQueueOptions } from './work-queue.js'

function setUp(options: Partial<WorkQueueOptions<string, string>> = {}) {
  const clock = createManualClock()
  const started: string[] = []
  const running = new Map<string, { end: (restMs?: number) => void; turn: Turn<string> }>()
  const run = (item: string, turn: Turn<string>) =>
    new Promise<number | void>((end) => started.push(item) && running.set(item, { end, turn }))
  const queue = new WorkQueue<string, string>({ concurrency: 1, clock, run, ...options })
  queue.start()
  const tick = (ms = 0) => clock.advance(ms).then(() => clock.advance(0))
  const finish = (item: string, restMs?: number) => (running.get(item)?.end(restMs), tick())
  return { queue, clock, started, running, tick, finish }
}

test('a key waits once, never runs twice at a time, and runs once more if added meanwhile', async () => {
  const { queue, started, tick, finish } = setUp({ concurrency: 2 })
  for (const item of ['a', 'a']) queue.add(item, 'why')
  await tick()
  for (const item of ['a', 'a', 'b', 'c']) queue.add(item, 'why')
  await tick()
  expect(started).toEqual(['a', 'b'])
  for (const item of ['a', 'b', 'a', 'c']) await finish(item)
  expect(started).toEqual(['a', 'b', 'c', 'a'])
})

test('a change lifts a key out of the background, and nothing lowers it', async () => {
  const { queue, started, tick, finish } = setUp()
  for (const item of ['a', 'b', 'c']) queue.add(item, 'why', 'background')
  queue.add('c', 'why')
  queue.add('c', 'why', 'background')
  await tick()
  for (const item of ['c', 'a']) await finish(item)
  expect(started).toEqual(['c', 'a', 'b'])
})

test('the earliest delay wins, and a sooner run cancels it', async () => {
  const { queue, clock, started, tick, finish } = setUp()
  for (const ms of [300, 100, 200]) queue.addAfter('a', 'why', ms)
  await tick(99)
  expect(started).toEqual([])
  await tick(1)
  await finish('a')
  queue.addAfter('a', 'why', 100)
  queue.add('a', 'why')
  await tick()
  expect([started, clock.pending]).toEqual([['a', 'a'], 0])
})

test('a resting key gathers its changes without occupying a worker', async () => {
  const { queue, started, tick, finish } = setUp()
  queue.add('a', 'why')
  await tick()
  await finish('a', 100)
  for (const item of ['a', 'b', 'a']) queue.add(item, 'why')
  await tick()
  await finish('b')
  await tick(99)
  expect(started).toEqual(['a', 'b'])
  await tick(1)
  expect(started).toEqual(['a', 'b', 'a'])
})

test('a run that gives up its worker still blocks its own key', async () => {
  const { queue, started, running, tick } = setUp()
  queue.add('a', 'why')
  await tick()
  for (const item of ['a', 'b']) queue.add(item, 'why')
  running.get('a')?.turn.freeWorker()
  await tick()
  expect(started).toEqual(['a', 'b'])
})

test('groups take turns, and one cannot occupy the last worker', async () => {
  const { queue, started, tick } = setUp({ concurrency: 3, groupOf: (item) => item[0]! })
  for (const item of ['a1', 'a2', 'a3', 'a4']) queue.add(item, 'why')
  await tick()
  queue.add('b1', 'why')
  await tick()
  expect(started).toEqual(['a1', 'a2', 'b1'])
})

test('groups whose runs hang do not win back a worker that another group needs', async () => {
  const { queue, started, tick, finish } = setUp({ concurrency: 4, groupOf: (item) => item[0]! })
  for (const item of ['a1', 'a2', 'a3', 'a4', 'b1', 'b2', 'b3', 'b4']) queue.add(item, 'why')
  await tick()
  for (const item of ['c1', 'c2', 'c3']) queue.add(item, 'why')
  for (const item of ['a1', 'c1', 'c2', 'c3']) await finish(item)
  expect(started).toEqual(['a1', 'b1', 'a2', 'b2', 'c1', 'c2', 'c3', 'a3'])
})

test('a removed key leaves no turn or timer, and a pause waits for runs', async () => {
  const { queue, clock, started, tick, finish } = setUp()
  for (const item of ['a', 'b', 'c']) queue.add(item, 'why')
  queue.addAfter('b', 'why', 100)
  queue.remove('b')
  await tick()
  let paused = false
  void queue.pause().then(() => (paused = true))
  await tick()
  expect(paused).toBe(false)
  await finish('a')
  expect([paused, started, queue.depth, clock.pending]).toEqual([true, ['a'], 1, 0])
})

test('a run is told the first few reasons for which it was added', async () => {
  const { queue, running, tick, finish } = setUp()
  for (const reason of 'aabcdefghij') queue.add('key', reason)
  await tick()
  expect(running.get('key')?.turn.reasons.join('')).toBe('abcdefgh')
  await finish('key')
  queue.addAfter('key', 'later', 10)
  await tick(10)
  expect(running.get('key')?.turn.reasons).toEqual(['later'])
})

describe('namespaces', () => {
  const namespaceOf = (item: string) => item[0]!
  const items = (namespace: string, count: number) => Array.from({ length: count }, (_, index) => namespace + index)

  test('share a worker by the time that their runs take, however many groups each has', async () => {
    const { queue, started, tick, finish } = setUp({ namespaceOf, groupOf: (item) => item })
    for (const item of [...items('a', 40), ...items('b', 100)]) queue.add(item, 'why')
    await tick()
    const usedMs = { a: 0, b: 0 }
    while (started.length < 80) {
      const item = started.at(-1)!
      const ms = item[0] === 'a' ? 1000 : 50
      usedMs[item[0]] += ms
      await tick(ms)
      await finish(item)
    }
    expect(Math.abs(usedMs.a - usedMs.b)).toBeLessThanOrEqual(1000)
  })

  test('a newcomer gets the next worker, or at once the one that `maxPerNamespace` keeps free', async () => {
    const { queue, started, tick, finish } = setUp({ concurrency: 3, maxPerNamespace: 2, namespaceOf })
    for (const item of items('a', 40)) queue.add(item, 'why')
    await tick()
    for (const item of ['b0', 'c0']) queue.add(item, 'why')
    await tick()
    await finish('a0')
    expect(started).toEqual(['a0', 'a1', 'b0', 'c0'])
  })

  test("one's changes go first, but slow ones do not starve another's initial list", async () => {
    const { queue, started, tick, finish } = setUp({ namespaceOf })
    for (const item of items('b', 2)) queue.add(item, 'why', 'background')
    queue.add('a0', 'why')
    await tick(1000)
    await tick(1000)
    queue.add('a0', 'why')
    for (const item of ['a0', 'b0', 'b1']) await finish(item)
    expect(started).toEqual(['a0', 'b0', 'b1', 'a0'])
  })

  test('a group that spans them keeps its limit, and all of it runs in the end', async () => {
    const { queue, started, tick, finish } = setUp({ concurrency: 2, namespaceOf, groupOf: () => 'one' })
    for (const item of ['a0', 'b0', 'c0']) queue.add(item, 'why')
    await tick()
    expect(started).toEqual(['a0'])
    for (const item of ['a0', 'b0']) await finish(item)
    expect(started).toEqual(['a0', 'b0', 'c0'])
  })
})

test.each([
  [1, ['a/1']],
  [2, ['a/1', 'a/2', 'b/1']],
])('with %i workers, parked runs lend them to other namespaces, but never the only one', async (concurrency, all) => {
  const { queue, started, running, tick } = setUp({ concurrency, namespaceOf: (item) => item[0] })
  for (const item of ['a/1', 'a/2', 'a/3']) queue.add(item, 'why')
  await tick()
  queue.add('b/1', 'why')
  for (const { turn } of running.values()) turn.park()
  await tick()
  expect(started).toEqual(all)
})
