import { CacheLimitError, ConfigError } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { rule, useCluster } from '../support/cluster.js'

const world = useCluster()
const KB = 1000

async function tenant(sizes: Record<string, number>) {
  const namespace = await world.cluster.createNamespace()
  await world.cluster.createAccount({ namespace, name: 'reader', rules: [rule(['configmaps'])] })
  const put = (name: string, size: number) => world.put(namespace, name, { a: name.padEnd(size * KB, '.') }, { name })
  for (const [name, size] of Object.entries(sizes)) await put(name, size)
  return { namespace, put, account: { namespace, name: 'reader' } }
}

function actingAs(manager, account) {
  const actor = manager.as(account)
  onTestFinished(() => actor.release())
  return actor
}

test("an account's overlapping reads share each object, and pay for it once", async () => {
  const { namespace, account, put } = await tenant({ a: 200, b: 200 })
  const manager = world.manager({ accounts: { maxCachedBytes: 1200 * KB } })
  const actor = actingAs(manager, account)
  const copies = async () => {
    const lists = Array.from({ length: 20 }, (_, index) => actor.list(ConfigMap, { namespace, labels: `x!=${index}` }))
    return new Set([...(await Promise.all(lists)).flat(), await actor.get(ConfigMap, { namespace, name: 'a' })])
  }
  expect((await copies()).size).toBe(2)
  for (const size of [201, 202, 203, 204, 205]) {
    await put('a', size)
    const sizes = async () => [...(await copies())].map(({ data }) => data.a.length / KB)
    await eventually(async () => expect(await sizes()).toEqual([size, 200]))
  }
  expect(await copies()).not.toContain(await manager.cache.get(ConfigMap, { namespace, name: 'a' }))
})

test.each([
  ['list', (actor, namespace) => actor.list(ConfigMap, { namespace, labels: 'name=grows' })],
  ['get', (actor, namespace) => actor.get(ConfigMap, { namespace, name: 'grows' })],
])("a %s that outgrows the account's limit fails alone, and is tried again", async (_, read) => {
  const clock = createManualClock()
  const { namespace, account, put } = await tenant({ small: 10, grows: 10 })
  const manager = world.manager({ clock, namespaces: [namespace], accounts: { maxCachedBytes: 300 * KB } })
  let outcome
  const reconcile = async (_, ctx) => {
    await ctx.as(account).get(ConfigMap, { namespace, name: 'small' })
    outcome = await read(ctx.as(account), namespace).then(
      () => 'read',
      (error) => error,
    )
  }
  manager.controller(ConfigMap, reconcile, { filter: ({ metadata }) => metadata.name === 'small' })
  await manager.start()
  await eventually(() => outcome === 'read')
  await put('grows', 400)
  await eventually(() => expect(outcome).toBeInstanceOf(CacheLimitError))
  expect(outcome.message).toBe(`the reads of ${namespace}/reader pass its cache limit of 0.3 MiB`)
  expect(manager.lines.filter(({ level }) => level === 'warn')).toMatchObject([{ namespace, kind: 'ConfigMap' }])
  await put('grows', 200)
  await clock.advance(60_000)
  await eventually(() => outcome === 'read')
  await manager.stop()
  expect(clock.pending).toBe(0)
})

test('when all together pass the limit, the namespace that has the most gives way, and informers do not count', async () => {
  const [greedy, modest] = await Promise.all([tenant({ a: 400, b: 400 }), tenant({ a: 300 })])
  const manager = world.manager({ maxCachedBytes: 1000 * KB })
  await manager.cache.informer(ConfigMap, { labels: 'name=b' }).synced()
  const actor = actingAs(manager, greedy.account)
  expect(await actor.list(ConfigMap, { namespace: greedy.namespace })).toHaveLength(2)
  expect(await manager.cache.list(ConfigMap, { namespace: modest.namespace })).toHaveLength(1)
  await expect(actor.list(ConfigMap, { namespace: greedy.namespace })).rejects.toThrow(CacheLimitError)
  // A new read of its own takes no room from the other.
  await expect(actor.list(ConfigMap, { namespace: greedy.namespace, labels: 'name' })).rejects.toThrow(CacheLimitError)
  expect(await manager.cache.list(ConfigMap, { namespace: modest.namespace })).toHaveLength(1)
})

test.each([{ maxCachedBytes: 0 }, { accounts: { maxCachedBytes: '1Gi' as never } }])('%j is refused', (options) => {
  expect(() => world.manager(options)).toThrow(ConfigError)
})
