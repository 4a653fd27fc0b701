import { expect, test } from 'vitest'
import { sourceOfGet, sourceOfList } from './read-source.js'
import { EVERYTHING, selectionOf } from './store/selection.js'

const limits = { selection: EVERYTHING, transform: undefined }
const narrow = { selection: selectionOf({ labels: 'a' }) }
const informer = (spec = {}, type = 'synced', has = false): any => ({
  spec: { selection: EVERYTHING, except: [], ...spec },
  state: { type },
  objects: { get: () => (has ? {} : undefined) },
})

test.each([
  ['no informer', [], 'on-demand'],
  ['a whole one, even if it has failed', [informer({}, 'failed')], 'informer'],
  ['a transformed one', [informer({ transform: () => ({}) })], 'on-demand'],
  ['a metadata one', [informer({ metadataOnly: true })], 'on-demand'],
  ['a narrow one that has the object', [informer(narrow, 'synced', true)], 'informer'],
  ['a narrow one that lacks it', [informer(narrow)], 'on-demand'],
  ['a narrow one that is refused', [informer(narrow, 'failed', true)], 'on-demand'],
  ['a narrow one that has not synced', [informer(narrow, 'pending')], 'undecided'],
])('a get with %s', (_, declared, type) => {
  expect(sourceOfGet(declared, { name: 'x' }, limits).type).toBe(type)
})

test.each([
  ['a wider selector', informer(narrow), 'a,b', 'informer'],
  ['another selector', informer(narrow), 'b', 'on-demand'],
  ['namespaces left out', informer({ except: ['x'] }), '', 'on-demand'],
])('a list of all namespaces with an informer that has %s', (_, declared, labels, type) => {
  expect(sourceOfList([declared], { namespace: undefined, except: [] }, selectionOf({ labels }), limits).type).toBe(
    type,
  )
})
