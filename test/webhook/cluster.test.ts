import { connect, createAdmissionServer, createManager, requireAccountAccess } from 'kube-deputy'
import { ConfigMap, MutatingWebhookConfiguration, Secret, ValidatingWebhookConfiguration } from 'kube-deputy/kinds'
import { createManualClock, eventually, startCluster } from 'kube-deputy/testing'
import { afterAll, describe, expect, it, onTestFinished } from 'vitest'
import { issueAuthority, issueLeaf } from '../../src/webhook/certificates/issue.js'
import { rotate } from '../../src/webhook/certificates/rotation.js'
import { storeMaterial } from '../../src/webhook/certificates/secret.js'
import { readBundle } from '../../src/webhook/certificates/x509.js'
import { call, recordingLogger } from './support.js'

const cluster = await startCluster()
afterAll(() => cluster.stop())
const admin = cluster.client
const YEAR = 365 * 86_400_000
const decode = (text) => Buffer.from(text, 'base64').toString()

/** A namespace, and an account with the documented rights for a Secret and configurations of that name. */
async function setUp(clusterRules = []) {
  const name = await cluster.createNamespace()
  const configurations = {
    apiGroups: ['admissionregistration.k8s.io'],
    resources: ['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'],
    resourceNames: [name],
    verbs: ['get', 'list', 'watch', 'patch', 'create'],
  }
  const { client, kubeconfig } = await cluster.createAccount({
    namespace: name,
    name: 'webhook',
    rules: [
      { apiGroups: [''], resources: ['secrets'], verbs: ['create'] },
      { apiGroups: [''], resources: ['secrets'], resourceNames: [name], verbs: ['get', 'patch'] },
    ],
    clusterRules: [configurations, ...clusterRules],
  })
  const webhook = {
    rules: [{ operations: ['CREATE', 'UPDATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'] }],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
    failurePolicy: 'Fail',
  }
  return { name, client, kubeconfig, webhook, secret: { namespace: name, name } }
}

async function replica({ client, secret }, registration, options = {}) {
  const certificate = { client, secret, hosts: ['127.0.0.1'], registrations: [registration] }
  const logger = recordingLogger()
  const server = createAdmissionServer({ certificate, host: '127.0.0.1', port: 0, logger, ...options })
  server.mutate({ path: '/stamp', kind: ConfigMap }, (_request, ctx) => {
    const configMap = ctx.edit()
    configMap.data = { ...configMap.data, [server.port]: 'seen' }
  })
  await server.start()
  onTestFinished(() => server.stop())
  return Object.assign(server, { lines: logger.lines })
}

const stamps = async (namespace) =>
  Object.keys((await admin.create(ConfigMap, { metadata: { namespace, name: 'x' } }, { dryRun: true })).data ?? {})

