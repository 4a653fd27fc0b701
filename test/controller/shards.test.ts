import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { type LeaderElectionOptions, type ManagerOptions, keyText, systemClock } from 'kube-deputy'
import { ConfigMap, Secret } from 'kube-deputy/kinds'
import { type ProxyRequest, eventually, settled } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { deferred } from '../../src/core/signals.js'
import { shardOf } from '../../src/controller/leadership/assignment.js'
import { LOST } from '../../src/controller/leadership/lease.js'
import { MINT, WATCH_ACCOUNTS } from '../identity/accounts/support.js'
import { pause, rule, useCluster } from '../support/cluster.js'
import type { ApiClient } from '../../src/client/api/api-client.js'

const world = useCluster()
const NAMES = Array.from({ length: 16 }, (_, n) => `key-${n}`)
const PATIENT = { timeoutMs: 60_000 }
/** Another checkout, such as an earlier release, can stand in for the single leader. */
const OTHER_RELEASE = process.env.KUBE_DEPUTY_SINGLE_LEADER

async function setUp(leaseVerbs = ['get', 'list', 'watch', 'create', 'update'], count = 1) {
  const namespaces = await Promise.all(Array.from({ length: count }, () => world.cluster.createNamespace()))
  const namespace = namespaces[0]!
  const rules = [
    rule(['configmaps', 'secrets'], ['list', 'watch', 'create', 'patch']),
    rule(['leases'], leaseVerbs, 'coordination.k8s.io'),
  ]
  const account = await world.cluster.createAccount({ namespace, name: 'controller', rules, namespaces })
  async function replica(election: LeaderElectionOptions, options: Partial<ManagerOptions> = {}) {
    const { client, proxy } = await world.proxied(account.kubeconfig)
    const leaderElection = { retryMs: 200, ...election }
    return Object.assign(world.manager({ client, namespaces, leaderElection, ...options }), { proxy })
  }
  return { namespace, namespaces, account, replica }
}

const holding = (replicas: { stats(): { shards?: readonly number[] | undefined } }[], counts: number[]) =>
  eventually(() => expect(replicas.map((replica) => replica.stats().shards?.length)).toEqual(counts))

test("keys, tasks and unsharded controllers each run in one place, with only a single leader's rights", async () => {
  const { namespace, replica } = await setUp(['get', 'create', 'update'])
  const ran: string[] = []
  const replicas = await Promise.all(
    ['a', 'b'].map(async (identity) => {
      const manager = await replica({ shards: 4, identity })
      const note = (what: string, name: string) => void ran.push(`${what} ${name} ${identity}`)
      const task = manager.task('part', (name: string) => note('task', name))
      const controller = manager.controller(
        ConfigMap,
        ({ metadata: { name } }, ctx) => (note('key', name), ctx.keep(task, name, name)),
      )
      manager.controller(ConfigMap, ({ metadata }) => note('whole', metadata.name), { name: 'whole', sharded: false })
      manager.controller(ConfigMap, ({ metadata }) => note('with', metadata.name), {
        name: 'with',
        shardWith: () => ({ namespace, name: NAMES[0]! }),
      })
      await manager.start()
      return Object.assign(manager, { identity, trigger: controller.trigger })
    }),
  )
  await holding(replicas, [2, 2])
  await Promise.all(NAMES.map((name) => world.put(namespace, name)))
  await Promise.all(replicas.map((manager) => settled(manager)))

  const holderOf = (shard: number) => replicas.find((manager) => manager.stats().shards?.includes(shard))!
  const shardFor = (name: string) => shardOf({ shards: 4, by: 'key' }, { namespace, name })
  const expected = NAMES.flatMap((name) =>
    Object.entries({ key: shardFor(name), task: shardFor(name), whole: 0, with: shardFor(NAMES[0]!) }).map(
      ([what, shard]) => `${what} ${name} ${holderOf(shard).identity}`,
    ),
  )
  expect(ran.sort()).toEqual(expected.sort())

  const [key, shard] = [{ namespace, name: NAMES[0]! }, shardFor(NAMES[0]!)]
  const [owner, other] = [holderOf(shard), replicas.find((manager) => manager !== holderOf(shard))!]
  expect([owner.trigger(key), other.trigger(key)]).toEqual([true, false])
  await eventually(() =>
    expect(other.inspect(ConfigMap, key, { controller: 'configmap' })).toMatchObject({
      state: 'skipped',
      reason: "it is in another replica's shard",
      shard,
      replica: expect.stringMatching(`^${owner.identity}_`),
    }),
  )
  expect(await owner.registry.metrics()).toContain(`deputy_shard_held{shard="${shard}"} 1`)
  expect(await other.registry.metrics()).toContain(`deputy_shard_held{shard="${shard}"} 0`)
})

