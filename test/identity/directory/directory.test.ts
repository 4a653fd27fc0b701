import { connect, createAccountDirectory, createCache, NamespaceNotWatchedError, TimeoutError } from 'kube-deputy'
import { ServiceAccount } from 'kube-deputy/kinds'
import { createManualClock, eventually, startCluster } from 'kube-deputy/testing'
import { afterAll, describe, expect, it, onTestFinished } from 'vitest'
import { recordingLogger } from '../../webhook/support.js'

const cluster = await startCluster()
afterAll(() => cluster.stop())
const admin = cluster.client
const READS = { verb: 'get', resource: 'serviceaccounts' }

/** A synced directory of one new namespace, which holds the account `app` of team `red`. Time stands still. */
async function setUp(options = {}) {
  const namespace = await cluster.createNamespace()
  const rules = [{ apiGroups: [''], resources: ['serviceaccounts'], verbs: ['get', 'list', 'watch'] }]
  const reader = await cluster.createAccount({ namespace, name: 'reader', rules })
  const key = (name = 'app') => ({ namespace, name })
  const write = (team, name = 'app') =>
    admin.apply(ServiceAccount, { metadata: { ...key(name), annotations: { team } } })
  const first = await write('red')

  const proxy = await cluster.startProxy()
  const client = connect({ kubeconfig: proxy.kubeconfigFor(reader.kubeconfig) })
  const cache = createCache({ client, namespaces: [namespace], logger: recordingLogger() })
  const clock = createManualClock()
  const directory = createAccountDirectory({ cache, clock, derive: ({ annotations }) => annotations?.team, ...options })
  onTestFinished(async () => {
    directory.stop()
    cache.stop()
    client.close()
    await proxy.stop()
  })
  await directory.synced()
  await eventually(() => proxy.openWatches === 1)
  const reads = () => proxy.requests.filter(({ verb, resource }) => verb === 'get' && resource === 'serviceaccounts')
  const stallWatch = () => proxy.hold({ stage: 'events' })
  return { directory, proxy, clock, key, write, first, reads, stallWatch, namespace }
}

describe.each(['strict', 'cached'])('in %s mode', (consistency) => {
  it('tells no such account from an account without the annotation', async () => {
    const { directory, key, first, clock } = await setUp({ consistency })
    expect(await directory.get(key())).toEqual({ ...key(), uid: first.metadata.uid, value: 'red' })
    expect(await directory.get(key('reader'))).toMatchObject({ name: 'reader', value: undefined })
    expect(await directory.get(key('nobody'))).toBeUndefined()
    await expect(directory.get({ namespace: 'default', name: 'app' })).rejects.toThrow(NamespaceNotWatchedError)
    expect(clock.pending).toBe(0)
  })

  it('finds a new account while the watch is stalled, by name and by UID', async () => {
    const { directory, key, write, stallWatch, namespace, reads } = await setUp({ consistency })
    stallWatch()
    const [, { metadata }] = [await write('blue', 'a'), await write('green', 'b')]
    const username = `system:serviceaccount:${namespace}:b`
    expect(await directory.getByUid(metadata.uid, { username: 'alice' })).toBeUndefined()
    expect(reads()).toHaveLength(0)
    expect((await directory.get(key('a'))).value).toBe('blue')
    expect((await directory.getByUid(metadata.uid, { username })).value).toBe('green')
    expect((await directory.getByUid(metadata.uid)).name).toBe('b')
    expect(await directory.getByUid('an-earlier-uid', { username })).toBeUndefined()
    const unseen = await cluster.client.create(ServiceAccount, { metadata: key('unseen') })
    expect((await directory.getByUid(unseen.metadata.uid)).name).toBe('unseen')
  })

  it('waits out the grace period for an account to appear, and no longer', async () => {
    const { directory, key, write, reads, clock } = await setUp({ consistency, graceMs: 1000 })
    const [late, never] = [directory.get(key('late')), directory.get(key('never'))]
    await eventually(() => reads().filter(({ code }) => code === 404).length === 2)
    await clock.advance(999)
    await write('blue', 'late')
    expect((await late).value).toBe('blue')
    await clock.advance(1)
    expect(await never).toBeUndefined()
    expect(clock.pending).toBe(0)
  })

  it('forgets a failed read', async () => {
    const { directory, key, write, stallWatch, proxy } = await setUp({ consistency })
    stallWatch()
    await write('blue', 'new')
    proxy.fail(500, { match: READS, times: 1 })
    await expect(directory.get(key('new'))).rejects.toMatchObject({ code: 500 })
    expect((await directory.get(key('new'))).value).toBe('blue')
  })
})

