import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createAdmissionServer, createManager } from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition, Event, Secret, StatefulSet } from 'kube-deputy/kinds'
import {
  checkConversion,
  createManualClock,
  eventually,
  review,
  settled,
  startCluster,
  until,
} from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { PASS_WEBSOCKETS, placePod, startKubelet } from '../../test/client/pods/kubelet.js'
import { recordingLogger } from '../../test/support/cluster.js'
import { Buckets } from './buckets.js'
import { addDatabaseController } from './controller.js'
import { Database } from './database.js'
import { addWebhooks, registrations } from './webhooks.js'

const [HOUR, YEAR] = [3_600_000, 365 * 86_400_000]
const Alpha = { apiVersion: 'example.com/v1alpha1', kind: 'Database' }
const RBAC_FILE = new URL('rbac.json', import.meta.url)
const rbac = JSON.parse(readFileSync(RBAC_FILE, 'utf8'))
const everything = { clusterRules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] }
const own = { namespace: 'databases', name: 'databases' }
const root = mkdtempSync(join(tmpdir(), 'buckets-'))
const clock = createManualClock()
// The CA is made seven years ago, so that it comes up for renewal near the date at which the API server checks it.
const certificateClock = createManualClock({ now: Date.now() - 7 * YEAR })
const served = []
let cluster, client, kubelet, manager, server
let dump = 'echo rows'

function travel(yearsAgo, hasArrived) {
  certificateClock.setNow(Date.now() - yearsAgo * YEAR)
  return until(() => certificateClock.advance(60_000).then(hasArrived))
}

beforeAll(async () => {
  cluster = await startCluster({ audit: true, ...PASS_WEBSOCKETS })
  client = cluster.client
  kubelet = await startKubelet({
    commandOf: ([program]) => (program === 'pg_dumpall' ? ['sh', '-c', dump] : ['false']),
  })
  await cluster.install(Database)
  await cluster.createNamespace(own.namespace)
  const account = await cluster.createAccount({ ...own, ...(process.env.RECORD_RBAC ? everything : rbac) })

  const logger = recordingLogger()
  // These terms outlast the hours by which the tests move the clock.
  const leaderElection = { leaseDurationMs: 200 * HOUR, renewDeadlineMs: 100 * HOUR, retryMs: 50 * HOUR }
  manager = createManager({ name: own.name, client: account.client, leaderElection, clock, logger })
  addDatabaseController(manager, new Buckets(root))
  const certificate = { client: account.client, secret: own, hosts: ['127.0.0.1'], registrations }
  const onCertificate = (each) => served.push(each)
  server = createAdmissionServer({
    certificate,
    host: '127.0.0.1',
    port: 0,
    clock: certificateClock,
    onCertificate,
    logger,
  })
  addWebhooks(server)
  manager.add(server)
  await manager.start()
  await travel(0.9, () => served.length === 2)
  const trial = { metadata: { namespace: 'default', name: 'trial' }, spec: { size: 1, disk: '1Gi' } }
  await until(() => client.create(Alpha, trial, { dryRun: true }))
})

afterAll(async () => {
  await manager?.stop()
  kubelet?.stop()
  await cluster?.stop()
  rmSync(root, { recursive: true })
})

async function create(spec = {}, metadata = {}) {
  const key = { namespace: await cluster.createNamespace(), name: 'shop' }
  await client.create(Database, { metadata: { ...key, ...metadata }, spec: { storage: '1Gi', ...spec } })
  await settled(manager)
  return key
}

async function statusOf(key) {
  await settled(manager)
  const { status } = await client.get(Database, key)
  return { ...status, ready: status.conditions.find(({ type }) => type === 'Ready') }
}

test('the versions convert both ways', () => checkConversion(Database))

test('a database gets one password, becomes ready with its StatefulSet, and scales', async () => {
  const key = await create()
  const password = async () => (await client.get(Secret, key)).data.password
  const first = await password()
  expect((await statusOf(key)).ready).toMatchObject({ status: 'False', reason: 'RollingOut' })

  await client.patch(Database, key, { spec: { replicas: 3 } }, { subresource: 'scale' })
  await settled(manager)
  await cluster.markReady(StatefulSet, key)
  expect(await statusOf(key)).toMatchObject({ replicas: 3, ready: { status: 'True' } })
  expect(await password()).toBe(first)
  await expect(client.patch(Database, key, { spec: { storage: '2Gi' } })).rejects.toThrow('the storage cannot change')
})

