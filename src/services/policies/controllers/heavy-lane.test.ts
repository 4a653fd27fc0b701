import { expect, test } from 'vitest'
import { createManualClock } from '../../../testing/manual-clock.js'
import { HeavyLane } from './heavy-lane.js'

function setUp(width: number) {
  const clock = createManualClock()
  const lane = new HeavyLane(clock, width)
  const running = new Map<string, (result: string) => void>()
  const run = (name: string, signal = new AbortController().signal) =>
    lane.run(name[0]!, signal, () => new Promise((resolve) => running.set(name, resolve)))
  const started = () => clock.advance(0).then(() => [...running.keys()])
  return { clock, running, run, started }
}

test('a namespace runs one job at a time, and others go ahead of its next', async () => {
  const { running, run, started } = setUp(2)
  const [first] = ['a1', 'a2', 'b1', 'c1'].map((name) => run(name))
  expect(await started()).toEqual(['a1', 'b1'])
  running.get('a1')?.('done')
  expect(await first).toEqual({ result: 'done' })
  expect(await started()).toEqual(['a1', 'b1', 'c1'])
})

test('a job that waits too long, or is aborted, never runs, and one that has started is awaited', async () => {
  const { clock, running, run, started } = setUp(1)
  const aborting = new AbortController()
  const [first, late, aborted] = [run('a1', aborting.signal), run('b1'), run('c1', aborting.signal)]
  await started()
  aborting.abort()
  expect(await aborted).toBeUndefined()
  await clock.advance(20_000)
  expect(await late).toBeUndefined()
  running.get('a1')?.('done')
  expect([await first, await started(), clock.pending]).toEqual([{ result: 'done' }, ['a1'], 0])
})
