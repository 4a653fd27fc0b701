import { expect, test } from 'vitest'
import { History, type PastRun } from './history.js'

const run = (endedAt: number): PastRun => ({
  reasons: ['trigger'],
  causes: undefined,
  endedAt,
  durationMs: 0,
  writes: [],
  outcome: 'success',
  error: undefined,
})

test('keeps up to 1,000 runs of the keys that ran last, and a busy key keeps only its 10', () => {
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
  const remembered = keys.filter((key) => history.of(key).length > 0)
  expect(remembered).toEqual(keys.slice(-remembered.length))
  expect([remembered.length >= 890, remembered.length <= 990]).toEqual([true, true])
  history.condenseAll()
})
