import { createSecureServer } from 'node:http2'
import { gzipSync } from 'node:zlib'
import { ConfigError, connect, createCache } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { useCluster } from '../support/cluster.js'
import { certificate, serve } from '../support/loopback.js'

const world = useCluster()
const maxReplyBytes = 2 ** 20
const TOO_LARGE = 'the reply would take more than the limit of 1 MiB of memory'

test('each object of a watch, or of the list of a cache, has the limit to itself', async () => {
  const namespace = await world.cluster.createNamespace()
  for (const name of ['a', 'b', 'c']) await world.put(namespace, name, { v: name.repeat(300_000) })
  const client = connect({ kubeconfig: world.cluster.kubeconfig, maxReplyBytes })
  const cache = createCache({ client })
  onTestFinished(() => (cache.stop(), client.close()))
  const maps = cache.informer(ConfigMap, { namespaces: [namespace] })
  expect(await cache.list(maps)).toHaveLength(3)
  await expect(client.list(ConfigMap, { namespace })).rejects.toThrow(TOO_LARGE)

  await world.put(namespace, 'd', { v: 'd'.repeat(600_000) })
  await eventually(() => expect(maps.status()[0]?.error?.message).toContain(TOO_LARGE))
  const other = createCache({ client })
  onTestFinished(() => other.stop())
  await expect(other.list(ConfigMap, { namespace })).rejects.toThrow(TOO_LARGE)
  // Enough for a burst, whose connections would read a reply whole.
  for (let round = 0; round < 50; round++)
    await expect(client.get(ConfigMap, { namespace, name: 'd' })).rejects.toThrow(TOO_LARGE)
})

test.each([
  ['short and dense', 200, `[${'{},'.repeat(20_000)}{}]`],
  ['an error', 400, `[${'{},'.repeat(20_000)}{}]`],
  ['long once inflated', 200, ' '.repeat(50_000_000)],
])('a reply that is %s is refused', async (_, status, text) => {
  const pair = certificate('server', { hosts: 'IP:127.0.0.1' })
  const [body, headers] = [gzipSync(text), { 'content-type': 'application/json', 'content-encoding': 'gzip' }]
  const { address } = await serve(
    createSecureServer(pair, (_request, reply) => reply.writeHead(status, headers).end(body)),
  )
  const untrustedKubeconfig = JSON.stringify({
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c' } }],
    clusters: [{ name: 'c', cluster: { server: address, 'certificate-authority-data': btoa(pair.cert) } }],
  })
  const client = connect({ untrustedKubeconfig, maxReplyBytes })
  onTestFinished(() => client.close())
  await expect(client.request({ path: '/version' })).rejects.toThrow(TOO_LARGE)
})

test.each([0, '1Mi' as never])('a limit of %j is refused', (limit) => {
  expect(() => connect({ kubeconfig: world.cluster.kubeconfig, maxReplyBytes: limit })).toThrow(ConfigError)
})
