import type { CheckReport } from 'kube-deputy/testing'
import { expect } from 'vitest'

/** `npm run test:checker` runs every schedule, and `npm test` a bounded set. */
export const ALL = process.env.CHECK_ALL === '1'
export const timeout = ALL ? 3_600_000 : 300_000
export const bounded = (maxSchedules: number) => ({ maxSchedules: ALL ? Infinity : maxSchedules })

export function expectNoFailure({ schedules, failures }: CheckReport) {
  expect(failures.map(({ message }) => message).join('\n\n')).toBe('')
  expect(schedules).toBeGreaterThan(0)
}
