import { createSecureServer } from 'node:http2'
import { gzipSync } from 'node:zlib'
import { ConfigError, connect, createCache } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { internals } from '../../src/client/index.js'
import { deferred } from '../../src/core/signals.js'
import { heapLimitBytes } from '../../src/core/heap-limit.js'
import { useCluster } from '../support/cluster.js'
import { certificate, serve } from '../support/loopback.js'

vi.mock('../../src/core/heap-limit.js', () => ({ heapLimitBytes: vi.fn(() => 256 << 20) }))

const world = useCluster()
const maxReplyBytes = 2 ** 20
const TOO_LARGE = 'the reply would take more than the limit of 1 MiB of memory'
const JSON_TYPE = { 'content-type': 'application/json' }

/** A client of a server that a tenant runs. */
async function stranger(answer, options = {}) {
  const pair = certificate('server', { hosts: 'IP:127.0.0.1' })
  const { address } = await serve(createSecureServer(pair, answer))
  const untrustedKubeconfig = JSON.stringify({
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c' } }],
    clusters: [{ name: 'c', cluster: { server: address, 'certificate-authority-data': btoa(pair.cert) } }],
  })
  const client = connect({ untrustedKubeconfig, ...options })
  onTestFinished(() => client.close())
  return client
}

/** Discovery that knows ConfigMaps, and `other` for the rest. */
const api =
  (other, groups: object[] = []) =>
  (request, reply) => {
    const resources = [{ name: 'configmaps', kind: 'ConfigMap', namespaced: true, verbs: ['list'] }]
    const known = {
      '/readyz': {},
      '/api': { kind: 'APIVersions', versions: ['v1'] },
      '/api/v1': { resources },
      '/apis': { kind: 'APIGroupList', groups },
    }
    reply.writeHead(200, JSON_TYPE).end(JSON.stringify(known[request.url.split('?')[0]] ?? other()))
  }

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
  await expect(client.get(ConfigMap, { namespace, name: 'd' })).rejects.toThrow(TOO_LARGE)
})

test.each([
  ['short and dense', 200, `[${'{},'.repeat(20_000)}{}]`],
  ['an error', 400, `[${'{},'.repeat(20_000)}{}]`],
  ['long once inflated', 200, ' '.repeat(50_000_000)],
])('a reply that is %s is refused', async (_, status, text) => {
  const body = gzipSync(text)
  const client = await stranger(
    (_request, reply) => reply.writeHead(status, { ...JSON_TYPE, 'content-encoding': 'gzip' }).end(body),
    { maxReplyBytes },
  )
  await expect(client.request({ path: '/version' })).rejects.toThrow(TOO_LARGE)
})

test.each([0, '1Mi' as never])('a limit of %j is refused', (limit) => {
  expect(() => connect({ kubeconfig: world.cluster.kubeconfig, maxReplyBytes: limit })).toThrow(ConfigError)
})

test("a stranger's reply has an eighth of the heap by default", async () => {
  const client = await stranger((_, reply) => reply.writeHead(200, JSON_TYPE).end(`[${'{},'.repeat(400_000)}{}]`))
  await expect(client.request({ path: '/version' })).rejects.toThrow('limit of 32 MiB')
})

test.each([
  ['the same page for ever', () => ({ metadata: { continue: 'again' }, items: [] }), 'repeats a page'],
  ['new pages for ever', (at) => ({ metadata: { continue: `${at}` }, items: [] }), 'more than the limit of 20 pages'],
])('a list with %s ends', async (_, page, message) => {
  let pages = 0
  const client = await stranger(api(() => page(pages++)))
  await expect(client.list(ConfigMap, { pageSize: 50_000 })).rejects.toThrow(message)
  await expect(internals(client).scan(ConfigMap, { pageSize: 50_000 }, () => {})).rejects.toThrow(message)
})

test('the pages of a list count as one reply', async () => {
  let pages = 0
  const items = [{ metadata: { name: 'a' }, data: { v: 'a'.repeat(200_000) } }]
  const client = await stranger(
    api(() => ({ metadata: { continue: `${pages++}` }, items })),
    { maxReplyBytes },
  )
  await expect(client.list(ConfigMap)).rejects.toThrow(TOO_LARGE)
  expect(pages).toBe(6)
})

test.each([
  [2001, 'more than the limit of 2000 API versions', 0],
  [1500, 'kinds would take more than the limit of 1 MiB', 50],
])('discovery of %i groups is refused', async (length, message, mostAsked) => {
  let asked = 0
  const groups = Array.from({ length }, (_, at) => ({ versions: [{ groupVersion: `g${at}/v1` }] }))
  const resources = [{ name: 'things', kind: 'K'.repeat(200_000) }]
  const client = await stranger(
    api(() => (asked++, { resources }), groups),
    { maxReplyBytes },
  )
  await expect(client.resources()).rejects.toThrow(message)
  expect(asked).toBeLessThanOrEqual(mostAsked)
})

test("when strangers' replies do not fit together, the server that has the most loses its own", async () => {
  vi.mocked(heapLimitBytes).mockReturnValue(8 << 20)
  onTestFinished(() => void vi.mocked(heapLimitBytes).mockReset())
  const begun = deferred<any>()
  const modest = await stranger((_, reply) =>
    reply.writeHead(200).write('a'.repeat(100_000), () => begun.resolve(reply)),
  )
  const greedy = await stranger((_, reply) => reply.writeHead(200).write('a'.repeat(400_000)))
  const slow = modest.request({ path: '/version' })
  const reply = await begun.promise
  const many = Array.from({ length: 3 }, () => greedy.request({ path: '/version' }))
  await expect(Promise.all(many)).rejects.toThrow('more than 2 MiB of memory together')
  reply.end()
  expect(await slow).toHaveLength(100_000)
})

test("a stranger's error is cut short", async () => {
  const long = 'a'.repeat(100_000)
  const status = { kind: 'Status', message: long, details: { causes: [{ message: long }] } }
  const client = await stranger((_, reply) => reply.writeHead(422, JSON_TYPE).end(JSON.stringify(status)))
  const error: any = await client.request({ path: '/version' }).catch((thrown) => thrown)
  expect([error.code, error.message.length, error.causes[0].message.length]).toEqual([422, 16_000, 1000])
})
