import { expect, test } from 'vitest'
import { createManualClock } from '../../testing/manual-clock.js'
import { Rechecks } from './rechecks.js'

function setUp() {
  const clock = createManualClock()
  const times: number[] = []
  return { clock, times, rechecks: new Rechecks(clock, () => times.push(clock.monotonic())) }
}

test('one change is checked at once, and twice more for a trailing authorizer', async () => {
  const { clock, times, rechecks } = setUp()
  rechecks.request('a')
  await clock.advance(60_000)
  expect([times, clock.pending]).toEqual([[25, 375, 2875], 0])
})

test('a thousand changes in a second cause six rechecks, the last of them after the last change', async () => {
  const { clock, times, rechecks } = setUp()
  for (let at = 0; at < 1000; at++) await clock.advance(1).then(() => rechecks.request('a'))
  await clock.advance(60_000)
  expect(times).toEqual([26, 376, 726, 1076, 1426, 3926])
})
