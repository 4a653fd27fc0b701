import fc from 'fast-check'
import { expect, test } from 'vitest'
import { resolvePlain } from '../../../../support/yaml/index.js'
import { compareKeys, emitYaml } from './emit.js'
import { jsonNumber, parseDocument } from './parse.js'

const parse = (text: string) => parseDocument(text, { number: jsonNumber })

test.each([
  ['yes', 'yes'],
  ['1:20', '1:20'],
  ['010', 8n],
  ['0o10', 8n],
  ['-0x10', -16n],
  ['0b11', 3n],
  ['1_000', 1000n],
  ['08', 8],
  ['1e3', 1000],
  ['1e400', '1e400'],
  ['~', null],
  ['2020-1-2 3:04:05', '2020-01-02T03:04:05Z'],
  ['2020-01-01t10:00:00.500+02:00', '2020-01-01T10:00:00.5+02:00'],
  ['2020-02-30', '2020-02-30'],
])('the plain scalar %s', (text, value) => expect(resolvePlain(text)).toBe(value))

test.each([
  ['plain text', 'plain text'],
  ['', '""'],
  ['on', '"on"'],
  ['1:20', '"1:20"'],
  ['2020-01-01T00:00:00Z', '"2020-01-01T00:00:00Z"'],
  ["{it's}", "'{it''s}'"],
  ['a: b', "'a: b'"],
  ['a\tb', '"a\\tb"'],
  ['😀', '"\\U0001F600"'],
  ['a \nb', '"a \\nb"'],
  ['a\nb', '|-\n  a\n  b'],
  ['a\n\n', '|+\n  a\n'],
  ['\na\n', '|2\n\n  a'],
  [1e6, '1e+06'],
  [1000000n, '1000000'],
  [{ b: [{ x: null, z: [] }, [true]], a: {} }, 'a: {}\nb:\n  - x: null\n    z: []\n  - - true'],
])('writing %o', (value, text) => expect(emitYaml(value)).toBe(text))

test('keys are in natural order', () => {
  expect(['a10', 'b', 'a2', '_x', 'B', 'a', '10', '9'].sort(compareKeys)).toEqual([
    '_x',
    '9',
    '10',
    'B',
    'a',
    'a2',
    'a10',
    'b',
  ])
})

test('what is written reads back', () => {
  const text = fc.string({ unit: fc.constantFrom(...Array.from(`an0.e_'":#{[,-?&|\\\t\n\r😀é `)), maxLength: 6 })
  const value = fc.dictionary(
    text,
    fc.oneof(text, fc.array(text), fc.dictionary(text, fc.integer(), { noNullPrototype: true })),
    {
      noNullPrototype: true,
    },
  )
  fc.assert(
    fc.property(value, (given) => {
      expect(parse(`${emitYaml(given)}\n`)).toEqual(given)
    }),
    { seed: 1, numRuns: 300 },
  )
})

test('reading takes the first document, with anchors, merges and tags', () => {
  expect(parse('a: &x {k: 1, l: 2}\nb: {<<: *x, l: !!str 3}\n---\nc: 1\n')).toEqual({
    a: { k: 1, l: 2 },
    b: { k: 1, l: '3' },
  })
})

test('reading refuses an alias bomb, and quotes no value in its errors', () => {
  const levels = Array.from({ length: 9 }, (_, i) => `l${i + 1}: &l${i + 1} [${Array(9).fill(`*l${i}`).join(', ')}]`)
  expect(() => parse(['l0: &l0 x', ...levels].join('\n'))).toThrow('excessive aliasing')
  expect(() => parse('a: 1\nb: |hunter2\n')).toThrow(/^yaml: line 2: (?!.*hunter2)/)
})
