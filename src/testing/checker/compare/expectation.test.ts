import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Expectation } from './expectation.js'

const differenceOf = (samples: unknown[], actual: unknown) =>
  new Expectation(samples.map((snapshot) => [{ snapshot }]))
    .differenceOf([{ snapshot: actual }])
    ?.replace('after step 1, the snapshot ', '')

test.each([
  [[[1, 2]], [2, 1], undefined],
  [[[1, 2]], [1, 2, 2], '/* is extra: 2'],
  [[[{ a: 1 }, { b: 1 }]], [{ b: 2 }, { a: 1 }], '/*/b is 2, and without faults 1'],
  [[{ id: 'x' }, { id: 'y' }], { id: 'z' }, undefined],
  [[{ id: 'x' }, { id: 'y' }], {}, '/id is missing: "x"'],
  [[{ x: 1 }, { y: 1 }], { z: 1 }, undefined],
  [[{ x: 1 }, { y: 1 }], { z: 1, w: 1 }, '/w is extra: 1'],
  [[{ x: 1 }, { y: 1, z: 1 }], {}, undefined],
  [
    [
      { a: 'x', b: ['x'] },
      { a: 'y', b: ['y'] },
    ],
    { a: 'z', b: ['z'] },
    undefined,
  ],
  [
    [
      { a: 'x', b: ['x'] },
      { a: 'y', b: ['y'] },
    ],
    { a: 'z', b: ['w'] },
    '/a does not agree with the snapshot /b/*, as it does without faults',
  ],
])('after %j, %j gives: %s', (samples, actual, difference) => {
  expect(differenceOf(samples, actual)).toBe(difference)
})

test('a random value that stays the same from step to step must go on doing so, unless a step was not compared', () => {
  const run = (...ids) => ids.map((id) => id && { snapshot: { id } })
  const expectation = new Expectation([run('a', 'a', 'b'), run('c', 'c', 'd')])
  expect(expectation.differenceOf(run('e', 'e', 'f'))).toBeUndefined()
  expect(expectation.differenceOf(run(undefined, 'e', 'f'))).toBeUndefined()
  expect(expectation.differenceOf(run('e', 'g', 'f'))).toContain('/id has changed since step 1')
})

test('no sample differs from what was learnt from it', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom('a', 'b', 1, null),
      fc.array(tie('value'), { minLength: 1, maxLength: 3 }),
      fc.dictionary(fc.constantFrom('x', 'y', 'z'), tie('value'), { maxKeys: 2, noNullPrototype: true }),
    ),
  }))
  const property = fc.property(fc.array(value, { minLength: 2, maxLength: 3 }), (samples) => {
    for (const sample of samples) expect(differenceOf(samples, sample)).toBeUndefined()
  })
  fc.assert(property, { seed: 1, numRuns: 1000 })
})