describe('a self-issued certificate', () => {
  it('says once that a registration is missing', async () => {
    const context = await setUp()
    const clock = createManualClock()
    const { lines } = await replica(context, { type: 'validating', name: context.name }, { clock })
    const stored = () => lines.filter(({ message }) => message === 'stored new certificates')
    await admin.delete(Secret, context.secret)
    await eventually(async () => {
      await clock.advance(60_000)
      expect(stored()).toHaveLength(2)
    })
    expect(lines.filter(({ message }) => message.includes('does not exist'))).toMatchObject([
      { kind: 'ValidatingWebhookConfiguration', name: context.name },
    ])
  })

  it('registers itself, mends its registration, and leaves it behind on stopping', async () => {
    const context = await setUp()
    const { name, webhook } = context
    const server = await replica(context, {
      type: 'mutating',
      name,
      webhooks: [{ ...webhook, name: 'a.example.com', path: '/stamp' }],
    })
    const works = () => eventually(async () => expect(await stamps(name)).toEqual([`${server.port}`]))
    await works()

    await admin.patch(MutatingWebhookConfiguration, { name }, [
      { op: 'remove', path: '/webhooks/0/clientConfig/caBundle' },
    ])
    await eventually(
      async () => !!(await admin.get(MutatingWebhookConfiguration, { name })).webhooks[0].clientConfig.caBundle,
    )
    await admin.delete(MutatingWebhookConfiguration, { name })
    await eventually(async () => !!(await admin.get(MutatingWebhookConfiguration, { name })))
    await works()
    await server.stop()
    expect(await admin.get(MutatingWebhookConfiguration, { name })).toBeDefined()
    expect(server.lines.filter((line) => !['debug', 'info'].includes(line.level))).toEqual([])
  })

  it('is shared by replicas that start together, and changes its CA without a failed call', async () => {
    const context = await setUp()
    const { name, webhook, secret } = context
    // The story ends near the real date, which is the one that the API server checks certificates against.
    const clock = createManualClock({ now: Date.now() - 7 * YEAR })
    const served = [[], [], []]
    const replicas = await Promise.all(
      served.map((list) =>
        replica(context, { type: 'mutating', name }, { clock, onCertificate: (each) => list.push(each) }),
      ),
    )
    expect(
      replicas.flatMap(({ lines }) => lines).filter((line) => line.message === 'stored new certificates'),
    ).toHaveLength(1)

    const common = { ...webhook, sideEffects: 'None', admissionReviewVersions: ['v1'] }
    const own = replicas.map(({ port }) => ({
      ...common,
      name: `p${port}.example.com`,
      clientConfig: { url: `https://127.0.0.1:${port}/stamp` },
    }))
    const other = {
      ...common,
      rules: [],
      name: 'other.example.com',
      clientConfig: { service: { namespace: name, name: 'other' } },
    }
    await admin.create(MutatingWebhookConfiguration, { metadata: { name }, webhooks: [other, ...own] })

    const bundles = async () =>
      (await admin.get(MutatingWebhookConfiguration, { name })).webhooks.map((each) => each.clientConfig.caBundle)
    clock.setNow(Date.now() - 0.9 * YEAR)
    await eventually(async () => (await clock.advance(60_000), served.every((list) => list.length === 2)))
    await eventually(async () => (await stamps(name)).length === 3)

    // Calls and leaps of the clock take turns, since a review that a leap of a minute meets is out of time.
    const keepCalling = async (yearsAgo, done) => {
      clock.setNow(Date.now() - yearsAgo * YEAR)
      for (let isDone = false; !isDone;) {
        await clock.advance(60_000)
        isDone = await done()
        for (let calls = 0; calls < 3; calls++) expect(await stamps(name)).toHaveLength(3)
      }
    }
    await keepCalling(0.3, async () => readBundle(decode((await bundles())[1])).length === 2)
    expect(served.map((list) => list.length)).toEqual([2, 2, 2])
    await keepCalling(0.15, () => served.every((list) => list.length === 3))

    const { data } = await admin.get(Secret, secret)
    expect(await bundles()).toEqual([undefined, data['ca.crt'], data['ca.crt'], data['ca.crt']])
    const ca = readBundle(decode(data['ca.crt']))[0].toString()
    for (const { port } of replicas) expect((await call({ port, ca }, '/readyz')).status).toBe(200)
    // Changing the configuration makes the API server shake hands anew.
    await admin.patch(MutatingWebhookConfiguration, { name }, [{ op: 'remove', path: '/webhooks/0' }])
    expect(await stamps(name)).toHaveLength(3)
  })

  it('trusts the CA of a deleted Secret until the other replicas can have left it, and then no more', async () => {
    const context = await setUp()
    const { name, webhook, secret } = context
    const clock = createManualClock()
    const proxy = await cluster.startProxy()
    const client = connect({ kubeconfig: proxy.kubeconfigFor(context.kubeconfig) })
    onTestFinished(() => client.close())
    const registration = { type: 'mutating', name }
    const slow = await replica({ client, secret }, registration, { clock })
    const clientConfig = { url: `https://127.0.0.1:${slow.port}/stamp` }
    const own = { ...webhook, name: 'a.b.c', clientConfig, sideEffects: 'None', admissionReviewVersions: ['v1'] }
    await admin.create(MutatingWebhookConfiguration, { metadata: { name }, webhooks: [own] })
    await eventually(async () => (await stamps(name)).length === 1)
    const published = async () =>
      (await admin.get(MutatingWebhookConfiguration, { name })).webhooks[0].clientConfig.caBundle
    const former = decode(await published())

    const held = proxy.hold({ stage: 'request' })
    await admin.delete(Secret, secret)
    await replica(context, registration, { clock })
    const { data } = await admin.get(Secret, secret)
    await eventually(async () => expect(decode(await published())).toBe(decode(data['ca.crt']) + former))
    expect((await call({ port: slow.port, ca: decode(await published()) }, '/readyz')).status).toBe(200)

    held.undo()
    await eventually(async () => {
      await clock.advance(60_000)
      expect(await published()).toBe(data['ca.crt'])
    })
    await eventually(async () => (await stamps(name)).length === 1)
  })

  it.each(['the serving certificate', 'its CA too'])('replaces what is not valid yet: %s', async (what) => {
    const context = await setUp()
    const { name, webhook, secret } = context
    const ahead = { now: Date.now() + (300 / 365) * YEAR, lifetimeMs: YEAR, hosts: ['127.0.0.1'], published: true }
    const nothing = { cert: '', key: '', bundle: '', authorityKey: '' }
    const before = what === 'its CA too' ? nothing : await rotate(nothing, { ...ahead, now: Date.now() })
    await storeMaterial(admin, secret, undefined, await rotate(before, ahead), new AbortController().signal)
    const { lines } = await replica(context, {
      type: 'mutating',
      name,
      webhooks: [{ ...webhook, name: 'a.b.c', path: '/stamp' }],
    })
    await eventually(async () => (await stamps(name)).length === 1)
    expect(lines.filter(({ message }) => message.includes('not valid yet'))).toHaveLength(1)
  })

  it('issues a valid certificate on a clock that is 300 days ahead, which a right clock leaves alone', async () => {
    const context = await setUp()
    const { name, webhook, secret } = context
    await replica(context, { type: 'mutating', name })
    const clock = createManualClock({ now: Date.now() + (300 / 365) * YEAR })
    const webhooks = [{ ...webhook, name: 'a.b.c', path: '/stamp' }]
    const { lines } = await replica(context, { type: 'mutating', name, webhooks }, { clock })
    expect(lines.map(({ message }) => message)).toEqual(
      expect.arrayContaining(['stored new certificates', expect.stringContaining('clock differs')]),
    )
    await eventually(async () => (await stamps(name)).length === 1)
    const { metadata } = await admin.get(Secret, secret)
    await replica(context, { type: 'mutating', name })
    await clock.advance(60_000)
    expect((await admin.get(Secret, secret)).metadata.resourceVersion).toBe(metadata.resourceVersion)
  })

  it("does not overwrite a Secret that holds somebody else's certificate", async () => {
    const context = await setUp()
    const validity = { now: Date.now(), lifetimeMs: YEAR }
    const { cert, key } = await issueLeaf(await issueAuthority(validity), ['shop.example.com'], validity)
    const stringData = { 'tls.crt': cert, 'tls.key': key }
    const { data } = await admin.create(Secret, { metadata: context.secret, stringData })
    await expect(replica(context, { type: 'mutating', name: context.name })).rejects.toThrow('is kept')
    expect((await admin.get(Secret, context.secret)).data).toEqual(data)
  })

  it('fills an empty Secret that was made for it', async () => {
    const context = await setUp()
    await admin.create(Secret, { metadata: context.secret, data: { other: 'a2VwdA==' } })
    const { port } = await replica(context, { type: 'mutating', name: context.name })
    const { data } = await admin.get(Secret, context.secret)
    expect((await call({ port, ca: decode(data['ca.crt']) }, '/readyz')).status).toBe(200)
    expect(decode(data.other)).toBe('kept')
  })

  it('says which rights it lacks', async () => {
    const { client, name } = await setUp()
    const starting = replica({ client, secret: { namespace: name, name: 'not-mine' } }, { type: 'mutating', name })
    await expect(starting).rejects.toThrow(/Secret .*not-mine.*forbidden.*needs get, create and patch/)
  })
})

