import { expect, test } from 'vitest'
import { sleep } from '../core/clock.js'
import { TimeoutError } from '../core/errors.js'
import { eventually } from '../support/eventually.js'
import { createManualClock } from './manual-clock.js'

test('eventually retries on false and on a throw, and resolves to the result', async () => {
  const steps = [() => false, () => Promise.reject(new Error('not yet')), () => 0]
  expect(await eventually(() => steps.shift()())).toBe(0)
})

test('eventually reports the last failure, and gives up on a check that hangs', async () => {
  const cause = new Error('still red')
  const error = await eventually(() => Promise.reject(cause), { timeoutMs: 20 }).catch((thrown) => thrown)
  expect(error).toBeInstanceOf(TimeoutError)
  expect(error).toMatchObject({ message: 'still failing after 20 ms: still red', cause })
  await expect(eventually(() => new Promise(() => {}), { timeoutMs: 20 })).rejects.toThrow(/never finished/)
})

test('the manual clock fires timers in order, including those set on the way', async () => {
  const clock = createManualClock({ now: 1000 })
  const fired = []
  void (async () => {
    for (;;) fired.push(await sleep(clock, 40).then(() => clock.now()))
  })()
  clock.after(50, () => fired.push('once'))
  clock.after(10, () => fired.push('cancelled'))()
  await clock.advance(100)
  expect([fired, clock.pending, clock.monotonic()]).toEqual([[1040, 'once', 1080], 1, 100])
  clock.setNow(5)
  expect([clock.now(), clock.monotonic()]).toEqual([5, 100])
  await expect(clock.advance(-1)).rejects.toThrow(/zero or more/)
})
