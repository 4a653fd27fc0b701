import { ConfigMap, Event, Secret, Service, ServiceAccount } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { describe, expect, test } from 'vitest'
import { SecretTemplate } from '../../../src/services/secrets/index.js'
import { rule } from '../../support/cluster.js'
import { compareWithKubectl } from './kubectl.js'
import { input, useSecrets } from './support.js'

const world = useSecrets()

async function setUp(managerOptions = {}) {
  const namespace = await world.cluster.createNamespace()
  const service = await world.start([namespace], {}, managerOptions)
  await world.secret(namespace, 'login', { password: 'hunter two', 'tls.crt': 'pem' })
  const write = (template, spec = {}, name = 'out') =>
    world.write(SecretTemplate, namespace, name, { inputResources: [input('login')], template, ...spec })
  return { namespace, write, ...service }
}
const PASSWORD = { data: { password: '$(.login.data.password)' } }

test('JSONPath gives what kubectl gives', async () => {
  const count = Number(process.env.JSONPATH_CASES ?? 600)
  const { printed, refused } = await compareWithKubectl(world.cluster.binaries.kubectl, count)
  expect(printed).toBeGreaterThan(count / 3)
  expect(refused).toBeGreaterThan(10)
}, 600_000)

test('makes the Secret from chained inputs, follows them, and repairs it', async () => {
  const { namespace, write } = await setUp()
  await world.cluster.createAccount({ namespace, name: 'reader', rules: [rule(['secrets', 'configmaps', 'services'])] })
  await world.put(namespace, 'settings', { secret: 'login', tier: 'gold' })
  const ports = [80, 5432].map((port) => ({ name: port === 80 ? 'http' : 'db', port }))
  await world.admin.create(Service, { metadata: { namespace, name: 'db' }, spec: { ports } })
  const inputResources = [
    input('settings', 'ConfigMap'),
    input('db-login', 'Secret', '$(.settings.data.secret)'),
    input('db', 'Service'),
  ]
  const template = {
    type: 'example.com/$(.settings.data.tier)',
    metadata: { labels: { tier: '$(.settings.data.tier)' }, annotations: { from: '$(.db.metadata.name)' } },
    data: { crt: String.raw`$(.db-login.data.tls\.crt)`, empty: '' },
    stringData: { json: '{"port": $(.db.spec.ports[?(@.name=="db")].port)}' },
  }
  const { metadata } = await write(template, { serviceAccountName: 'reader', inputResources })
  expect(await world.reports(SecretTemplate, namespace, 'out', 'Succeeded')).toMatchObject({
    friendlyDescription: 'Reconcile succeeded',
    secret: { name: 'out' },
  })
  const texts = { crt: 'pem', empty: '', json: '{"port": 5432}' }
  await world.holds(namespace, 'out', texts)
  const made = await world.stored(namespace, 'out')
  expect(made).toMatchObject({ type: 'example.com/gold', metadata: { ownerReferences: [{ uid: metadata.uid }] } })
  expect([made.metadata.labels, made.metadata.annotations]).toEqual([{ tier: 'gold' }, { from: 'db' }])

  const edit = { metadata: { annotations: { theirs: 'stays' } }, stringData: { crt: 'edited', extra: 'key' } }
  await world.admin.patch(Secret, made.metadata, edit)
  await world.holds(namespace, 'out', texts)
  expect((await world.stored(namespace, 'out')).metadata.annotations).toEqual({ from: 'db', theirs: 'stays' })

  await world.secret(namespace, 'other', { 'tls.crt': 'second' })
  await world.put(namespace, 'settings', { secret: 'other', tier: 'silver' })
  await world.holds(namespace, 'out', { ...texts, crt: 'second' })
  await eventually(async () => {
    const { type, metadata: now } = await world.stored(namespace, 'out')
    expect([type, now.annotations]).toEqual(['example.com/silver', { from: 'db' }])
  })
  await world.admin.delete(Secret, made.metadata)
  await world.holds(namespace, 'out', { ...texts, crt: 'second' })
})

test("follows an input, its account's rights and its account's recreation, without waiting for a timer", async () => {
  const clock = createManualClock()
  const { namespace, write } = await setUp({ clock })
  // Each step gets less than a second of the manager's time, so no poll or retry can explain its result.
  const soon = async (check) => {
    let left = 18
    await eventually(
      async () => {
        if (left-- > 0) await clock.advance(50)
        await check()
      },
      { intervalMs: 150 },
    )
  }
  const says = (text) =>
    soon(async () => {
      const { status } = await world.admin.get(SecretTemplate, { namespace, name: 'out' })
      expect(JSON.stringify(status)).toContain(text)
    })
  const has = (value) => soon(async () => expect(await world.texts(namespace, 'out')).toEqual({ value }))
  const reader = { namespace, name: 'reader' }
  await world.put(namespace, 'settings', { value: '1' })
  const spec = { serviceAccountName: 'reader', inputResources: [input('settings', 'ConfigMap')] }
  await write({ stringData: { value: '$(.settings.data.value)' } }, spec)
  await says('does not exist')
  await world.admin.create(ServiceAccount, { metadata: reader })
  await says('forbidden')
  const revoke = await world.grant(reader, namespace, [rule(['configmaps'])])
  await has('1')
  await world.put(namespace, 'settings', { value: '2' })
  await has('2')

  await world.admin.delete(ServiceAccount, reader)
  await says('does not exist')
  await world.put(namespace, 'settings', { value: '3' })
  await world.admin.create(ServiceAccount, { metadata: reader })
  await has('3')

  await revoke()
  await says('forbidden')
  await world.put(namespace, 'settings', { value: '4' })
  await clock.advance(900)
  expect(await world.texts(namespace, 'out')).toEqual({ value: '3' })
  const reads = (await world.cluster.auditLog()).filter(({ resource }) => resource === 'configmaps')
  expect(reads.filter(({ user }) => user === world.account().username)).toEqual([])
})

