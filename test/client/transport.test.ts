import { readFileSync } from 'node:fs'
import type { ClientHttp2Session } from 'node:http2'
import { type Client, ConnectionError, connect } from 'kube-deputy'
import { ConfigMap, Role } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { internals } from '../../src/client/connect.js'
import { deferred } from '../../src/core/signals.js'
import { settled, useCluster } from '../support/cluster.js'

const world = useCluster()
const key = { namespace: 'default', name: 'absent' }
const match = { resource: 'configmaps' }

async function watchToEnd(client: Client, timeoutMs?: number) {
  for await (const _ of client.watch(ConfigMap, { namespace: 'default', resourceVersion: '0', timeoutMs }));
}

test('past the streams of one connection, requests go to another rather than queue behind watches', async () => {
  const { client, proxy } = await world.proxied()
  const watches = Array.from({ length: 250 }, () => watchToEnd(client).catch((error: Error) => error.message))
  expect(await Promise.race([...watches, eventually(() => proxy.openWatches === 250)])).toBe(true)
  expect(await client.get(ConfigMap, key)).toBeUndefined()
  expect(proxy.openConnections).toBe(3)
  client.close()
  expect(new Set(await Promise.all(watches))).toEqual(new Set(['the client is closed']))
  await eventually(() => expect(proxy.openConnections).toBe(0))
})

test('writes that take the places of cancelled watches on a full connection are not turned away', async () => {
  const namespace = await world.cluster.createNamespace()
  const { client, proxy } = await world.proxied()
  await client.resource(ConfigMap)
  const leaving = new AbortController()
  const query = { namespace, resourceVersion: '0', signal: leaving.signal }
  const watches = Array.from({ length: 100 }, () => client.watch(ConfigMap, query)[Symbol.asyncIterator]().next())
  await eventually(() => proxy.requests.filter(({ verb, code }) => verb === 'watch' && code).length === 100)
  leaving.abort()
  void Promise.allSettled(watches)
  // The streams close in this same turn of the event loop, so the server reads their ends and the writes together.
  for (let tick = 0; tick < 10; tick++) await new Promise((resolve) => process.nextTick(resolve))
  const names = Array.from({ length: 50 }, (_, at) => `n${at}`)
  const made = await Promise.all(names.map((name) => client.create(ConfigMap, { metadata: { namespace, name } })))
  expect(made.map(({ metadata }) => metadata.name)).toEqual(names)
})

test('a list goes on after an object with a very long name, and a URL past the limit is refused', async () => {
  const namespace = await world.cluster.createNamespace()
  const names = ['a'.repeat(100_000), 'b']
  for (const name of names) await world.admin.create(Role, { metadata: { namespace, name } })
  // The token for the second page holds the first name.
  expect((await world.admin.list(Role, { namespace, pageSize: 1 })).map(({ metadata }) => metadata.name)).toEqual(names)
  expect(await world.admin.get(Role, { namespace, name: 'a'.repeat(999_000) })).toBeUndefined()
  await expect(world.admin.get(Role, { namespace, name: 'a'.repeat(1_000_000) })).rejects.toThrow(
    /^a name or selector makes the URL \d+ characters long, and the limit is 1000000$/,
  )
})

