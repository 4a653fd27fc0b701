import { connect, createAdmissionServer, migrateStorage } from 'kube-deputy'
import { ConfigMap, CustomResourceDefinition, Secret } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { afterAll, expect, test } from 'vitest'
import { recordingLogger, rule, useCluster } from '../support/cluster.js'
import { OldPool, Pool } from './pool.js'

// The tests follow one kind through its upgrade, in order.
const world = useCluster()
const Alpha = { apiVersion: OldPool.apiVersion, kind: 'Pool' }
const namespace = 'default'
const crdKey = { name: Pool.crd.metadata.name }
const secret = { namespace, name: 'tls' }
const key = (name) => ({ namespace, name })
const crdRule = (verbs, resource = 'customresourcedefinitions') => ({
  ...rule([resource], verbs, 'apiextensions.k8s.io'),
  resourceNames: [crdKey.name],
})
const readCrd = () => world.admin.get(CustomResourceDefinition, crdKey)
const clock = createManualClock()
const logger = recordingLogger()
let server
afterAll(() => server?.stop())

test('until a server is registered, an old object is refused rather than relabelled', async () => {
  await world.cluster.install(OldPool)
  for (const name of ['first', 'second', 'third'])
    await world.admin.create(Alpha, { metadata: key(name), spec: { size: 2, legacy: 'x' } })
  await world.admin.apply(CustomResourceDefinition, Pool.crd, { force: true })
  await eventually(() =>
    expect(world.admin.get(Pool, key('first'))).rejects.toThrow('conversion-webhook-not-registered'),
  )
})

test('a registration points the CRD at the server, and again after the CRD is applied anew', async () => {
  const { client } = await world.cluster.createAccount({
    namespace,
    name: 'converter',
    rules: [rule(['secrets'], ['get', 'create', 'patch'])],
    clusterRules: [crdRule(['get', 'list', 'watch', 'patch'])],
  })
  const registrations = [{ type: 'conversion' as const, ...crdKey }]
  const certificate = { client, secret, hosts: ['127.0.0.1'], registrations }
  const options = { certificate, port: 0, host: '127.0.0.1', clock, logger }
  await expect(createAdmissionServer(options).start()).rejects.toThrow('nothing converts the CRD pools.example.com')
  server = createAdmissionServer(options)
  server.convert({ path: '/convert', kind: Pool })
  await server.start()
  const converts = async () => expect((await world.admin.get(Pool, key('first'))).spec).toEqual({ replicas: 2 })
  await eventually(converts)
  await world.admin.apply(CustomResourceDefinition, Pool.crd, { force: true })
  await eventually(async () => (await readCrd()).spec.conversion.webhook.clientConfig.url !== undefined)
  await eventually(converts)
})

test('migrateStorage trims storedVersions only after every object is rewritten, and can be rerun', async () => {
  const account = await world.cluster.createAccount({
    namespace,
    name: 'migrator',
    clusterRules: [
      rule(['pools'], ['list', 'patch'], 'example.com'),
      crdRule(['get']),
      crdRule(['patch'], 'customresourcedefinitions/status'),
    ],
  })
  const { proxy, client } = await world.proxied(account.kubeconfig)
  const storedVersions = async () => (await readCrd()).status.storedVersions
  const refusal = proxy.fail(403, { match: { name: 'second' } })
  await expect(
    eventually(() => migrateStorage(client, Pool).catch((error) => /second/.test(error.message) && error)),
  ).resolves.toMatchObject({ message: expect.stringMatching(/^1 of 3 Pool objects could not.*default\/second/) })
  refusal.undo()
  const cut = proxy.reset({ match: { name: 'third' } })
  await expect(migrateStorage(client, Pool)).rejects.toThrow(/PATCH .* failed/)
  cut.undo()
  expect(await storedVersions()).toEqual(['v1alpha1', 'v1'])

  expect(await migrateStorage(client, Pool)).toEqual({ objects: 3 })
  expect(await storedVersions()).toEqual(['v1'])
  expect(await migrateStorage(client, Pool)).toEqual({ objects: 0 })
  await expect(migrateStorage(client, Alpha)).rejects.toThrow('stores v1, not v1alpha1')
  await expect(migrateStorage(world.admin, ConfigMap)).rejects.toThrow('only a custom kind')
  expect((await world.admin.get(Alpha, key('second'))).spec).toEqual({ size: 2, legacy: 'x' })
})