test('bad input names its cause and no value, keeps the last Secret, and holds up no other object', async () => {
  const { namespace, write, lines } = await setUp()
  await world.secret(namespace, 'large', { half: 'x'.repeat(600_000) })
  await world.put(namespace, 'settings')
  await write(PASSWORD)
  await world.holds(namespace, 'out', { password: 'hunter two' })
  const { resourceVersion } = (await world.stored(namespace, 'out')).metadata
  const text = (value) => ({ stringData: { a: value } })
  const inputs = (...inputResources) => ({ inputResources })
  const half = '$(.large.data.half)'
  const cases: [template: object | undefined, spec: object, cause: string][] = [
    [undefined, {}, 'spec.template is missing'],
    [text('$(.login.data[)'), {}, 'stringData.a: the path is malformed'],
    [text('$(.login.data.password'), {}, 'is not closed'],
    [text('$(.login.data.nothing)'), {}, 'stringData.a: nothing is not found'],
    [text('$(.login.data.password[?(@.a==1)])'), {}, 'not a list'],
    [text('$(..[*]..a)'.repeat(50_000)), {}, 'steps'],
    [PASSWORD, inputs(input('login', 'Secret', 'absent')), 'input resource login: Secret "absent" not found'],
    [PASSWORD, inputs(input('settings', 'ConfigMap')), 'only Secrets can be read without'],
    [PASSWORD, inputs(input('login', 'Secret', '../x')), 'is not one that an object can have'],
    [PASSWORD, inputs(input('login'), input('b', 'Secret', '$(.login.data.password)')), 'data is not found'],
    [PASSWORD, inputs(input('login', 'Secret', 'out')), 'the Secret that this template makes'],
    [{ data: { a: '!$(.login.data.password)' } }, {}, 'data.a: the result is not base64'],
    [{ data: { a: half, b: half } }, inputs(input('large')), 'over 1 MiB'],
    [text(half.repeat(10_000)), inputs(input('large')), 'over 1 MiB'],
    [{ metadata: { labels: { a: '$(.login.data.password)' } } }, {}, 'metadata.labels: Invalid value'],
    [{ ...PASSWORD, type: 'kubernetes.io/tls' }, {}, 'data[tls.crt]: Required value'],
    [{ type: 'kubernetes.io/service-account-token' }, {}, 'is never written'],
  ]
  const said = []
  for (const [template, spec, cause] of cases) {
    await write(template, spec)
    const status = await world.reports(SecretTemplate, namespace, 'out', 'Failed', cause)
    expect(status.friendlyDescription).toMatch(/^Reconcile failed: .{1,65}$/)
    said.push(status)
  }
  expect((await world.stored(namespace, 'out')).metadata.resourceVersion).toBe(resourceVersion)
  await write(PASSWORD, {}, 'bystander')
  await world.holds(namespace, 'bystander', { password: 'hunter two' })
  const everything = JSON.stringify([said, lines, await world.admin.list(Event, { namespace })])
  expect(everything).not.toMatch(new RegExp(`hunter|${btoa('hunter two').slice(0, 10)}|eHh4eHh4`))
})

describe("somebody else's Secret is left alone", () => {
  test('when it was there first', async () => {
    const { namespace, write } = await setUp()
    const theirs = await world.secret(namespace, 'out', { theirs: 'yes' })
    await write(PASSWORD)
    await world.reports(SecretTemplate, namespace, 'out', 'Failed', 'was not made by this SecretTemplate')
    expect((await world.stored(namespace, 'out')).metadata.resourceVersion).toBe(theirs.metadata.resourceVersion)
    await world.admin.delete(Secret, theirs.metadata)
    await world.holds(namespace, 'out', { password: 'hunter two' })
  })

  test('when it appears just before the write', async () => {
    const { namespace, write, proxy } = await setUp()
    const hold = proxy.hold({ stage: 'request', match: { resource: 'secrets', method: 'PATCH' } })
    await write(PASSWORD)
    await eventually(() => hold.hits > 0)
    await world.secret(namespace, 'out', { theirs: 'yes' })
    hold.undo()
    await world.reports(SecretTemplate, namespace, 'out', 'Failed', 'left as it is')
    expect(await world.texts(namespace, 'out')).toEqual({ theirs: 'yes' })
  })
})

test('fetches no Secret that it does not use, and a restart writes nothing', async () => {
  const { namespace, write, manager, settle } = await setUp()
  await world.secret(namespace, 'unrelated', { large: 'x'.repeat(500_000) })
  await world.admin.create(ConfigMap, { metadata: { namespace, name: 'unrelated' } })
  await write(PASSWORD)
  await write({}, { inputResources: [input('absent')] }, 'failing')
  await settle()
  const page = await manager.registry.metrics()
  expect(Number(/^deputy_memory_bytes (\d+)/m.exec(page)[1])).toBeLessThan(100_000)
  expect(page).toContain('deputy_secrets_failing{kind="SecretTemplate"} 1')
  await manager.stop()
  const again = await world.start([namespace])
  await again.settle()
  const writes = again.proxy.requests.filter(
    ({ method, resource }) => method !== 'GET' && !/review|event/.test(resource),
  )
  expect(writes).toEqual([])
})
