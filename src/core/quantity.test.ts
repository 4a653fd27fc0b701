import { expect, test } from 'vitest'
import { parseQuantity } from './quantity.js'

test.each([
  ['500m', 0.5],
  ['0.5', 0.5],
  [2, 2],
  ['1.5Gi', 1.5 * 2 ** 30],
  ['1k', 1000],
  ['3E', 3e18],
  ['12e3', 12_000],
  ['100n', 1e-7],
  ['1K', NaN],
  [undefined, NaN],
])('the quantity %s is %d', (text, value) => {
  expect(parseQuantity(text)).toBe(value)
})
