import { expect, test } from 'vitest'
import { secretText } from './secret-data.js'

const secret = { metadata: { namespace: 'a', name: 'b' }, data: { text: 'w6kK', empty: '', bytes: '/w==' } }

test('a value is given as it is stored, and a missing one as undefined', () => {
  const texts = ['text', 'empty', 'other', 'constructor'].map((key) => secretText(secret, key))
  expect([...texts, secretText(undefined, 'text')]).toEqual(['é\n', '', undefined, undefined, undefined])
})

test('bytes are never passed off as text', () => {
  expect(() => secretText(secret, 'bytes')).toThrow('the key "bytes" of the Secret a/b is not UTF-8 text')
})
