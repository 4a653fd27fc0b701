import { expect, test } from 'vitest'
import { History, type PastRun } from './history.js'

const run = (startedAt: number): PastRun => ({
  why: { reasons: ['trigger'] },
  startedAt,
  durationMs: 0,
  writes: [],
  outcome: 'success',
})

test('keeps 1,000 runs of the keys that ran last, and a busy key keeps only its 10', () => {
  const history = new History()
  const keys = Array.from({ length: 5000 }, (_, n) => `key ${n}`)
  for (const [n, key] of keys.entries()) {
    history.add(key, run(n))
    history.add('busy', run(n))
    if (n % 700 === 0) history.condenseAll()
  }
  expect(history.of('busy').map(({ startedAt }) => startedAt.getTime())).toEqual(
    Array.from({ length: 10 }, (_, n) => 4999 - n),
  )
  expect(keys.filter((key) => history.of(key).length > 0)).toEqual(keys.slice(-990))
  history.condenseAll()
})
