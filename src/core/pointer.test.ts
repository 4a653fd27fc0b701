import fc from 'fast-check'
import { expect, test } from 'vitest'
import { withValueAt, withValuesAt } from './pointer.js'

const root = { a: { b: 1, c: [{ d: 1 }, { d: 2, e: 3 }] }, f: 'text' }

// The stored digest of a draft depends on this.
test('values that are set together end up as if set one by one', () => {
  const steps = fc.array(fc.constantFrom('a', 'b', 'c', 'd', 'f', '0', '1', '5'), { minLength: 1, maxLength: 4 })
  const inList = steps.map((rest) => ['a', 'c', ...rest])
  const property = fc.property(fc.array(fc.oneof(steps, inList), { maxLength: 5 }), (paths) => {
    const oneByOne = paths.reduce((value, path) => withValueAt(value, path, null), root)
    expect(
      withValuesAt(
        root,
        paths.map((path) => [path, null]),
      ),
    ).toEqual(oneByOne)
  })
  fc.assert(property, { seed: 1, numRuns: 2000 })
})

test('a removal moves no index of another edit, and may take emptied objects with it', () => {
  const edits = [
    [['a', 'c', 0, 'd'], undefined],
    [['a', 'c', 1, 'e'], 4],
  ] as const
  expect(withValuesAt(root, edits).a.c).toEqual([{}, { d: 2, e: 4 }])
  expect(withValuesAt(root, edits, true).a.c).toEqual([{ d: 2, e: 4 }])
})
