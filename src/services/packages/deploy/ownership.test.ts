import { expect, test } from 'vitest'
import { ownerFor, tenureOf } from './ownership.js'

const owner = ownerFor({ namespace: 'retail', name: 'shop' })
const labels = { 'packages.kube-deputy.dev/app': owner.label }
const managedFields = [{ manager: 'deputy-packages' }]
// The annotations are stored, and so are spelt out here.
const borrowed = { 'packages.kube-deputy.dev/borrowed': 'true' }
const releasedBy = (app: string) => ({ 'packages.kube-deputy.dev/released-by': app })

function tenure(metadata: object, { kind = 'Secret', ...claimant }: any = {}) {
  const object = { apiVersion: 'v1', kind, metadata: { name: 'a', uid: 'u', resourceVersion: '2', ...metadata } }
  try {
    return tenureOf(object, { owner, ...claimant })
  } catch {
    return 'refused'
  }
}

test.each([
  ['its own', { labels }, {}, 'owned'],
  ['made by hand', {}, {}, 'refused'],
  ['made by hand, and to be adopted', {}, { adopt: true }, 'owned'],
  ["another App's, and to be adopted", { labels: { 'packages.kube-deputy.dev/app': 'x' } }, { adopt: true }, 'refused'],
  ['stripped of its marks', {}, { uid: 'u' }, 'owned'],
  ['the successor of its own', {}, { uid: 'earlier' }, 'refused'],
  ['released by this App', { annotations: releasedBy('retail/shop'), managedFields }, {}, 'owned'],
  ['released by another', { annotations: releasedBy('retail/other'), managedFields }, {}, 'refused'],
  ['released by an earlier release', { managedFields }, {}, 'owned'],
  ['a namespace', {}, { kind: 'Namespace' }, 'borrowed'],
  ['a namespace, where adopting is off', {}, { kind: 'Namespace', adopt: false }, 'refused'],
  ['expected to exist', {}, { expectsIt: true }, 'borrowed'],
  ['borrowed before', { labels, annotations: borrowed }, {}, 'borrowed'],
  ['borrowed and released', { annotations: { ...borrowed, ...releasedBy('retail/shop') } }, {}, 'borrowed'],
  ['borrowed, and now to be adopted', { labels, annotations: borrowed }, { adopt: true }, 'owned'],
])('an object that is %s', (_, metadata, claimant, expected) => {
  expect(tenure(metadata, claimant)).toBe(expected)
})