test('the pods wait for their ConfigMap, and roll when it changes', async () => {
  const key = await create({ configMapName: 'settings' })
  expect((await statusOf(key)).ready.message).toBe('the ConfigMap settings does not exist')
  await until(async () => (await client.list(Event, { namespace: key.namespace })).length)
  const templateWith = async (data) => {
    await client.apply(ConfigMap, { metadata: { ...key, name: 'settings' }, data })
    await settled(manager)
    return (await client.get(StatefulSet, key)).spec.template
  }
  expect(await templateWith({ TZ: 'UTC' })).not.toEqual(await templateWith({ TZ: 'CET' }))
})

test('backups run in the pod on schedule, a failed one is reported, and deletion removes the bucket', async () => {
  const key = await create({ backup: { everyHours: 6 } })
  await placePod(client, { ...key, name: 'shop-0' }, kubelet.port, ['db'])
  await cluster.markReady(StatefulSet, key)
  const bucket = join(root, (await statusOf(key)).bucket)
  const backupsAfter = async (hours) => {
    await clock.advance(hours * HOUR)
    await settled(manager)
    const files = readdirSync(bucket).filter((name) => name.endsWith('.sql'))
    return files.map((name) => readFileSync(join(bucket, name), 'utf8'))
  }
  expect(await backupsAfter(5)).toEqual(['rows\n'])
  expect(await backupsAfter(1)).toEqual(['rows\n', 'rows\n'])

  dump = 'echo half; echo the disk is full >&2; exit 1'
  await clock.advance(6 * HOUR)
  await eventually(async () => {
    const [ready] = (await client.get(Database, key)).status.conditions
    expect(ready.message).toMatch(/^pg_dumpall in the pod .* exited with code 1: the disk is full$/)
  })
  dump = 'echo rows'
  await eventually(async () => expect(await backupsAfter(0.01)).toEqual(['rows\n', 'rows\n', 'rows\n']))

  await client.delete(Database, key)
  await settled(manager)
  expect([existsSync(bucket), await client.get(Database, key)]).toEqual([false, undefined])
})

test('a production database gets backups, and a protected one cannot be deleted', async () => {
  const metadata = { labels: { 'example.com/tier': 'production' }, annotations: { 'example.com/protected': 'true' } }
  const key = await create({}, metadata)
  expect((await client.get(Alpha, key)).spec).toEqual({ size: 1, disk: '1Gi', backupHours: 24 })
  await expect(client.delete(Alpha, key)).rejects.toThrow('remove the annotation')
  const object = { ...Database, metadata, spec: { backup: { everyHours: 1 } } }
  expect((await review(server, '/mutate', { operation: 'CREATE', object })).patch).toEqual([])
})

test('old clients lose nothing, and no conversion fails while the CA is rotated', async () => {
  const resources = { limits: { memory: '1Gi' } }
  const key = await create({ resources })
  const resize = (size) => client.patch(Alpha, key, { spec: { size } })
  const bundle = async () => {
    const { spec } = await client.get(CustomResourceDefinition, Database.crd.metadata)
    return Buffer.from(spec.conversion.webhook.clientConfig.caBundle, 'base64').toString()
  }
  let rotating = true
  const rotation = (async () => {
    await travel(0.3, async () => (await bundle()).match(/BEGIN/g).length === 2)
    await travel(0.15, () => served.length === 3)
  })().finally(() => (rotating = false))
  for (let turn = 0; rotating; turn++) await resize(turn % 2)
  await rotation

  // A new server has no open connection, so it must shake hands with the certificate of the new CA.
  await manager.stop()
  const certificate = { client, secret: own, hosts: ['127.0.0.1'], registrations }
  const next = createAdmissionServer({ certificate, host: '127.0.0.1', port: 0 })
  onTestFinished(() => next.stop())
  addWebhooks(next)
  await next.start()
  await until(() => resize(5))
  expect((await client.get(Database, key)).spec).toEqual({ replicas: 5, storage: '1Gi', resources })
})

test('rbac.json holds exactly the rights that were used', async () => {
  const byName = ['customresourcedefinitions', 'mutatingwebhookconfigurations', 'validatingwebhookconfigurations']
  const used = {
    clusterRules: await cluster.rightsUsed(own, { outside: own.namespace, byName }),
    rules: await cluster.rightsUsed(own, { within: own.namespace, byName: ['leases', 'secrets'] }),
  }
  if (process.env.RECORD_RBAC) writeFileSync(RBAC_FILE, `${JSON.stringify(used, undefined, 2)}\n`)
  expect(JSON.parse(readFileSync(RBAC_FILE, 'utf8'))).toEqual(used)
})