describe('requireAccountAccess', () => {
  async function guard(rights) {
    const { name, client, webhook, secret } = await setUp(rights)
    const registration = {
      type: 'validating',
      name,
      webhooks: [{ ...webhook, name: 'a.example.com', path: '/borrow' }],
    }
    const certificate = { client, secret, hosts: ['127.0.0.1'], registrations: [registration] }
    const logger = recordingLogger()
    const server = createAdmissionServer({ certificate, host: '127.0.0.1', port: 0, logger })
    const accounts = ({ data }) => [data?.account, data?.elsewhere && { namespace: 'default', name: data.elsewhere }]
    server.validate({ path: '/borrow', kind: ConfigMap }, requireAccountAccess({ client, accounts }))
    const manager = createManager({ name: 'guard', client, logger })
    manager.add(server)
    await manager.start()
    onTestFinished(async () => {
      await manager.stop()
      await admin.delete(ValidatingWebhookConfiguration, { name })
    })
    const author = async (user, ...rules) => {
      const write = { apiGroups: [''], resources: ['configmaps'], verbs: ['create', 'patch'] }
      return (await cluster.createAccount({ namespace: name, name: user, rules: [write, ...rules] })).client
    }
    const create = (as, data, dryRun = true) =>
      as.create(ConfigMap, { metadata: { namespace: name, name: 'job' }, data }, { dryRun })
    return { name, author, create }
  }

  it('admits only authors who may impersonate the account or mint its tokens', async () => {
    const { name, author, create } = await guard([
      { apiGroups: ['authorization.k8s.io'], resources: ['subjectaccessreviews'], verbs: ['create'] },
    ])
    const may = (verb, resource) => ({
      apiGroups: [''],
      resources: [resource],
      resourceNames: ['deployer'],
      verbs: [verb],
    })
    const nobody = await author('nobody')
    const impersonator = await author('impersonator', may('impersonate', 'serviceaccounts'))
    const minter = await author('minter', may('create', 'serviceaccounts/token'))
    const refusal = `"system:serviceaccount:${name}:nobody" may not use the service account ${name}/deployer`
    await eventually(() => expect(create(nobody, { account: 'deployer' })).rejects.toThrow(refusal))

    await create(nobody, {})
    await create(impersonator, { account: 'deployer' })
    await expect(create(minter, { account: 'root' })).rejects.toMatchObject({ code: 403 })
    await expect(create(minter, { account: 'deployer', elsewhere: 'deployer' })).rejects.toThrow('default/deployer')
    await create(minter, { account: 'deployer' }, false)

    // Steering another's object is borrowing its account too. Bookkeeping is not.
    const patch = (change) => nobody.patch(ConfigMap, { namespace: name, name: 'job' }, change)
    await expect(patch({ data: { source: 'secrets' } })).rejects.toThrow(refusal)
    await expect(patch({ metadata: { annotations: { source: 'secrets' } } })).rejects.toThrow(refusal)
    expect((await patch({ metadata: { finalizers: ['example.com/x'] } })).metadata.finalizers).toHaveLength(1)
  })

  it('denies when it cannot check', async () => {
    const { create } = await guard([])
    await eventually(() => expect(create(admin, { account: 'deployer' })).rejects.toThrow('could not check'))
  })
})