describe.each([false, true])('HTTP/1.1 only: %s', (http1Only) => {
  test('connections are reused', async () => {
    const { client, proxy } = await world.proxied(undefined, { http1Only })
    // Discovery makes several requests at once, and more of them before 1.30.
    await client.get(ConfigMap, key)
    const opened = await settled(() => proxy.openConnections)
    for (let round = 0; round < 10; round++) await client.get(ConfigMap, key)
    expect(opened).toBeGreaterThan(0)
    await eventually(() => expect(proxy.openConnections).toBe(http1Only ? opened : 1))
  })

  test('a broken read is sent again, and a broken write is not', async () => {
    const { client, proxy } = await world.proxied(undefined, { http1Only })
    await client.resource(ConfigMap)
    proxy.reset({ match, times: 1 })
    expect(await client.get(ConfigMap, key)).toBeUndefined()
    proxy.reset({ match, times: 1, stage: 'response' })
    await expect(client.create(ConfigMap, { metadata: { namespace: 'default', generateName: 'x' } })).rejects.toThrow(
      ConnectionError,
    )
    expect(proxy.requests.filter(({ verb }) => verb === 'create')).toHaveLength(1)
  })

  test('a black hole ends a watch with an error', async () => {
    const { client, proxy } = await world.proxied(undefined, { http1Only, pingAfterMs: 1000, pingTimeoutMs: 2000 })
    const watching = watchToEnd(client, 300_000)
    await eventually(() => proxy.requests.some(({ verb, code }) => verb === 'watch' && code === 200))
    proxy.blackHole()
    await expect(watching).rejects.toThrow(ConnectionError)
  })

  test('a request ends with its signal, or at its time limit', async () => {
    const { client, proxy } = await world.proxied(undefined, { http1Only, requestTimeoutMs: 2500 })
    await eventually(() => client.resource(ConfigMap))
    proxy.hold({ match })
    await expect(client.get(ConfigMap, key, { signal: AbortSignal.timeout(20) })).rejects.toMatchObject({
      name: 'TimeoutError',
    })
    await expect(client.get(ConfigMap, key)).rejects.toThrow('no answer within 2500 ms')
  })
})

describe('a burst of requests', () => {
  /** Starts requests, which the proxy holds. */
  async function burst(
    options: Parameters<typeof world.proxied>[1],
    send: (client: Client, draft: { metadata: typeof key }) => Promise<unknown>,
  ) {
    const namespace = await world.cluster.createNamespace()
    const { client, proxy } = await world.proxied(undefined, options)
    await client.resource(ConfigMap)
    const held = proxy.hold({ match })
    const sent = Array.from({ length: 50 }, (_, at) =>
      send(client, { metadata: { namespace, name: `n${at}` } }).catch((error: unknown) => error),
    )
    await eventually(() => held.hits === sent.length)
    return { client, proxy, held, count: sent.length, outcomes: Promise.all(sent) }
  }

  test('gets every reply and warning, and leaves no connection behind', async () => {
    const warnings: string[] = []
    const { client, proxy, held, count, outcomes } = await burst(
      { onWarning: (warning) => warnings.push(warning) },
      (client, draft) => client.create(ConfigMap, { ...draft, a: 1, b: 2 } as never, { fieldValidation: 'Warn' }),
    )
    held.undo()
    expect(await outcomes).toMatchObject(Array.from({ length: count }, (_, at) => ({ metadata: { name: `n${at}` } })))
    expect(warnings).toHaveLength(2 * count)
    client.close()
    await eventually(() => expect(proxy.openConnections).toBe(0))
  })

  test('sends broken writes only once', async () => {
    const { proxy, held, count, outcomes } = await burst({}, (client, draft) => client.create(ConfigMap, draft))
    proxy.disconnect()
    held.undo()
    expect(await outcomes).toEqual(Array(count).fill(expect.any(ConnectionError)))
    expect(proxy.requests.filter(({ verb }) => verb === 'create')).toHaveLength(count)
  })

  test('sends broken reads again', async () => {
    const { proxy, held, count, outcomes } = await burst({}, (client) => client.get(ConfigMap, key))
    proxy.disconnect()
    held.undo()
    expect(await outcomes).toEqual(Array(count).fill(undefined))
  })

  test('ends when the server stops answering pings', async () => {
    const liveness = { pingAfterMs: 1000, pingTimeoutMs: 5000 }
    const { proxy, outcomes } = await burst(liveness, (client, draft) => client.create(ConfigMap, draft))
    proxy.blackHole()
    for (const error of await outcomes) expect(String(error)).toContain('no answer to a ping within 5000 ms')
  })
})

test('Retry-After is obeyed, ten times at most, and a 500 without it is not retried', async () => {
  const clock = createManualClock()
  const { client, proxy } = await world.proxied(undefined, { clock })
  const throttle = proxy.throttle({ match, retryAfterMs: 3000 })
  const outcome = client.delete(ConfigMap, key).catch((error: unknown) => error)
  for (let tries = 1; tries <= 10; tries++) {
    await eventually(() => clock.pending === 1)
    await clock.advance(2999)
    expect(throttle.hits).toBe(tries)
    await clock.advance(1)
  }
  expect(await outcome).toMatchObject({ code: 429, retryAfterMs: 3000 })
  throttle.undo()
  const failure = proxy.fail(500, { match })
  await expect(client.get(ConfigMap, key)).rejects.toMatchObject({ code: 500 })
  expect(failure.hits).toBe(1)
})