test.each([
  ['a shard', { shards: 2 }, 1, 'read-0'],
  ['a shard, through a metadata watch', { shards: 2 }, 30, 'read-0'],
  ['a shard, with a name that is new to a metadata watch', { shards: 2 }, 30, 'new'],
  ['the lead', {}, 1, 'read-0'],
])("the taker of %s reads the giver's last writes, though its watches are late", async (_, election, names, name) => {
  const { namespace, replica } = await setUp()
  const [own, read] = [
    { namespace, name: 'own' },
    { namespace, name },
  ]
  await world.put(namespace, own.name)
  const [giver, taker] = [await replica(election), await replica(election)]
  const [gate, seen] = [deferred(), [] as unknown[]]
  giver.controller(
    ConfigMap,
    async (_object, ctx) => {
      await gate.promise
      await ctx.patch(ConfigMap, own, { data: { v: 'last' } })
      await ctx.apply(Secret, { metadata: read, stringData: { v: 'last' } })
    },
    { sharded: false },
  )
  taker.controller(
    ConfigMap,
    async ({ data }, ctx) => void seen.push([data?.v, (await ctx.get(Secret, read))?.data?.v]),
    { sharded: false },
  )
  await giver.start()
  await eventually(() => giver.inspect(ConfigMap, own).state === 'running')
  await taker.start()
  if ('shards' in election) await holding([giver, taker], [1, 1])
  await Promise.all(
    Array.from({ length: names }, (_unused, n) => taker.cache.get(Secret, { namespace, name: `read-${n}` })),
  )

  const watching = new Set(taker.proxy.requests)
  taker.proxy.hold({ stage: 'events', match: (request) => watching.has(request) && request.resource !== 'leases' })
  gate.resolve()
  await giver.stop()
  await eventually(() => expect(seen[0]).toEqual(['last', btoa('last')]))
})

test('after a handover, each account lists again when it next reads, and not before', async () => {
  const { namespace, account, replica } = await setUp()
  await world.grant({ namespace, name: account.name }, namespace, [WATCH_ACCOUNTS, MINT])
  const key = { namespace, name: 'data' }
  await world.put(namespace, key.name, { v: 'first' })
  const rules = [rule(['configmaps'], ['list', 'watch'])]
  for (const name of ['a', 'b']) await world.cluster.createAccount({ namespace, name, rules })
  const [giver, taker] = [await replica({ shards: 2 }), await replica({ shards: 2 })]
  for (const manager of [giver, taker]) await manager.start()
  await holding([giver, taker], [1, 1])
  using a = taker.as({ namespace, name: 'a' })
  using b = taker.as({ namespace, name: 'b' })
  for (const handle of [a, b]) expect((await handle.get(ConfigMap, key))?.data?.v).toBe('first')
  await settled(taker)

  const before = new Set(taker.proxy.requests)
  const readers = () =>
    new Set(
      taker.proxy.requests.flatMap((each) => (each.resource === 'configmaps' && !before.has(each) ? each.user : [])),
    )
  taker.proxy.hold({ stage: 'events', match: (request) => before.has(request) && request.resource !== 'leases' })
  await world.put(namespace, key.name, { v: 'last' })
  await giver.stop()
  await holding([taker], [2])
  expect((await a.get(ConfigMap, key))?.data?.v).toBe('last')
  expect([...readers()]).toEqual([`system:serviceaccount:${namespace}:a`])
  expect((await b.list(ConfigMap, { namespace })).map(({ data }) => data?.v)).toEqual(['last'])
  expect((await b.get(ConfigMap, key))?.data?.v).toBe('last')
})

