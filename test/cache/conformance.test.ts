// Every guarantee of a read, over every path that can serve one.
import type { ManagerOptions } from 'kube-deputy'
import { ConfigMap, ServiceAccount } from 'kube-deputy/kinds'
import { type ProxyRequest, eventually } from 'kube-deputy/testing'
import { describe, expect, test } from 'vitest'
import { pause, rule, settled, useCluster } from '../support/cluster.js'
import { PATHS, type ReadPath, contextOf, crowd } from './paths.js'

const world = useCluster()
const WRITE = ['create', 'update', 'patch', 'delete']
const labels = { listed: '' }
const isRead = ({ resource, method }: ProxyRequest) => resource === 'configmaps' && method === 'GET'

async function prepare(path: ReadPath) {
  const namespace = await world.cluster.createNamespace()
  const rules = [rule(['serviceaccounts']), rule(['configmaps'], [...path.verbs, ...WRITE])]
  const account = await world.cluster.createAccount({ namespace, name: 'reader', rules })
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const key = { namespace, name: 'a' }
  const put = (v: string, name = 'a') => world.put(namespace, name, { v }, labels)

  async function start(options: Partial<ManagerOptions> = {}) {
    const manager = world.manager({ client, namespaces: [namespace], pollIntervalMs: 200, ...options })
    const ctx = await contextOf(manager, namespace, ServiceAccount, 'reader')
    path.declare?.(manager, ConfigMap)
    const read = () => path.read(ctx, ConfigMap, key)
    const value = async () => (await read())?.data.v
    /** What a controller that holds the read has seen, run by run. */
    const follow = () => {
      const seen: unknown[] = []
      manager.controller(ServiceAccount, async (_, ctx) => {
        seen.push(
          await path.read(ctx, ConfigMap, key).then(
            (object) => object?.data.v,
            (error) => error.message,
          ),
        )
      })
      return seen
    }
    const create = (v: string) => ctx.create(ConfigMap, { metadata: { ...key, labels }, data: { v } })
    return { manager, ctx, read, value, follow, create }
  }
  return { namespace, key, proxy, put, start }
}

describe.each(Object.entries(PATHS))('served by: %s', (name, path) => {
  const cached = name !== 'live'

  test('it follows creation, change, deletion and recreation, through no more watches than it needs', async () => {
    const { key, proxy, put, start } = await prepare(path)
    const { value, follow } = await start()
    const seen = follow()
    const shows = (v: unknown) =>
      eventually(async () => expect([await value(), cached ? seen.slice(-1) : [v]]).toEqual([v, [v]]))
    await shows(undefined)
    // Two more are the controllers' own.
    await eventually(() => expect(proxy.openWatches).toBe(path.watches + 2))
    for (const v of ['1', '2']) await put(v).then(() => shows(v))
    await world.admin.delete(ConfigMap, key).then(() => shows(undefined))
    await put('3').then(() => shows('3'))
    if (cached) expect(seen).toEqual([undefined, '1', '2', undefined, '3'])
  })

  test('after a write no read is older, whether its events come late or never', async () => {
    const { key, proxy, start } = await prepare(path)
    const { ctx, value, create } = await start()
    expect(await value()).toBeUndefined()
    const silence = proxy.hold({ stage: 'events' })
    for (const v of ['1', '2']) {
      await create(v)
      expect(await value()).toBe(v)
      await ctx.patch(ConfigMap, key, { data: { v: `${v}+` } })
      expect(await value()).toBe(`${v}+`)
      await ctx.delete(ConfigMap, key)
      expect(await value()).toBeUndefined()
    }
    await create('last')
    silence.undo()
    for (let look = 0; look < 30; look++) expect(await pause(10).then(value)).toBe('last')
  })

  test.each(['create', 'update', 'delete'])('a list that began before a %s does not undo it', async (verb) => {
    const { key, proxy, put, start } = await prepare(path)
    if (verb !== 'create') await put('old')
    const stale = proxy.hold({ match: isRead })
    const { ctx, value, create } = await start()
    const first = value()
    await eventually(() => stale.hits > 0)
    await settled(() => proxy.requests.length, 150)
    if (verb === 'create') await create('new')
    else if (verb === 'update') await ctx.patch(ConfigMap, key, { data: { v: 'new' } })
    else await ctx.delete(ConfigMap, key)
    const second = value()
    stale.undo()
    await first
    expect([await second, await value()]).toEqual(Array(2).fill(verb === 'delete' ? undefined : 'new'))
  })

  test('it sees an object that was replaced while its watch had expired', async () => {
    const { key, proxy, put, start } = await prepare(path)
    await put('1')
    const { value } = await start()
    expect(await value()).toBe('1')
    const gap = proxy.hold({ stage: 'request', match: isRead })
    proxy.expire().undo()
    await world.admin.delete(ConfigMap, key)
    await put('2')
    gap.undo()
    await eventually(async () => expect(await value()).toBe('2'))
  })

  test('a refusal is an error and never "absent", and it ends', async () => {
    const { proxy, put, start } = await prepare(path)
    await put('1')
    const { value, follow } = await start()
    const seen = follow()
    await eventually(() => expect(seen).toEqual(['1']))
    const refusal = proxy.fail(403, { match: isRead })
    proxy.endWatches(isRead)
    await eventually(() => expect(value()).rejects.toMatchObject({ code: 403 }))
    refusal.undo()
    await eventually(async () => expect([await value(), seen.at(-1)]).toEqual(['1', '1']))
    expect(seen).not.toContain(undefined)
  })

  if (!cached) return

  test('a transform that throws fails the reads of that object alone, until it changes', async () => {
    const { key, put, start } = await prepare(path)
    await Promise.all([put('bad'), world.put(key.namespace, 'other')])
    const transform = (object: any) => {
      if (object.data?.v === 'bad') throw new Error('boom')
      return object
    }
    const { ctx, manager, value, follow } = await start({ transform })
    const seen = follow()
    await expect(value()).rejects.toThrow('boom')
    for (const [at, v] of ['good', 'bad'].entries()) {
      await eventually(() => seen.length === at + 1)
      await put(v)
    }
    await eventually(() => seen.length === 3)
    expect(await ctx.get(ConfigMap, { ...key, name: 'other' })).toBeDefined()
    await world.admin.delete(ConfigMap, key)
    await eventually(() => expect(seen).toEqual(['boom', 'good', 'boom', undefined]))
    expect(manager.lines.filter(({ message }) => message.includes('transform threw'))).toHaveLength(2)
  })

  test('objects are frozen, and have no managedFields', async () => {
    const { put, start } = await prepare(path)
    await put('1')
    const object = await (await start()).read()
    expect([Object.isFrozen(object.data), object.metadata.managedFields]).toEqual([true, undefined])
  })
})

