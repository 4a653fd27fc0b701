import { once } from 'node:events'
import { connect as connectHttp2 } from 'node:http2'
import { ConfigMap } from 'kube-deputy/kinds'
import { eventually, startCluster } from 'kube-deputy/testing'
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest'
import { connect } from '../../src/client/connect.js'
import { ConnectionError } from '../../src/core/errors.js'

let cluster, proxy, client, namespace
beforeAll(async () => void (cluster = await startCluster()))
afterAll(() => cluster?.stop())

const create = (name, by = cluster.client) => by.create(ConfigMap, { metadata: { namespace, name } })
const get = (name, by = client) => by.get(ConfigMap, { namespace, name })

/** Opens a watch through the proxy. `ended` resolves to its error, if any. */
async function watch() {
  const { metadata } = await cluster.client.request({ path: `/api/v1/namespaces/${namespace}/configmaps` })
  const names = []
  let answered = false
  const ended = (async () => {
    for await (const { type, object } of client.watch(ConfigMap, {
      namespace,
      resourceVersion: metadata.resourceVersion,
      onOpen: () => (answered = true),
    })) {
      if (type === 'ADDED') names.push(object.metadata.name)
    }
  })().catch((error) => error)
  // The client's own word: a watch that is cut before its headers arrive is sent again.
  await Promise.race([ended.then(() => (answered = true)), eventually(() => answered)])
  return { names, ended }
}

describe.each([{ http1Only: false }, { http1Only: true }])('%o', (options) => {
  beforeEach(async () => {
    namespace = await cluster.createNamespace()
    proxy = await cluster.startProxy(options)
    client = connect({ kubeconfig: proxy.kubeconfig })
    await client.resource(ConfigMap)
  })
  afterEach(async () => {
    client.close()
    await proxy.stop()
  })

  test('carries and logs each identity, and counts watches and connections', async () => {
    const account = await cluster.createAccount({ namespace, name: 'nobody' })
    const tenant = connect({ kubeconfig: proxy.kubeconfigFor(account.kubeconfig) })
    await expect(get('a', tenant)).rejects.toMatchObject({ code: 403 })
    expect(proxy.requests.at(-1)).toMatchObject({
      user: account.username,
      verb: 'get',
      resource: 'configmaps',
      namespace,
      name: 'a',
      code: 403,
    })
    tenant.close()

    const [{ names }] = [await watch(), await watch()]
    await client.create(ConfigMap, { metadata: { namespace, name: 'large' }, data: { text: 'é'.repeat(400_000) } })
    expect((await get('large')).data.text).toBe('é'.repeat(400_000))
    await eventually(() =>
      expect([names, proxy.openWatches, proxy.openConnections]).toEqual([['large'], 2, options.http1Only ? 3 : 1]),
    )
    client.close()
    await eventually(() => expect([proxy.openWatches, proxy.openConnections]).toEqual([0, 0]))
  })

  test('a held response is the stale one, and a held request has not happened', async () => {
    const late = proxy.hold({ match: { verb: 'get', name: 'a' }, times: 1 })
    const stale = get('a')
    const early = proxy.hold({ match: { verb: 'create' }, stage: 'request' })
    const created = create('a', client)
    await eventually(() => late.hits === 1 && early.hits === 1)
    expect(await get('a')).toBeUndefined()
    early.undo()
    await created
    late.undo()
    expect(await stale).toBeUndefined()
  })

  test('delays the events of an open watch alone, in order', async () => {
    const { names } = await watch()
    const fault = proxy.delay(3_600_000, { stage: 'events' })
    await create('a', client)
    await create('b', client)
    await eventually(() => fault.hits === 1)
    expect(names).toEqual([])
    proxy.clear()
    const brief = proxy.delay(20)
    await create('c')
    await eventually(() => expect([names, brief.hits]).toEqual([['a', 'b', 'c'], 1]))
  })

  test('resets before or after the server has acted', async () => {
    const { ended } = await watch()
    proxy.disconnect()
    expect(await ended).toBeInstanceOf(ConnectionError)
    for (const stage of ['request', 'response']) {
      await eventually(async () => expect(await get('a')).toBeUndefined())
      proxy.reset({ stage, match: { verb: 'create' } })
      await expect(create(stage, client)).rejects.toBeInstanceOf(ConnectionError)
      proxy.clear()
    }
    expect((await cluster.client.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name)).toEqual([
      'response',
    ])
  })

  test('expires watches by event or by status, and ends them cleanly', async () => {
    const open = await watch()
    const fault = proxy.expire()
    expect([await open.ended, await (await watch()).ended]).toMatchObject([{ code: 410 }, { code: 410 }])
    fault.undo()
    proxy.expire({ as: 'status', times: 1 })
    expect(await (await watch()).ended).toMatchObject({ code: 410, reason: 'Expired' })
    const last = await watch()
    proxy.endWatches()
    expect(await last.ended).toBeUndefined()
    expect(proxy.requests.filter(({ verb }) => verb === 'watch').map(({ code }) => code)).toEqual([200, 200, 410, 200])
  })

  test('throttles with Retry-After, and fails with a code', async () => {
    proxy.throttle({ times: 2, retryAfterMs: 0 })
    await get('a')
    expect(proxy.requests.slice(-3).map(({ code }) => code)).toEqual([429, 429, 404])
    proxy.fail(500, { match: ({ name }) => name === 'a' })
    await expect(get('a')).rejects.toMatchObject({ code: 500 })
    expect(await get('b')).toBeUndefined()
  })

  test('a narrowed black hole silences the connection of a matching request alone', async () => {
    const fault = proxy.blackHole({ match: { name: 'lost' } })
    const answers = []
    const lost = get('lost').then(() => answers.push('lost'))
    await eventually(() => fault.hits === 1)
    const other = connect({ kubeconfig: proxy.kubeconfig })
    await get('found', other).then(() => answers.push('found'))
    other.close()
    fault.undo()
    await lost
    expect(answers).toEqual(['found', 'lost'])
  })

  test('a black hole of the open connections spares new ones, and loses nothing', async () => {
    const { names } = await watch()
    const fault = proxy.blackHole({ existingOnly: true })
    const fresh = connect({ kubeconfig: proxy.kubeconfig })
    await create('a', fresh)
    await get('a', fresh)
    fresh.close()
    expect([names, proxy.openWatches]).toEqual([[], 1])
    fault.undo()
    await eventually(() => expect(names).toEqual(['a']))
  })
})

test('a black hole swallows pings and handshakes', async () => {
  proxy = await cluster.startProxy()
  const dial = () => connectHttp2(proxy.url, { ca: cluster.ca }).on('error', () => {})
  const session = dial()
  await once(session, 'remoteSettings')
  expect(session.remoteSettings.maxConcurrentStreams).toBe(100)
  const fault = proxy.blackHole()
  const seen = []
  session.ping(() => seen.push('pong'))
  dial().on('connect', () => seen.push('connect'))
  await eventually(() => proxy.openConnections === 2)
  await cluster.createNamespace()
  expect(seen).toEqual([])
  fault.undo()
  await eventually(() => expect(new Set(seen)).toEqual(new Set(['connect', 'pong'])))
  expect(() => proxy.kubeconfigFor(proxy.kubeconfig)).toThrow(/does not point at this cluster/)
})
