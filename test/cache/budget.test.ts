import { CacheLimitError, ConfigError, UnknownKindError, defineResource } from 'kube-deputy'
import { ConfigMap } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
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

test('once many reads of a namespace have not fitted, its new ones fail at once, and run again in a minute', async () => {
  const clock = createManualClock()
  const [greedy, modest] = await Promise.all([tenant({ small: 1, large: 400 }), tenant({ a: 1 })])
  const { namespace } = greedy
  const manager = world.manager({ clock, maxCachedBytes: 300 * KB })
  const outcomes: string[] = []
  const outcomeOf = (read: Promise<unknown>) =>
    read.then(
      () => 'read',
      (error) => (error instanceof CacheLimitError ? error.message.slice(0, 8) : error),
    )
  const reconcile = async ({ metadata }, ctx) => {
    if (metadata.name === 'small') {
      for (let index = 0; index < 100; index++)
        outcomes.push(await outcomeOf(ctx.list(ConfigMap, { namespace, labels: `x!=${index}` })))
    } else {
      outcomes.push(await outcomeOf(ctx.get(ConfigMap, { namespace, name: 'small' })))
    }
  }
  const maps = manager.cache.informer(ConfigMap, { namespaces: [namespace], metadataOnly: true })
  manager.controller(maps, reconcile, { filter: ({ metadata }) => metadata.name !== 'large', rerunIf: () => false })
  await manager.start()
  // The closing of its watches runs it once more.
  await eventually(() => expect(outcomes).toHaveLength(200))
  expect([outcomes[0], outcomes[99]]).toEqual(['the cach', 'too many'])
  expect(manager.lines.filter(({ level }) => level === 'warn').length).toBeLessThan(70)
  expect(await manager.cache.list(ConfigMap, { namespace: modest.namespace })).toHaveLength(1)

  outcomes.length = 0
  await greedy.put('late', 1)
  await eventually(() => expect(outcomes).toEqual(['too many']))
  await world.admin.delete(ConfigMap, { namespace, name: 'small' })
  await eventually(() => !maps.peek({ namespace, name: 'small' }))
  await clock.advance(60_000)
  await eventually(() => expect(outcomes).toEqual(['too many', 'read']))
  await manager.stop()
  expect(clock.pending).toBe(0)
})

test('once many unknown kinds are awaited, a further one has no wait of its own, and is tried again in a minute', async () => {
  const clock = createManualClock()
  const { namespace } = await tenant({ a: 1 })
  const Late = defineResource({ group: 'example.com', version: 'v1', kind: 'Late', spec: z.object({}) })
  const manager = world.manager({ clock, namespaces: [namespace] })
  const askFor = (count: number, prefix: string) =>
    Promise.all(
      Array.from({ length: count }, (_, index) =>
        expect(manager.cache.list({ apiVersion: 'v1', kind: prefix + index })).rejects.toThrow(UnknownKindError),
      ),
    )
  await askFor(300, 'First')
  const timers = clock.pending
  await askFor(300, 'More')
  expect(clock.pending).toBe(timers)

  let outcome: unknown
  manager.controller(ConfigMap, async (_, ctx) => void (outcome = await ctx.list(Late).catch((error) => error)))
  await manager.start()
  await eventually(() => expect(outcome).toBeInstanceOf(UnknownKindError))
  await world.cluster.install(Late)
  await clock.advance(60_000)
  await eventually(() => expect(outcome).toEqual([]))
})

test.each([{ maxCachedBytes: 0 }, { accounts: { maxCachedBytes: '1Gi' as never } }])('%j is refused', (options) => {
  expect(() => world.manager(options)).toThrow(ConfigError)
})
