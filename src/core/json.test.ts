import fc from 'fast-check'
import { expect, test } from 'vitest'
import { jsonEqual, shareAndFreeze } from './json.js'

const key = fc.constantFrom('a', 'b', '__proto__', 'constructor', 'length', '0')
const { text } = fc.letrec<{ text: string }>((tie) => ({
  text: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom('null', '0', '""', '"x"', '{}', '[]'),
    fc.array(tie('text'), { maxLength: 2 }).map((items) => `[${items.join()}]`),
    fc
      .array(fc.tuple(key, tie('text')), { maxLength: 3 })
      .map((pairs) => `{${pairs.map(([name, value]) => `"${name}":${value}`).join()}}`),
  ),
}))
const isDeepFrozen = (value: unknown): boolean =>
  typeof value !== 'object' || value === null || (Object.isFrozen(value) && Object.values(value).every(isDeepFrozen))

test('sharing never changes a value, freezes all of it, and reuses an equal one whole', () => {
  const property = fc.property(text, text, (fresh, other) => {
    const like: unknown = shareAndFreeze(JSON.parse(other), undefined)
    const shared: unknown = shareAndFreeze(JSON.parse(fresh), like)
    expect(jsonEqual(shared, JSON.parse(fresh))).toBe(true)
    expect(isDeepFrozen(shared)).toBe(true)
    expect(shareAndFreeze(JSON.parse(other), like)).toBe(like)
  })
  fc.assert(property, { seed: 1, numRuns: 3000 })
})

test('equality ignores the order of keys, and takes other objects by identity', () => {
  expect(jsonEqual({ a: 1, b: [2] }, { b: [2], a: 1 })).toBe(true)
  expect([
    jsonEqual({ a: undefined }, { b: undefined }),
    jsonEqual([], {}),
    jsonEqual(new Set([1]), new Set([2])),
  ]).toEqual([false, false, false])
})
