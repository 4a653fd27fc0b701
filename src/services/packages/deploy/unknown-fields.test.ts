import { expect, test } from 'vitest'
import { unknownFieldsBy } from './unknown-fields.js'

const open = { 'x-kubernetes-preserve-unknown-fields': true }
const closed = { type: 'object', properties: { a: { type: 'string' } } }
const properties = {
  bare: { type: 'object' },
  open: { type: 'object', ...open, properties: { inner: closed } },
  openList: { type: 'array', ...open, items: closed },
  list: { type: 'array', items: closed },
  map: { type: 'object', additionalProperties: closed },
  anyMap: { type: 'object', additionalProperties: true },
  embedded: { type: 'object', 'x-kubernetes-embedded-resource': true, ...open },
}
const versions = [
  { name: 'v1beta1', schema: { openAPIV3Schema: open } },
  { name: 'v1', schema: { openAPIV3Schema: { type: 'object', properties } } },
]
const definition = { apiVersion: 'apiextensions.k8s.io/v1', kind: '', metadata: { name: '' }, spec: { versions } }

test.each([
  [{ bare: { x: 1 } }, ['bare.x']],
  [{ open: { x: { y: 1 }, inner: { a: '', b: 1 } } }, ['open.inner.b']],
  [{ openList: [{ b: 1 }] }, []],
  [{ list: [{ a: '' }, { b: 1 }] }, ['list[1].b']],
  [{ map: { x: { a: '', b: 1 } } }, ['map.x.b']],
  [{ anyMap: { x: { y: 1 }, z: 1 } }, ['anyMap.x.y']],
  [{ embedded: { apiVersion: 'v1', kind: 'A', metadata: { nam: 'x' }, z: 1 } }, ['embedded.metadata.nam']],
  [{ other: null, constructor: 1 }, ['other', 'constructor']],
  [{ apiVersion: 'example.com/v1beta1', other: 1 }, []],
])('%j has the unknown fields %j', (fields, expected) => {
  const manifest = { apiVersion: 'example.com/v1', kind: 'Widget', metadata: { name: 'w', labels: {} }, ...fields }
  expect(unknownFieldsBy(definition, manifest)).toEqual(expected)
})
