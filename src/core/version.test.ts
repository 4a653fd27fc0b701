import { expect, test } from 'vitest'
import { isAtMost } from './version.js'

test.each([
  ['9', '10', true],
  ['10', '9', false],
  ['99999999999999999998', '99999999999999999999', true],
  ['99999999999999999999', '99999999999999999998', false],
  ['abc', 'abc', true],
  ['abc', 'abd', false],
  ['1', '', false],
])('%j is at most %j: %s', (version, other, expected) => {
  expect(isAtMost(version, other)).toBe(expected)
})
