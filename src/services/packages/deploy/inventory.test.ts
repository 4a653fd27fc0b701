import { expect, test } from 'vitest'
import { decodeInventory, encodeInventory } from './inventory.js'
import { FIELD_MANAGER, isMember, marked, ownerFor } from './ownership.js'

// These literals are in users' clusters. Add to them; never edit them.
const VERSION_1 =
  '{"version":1,"objects":[{"apiVersion":"v1","kind":"ConfigMap","namespace":"retail","names":["a","b"]},{"apiVersion":"v1","kind":"Namespace","names":["shop"]}]}'

const refs = [
  { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'retail', name: 'a' },
  { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'retail', name: 'b' },
  { apiVersion: 'v1', kind: 'Namespace', name: 'shop' },
]

test('version 1 opens whole, and is written the same whatever the order', () => {
  expect(decodeInventory(JSON.parse(VERSION_1))).toEqual(refs)
  expect(JSON.stringify(encodeInventory([...refs, ...refs].reverse()))).toBe(VERSION_1)
})

test('objects keep the marks that earlier releases gave them', () => {
  const manifest = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } }
  expect(marked(manifest, 'retail', ownerFor({ namespace: 'retail', name: 'shop' })).metadata).toEqual({
    name: 'a',
    namespace: 'retail',
    labels: { 'packages.kube-deputy.dev/app': '8af4e1865e4ffcaf71cf363159b95292' },
    annotations: { 'packages.kube-deputy.dev/owner': 'retail/shop' },
  })
  expect(FIELD_MANAGER).toBe('deputy-packages')
})

test('an object that moves to another API version has one entry', () => {
  const at = (apiVersion: string) => ({ apiVersion, kind: 'Widget', name: 'a' })
  expect(decodeInventory(encodeInventory([at('example.com/v1'), at('example.com/v2')]))).toEqual([at('example.com/v2')])
})

test('what cannot be read is never taken for empty', () => {
  expect(decodeInventory(undefined)).toEqual([])
  expect(() => decodeInventory({ version: 2 })).toThrow('has version 2; upgrade')
  expect(() => decodeInventory({ version: 1, objects: [{ names: ['a'] }] })).toThrow(
    'damaged at "objects.0.apiVersion"',
  )
})

test('an inventory that would not fit in its App is refused', () => {
  const many = Array.from({ length: 3000 }, (_, i) => ({ ...refs[0]!, name: String(i).padEnd(200, 'x') }))
  expect(() => encodeInventory(many)).toThrow('limit of 512 KiB')
})

test('what the first release let go of long ago is not swept up, and its late write is', () => {
  const owner = ownerFor({ namespace: 'retail', name: 'shop' })
  const { metadata, ...type } = marked(
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } },
    'retail',
    owner,
  )
  const stored = { creationTimestamp: '1970-01-01T00:00:00Z', managedFields: [{ manager: FIELD_MANAGER }] }
  const object: any = { ...type, metadata: { ...metadata, ...stored } }
  expect([60_000, 3_600_000].map((now) => isMember(object, owner, now))).toEqual([true, false])
})

test('keeps a plural only where the usual one would be wrong, and for every entry of its kind', () => {
  const of = (kind: string, name: string, plural?: string) => ({ apiVersion: 'example.com/v1', kind, name, plural })
  const stored = {
    version: 1,
    objects: [
      { apiVersion: 'example.com/v1', kind: 'Gateway', plural: 'gateways', names: ['a', 'b'] },
      { apiVersion: 'example.com/v1', kind: 'Policy', names: ['c'] },
    ],
  }
  expect(encodeInventory([of('Gateway', 'a', 'gateways'), of('Gateway', 'b'), of('Policy', 'c', 'policies')])).toEqual(
    stored,
  )
  expect(encodeInventory(decodeInventory(stored))).toEqual(stored)
})
