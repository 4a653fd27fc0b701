import { Namespace, Secret } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { describe, expect, test } from 'vitest'
import { SecretExport, SecretImport } from '../../../src/services/secrets/index.js'
import { LOGIN, loginFile, PLACEHOLDER, useSecrets } from './support.js'

const world = useSecrets()
const EXCLUDED = 'secretgen.carvel.dev/excluded-from-wildcard-matching'
const STATUS = 'secretgen.carvel.dev/status'
const NO_MATCH = 'No matching export/secret'

const namespaces = (count) => Promise.all(Array.from({ length: count }, () => world.cluster.createNamespace()))
const annotate = (name, annotations) => world.admin.patch(Namespace, { name }, { metadata: { annotations } })

describe('imports', () => {
  async function setUp(spec?) {
    const [from, to] = await namespaces(2)
    const service = await world.start([from, to])
    const offer = (given) => world.write(SecretExport, from, 'shared', given)
    await world.secret(from, 'shared', { a: '1', b: '2' }, { type: 'example.com/one', labels: { source: 'yes' } })
    await offer(spec ?? { toNamespace: to })
    await world.write(SecretImport, to, 'shared', { fromNamespace: from }, { labels: { own: 'yes' } })
    const arrives = () => world.holds(to, 'shared', { a: '1', b: '2' })
    const leaves = async () => {
      await world.reports(SecretImport, to, 'shared', 'Failed', NO_MATCH)
      await world.holds(to, 'shared', undefined)
    }
    return { from, to, offer, arrives, leaves, ...service }
  }

  test("a copy follows its source's data and type, and goes with the source or the export", async () => {
    const { from, to, offer, arrives, leaves } = await setUp()
    await arrives()
    const copy = await world.stored(to, 'shared')
    expect([copy.type, copy.metadata.labels]).toEqual(['example.com/one', { own: 'yes' }])
    const { metadata } = await world.secret(from, 'shared', { a: '3' }, { type: 'example.com/one' })
    await world.holds(to, 'shared', { a: '3' })
    await eventually(async () =>
      expect(await world.reports(SecretExport, from, 'shared', 'Succeeded')).toMatchObject({
        observedSecretResourceVersion: metadata.resourceVersion,
      }),
    )
    await world.admin.delete(Secret, metadata)
    await leaves()
    const status = await world.reports(SecretExport, from, 'shared', 'Failed', 'Missing exported secret')
    expect(status.observedSecretResourceVersion).toBeUndefined()
    await world.secret(from, 'shared', { a: '1', b: '2' })
    await arrives()
    await offer({ toNamespaces: [] })
    await leaves()
    await offer({ toNamespaces: ['other', to] })
    await arrives()
    await world.admin.delete(SecretExport, metadata)
    await leaves()
  })

  test('the wildcard and selectors follow the namespace', async () => {
    const { to, offer, arrives, leaves } = await setUp({ toNamespace: '*' })
    await arrives()
    await annotate(to, { [EXCLUDED]: '' })
    await leaves()
    const key = String.raw`metadata.annotations['a\.b/c']`
    for (const [operator, values, matching, other] of [
      ['In', ['x', 'y'], 'y', 'z'],
      ['NotIn', ['z'], null, 'z'],
      ['Exists', undefined, 'x', ''],
      ['DoesNotExist', undefined, '', 'x'],
    ] as const) {
      const always = { key: 'metadata.name', operator: 'Exists' }
      await offer({ dangerousToNamespacesSelector: [always, { key, operator, values }] })
      await annotate(to, { 'a.b/c': matching })
      await arrives()
      await annotate(to, { 'a.b/c': other })
      await leaves()
    }
  })

  test("somebody else's Secret is neither overwritten nor deleted", async () => {
    const [from, to] = await namespaces(2)
    await world.start([from, to])
    const theirs = await world.secret(to, 'shared', { theirs: 'yes' })
    await world.write(SecretImport, to, 'shared', { fromNamespace: from })
    await world.reports(SecretImport, to, 'shared', 'Failed', NO_MATCH)
    await world.secret(from, 'shared', { a: '1' })
    await world.write(SecretExport, from, 'shared', { toNamespace: to })
    await world.reports(SecretImport, to, 'shared', 'Failed', 'was not made by this SecretImport')
    expect((await world.stored(to, 'shared')).metadata.resourceVersion).toBe(theirs.metadata.resourceVersion)
  })

  test('a mistake in the export or the import keeps the copy', async () => {
    const { from, to, offer, arrives } = await setUp()
    await arrives()
    for (const [requirement, cause] of [
      [{ key: 'metadata[', operator: 'Exists' }, 'the path is malformed'],
      [{ key: 'metadata.name', operator: 'In' }, 'need values'],
    ] as const) {
      await offer({ dangerousToNamespacesSelector: [requirement] })
      await world.reports(SecretExport, from, 'shared', 'Failed', cause)
      await world.reports(SecretImport, to, 'shared', 'Failed', cause)
    }
    await world.write(SecretImport, to, 'shared', {})
    await world.reports(SecretImport, to, 'shared', 'Failed', 'spec.fromNamespace')
    await world.write(SecretImport, to, 'shared', { fromNamespace: 'unserved' })
    await world.reports(SecretImport, to, 'shared', 'Failed', 'not among the watched namespaces')
    expect(await world.texts(to, 'shared')).toEqual({ a: '1', b: '2' })
  })

  test('a cache that is late is no proof that the export has gone', async () => {
    const { from, to, arrives, proxy } = await setUp()
    await arrives()
    const { uid } = (await world.stored(to, 'shared')).metadata
    const check = proxy.hold({ stage: 'request', match: { resource: 'secretexports', namespace: from } })
    await world.admin.delete(SecretExport, { namespace: from, name: 'shared' })
    await eventually(() => check.hits > 0)
    proxy.hold({ stage: 'events', match: { resource: 'secretexports' } })
    await world.write(SecretExport, from, 'shared', { toNamespace: to })
    await world.secret(from, 'shared', { a: 'new' }, { type: 'example.com/one' })
    check.undo()
    await world.holds(to, 'shared', { a: 'new' })
    expect((await world.stored(to, 'shared')).metadata.uid).toBe(uid)
  })

  test('a value from after the end of an export reaches nobody, even if the export is heard of late', async () => {
    const [from, to] = await namespaces(2)
    const { proxy } = await world.start([from, to])
    const file = (password) => ({ '.dockerconfigjson': loginFile({ r: { username: '', password, auth: '' } }) })
    await world.secret(from, 'shared', file('old'), { type: LOGIN })
    await world.write(SecretExport, from, 'shared', { toNamespace: to })
    await world.write(SecretImport, to, 'shared', { fromNamespace: from })
    await world.secret(to, 'pull', { '.dockerconfigjson': '{}' }, { type: LOGIN, annotations: { [PLACEHOLDER]: '' } })
    for (const name of ['shared', 'pull']) await world.holds(to, name, file('old'))
    await world.reports(SecretImport, to, 'shared', 'Succeeded')
    proxy.hold({ stage: 'events', match: { resource: 'secretexports' } })
    const before = proxy.requests.length
    await world.admin.delete(SecretExport, { namespace: from, name: 'shared' })
    await world.secret(from, 'shared', file('new'), { type: LOGIN })
    await world.holds(to, 'shared', undefined)
    await world.holds(to, 'pull', { '.dockerconfigjson': loginFile({}) })
    const writes = proxy.requests
      .slice(before)
      .filter(({ resource, method }) => resource === 'secrets' && method !== 'GET')
    expect(writes.map(({ method, name }): string => `${method} ${name}`).sort()).toEqual([
      'DELETE shared',
      'PATCH pull',
    ])
  })

  test('a namespace that cannot be read gets no wildcard export', async () => {
    const [from, to] = await namespaces(2)
    const { proxy } = await world.start([from, to])
    proxy.fail(403, { match: { resource: 'namespaces' } })
    await world.secret(from, 'shared', { a: '1' })
    await world.write(SecretExport, from, 'shared', { toNamespace: '*' })
    await world.write(SecretImport, to, 'shared', { fromNamespace: from })
    await eventually(async () => {
      const { status } = await world.admin.get(SecretImport, { namespace: to, name: 'shared' })
      expect(status.conditions[0]).toMatchObject({
        type: 'ReconcileFailed',
        message: expect.not.stringMatching(NO_MATCH),
      })
    })
    expect(await world.stored(to, 'shared')).toBeUndefined()
  })
})