test('a controller that is added after a handover lists its kind once', async () => {
  const { namespace, replica } = await setUp()
  const [giver, taker] = [await replica({ shards: 2 }), await replica({ shards: 2 })]
  for (const manager of [giver, taker]) await manager.start()
  await giver.stop()
  await holding([taker], [2])
  await world.put(namespace, 'a')
  const seen: unknown[] = []
  taker.controller(ConfigMap, async ({ metadata }, ctx) => void seen.push(await ctx.get(Secret, metadata)))
  await eventually(() => expect(seen).toEqual([undefined]))
  const isListed = ({ verb, query }: ProxyRequest) => verb === 'list' || query.sendInitialEvents === 'true'
  const lists = taker.proxy.requests.filter((request) => request.resource === 'configmaps' && isListed(request))
  // A server that cannot stream a list refuses the first try.
  expect(lists.map(({ verb }) => verb).join()).toMatch(/^(watch|list|watch,list)$/)
})

test("by namespace, a replica caches only its own, and still reads another's rightly", async () => {
  const { namespaces, replica } = await setUp(undefined, 12)
  const seen = new Map<string, string>()
  await Promise.all(namespaces.map((namespace) => world.put(namespace, 'a', { v: namespace })))
  const start = async () => {
    const manager = await replica({ shards: 16, shardBy: 'namespace' })
    manager.controller(ConfigMap, async ({ metadata }, ctx) => {
      const next = namespaces[(namespaces.indexOf(metadata.namespace!) + 1) % namespaces.length]!
      seen.set(keyText(metadata), `${(await ctx.get(ConfigMap, { namespace: next, name: 'a' }))?.data?.v}`)
    })
    await manager.start()
    return manager
  }
  const first = await start()
  await settled(first)
  const watchesAlone = first.stats().watches
  const second = await start()
  await holding([first, second], [8, 8])
  await Promise.all(namespaces.map((namespace) => world.put(namespace, 'a', { v: `new ${namespace}` })))
  await Promise.all([settled(first), settled(second)])
  const expected = namespaces.map((_, at) => `new ${namespaces[(at + 1) % namespaces.length]}`)
  expect(namespaces.map((namespace) => seen.get(`${namespace}/a`))).toEqual(expected)
  // The informer no longer serves the other replica's namespaces, so each read of one has a watch of its own.
  const isFirsts = (namespace: string) =>
    first.stats().shards!.includes(shardOf({ shards: 16, by: 'namespace' }, { namespace, name: '' }))
  const crossing = namespaces.filter(
    (namespace, at) => isFirsts(namespace) && !isFirsts(namespaces[(at + 1) % namespaces.length]!),
  )
  expect(first.stats().watches).toBe(watchesAlone + crossing.length)
  await second.stop()
  await holding([first], [16])
  await settled(first)
  expect(namespaces.map((namespace) => first.inspect(ConfigMap, { namespace, name: 'a' }).state)).toEqual(
    Array(12).fill('idle'),
  )
})

