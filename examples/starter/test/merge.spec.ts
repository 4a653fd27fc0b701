import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ConfigMap } from 'kube-deputy/kinds'
import { runOnce } from 'kube-deputy/testing'
import { Bundle } from '../src/bundle.js'
import { merge } from '../src/controller.js'

// One run over plain objects. It needs no server, and takes milliseconds.
void test('later sources win', async () => {
  const [first, second] = [
    { namespace: 'team', name: 'first' },
    { namespace: 'team', name: 'second' },
  ]
  const { writes, status } = await runOnce(Bundle, merge, {
    object: {
      metadata: { namespace: 'team', name: 'all' },
      spec: { serviceAccountName: 'tenant', sources: [first, second] },
    },
    given: [
      { ...ConfigMap, metadata: first, data: { sky: 'blue', grass: 'green' } },
      { ...ConfigMap, metadata: second, data: { sky: 'grey' } },
    ],
  })
  assert.deepEqual(
    writes.map(({ verb, object, account }) => [verb, object.data, account?.name]),
    [['apply', { sky: 'grey', grass: 'green' }, 'tenant']],
  )
  assert.deepEqual(status, { keys: 2 })
})
