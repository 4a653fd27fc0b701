import fc from 'fast-check'
import { expect, test } from 'vitest'
import { ConfigError } from './errors.js'
import { matchesLabels, parseFields, parseLabels, satisfiesFields, selectorText } from './selectors.js'

const labels = { app: 'web', size: '7', empty: '' }

test.each([
  ['', true],
  ['app=web, size == 7', true],
  ['app!=web', false],
  ['tier!=db', true],
  ['app in (db, web),tier notin (a)', true],
  ['app notin (db,web)', false],
  ['app,!tier', true],
  ['constructor', false],
  ['empty=', true],
  ['size>6,size<8', true],
  ['app>1', false],
  [{ app: 'web' }, true],
  [{ matchLabels: 'web' }, false],
  [{ matchLabels: { app: 'web' }, matchExpressions: [{ key: 'size', operator: 'DoesNotExist' }] }, false],
  [{ matchLabels: undefined }, true],
])('%j matches: %s', (selector, matches) => {
  expect(matchesLabels(selector as never, labels)).toBe(matches)
})

test.each([
  'a=b,',
  'a in (b',
  '!a=b',
  'a b',
  'a>x',
  { app: 'a,b=c' },
  { 'a,b': 'c' },
  { app: undefined },
  { matchExpressions: [{ key: 'a', operator: 'In', values: [] }] },
  { matchExpressions: [{ key: 'a', operator: 'Like', values: ['1'] }] },
])('%j is refused rather than widened', (selector) => {
  expect(() => parseLabels(selector as never)).toThrow(ConfigError)
})

test('equal selectors have one text', () => {
  expect(selectorText(parseLabels('b in (y,x), a in (1), a==1'))).toBe('a=1,b in (x,y)')
})

test('field values are escaped, and read back', () => {
  const text = selectorText(parseFields({ 'metadata.name': 'a,b=c\\' }))
  expect(text).toBe('metadata.name=a\\,b\\=c\\\\')
  expect(
    satisfiesFields(parseFields(`${text},spec.nodeName=,status.phase!=Failed`), { metadata: { name: 'a,b=c\\' } }),
  ).toBe(true)
})

const PIECES = [
  'a',
  'b/',
  '1',
  '.',
  '-',
  ' ',
  ',',
  '=',
  '!',
  '!=',
  '<',
  '>',
  '(',
  ')',
  ' in ',
  ' notin ',
  '\\',
  '\n',
  'é',
]

test.each([parseLabels, parseFields])(
  'any text is refused, or has a canonical form that reads the same: %o',
  (parse) => {
    let accepted = 0
    const property = fc.property(fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 8 }), (text) => {
      let canonical
      try {
        canonical = selectorText(parse(text))
      } catch (error) {
        return error instanceof ConfigError
      }
      accepted++
      expect(selectorText(parse(canonical))).toBe(canonical)
    })
    fc.assert(property, { seed: 1, numRuns: 10_000 })
    expect(accepted).toBeGreaterThan(1000)
  },
)

// Anything quadratic would outlast the test's timeout at this length.
test.each([...PIECES, '(,', '(a', 'a ', '\\,'])('a long run of %j is refused', (piece) => {
  for (const start of ['', 'a=', 'a in (']) {
    expect(() => parseLabels(`${start}${piece.repeat(100_000)} ?`)).toThrow(ConfigError)
    expect(() => parseFields(`${start}${piece.repeat(100_000)} ,?`)).toThrow(ConfigError)
  }
  expect(() => parseLabels(piece.repeat(1_000_001))).toThrow('longer than')
})
