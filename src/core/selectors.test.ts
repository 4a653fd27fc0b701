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
