import { expect, test } from 'vitest'
import { Abort } from '../../core/signals.js'
import { createManualClock } from '../../testing/manual-clock.js'
import { BurstPool } from './burst-pool.js'
import { NotProcessed } from './exchange.js'

function setUp() {
  const clock = createManualClock()
  const refuse = () => Promise.reject(new Error('the server offers only HTTP/2'))
  const pool = new BurstPool('https://127.0.0.1', refuse, { pingAfterMs: 30_000, pingTimeoutMs: 15_000 }, clock)
  const admitted = (count: number) => Array.from({ length: count }, () => pool.admits()).filter(Boolean).length
  return { clock, pool, admitted }
}

test('is used from 32 requests a second, until they slow down', async () => {
  const { clock, admitted } = setUp()
  const counts = []
  for (const count of [31, 31, 40, 10, 10]) {
    counts.push(admitted(count))
    await clock.advance(1000)
  }
  expect(counts).toEqual([0, 0, 9, 10, 0])
})

test('gives back a request for which it cannot connect, and then rests for a minute', async () => {
  const { clock, pool, admitted } = setUp()
  const request = { method: 'POST', path: '/', headers: {}, body: '{}', signal: new Abort() }
  await expect(pool.send(request)).rejects.toThrow(NotProcessed)
  await clock.advance(59_000)
  expect(admitted(40)).toBe(0)
  await clock.advance(1000)
  expect(admitted(40)).toBe(40)
  pool.destroy()
})