test.each([{}, { shards: 1 }])(
  'a request that was waiting when the process paused is never sent: %j',
  async (election) => {
    const { namespace, account, replica } = await setUp()
    let pausedMs = 0
    const clock = { ...systemClock, monotonic: () => systemClock.monotonic() + pausedMs }
    const [waiting, throttle] = [deferred(), deferred()]
    // The rate limit holds the request back after it has passed the run's own checks.
    const slow = {
      ...systemClock,
      after: (_: number, done: () => void) => (waiting.resolve(), void throttle.promise.then(done), () => {}),
    }
    const { client } = await world.proxied(account.kubeconfig, { clock: slow })
    const manager = await replica({ ...election, retryMs: 8000 }, { client, clock })
    await world.put(namespace, 'a')
    manager.controller(ConfigMap, async ({ metadata }, ctx) => {
      if (pausedMs) return
      Object.assign((client as ApiClient).parts.requester.options, { throttle: () => (pausedMs ? 0 : 1) })
      await ctx.patch(ConfigMap, metadata, { data: { late: 'write' } })
    })
    await manager.start()
    await waiting.promise
    pausedMs = 20_000
    throttle.resolve()
    await eventually(() => manager.inspect(ConfigMap, { namespace, name: 'a' }).runs.at(-1)?.outcome === 'interrupted')
    expect((await world.admin.get(ConfigMap, { namespace, name: 'a' }))?.data).toBeUndefined()
  },
)

test.each([
  ['before its run starts', {}],
  ['before its run starts', { shards: 1 }],
  ['in the first step of its run', {}],
  ['in the first step of its run', { shards: 1 }],
])('a key writes nothing if the process pauses %s: %j', async (when, election) => {
  const { namespace, replica } = await setUp()
  let pausedMs = 0
  // No timer notices this pause, so the run's own check is the first to find that the Lease has run out.
  const clock = { ...systemClock, monotonic: () => systemClock.monotonic() + pausedMs }
  const manager = await replica({ ...election, retryMs: 8000 }, { clock })
  const key = { namespace, name: 'a' }
  await world.put(namespace, key.name)
  const controller = manager.controller(ConfigMap, async (_object, ctx) => {
    if (!ctx.causes.some(({ type }) => type === 'trigger')) return
    pausedMs = 20_000
    await ctx.patch(ConfigMap, key, { data: { late: 'write' } })
  })
  const outcomes = () =>
    manager.inspect(ConfigMap, key).runs.flatMap(({ outcome }) => (outcome === 'running' ? [] : outcome))
  await manager.start()
  await eventually(() => outcomes().length === 1)
  controller.trigger(key)
  if (when === 'before its run starts') pausedMs = 20_000
  await eventually(() => outcomes().length > 1)
  expect([(await world.admin.get(ConfigMap, key))?.data, outcomes()[0]]).toEqual([undefined, 'interrupted'])
})

test('a request that was waiting for an HTTP/1.1 connection when the process paused is never sent', async () => {
  const { namespace, account, replica } = await setUp()
  let pausedMs = 0
  const clock = { ...systemClock, monotonic: () => systemClock.monotonic() + pausedMs }
  const { client } = await world.proxied(account.kubeconfig, { http1Only: true })
  const manager = await replica({ retryMs: 8000 }, { client, clock })
  const key = { namespace, name: 'a' }
  await world.put(namespace, key.name)
  manager.controller(ConfigMap, async (_object, ctx) => {
    if (pausedMs) return
    // Observers are asked in order, so the pause comes just after the manager's own check.
    ;(client as ApiClient).observers.add({ sending: () => void (pausedMs = 20_000), answered() {} })
    await ctx.patch(ConfigMap, key, { data: { late: 'write' } })
  })
  await manager.start()
  await eventually(() => manager.inspect(ConfigMap, key).runs.some(({ outcome }) => outcome !== 'running'))
  expect((await world.admin.get(ConfigMap, key))?.data).toBeUndefined()
})