describe('strict lookups', () => {
  it('reflect a change, a removal, a recreation and a deletion that the watch has not shown', async () => {
    const { directory, key, write, stallWatch, first } = await setUp()
    stallWatch()
    await write('blue')
    expect((await directory.get(key())).value).toBe('blue')
    await write(undefined)
    expect(await directory.get(key())).toMatchObject({ uid: first.metadata.uid, value: undefined })
    await admin.delete(ServiceAccount, key())
    const second = await write('green')
    expect(await directory.getByUid(first.metadata.uid)).toBeUndefined()
    expect(await directory.get(key())).toMatchObject({ uid: second.metadata.uid, value: 'green' })
    await admin.delete(ServiceAccount, key())
    expect(await directory.get(key())).toBeUndefined()
  })

  it('share the next read, never the one in flight', async () => {
    const { directory, key, write, proxy, reads } = await setUp()
    const held = proxy.hold({ match: READS })
    const early = directory.get(key())
    await eventually(() => held.hits === 1)
    await write('blue')
    const burst = Array.from({ length: 200 }, () => directory.get(key()))
    held.undo()
    await early
    expect(new Set((await Promise.all(burst)).map(({ value }) => value))).toEqual(new Set(['blue']))
    expect(reads()).toHaveLength(2)
  })

  it.each(['updated', 'deleted'])('never move the cache back from an account %s during a slow read', async (change) => {
    const { directory, key, write, proxy } = await setUp()
    const held = proxy.hold({ match: READS })
    const slow = directory.get(key())
    await eventually(() => held.hits === 1)
    await admin.get(ServiceAccount, key())
    await (change === 'updated' ? write('blue') : admin.delete(ServiceAccount, key()))
    const expected = change === 'updated' ? 'blue' : undefined
    await eventually(() => directory.peek(key())?.value === expected)
    held.undo()
    await slow
    expect(directory.peek(key())?.value).toBe(expected)
  })

  it('bound their reads, and drop those that nobody waits for', async () => {
    const { directory, key, proxy, reads, clock } = await setUp({ maxConcurrentReads: 2, timeoutMs: 1000 })
    const held = proxy.hold({ match: READS })
    const abort = new AbortController()
    const outcome = (name, options) => directory.get(key(name), options).catch((error) => error)
    const running = ['a', 'b'].map((name) => outcome(name, { timeoutMs: 2000 }))
    const queued = Array.from({ length: 50 }, (_, index) => outcome(`queued-${index}`, {}))
    const aborted = outcome('aborted', { signal: abort.signal })
    await eventually(() => held.hits === 2)
    abort.abort(new Error('gone'))
    expect((await aborted).message).toBe('gone')
    await clock.advance(2000)
    for (const error of await Promise.all([...running, ...queued])) expect(error).toBeInstanceOf(TimeoutError)

    held.undo()
    expect((await directory.get(key())).value).toBe('red')
    expect(
      reads()
        .map(({ name }) => name)
        .toSorted((a, b) => a.localeCompare(b)),
    ).toEqual(['a', 'app', 'b'])
    expect(clock.pending).toBe(0)
  })

  it('fail when the directory stops', async () => {
    const { directory, key, proxy, clock } = await setUp()
    proxy.hold({ match: READS })
    const waiting = directory.get(key())
    directory.stop()
    await expect(waiting).rejects.toThrow('has stopped')
    expect(clock.pending).toBe(0)
  })
})

describe('cached lookups', () => {
  it('cost nothing on a hit, and drop the UID of a recreated account', async () => {
    const { directory, key, write, reads, first } = await setUp({ consistency: 'cached' })
    await Promise.all(Array.from({ length: 200 }, () => directory.get(key())))
    expect((await directory.getByUid(first.metadata.uid)).value).toBe('red')
    await admin.delete(ServiceAccount, key())
    await write('blue')
    await eventually(() => directory.peek(key())?.value === 'blue')
    expect(await directory.getByUid(first.metadata.uid)).toBeUndefined()
    expect(reads()).toHaveLength(0)
  })

  it('are woken by the watch when the read hangs', async () => {
    const { directory, key, write, proxy, clock } = await setUp({ consistency: 'cached' })
    proxy.hold({ match: READS })
    const waiting = directory.get(key('new'))
    await write('blue', 'new')
    expect((await waiting).value).toBe('blue')
    expect(clock.pending).toBe(0)
  })
})