describe('placeholders', () => {
  const login = (password, more = {}) => ({ username: 'u', password, auth: '', ...more })
  const store = (namespace, name, text) => world.secret(namespace, name, { '.dockerconfigjson': text }, { type: LOGIN })
  async function offer(namespace, name, auths, toNamespace, weight?) {
    await store(namespace, name, loginFile(auths))
    const annotations = weight && { 'secretgen.carvel.dev/weight': weight }
    await world.write(SecretExport, namespace, name, { toNamespace }, { annotations })
  }
  const place = (namespace, name = 'pull', more = {}) =>
    world.admin.create(Secret, {
      metadata: { namespace, name, annotations: { [PLACEHOLDER]: '' } },
      type: LOGIN,
      stringData: { '.dockerconfigjson': '{}' },
      ...more,
    })
  const has = (namespace, auths, name = 'pull') =>
    world.holds(namespace, name, { '.dockerconfigjson': loginFile(auths) })
  const statusOf = async (namespace, name = 'pull') =>
    JSON.parse((await world.stored(namespace, name)).metadata.annotations[STATUS])
  const fails = (namespace, cause, name = 'pull') =>
    eventually(async () =>
      expect((await statusOf(namespace, name)).conditions).toEqual([
        { type: 'ReconcileFailed', status: 'True', message: expect.stringContaining(cause) },
      ]),
    )

  test('logins are merged by weight, namespace, exactness and name', async () => {
    const [from, to] = await namespaces(2)
    await world.start([from, to], { loginNamespaces: [from] })
    await place(to)
    await has(to, {})
    const token = login('', { identitytoken: 't' })
    await offer(from, 'b', { r: login('b'), token: { ...token, email: 'a@example.com' } }, '*', 'invalid')
    await offer(from, 'c', { r: login('c') }, '*')
    await has(to, { r: login('c'), token })
    await offer(from, 'a', { r: login('named') }, to)
    await has(to, { r: login('named'), token })
    await offer(to, 'own', { r: login('own') }, '*')
    await has(to, { r: login('own'), token })
    await offer(from, 'c', { r: login('heavy') }, '*', '0.5')
    await has(to, { r: login('heavy'), token })
    const secretNames = [`${from}/a`, `${from}/b`, `${from}/c`, `${to}/own`].sort()
    expect(await statusOf(to)).toEqual({ conditions: [{ type: 'ReconcileSucceeded', status: 'True' }], secretNames })
    expect(JSON.parse((await world.stored(to, 'pull')).metadata.annotations['kube-deputy.dev/login-servers'])).toEqual({
      [`${from}/a`]: [],
      [`${from}/b`]: ['token'],
      [`${from}/c`]: ['r'],
      [`${to}/own`]: [],
    })
    await annotate(to, { [EXCLUDED]: '' })
    await has(to, { r: login('named') })
    await world.admin.delete(Secret, { namespace: from, name: 'a' })
    await has(to, {})
  })

  test('a tenant can neither reach everybody, nor replace or crowd out a listed login', async () => {
    const [platform, tenant, to] = await namespaces(3)
    await world.start([platform, tenant, to], { loginNamespaces: [platform] })
    await offer(platform, 'main', { r: login('real') }, '*')
    await offer(tenant, 'wide', { r: login('fake'), wide: login('wide') }, '*', '1000')
    await offer(tenant, 'named', { r: login('fake'), s: login('added') }, to, 'Inf')
    await offer(tenant, 'large', { t: login('x'.repeat(2 ** 20 - 100)) }, to, 'Inf')
    await place(to)
    await has(to, { r: login('real'), s: login('added') })
    await fails(to, `${tenant}/large is left out`)
    await world.reports(SecretExport, tenant, 'wide', 'Succeeded', `--login-namespaces lacks ${tenant}`)
  })

  test('a malformed login keeps its last good value, and stops no other', async () => {
    const [from, to] = await namespaces(2)
    const { lines } = await world.start([from, to])
    for (const name of ['a', 'b']) await offer(from, name, { [name]: login(name) }, to)
    await place(to)
    await has(to, { a: login('a'), b: login('b') })
    await store(from, 'a', '{"auths": {"a": "hunter2"}}')
    await fails(to, `the login ${from}/a has an entry that is not a map`)
    await offer(from, 'c', { c: login('c') }, to)
    await world.admin.delete(SecretExport, { namespace: from, name: 'b' })
    await has(to, { a: login('a'), c: login('c') })
    await world.admin.delete(SecretExport, { namespace: from, name: 'a' })
    await has(to, { c: login('c') })
    expect(JSON.stringify(lines)).not.toContain('hunter2')
  })

  test('only a Secret with the annotation and the type is filled', async () => {
    const [from, to] = await namespaces(2)
    const { settle } = await world.start([from, to])
    await offer(from, 'a', { a: login('a') }, to)
    await place(to, 'opaque', { type: 'Opaque' })
    const plain = await store(to, 'plain', '{}')
    await fails(to, 'must have the type', 'opaque')
    await settle()
    expect(await world.texts(to, 'opaque')).toEqual({ '.dockerconfigjson': '{}' })
    expect((await world.stored(to, 'plain')).metadata.resourceVersion).toBe(plain.metadata.resourceVersion)
    await world.admin.patch(Secret, plain.metadata, { metadata: { annotations: { [PLACEHOLDER]: '' } } })
    await has(to, { a: login('a') }, 'plain')
    await store(to, 'plain', '{}')
    await has(to, { a: login('a') }, 'plain')
  })

  test('a takeover keeps what the original filled in, even from a namespace that is not listed', async () => {
    const [from, to] = await namespaces(2)
    await offer(from, 'a', { 'r?a&b': login('a') }, '*')
    const status = `{"conditions":[{"type":"ReconcileSucceeded","status":"True"}],"secretNames":["${from}/a"]}`
    const { metadata } = await place(to, 'pull', {
      metadata: { namespace: to, name: 'pull', annotations: { [PLACEHOLDER]: '', [STATUS]: status } },
      stringData: { '.dockerconfigjson': loginFile({ 'r?a&b': login('a') }).replace('&', String.raw`\u0026`) },
    })
    const { settle } = await world.start([from, to])
    await place(to, 'new')
    await settle()
    expect((await world.stored(to, 'pull')).metadata.resourceVersion).toBe(metadata.resourceVersion)
    await has(to, {}, 'new')
    await store(from, 'a', loginFile({ r: login('rotated') }))
    await has(to, { r: login('rotated') })
  })
})
