import { expect, test } from 'vitest'
import { ApiError } from '../../../index.js'
import { searchesFor, sweep } from './sweep.js'

const place = { apiVersion: 'v1', kind: 'ConfigMap' }
const label = { key: 'app', value: 'a' }
const { signal } = new AbortController()
const namespaces = Array.from({ length: 12_001 }, (_, index) => `n${index}`)

test.each([
  ['100000 objects', false, ''],
  ['10000 objects of its own', true, ''],
  ['512 MiB of metadata', false, 'a'.repeat(2 ** 20)],
])('a list that never ends is given up at %s', async (limit, isWanted, note) => {
  async function scan(_place, _labels, visit) {
    for (;;) visit({ ...place, metadata: { name: 'a', annotations: { note } } })
  }
  await expect(sweep({ scan, signal } as never, [place, place], label, () => isWanted)).rejects.toThrow(
    `the search for the label app=a passes the limit of ${limit}`,
  )
})

test('a record cannot ask for any number of lists', async () => {
  const discovery = { resources: async () => [{ ...place, namespaced: true, verbs: ['list', 'delete'] }] }
  async function scan({ namespace }) {
    if (!namespace) throw Object.assign(Object.create(ApiError.prototype), { code: 403 })
  }
  const target = { discovery, scan, signal } as never
  const record = { labelKey: 'app', labelValue: 'a', lastChange: { namespaces } }
  await expect(searchesFor(target, record, { everywhere: false, namespaces: [] })).rejects.toThrow('12000 lists')
  const searches = await searchesFor(target, record, { everywhere: true, namespaces: [] })
  await expect(sweep(target, searches, label, () => true)).rejects.toThrow('12000 lists')
})
