import { expect, test } from 'vitest'
import { ApiError, ConnectionError } from '../../core/errors.js'
import { canResume, retryDelayMs } from './retry.js'

const answer = (code: number) => new ApiError({ code, message: '' })

test('the wait doubles from 0.8 s to 30 s, plus up to as much again, but a refusal is retried every poll', () => {
  for (const [failures, base] of [
    [1, 800],
    [3, 3200],
    [2000, 30_000],
  ] as const) {
    const delays = [0, 1].map((random) => retryDelayMs(new ConnectionError(''), failures, 30_000, random))
    expect(delays).toEqual([base, 2 * base])
  }
  expect(retryDelayMs(answer(403), 2000, 30_000, 1)).toBe(30_000)
})

test('only a lost connection or throttling resumes without a list', () => {
  expect([new ConnectionError(''), ...[429, 410, 500, 504].map(answer)].map(canResume)).toEqual([
    true,
    true,
    false,
    false,
    false,
  ])
})