test('an object created while the metadata watch is starting is found by a first read of its name', async () => {
  const { namespace, key, proxy, start } = await prepare(PATHS.name!)
  const { ctx, value, create } = await start()
  await crowd(ctx, ConfigMap, namespace, 24)
  // Without streaming, so that the list is taken at once and its reply can be kept back.
  proxy.fail(400, { match: ({ query }) => 'sendInitialEvents' in query })
  const stale = proxy.hold({ match: (request) => request.verb === 'list' && !request.name })
  proxy.hold({ stage: 'events' })
  const crowding = crowd(ctx, ConfigMap, namespace)
  await eventually(() => stale.hits > 0)
  await pause(200)
  await create('new')
  const reading = value()
  stale.undo()
  await crowding
  expect([await reading, (await ctx.get(ConfigMap, key))?.data?.v]).toEqual(['new', 'new'])
})

test('after etcd is restored, every path shows the restored objects within a minute, deleted ones too', async () => {
  const cases = Object.entries(PATHS).flatMap(([name, path]) =>
    ['patch', 'delete'].flatMap((verb) =>
      (path.watches ? ['as it comes', 'hidden'] : ['as it comes']).map((outage) => ({ name, path, verb, outage })),
    ),
  )
  const prepared = await Promise.all(cases.map(async (each) => ({ ...each, ...(await prepare(each.path)) })))
  await Promise.all(prepared.map(({ put }) => put('restored')))
  const elsewhere = await world.cluster.createNamespace()
  let writes = 0
  const raiseVersion = async () => Number((await world.put(elsewhere, `n${writes++}`)).metadata.resourceVersion)
  const restore = await world.cluster.backUp()
  // A server answers 410 to a version from before its start, so these keep the watches' versions later than that.
  await Promise.all(Array.from({ length: 50 }, raiseVersion))
  const readers = await Promise.all(
    prepared.map(async ({ key, start, verb }) => {
      const reader = await start()
      await reader.value()
      if (verb === 'delete') await reader.ctx.delete(ConfigMap, key)
      else await reader.ctx.patch(ConfigMap, key, { data: { v: 'lost' } })
      return reader
    }),
  )
  const lostVersion = await raiseVersion()
  // These find no server missing: their next request is only slow, and by then the server has passed their version.
  const unaware = prepared.filter(({ outage }) => outage === 'hidden')
  const slow = unaware.map(({ proxy }) => proxy.hold({ stage: 'request' }))
  await restore()
  while ((await raiseVersion()) <= lostVersion);
  await Promise.all(unaware.map(({ put }) => put('an event', 'neighbour')))
  for (const fault of slow) fault.undo()

  const wrong = async () => {
    const values = await Promise.all(readers.map(({ value }) => value()))
    return cases.flatMap(({ name, verb, outage }, at) =>
      values[at] === 'restored' ? [] : `${name}, ${verb}, outage ${outage}`,
    )
  }
  await eventually(async () => expect(await wrong()).toEqual([]), { timeoutMs: 60_000 })

  // Versions have gone back, and a write must still be visible at once.
  for (const [at, { ctx, value }] of readers.entries()) {
    prepared[at]!.proxy.hold({ stage: 'events' })
    await ctx.patch(ConfigMap, prepared[at]!.key, { data: { v: 'after' } })
    expect(await value()).toBe('after')
  }
}, 180_000)
