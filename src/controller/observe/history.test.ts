import { expect, test } from 'vitest'
import { History, KeyHistory, type PastRun } from './history.js'

const run = (startedAt: number): PastRun => ({
  reasons: ['trigger'],
  causes: undefined,
  startedAt,
  durationMs: 0,
  writes: [],
  outcome: 'success',
  error: undefined,
})

test('keeps up to 1,000 runs of the keys that ran last, and a busy key keeps only its 10', () => {
  const history = new History()
  const busy = new KeyHistory('a', 'busy')
  const keys = Array.from({ length: 5000 }, (_, n) => `key ${n}`)
  for (const [n, key] of keys.entries()) {
    history.add(new KeyHistory('a', key), run(n))
    history.add(busy, run(n))
    if (n % 700 === 0) history.condenseAll()
  }
  expect(history.of('a', 'busy').map(({ startedAt }) => startedAt)).toEqual(
    Array.from({ length: 10 }, (_, n) => 4999 - n),
  )
  const remembered = keys.filter((key) => history.of('a', key).length > 0)
  expect(remembered).toEqual(keys.slice(-remembered.length))
  expect(remembered).toHaveLength(990)
  history.condenseAll()
})

test("a key that comes back keeps its earlier runs, and not another controller's", () => {
  const history = new History()
  for (let n = 0; n < 12; n++) history.add(new KeyHistory('a', 'key'), run(n))
  history.add(new KeyHistory('b', 'key'), run(99))
  expect(history.of('a', 'key').map(({ startedAt }) => startedAt)).toEqual([11, 10, 9, 8, 7, 6, 5, 4, 3, 2])
})
