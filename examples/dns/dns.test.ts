import { createManager } from 'kube-deputy'
import { Namespace, Secret } from 'kube-deputy/kinds'
import { checkController, createManualClock, eventually, runOnce, settled, startCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { DRIFT_MS, addDns, cleanUp } from './controller.js'
import { CREDENTIALS } from './credentials.js'
import { startProvider } from './fake-provider.js'
import { DnsRecord } from './record.js'

const spec = { name: 'www.example.com', type: 'A', value: '192.0.2.1', secretName: 'dns' } as const
const login = (namespace) => ({
  metadata: { namespace, name: 'dns', labels: { [CREDENTIALS]: '' } },
  stringData: { token: `${namespace}\n` },
})
let cluster
let operator

beforeAll(async () => {
  cluster = await startCluster({ controllerManager: ['namespace'] })
  await cluster.install(DnsRecord)
  const clusterRules = [
    { apiGroups: ['example.com'], resources: ['dnsrecords'], verbs: ['list', 'watch', 'patch'] },
    { apiGroups: ['example.com'], resources: ['dnsrecords/status'], verbs: ['patch'] },
    { apiGroups: [''], resources: ['secrets'], verbs: ['list', 'watch', 'patch'] },
    { apiGroups: [''], resources: ['events'], verbs: ['create', 'patch'] },
  ]
  operator = await cluster.createAccount({ namespace: 'default', name: 'dns', clusterRules })
})
afterAll(() => cluster?.stop())

async function start(providerOptions = {}) {
  const { client } = cluster
  const namespace = await cluster.createNamespace()
  const clock = createManualClock()
  const provider = await startProvider({ clock, ...providerOptions })
  const remote = provider.account(namespace)
  const manager = createManager({
    name: 'dns',
    client: operator.client,
    clock,
    namespaces: [namespace],
    logLevel: 'silent',
  })
  onTestFinished(() => manager.stop().then(() => provider.stop()))
  addDns(manager, provider.url)
  await manager.start()
  await client.create(Secret, login(namespace))
  const key = { namespace, name: 'www' }
  return {
    namespace,
    key,
    provider,
    remote,
    values: () => [...remote.values()].map(({ value, state }) => `${value} ${state}`),
    create: (name = 'www', own = {}) =>
      client.create(DnsRecord, { metadata: { namespace, name }, spec: { ...spec, ...own } }),
    ready: async () => (await client.get(DnsRecord, key))?.status?.conditions?.find(({ type }) => type === 'Ready'),
    after: (ms) =>
      settled(manager)
        .then(() => clock.advance(ms))
        .then(() => settled(manager)),
  }
}

test('a record is ready only once the provider has made it, and drift is mended', async () => {
  const { create, after, ready, values, remote } = await start()
  await create()
  await after(0)
  expect([values(), (await ready()).message]).toEqual([
    ['192.0.2.1 changing'],
    'waiting for the provider to finish a change',
  ])
  await after(5000)
  expect([values(), (await ready()).status]).toEqual([['192.0.2.1 active'], 'True'])

  const [made] = remote.values()
  remote.set(made.id, { ...made, value: '192.0.2.66' })
  await after(DRIFT_MS + 5000)
  expect(values()).toEqual(['192.0.2.1 active'])
  remote.clear()
  await after(DRIFT_MS + 5000)
  expect(values()).toEqual(['192.0.2.1 active'])
})

test("somebody else's record is left alone, even on the last page", async () => {
  const { create, after, ready, remote, key } = await start()
  for (const [id, type] of ['TXT', 'TXT', 'AAAA', 'TXT', 'A'].entries())
    remote.set(`${id}`, { ...spec, id: `${id}`, type, owner: '', state: 'active' })
  const before = structuredClone(remote)
  await create()
  await after(5000)
  expect((await ready()).message).toBe('somebody else has the A record of www.example.com')
  await cluster.client.delete(DnsRecord, key)
  await after(5000)
  expect([remote, await ready()]).toEqual([before, undefined])
})

test('an outage is not hammered, and many records get through a tight rate limit', async () => {
  const { create, after, provider, values } = await start({ perSecond: 3 })
  provider.isDown = true
  await Promise.all(Array.from({ length: 20 }, (_, at) => create(`r${at}`, { name: `r${at}.example.com` })))
  await after(5000)
  expect(provider.answers.length).toBeLessThanOrEqual(8 + 5 * 4)
  provider.isDown = false
  await after(120_000)
  expect(provider.answers).toContain(429)
  expect(values()).toEqual(Array.from({ length: 20 }, () => '192.0.2.1 active'))
})

test('a paused record is not deleted until it is resumed, and a retained one never', async () => {
  const { create, after, values, key, namespace } = await start()
  const { client } = cluster
  await Promise.all([
    create(),
    create('kept', { name: 'kept.example.com', value: '192.0.2.2', deletionPolicy: 'Retain' }),
  ])
  await after(5000)
  await client.patch(DnsRecord, key, { spec: { paused: true } })
  for (const name of ['www', 'kept']) await client.delete(DnsRecord, { namespace, name })
  await after(DRIFT_MS)
  expect(values()).toHaveLength(2)
  await client.patch(DnsRecord, key, { spec: { paused: false } })
  await after(10_000)
  expect([values(), await client.list(DnsRecord, { namespace })]).toEqual([['192.0.2.2 active'], []])
})

test('when the namespace is deleted, the token outlasts the records that need it', async () => {
  const { create, after, values, provider, namespace, key } = await start()
  const { client } = cluster
  await create()
  await after(5000)
  provider.isDown = true
  await client.delete(Namespace, { name: namespace })
  for (const [kind, name] of [
    [Secret, 'dns'],
    [DnsRecord, key.name],
  ])
    await eventually(async () => !!(await client.get(kind, { namespace, name })).metadata.deletionTimestamp)
  await after(5000)
  expect(values()).toHaveLength(1)
  provider.isDown = false
  await after(60_000)
  expect([values(), await client.list(Secret, { namespace })]).toEqual([[], []])
  await eventually(async () => !(await client.get(Namespace, { name: namespace })), { timeoutMs: 60_000 })
})

test('a record that was made keeps its finalizer while there is no token to delete it with', async () => {
  const finalizer = { name: 'example.com/dns-record', cleanup: (record, ctx) => cleanUp('unused', record, ctx) }
  const metadata = {
    namespace: 'a',
    name: 'www',
    deletionTimestamp: '2030-01-01T00:00:00Z',
    finalizers: [finalizer.name],
  }
  const run = (status) => runOnce(DnsRecord, () => {}, { object: { metadata, spec, status }, finalizer })
  expect(await run({ id: '1' })).toMatchObject({
    writes: [],
    result: { waitingFor: expect.stringContaining('Secret dns') },
  })
  expect((await run({})).writes).toMatchObject([{ object: { metadata: { finalizers: [] } } }])
})

test('no crash, lost reply or late watch leaves a record behind, or makes one twice', async () => {
  const provider = await startProvider({ perSecond: Infinity })
  onTestFinished(() => provider.stop())
  const keyIn = (namespace) => ({ namespace, name: 'www' })
  const { failures, schedules } = await checkController({
    cluster,
    kubeconfig: operator.kubeconfig,
    prepare: (_, namespace) => provider.account(namespace),
    setUp: (manager) => addDns(manager, provider.url),
    snapshot: (namespace) => [...provider.account(namespace).values()],
    steps: [
      async (client, namespace) => {
        await client.create(DnsRecord, { metadata: keyIn(namespace), spec })
        await client.create(Secret, login(namespace))
      },
      (client, namespace) => client.patch(DnsRecord, keyIn(namespace), { spec: { value: '192.0.2.2' } }),
      async (client, namespace) => {
        await client.delete(Secret, { namespace, name: 'dns' })
        await client.delete(DnsRecord, keyIn(namespace))
      },
    ],
    maxSchedules: process.env.CHECK_ALL ? undefined : 6,
    onProgress() {},
  })
  expect(failures.map(({ message }) => message)).toEqual([])
  expect(schedules).toBeGreaterThanOrEqual(6)
}, 900_000)
