import { expect, test } from 'vitest'
import { ANYTHING, isEcho, touchedByOperations } from './echoes.js'

const at = (resourceVersion: string, fields: object): any => ({ metadata: { uid: 'u', resourceVersion }, ...fields })
const mine = { type: 'Mine', status: 'True' }
const theirs = { type: 'Theirs', status: 'True' }

test.each<[string, object, object, unknown, boolean]>([
  ['a field that was sent', { a: { b: 1 } }, { a: { b: 2 } }, { a: { b: 2 } }, true],
  ['a field beside it', { a: { b: 1 } }, { a: { b: 2, c: 1 } }, { a: { b: 2 } }, false],
  ['a removal by someone else', { a: { b: 1, c: 1 } }, { a: { b: 1 } }, { a: { b: 1 } }, false],
  ['a removal by a merge patch', { a: { c: 1 } }, { a: {} }, { a: { c: null } }, true],
  [
    'our item of a shared list, with defaults',
    { l: [theirs] },
    { l: [theirs, { ...mine, x: 1 }] },
    { l: [mine] },
    true,
  ],
  ['their item of a shared list', { l: [mine] }, { l: [mine, theirs] }, { l: [mine] }, false],
  ['a whole replacement', { a: 1 }, { b: 2 }, ANYTHING, true],
  [
    'a JSON patch',
    { a: { 'x/y': [1] } },
    { a: { 'x/y': [] } },
    touchedByOperations([{ op: 'remove', path: '/a/x~1y/0' }]),
    true,
  ],
  ['what a JSON patch only tests', { a: 1 }, { a: 2 }, touchedByOperations([{ op: 'test', path: '/a' }]), false],
])('%s is an echo: %#', (_, before, after, sent, expected) => {
  const change = { previous: at('1', before), current: at('2', after) }
  const write: any = { uid: 'u', version: '2', sent }
  expect(isEcho(change, [write])).toBe(expected)
  expect(isEcho(change, [{ ...write, version: '3' }])).toBe(false)
})
