import { expect, test } from 'vitest'
import { decide, PENDING, settle, untilSyncMs } from './phase.js'

const sync = { inputs: 'a' }
const at = (seconds: number) => ({ now: seconds * 1000, periodMs: 60_000 })
const phases = {
  pending: PENDING,
  deploying: { type: 'deploying', sync, since: 0 },
  deployed: { type: 'deployed', sync, since: 0, random: 1 },
  'failed to deploy': { type: 'failed', sync, since: 0, failures: 3 },
  'failed to render': { type: 'failed', sync: undefined, since: 0, failures: 3 },
} as const

test.each([
  ['pending', 'a', 0, 'unrendered'],
  ['deploying', 'a', 59, 'deploy'],
  ['deploying', 'a', 60, 'due'],
  ['deploying', 'b', 1, 'changed'],
  ['deployed', 'a', 64, 'deploy'],
  ['deployed', 'a', 65, 'due'],
  ['deployed', 'b', 65, 'changed'],
  ['failed to deploy', 'a', 7, 'deploy'],
  ['failed to deploy', 'a', 8, 'due'],
  ['failed to deploy', 'b', 1, 'changed'],
  ['failed to render', 'a', 1, 'unrendered'],
] as const)('%s with inputs %s after %d s: %s', (phase, inputs, seconds, expected) => {
  const decision = decide(phases[phase], inputs, at(seconds))
  expect(decision.action === 'sync' ? decision.reason : decision.action).toBe(expected)
})

const outcomes = {
  waiting: { type: 'waiting', sync },
  succeeded: { type: 'succeeded', sync, random: 0 },
  failed: { type: 'failed', failures: 3 },
} as const

test.each([
  ['pending', 'failed', 5, { type: 'failed', sync: undefined, failures: 4 }, 16],
  ['deploying', 'waiting', 5, 'no news', 55],
  ['deploying', 'succeeded', 5, { type: 'deployed', sync }, 60],
  ['deploying', 'failed', 5, { type: 'failed', sync, failures: 4 }, 16],
  ['deployed', 'waiting', 5, 'no news', 60],
  ['deployed', 'succeeded', 5, 'no news', 60],
  ['deployed', 'failed', 5, { type: 'failed', sync }, 16],
  ['failed to deploy', 'waiting', 5, { type: 'deploying', sync }, 60],
  ['failed to deploy', 'succeeded', 5, { type: 'deployed', sync }, 60],
  ['failed to deploy', 'failed', 5, 'no news', 3],
  ['failed to deploy', 'failed', 8, { type: 'failed', sync, failures: 4 }, 16],
] as const)('%s, then %s after %d s', (phase, outcome, seconds, expected, nextSyncInSeconds) => {
  const next = settle(phases[phase], outcomes[outcome], at(seconds))
  if (expected === 'no news') expect(next).toBe(phases[phase])
  else expect(next).toMatchObject(expected)
  expect(untilSyncMs(next, at(seconds))).toBe(nextSyncInSeconds * 1000)
})
