import { expect, test } from 'vitest'
import { pulled } from './pulled.js'

test('what was pushed before a failure is read first', async () => {
  const seen: number[] = []
  const values = pulled<number>(undefined, async (push) => {
    void push(1)
    void push(2)
    throw new Error('broken')
  })
  await expect(async () => {
    for await (const value of values) seen.push(value)
  }).rejects.toThrow('broken')
  expect(seen).toEqual([1, 2])
})

test('a producer that waits is never more than one push ahead, and is aborted when the reader leaves', async () => {
  let [pushed, given] = [0, new AbortController().signal]
  const values = pulled<number>(undefined, async (push, signal) => {
    for (given = signal; ;) await push(++pushed)
  })
  for await (const value of values) {
    await new Promise(setImmediate)
    expect(pushed).toBe(value)
    if (value === 5) break
  }
  expect([pushed, given.aborted]).toEqual([5, true])
})