const spec = { replicas: 1, tier: 'large', backup: { everyHours: 6 }, users: [{ name: 'ann', admin: true }] }
const conditions = [
  { type: 'Ready', status: 'True', reason: 'Up', message: '', lastTransitionTime: '2026-01-01T00:00:00Z' },
]

test('what the old version cannot express survives every kind of write through it', async () => {
  const metadata = key('rich')
  const warnings = []
  const old = connect({ kubeconfig: world.cluster.kubeconfig, fieldManager: 'old', onWarning: (w) => warnings.push(w) })
  await world.admin.apply(Pool, { metadata, spec })
  const status = { replicas: 1, selector: 'app=rich', conditions }
  await world.admin.apply(Pool, { metadata, status }, { subresource: 'status' })

  const seen = await old.get(Alpha, metadata)
  expect([seen.spec, seen.status, warnings]).toEqual([
    { size: 1, users: ['ann'] },
    { up: 1, conditions },
    ['use example.com/v1'],
  ])
  await old.update(Alpha, { ...seen, spec: { size: 2, users: ['bob', 'ann'] } })
  await old.patch(Alpha, metadata, { status: { up: 2 } }, { subresource: 'status' })
  await old.apply(Alpha, { metadata, spec: { size: 3 } }, { force: true })
  await old.patch(Alpha, metadata, { spec: { replicas: 4 } }, { subresource: 'scale' })
  old.close()
  const stored = await world.admin.get(Pool, metadata)
  expect(stored.spec).toEqual({ ...spec, replicas: 4, users: [{ name: 'bob' }, ...spec.users] })
  expect([stored.status, stored.metadata.annotations]).toEqual([{ ...status, replicas: 2 }, undefined])
  expect(await world.admin.get(Pool, metadata, { subresource: 'scale' })).toMatchObject({
    spec: { replicas: 4 },
    status: { replicas: 2, selector: 'app=rich' },
  })
})

test('apply removes a new field although another manager uses the old version', async () => {
  const metadata = key('shared')
  await world.admin.apply(Pool, { metadata, spec })
  await world.admin.apply(Alpha, { metadata: { ...metadata, labels: { a: 'b' } } }, { fieldManager: 'old' })
  const { backup: _, ...rest } = spec
  expect((await world.admin.apply(Pool, { metadata, spec: rest })).spec).toEqual(rest)
})

test('a failed conversion names the object and the cause', async () => {
  const metadata = { ...key('odd'), labels: { unconvertible: 'yes' } }
  await expect(world.admin.create(Alpha, { metadata, spec: { size: 1 } })).rejects.toThrow(
    'cannot convert Pool default/odd from example.com/v1alpha1 to example.com/v1: the label forbids it',
  )
  expect(logger.lines).toContainEqual(expect.objectContaining({ message: 'a conversion failed', path: '/convert' }))
})

test('conversions go on when the CA is replaced', async () => {
  const bundle = async () => (await readCrd()).spec.conversion.webhook.clientConfig.caBundle
  const before = await bundle()
  await world.admin.delete(Secret, secret)
  await clock.advance(60_000)
  await eventually(async () => (await bundle()) !== before)
  const stored = (await world.admin.get(Secret, secret)).data['ca.crt']
  expect(atob(await bundle())).toBe(atob(stored) + atob(before))
  await eventually(async () => {
    await clock.advance(60_000)
    expect(await bundle()).toBe(stored)
  })
  await eventually(() => world.admin.create(Alpha, { metadata: key('rotated'), spec: { size: 1 } }))
})

test('a CRD that points at another server is left alone, and migrated objects need no server', async () => {
  const clientConfig = { url: null, service: { namespace, name: 'elsewhere' } }
  await world.admin.patch(CustomResourceDefinition, crdKey, { spec: { conversion: { webhook: { clientConfig } } } })
  await eventually(() => logger.lines.some(({ err }) => /sends its conversions to elsewhere/.test(err?.message)))
  await server.stop()
  expect((await readCrd()).spec.conversion.webhook.clientConfig.service.name).toBe('elsewhere')
  for (const name of ['first', 'second', 'third'])
    expect((await world.admin.get(Pool, key(name))).spec.replicas).toBe(2)
})
