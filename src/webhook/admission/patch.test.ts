import fc from 'fast-check'
import jsonpatch from 'fast-json-patch'
import { expect, it } from 'vitest'
import { jsonPointer } from '../../core/pointer.js'
import { diff } from './patch.js'

const key = fc.constantFrom('a', 'b', 'x/y', '~', '~1', '', '0', 'toString')
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { depthSize: 'small' },
    fc.constantFrom(null, 0, 1, 'text', true),
    fc.array(tie('json'), { maxLength: 5 }),
    fc.dictionary(key, tie('json'), { maxKeys: 4, noNullPrototype: true }),
  ),
}))

it('gives a patch that another implementation applies to the same result', () => {
  fc.assert(
    fc.property(json, json, (a, b) => {
      const operations = JSON.parse(JSON.stringify(diff({ root: a }, { root: b })))
      expect(jsonpatch.applyPatch({ root: a }, operations, true, false).newDocument).toEqual({ root: b })
      expect(diff(a, structuredClone(a))).toEqual([])
    }),
    { seed: 1, numRuns: 1000 },
  )
})

it('inserts into a list, or removes from it, with one operation', () => {
  const [a, b, c] = [{ name: 'a' }, { name: 'b' }, { name: 'c' }]
  expect(diff([b, c], [a, b, c])).toEqual([{ op: 'add', path: '/0', value: a }])
  expect(diff([a, b, c], [a, c])).toEqual([{ op: 'remove', path: '/1' }])
})

it('takes undefined for removal, and escapes ~ before /', () => {
  expect(diff({ 'a/~b': 1 }, { 'a/~b': undefined, c: undefined })).toEqual([{ op: 'remove', path: '/a~1~0b' }])
  expect(jsonPointer('a/b', 0)).toBe('/a~1b/0')
})