test.each(['stops', 'loses the Lease'])(
  'a write that outlasts its run is still awaited or aborted when the replica %s',
  async (how) => {
    const { namespace, replica } = await setUp()
    let pausedMs = 0
    const clock = { ...systemClock, monotonic: () => systemClock.monotonic() + pausedMs }
    const manager = await replica({ shards: 1, retryMs: 8000 }, { clock })
    const key = { namespace, name: 'a' }
    await world.put(namespace, key.name)
    const held = manager.proxy.hold({ stage: 'request', match: ({ verb }) => verb === 'patch' })
    const order: string[] = []
    const controller = manager.controller(ConfigMap, async (_object, ctx) => {
      if (held.hits) return
      const write = ctx.patch(ConfigMap, key, { data: { late: 'write' } }).then(
        () => order.push('written'),
        (error) => order.push(error.message),
      )
      await Promise.all([write, eventually(() => held.hits > 0).then(() => Promise.reject(new Error('a sibling')))])
    })
    await manager.start()
    await eventually(() => manager.inspect(ConfigMap, key).runs.some(({ outcome }) => outcome === 'error'))
    if (how === 'stops') {
      const stopping = manager.stop().then(() => order.push('stopped'))
      await pause(300)
      held.undo()
      await stopping
      expect(order).toEqual(['written', 'stopped'])
    } else {
      pausedMs = 20_000
      controller.trigger(key)
      await eventually(() => expect(order).toEqual([LOST]), { timeoutMs: 5000 })
    }
  },
)

test('processes join, leave, die, pause and roll to and from a single leader, and no run is ever stale', async () => {
  const { namespace, account } = await setUp()
  await Promise.all(NAMES.map((name) => world.put(namespace, name, { count: '0' })))
  const folder = mkdtempSync(join(tmpdir(), 'shards-'))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const journal = join(folder, 'journal')
  writeFileSync(journal, '')
  const lines = () =>
    readFileSync(journal, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(' '))

  function launch(identity: string, shards = '') {
    const cwd = (!shards && OTHER_RELEASE) || fileURLToPath(new URL('../..', import.meta.url))
    const child = spawn(
      process.execPath,
      ['--import', 'tsx', 'test/controller/counter.ts', identity, namespace, journal, shards],
      {
        cwd,
        env: { PATH: process.env.PATH, KUBECONFIG: account.kubeconfig },
        stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
      },
    )
    onTestFinished(() => void child.kill('SIGKILL'))
    const exited = once(child, 'exit')
    const stop = async () => expect((child.kill('SIGTERM'), await exited)[0]).toBe(0)
    return Object.assign(child, { started: once(child, 'message'), stop })
  }
  /** Waits until every key has run again, and just these processes were the last to run them. */
  function workedBy(...identities: string[]) {
    const since = lines().length
    return eventually(() => {
      const last = new Map(
        lines()
          .slice(since)
          .map(([identity, name]) => [name, identity]),
      )
      expect([last.size, new Set(last.values())]).toEqual([NAMES.length, new Set(identities)])
    }, PATIENT)
  }
  /** Checks that new processes leave all work to the old one. Beside another release, for longer than the Lease lasts. */
  async function standBy(newcomers: ReturnType<typeof launch>[], holder: string) {
    const since = lines().length
    await Promise.all(newcomers.map(({ started }) => started))
    if (OTHER_RELEASE) await pause(8000)
    await workedBy(holder)
    expect(lines().filter(([identity], at) => at >= since && identity !== holder)).toEqual([])
  }

  const leader = launch('leader')
  await workedBy('leader')
  const [a, b] = [launch('a', '32'), launch('b', '32')]
  await standBy([a, b], 'leader')
  await leader.stop()
  await workedBy('a', 'b')
  a.kill('SIGSTOP')
  await workedBy('b')
  a.kill('SIGCONT')
  await workedBy('a', 'b')
  const recount = launch('c', '4')
  b.kill('SIGKILL')
  await workedBy('a')
  await a.stop()
  await workedBy('c')
  await standBy([launch('next-leader')], 'c')
  await recount.stop()
  await workedBy('next-leader')
  expect(lines().filter(([, , what]) => what !== 'raised')).toEqual([])
}, 240_000)
