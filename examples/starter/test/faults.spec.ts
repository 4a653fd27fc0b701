import assert from 'node:assert/strict'
import { test } from 'node:test'
import { ConfigMap } from 'kube-deputy/kinds'
import { checkController, startCluster } from 'kube-deputy/testing'
import { Bundle } from '../src/bundle.js'
import { addControllers } from '../src/controller.js'

const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list', 'watch', 'create', 'patch'] }]

// The checker repeats these steps with a crash at each write, with each reply lost, and with each watch held back.
void test('no crash, lost reply or late watch changes the outcome', async (t) => {
  const cluster = await startCluster()
  t.after(() => cluster.stop())
  await cluster.install(Bundle)

  const { failures } = await checkController({
    cluster,
    prepare: (_, namespace) => cluster.createAccount({ namespace, name: 'tenant', rules }),
    setUp: addControllers,
    steps: [
      (client, namespace) => {
        const spec = { serviceAccountName: 'tenant', sources: [{ namespace, name: 'first' }] }
        return client.create(Bundle, { metadata: { namespace, name: 'all' }, spec })
      },
      (client, namespace) =>
        client.create(ConfigMap, { metadata: { namespace, name: 'first' }, data: { sky: 'blue' } }),
    ],
  })
  assert.equal(failures.length, 0, failures.map(({ message }) => message).join('\n\n'))
})
