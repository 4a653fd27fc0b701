import { expect, test } from 'vitest'
import { nextSyncInMs, syncPeriodMs } from './timing.js'

test('the sync period is at least 30 s', () => {
  expect([undefined, '1s', '-5m', '1h30m'].map((text) => syncPeriodMs(text))).toEqual([
    30_000, 30_000, 30_000, 5_400_000,
  ])
  expect(() => syncPeriodMs('daily')).toThrow('spec.syncPeriod')
})

test("the operator's default applies without a period, and the minimum always", () => {
  const periods = [undefined, '1m', '3m'].map((text) => syncPeriodMs(text, { defaultMs: 300_000, minimumMs: 120_000 }))
  expect(periods).toEqual([300_000, 120_000, 180_000])
})

test('a success waits for the period and up to 5 s more', () => {
  expect([0, 1].map((random) => nextSyncInMs(60_000, 0, random))).toEqual([60_000, 65_000])
})

test('failures wait twice as long each time, up to the period', () => {
  expect([1, 2, 5, 6, 5000].map((n) => nextSyncInMs(60_000, n, 1))).toEqual([2000, 4000, 32_000, 60_000, 60_000])
})
