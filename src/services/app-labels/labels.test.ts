import { expect, it } from 'vitest'
import { applicationOf, dependsOnAuthor, labelPatch } from './labels.js'

const LABEL = 'app.juju.is/created-by'
const path = '/metadata/labels/app.juju.is~1created-by'
const labelled = (value?) => ({ metadata: { labels: value === undefined ? {} : { [LABEL]: value } } })
const create = (object, group = ''): any => ({ operation: 'CREATE', kind: { group }, object })
const update = (from, to): any => ({
  operation: 'UPDATE',
  kind: { group: '' },
  oldObject: labelled(from),
  object: labelled(to),
})

it('takes the name from the standard label, then the legacy one, and an empty value for none', () => {
  expect(applicationOf({ 'app.kubernetes.io/name': 'a', 'juju-app': 'b' })).toBe('a')
  expect(applicationOf({ 'app.kubernetes.io/name': '', 'juju-app': 'b' })).toBe('b')
  expect(applicationOf({ 'juju-app': '' })).toBeUndefined()
})

it.each([
  [
    create({ metadata: {} }),
    [
      { op: 'add', path: '/metadata/labels', value: {} },
      { op: 'add', path, value: 'app' },
    ],
  ],
  [create(labelled()), [{ op: 'add', path, value: 'app' }]],
  [create(labelled('other')), [{ op: 'replace', path, value: 'app' }]],
  [create(labelled('app')), []],
  [update('other', 'app'), [{ op: 'replace', path, value: 'other' }]],
  [update('other', undefined), [{ op: 'add', path, value: 'other' }]],
  [update(undefined, 'app'), [{ op: 'remove', path }]],
])('patches %j', (request, operations) => {
  expect(dependsOnAuthor(request, LABEL)).toBe(true)
  expect(labelPatch(request, LABEL, 'app')).toEqual(operations)
})

it.each([
  update('other', 'other'),
  update(undefined, undefined),
  create(labelled(), 'authorization.k8s.io'),
  create(labelled(), 'authentication.k8s.io'),
  { ...create(labelled()), subResource: 'eviction' },
  { ...create(labelled()), operation: 'CONNECT' },
  { operation: 'DELETE', oldObject: labelled() },
])('needs no lookup for %j', (request) => expect(dependsOnAuthor(request, LABEL)).toBe(false))
