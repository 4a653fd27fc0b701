import { expect, test } from 'vitest'
import { seal, unseal } from './stored-render.js'

const key = Buffer.alloc(32, 1)
const release = {
  inputs: 'a',
  capabilities: 'b',
  documents: ['---\nkind: A\n'],
  notes: [],
  answers: [{ apiVersion: 'v1', kind: 'Secret', name: 'db', digests: { uid: 'c' } }],
  lacking: [['a.io/v1', []]],
}
const render = { sequence: 1, releases: [release] }

test('opens Helm render 1', async () => {
  const stored =
    'AYnvYrS1BD3zJjX8KqV4JOcQV54mi19UBhTOjXw5lLhAymmp2wv2RXT3jxd+jJ3Qi33h7qVxKOaMqnRX7RLKFMSBwrodydQR2znzsIR/7kiEvgve+0T8GSaBFqW0PMpzmRSbB+5msgUoL8AUT/4iho4mazxnocWcYK2kRbibJ8rC2M7xYrBDy9X7NNavhF5ZmPHmpqwOXfSKFJzt/szfB5TBdRZu9Iuv/gIqCKjl0fT5S7oPQKEYQp+XZLM135DcZh9Au2dn0qI='
  expect(await unseal(Buffer.from(stored, 'base64'), key, 'uid-1')).toEqual(render)
})

test('opens nothing that is cut, changed, under another key or for another App', async () => {
  const sealed = await seal(render, key, 'uid-1')
  expect(await unseal(sealed, key, 'uid-1')).toEqual(render)
  expect(await unseal(sealed, key, 'uid-2')).toBeUndefined()
  expect(await unseal(sealed, Buffer.alloc(32, 2), 'uid-1')).toBeUndefined()
  for (let at = 0; at < sealed.length; at++) {
    expect(await unseal(sealed.subarray(0, at), key, 'uid-1')).toBeUndefined()
    expect(await unseal(Buffer.from(sealed.with(at, sealed[at] ^ 1)), key, 'uid-1')).toBeUndefined()
  }
})