test('a client of an untrusted kubeconfig waits for 5 s in all', async () => {
  const clock = createManualClock()
  const { proxy } = await world.proxied()
  const client = connect({ untrustedKubeconfig: readFileSync(proxy.kubeconfig, 'utf8'), clock })
  onTestFinished(() => client.close())
  const throttle = proxy.throttle({ match, retryAfterMs: 2000 })
  const outcome = client.delete(ConfigMap, key).catch((error: unknown) => error)
  for (let waits = 0; waits < 2; waits++) {
    await eventually(() => clock.pending === 1)
    await clock.advance(2000)
  }
  expect(await outcome).toMatchObject({ code: 429, retryAfterMs: 2000 })
  expect(throttle.hits).toBe(3)
})

test('a rate limit spaces requests after its burst', async () => {
  const clock = createManualClock()
  const { client, proxy } = await world.proxied(undefined, { clock, rateLimit: { perSecond: 10, burst: 3 } })
  const all = Promise.all(Array.from({ length: 5 }, () => client.request({ path: '/version' })))
  await eventually(() => proxy.requests.length === 3)
  expect(await settled(() => proxy.requests.length, 100)).toBe(3)
  await clock.advance(200)
  expect(await all).toHaveLength(5)
})

test('a list whose continue token expires starts again', async () => {
  const namespace = await world.cluster.createNamespace()
  for (const name of ['a', 'b', 'c']) await world.put(namespace, name)
  const { client, proxy } = await world.proxied()
  const secondPage = proxy.hold({ stage: 'request', match: ({ query }) => 'continue' in query, times: 1 })
  const listing = client.list(ConfigMap, { namespace, pageSize: 2 })
  await eventually(() => secondPage.hits === 1)
  await world.admin.delete(ConfigMap, { namespace, name: 'a' })
  await world.cluster.compact()
  secondPage.undo()
  expect((await listing).map(({ metadata }) => metadata.name)).toEqual(['b', 'c'])
})

const sessionsOf = (client: Client): ClientHttp2Session[] =>
  [...internals(client).parts.requester.options.transport['connections']].map((connection) => connection['session'])

test('a connection near the end of its stream ids is replaced, and no request fails', async () => {
  const { client, proxy } = await world.proxied()
  await client.get(ConfigMap, key)
  // Node has this method, but its types do not.
  const [worn] = sessionsOf(client) as [ClientHttp2Session & { setNextStreamID(id: number): void }]
  worn.setNextStreamID(2 ** 30 - 3)
  for (let round = 0; round < 6; round++) expect(await client.get(ConfigMap, key)).toBeUndefined()
  await eventually(() => expect([worn.destroyed, proxy.openConnections]).toEqual([true, 1]))
  expect(proxy.requests.filter(({ resource }) => resource)).toHaveLength(7)
})

test("a ping's answer that arrived while the event loop was stalled still counts", async () => {
  // Directly, since a proxy in this process would stall too.
  const client = connect({ kubeconfig: world.cluster.kubeconfig, pingAfterMs: 300, pingTimeoutMs: 3000 })
  onTestFinished(() => client.close())
  const opened = deferred()
  const watch = client.watch(ConfigMap, { namespace: 'kube-public', resourceVersion: '0', onOpen: opened.resolve })
  watch[Symbol.asyncIterator]()
    .next()
    .catch(() => {})
  await opened.promise
  const [session] = sessionsOf(client) as [ClientHttp2Session]
  const ping = session.ping.bind(session)
  const pings = vi.spyOn(session, 'ping').mockImplementationOnce((...args) => {
    // Node sends the ping from a native immediate, which runs before this one.
    setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3500))
    return ping(...args)
  })
  await eventually(() => pings.mock.calls.length > 1 || session.destroyed)
  expect(session.destroyed).toBe(false)
})
