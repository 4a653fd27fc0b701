import { expect, test } from 'vitest'
import { parseDuration } from './duration.js'

test.each(Object.entries({ '0': 0, '100ms': 100, '1m30s': 90_000, '1.5h': 5_400_000, '-.5s': -500, '1000µs': 1 }))(
  '%s is %d ms',
  (text, ms) => {
    expect(parseDuration(text)).toBe(ms)
  },
)

test.each(['', '5', '1d', '1s ', 's', '1m30'])('%j is refused', (text) => {
  expect(() => parseDuration(text)).toThrow('write it like 100ms')
})
