import { connect } from 'kube-deputy'
import {
  ConfigMap,
  MutatingWebhookConfiguration,
  SelfSubjectAccessReview,
  SelfSubjectReview,
  ServiceAccount,
} from 'kube-deputy/kinds'
import { eventually, startCluster } from 'kube-deputy/testing'
import { afterAll, expect, it, onTestFinished } from 'vitest'
import { main } from '../../../src/cli/commands/app-labels.js'
import { appLabelsWebhook, startAppLabels } from '../../../src/services/app-labels/service.js'
import { call, localCertificate, recordingLogger, reviewOf } from '../../webhook/support.js'
import { configuration } from '../pod-identity/support.js'

const [cluster, certificate] = await Promise.all([startCluster(), localCertificate()])
afterAll(() => cluster.stop())
const admin = cluster.client
const LABEL = 'app.kubernetes.io/created-by'
const labelOf = (object) => object.metadata.labels?.[LABEL]

/** The service for one namespace, where `wiki` is an application's account. */
async function setUp(options = {}) {
  const namespace = await cluster.createNamespace()
  const rule = (resource, verbs) => [{ apiGroups: [''], resources: [resource], verbs }]
  const setApplication = (name, value) =>
    admin.patch(ServiceAccount, { namespace, name }, { metadata: { labels: { 'app.kubernetes.io/name': value } } })
  async function application(name, value = name) {
    const account = await cluster.createAccount({ namespace, name, rules: rule('configmaps', ['create', 'update']) })
    await setApplication(name, value)
    const create = (object, dryRun = false) =>
      account.client.create(ConfigMap, { metadata: { namespace, name: object } }, { dryRun })
    return { ...account, create }
  }
  const wiki = await application('wiki')

  const proxy = await cluster.startProxy()
  const own = await cluster.createAccount({
    namespace,
    name: 'webhook',
    rules: rule('serviceaccounts', ['get', 'list', 'watch']),
  })
  const client = connect({ kubeconfig: proxy.kubeconfigFor(own.kubeconfig) })
  const serving = { certificate, host: '127.0.0.1', port: 0 }
  const service = await startAppLabels({
    client,
    logger: recordingLogger(),
    serving,
    namespaces: [namespace],
    ...options,
  })
  onTestFinished(async () => {
    await admin.delete(MutatingWebhookConfiguration, { name: namespace })
    await service.stop()
    client.close()
    await proxy.stop()
  })
  const target = { port: service.port, ca: certificate.ca }
  await eventually(async () => (await call(target, '/readyz')).status === 200)
  await admin.create(
    MutatingWebhookConfiguration,
    configuration(appLabelsWebhook([namespace]), namespace, service.port, certificate.ca),
  )
  await eventually(async () => labelOf(await wiki.create('probe', true)) === 'wiki')
  const review = ({ username, uid }) =>
    call(target, '/mutate', { body: reviewOf({ userInfo: { username, uid }, object: { metadata: {} } }) })
  return { namespace, wiki, application, setApplication, proxy, target, review }
}

it.each(['strict', 'cached'])(
  "labels a new account's very first write while the watch is stalled (%s)",
  async (consistency) => {
    const { application, proxy } = await setUp({ consistency })
    proxy.hold({ stage: 'events' })
    expect(labelOf(await (await application('blog')).create('first'))).toBe('blog')
  },
)

it('follows a relabelled, unlabelled or recreated account at once, by its UID', async () => {
  const { namespace, wiki, application, setApplication, proxy, review } = await setUp()
  proxy.hold({ stage: 'events' })
  await setApplication('wiki', 'renamed')
  expect(labelOf(await wiki.create('a'))).toBe('renamed')
  await setApplication('wiki', null)
  expect(labelOf(await wiki.create('b'))).toBeUndefined()

  await admin.delete(ServiceAccount, { namespace, name: 'wiki' })
  const namesake = await application('wiki', 'successor')
  expect(labelOf(await namesake.create('c'))).toBe('successor')
  expect((await review(wiki)).response.status.message).toContain('has been deleted')
  expect((await review({ username: wiki.username })).patch.at(-1).value).toBe('successor')
})

it('keeps the creator through updates by applications, but lets an administrator change it', async () => {
  const { namespace, wiki, application } = await setUp()
  const blog = await application('blog')
  const replace = async (client, name, value?) =>
    labelOf(await client.update(ConfigMap, { metadata: { namespace, name, labels: { [LABEL]: value } } }))
  await wiki.create('theirs')
  expect(labelOf(await admin.create(ConfigMap, { metadata: { namespace, name: 'nobodys' } }))).toBeUndefined()
  expect(await replace(blog.client, 'theirs')).toBe('wiki')
  expect(await replace(blog.client, 'theirs', 'blog')).toBe('wiki')
  expect(await replace(blog.client, 'nobodys')).toBeUndefined()
  expect(await replace(blog.client, 'nobodys', 'blog')).toBeUndefined()
  expect(await replace(admin, 'theirs', 'blog')).toBe('blog')
})

it('stamps extra labels on what an application creates, keeps them there, and leaves other objects alone', async () => {
  const MANAGER = 'app.kubernetes.io/managed-by'
  const { namespace, wiki } = await setUp({ extraLabels: { [MANAGER]: 'juju', 'model.juju.is/name': '{namespace}' } })
  const stamped = { [LABEL]: 'wiki', [MANAGER]: 'juju', 'model.juju.is/name': namespace }
  const replace = async (name, labels) =>
    (await wiki.client.update(ConfigMap, { metadata: { namespace, name, labels } })).metadata.labels
  expect((await wiki.create('own')).metadata.labels).toEqual(stamped)
  expect(await replace('own', { [LABEL]: 'wiki', [MANAGER]: 'Helm' })).toEqual(stamped)
  await admin.create(ConfigMap, { metadata: { namespace, name: 'other', labels: { [MANAGER]: 'juju' } } })
  expect(await replace('other', { [MANAGER]: 'Helm' })).toEqual({ [MANAGER]: 'Helm' })
})

it.each(['a', 'a=b c', 'a b=c', 'a=x-{namespace}', `${LABEL}=x`])('refuses the extra label %s', async (pair) => {
  await expect(main(['--kubeconfig=/nonexistent', `--extra-labels=k=v,${pair}`])).rejects.toThrow('--extra-labels')
})

it('reads nothing for review kinds, people or accounts from elsewhere', async () => {
  const { wiki, proxy, review, target } = await setUp()
  proxy.requests.length = 0
  const spec = { resourceAttributes: { verb: 'get', resource: 'pods' } }
  expect((await wiki.client.create(SelfSubjectAccessReview, { spec })).status.allowed).toBe(false)
  expect(labelOf(await wiki.client.create(SelfSubjectReview, {}))).toBeUndefined()
  for (const username of ['alice', 'system:serviceaccount:default:wiki']) {
    expect((await review({ username, uid: wiki.uid })).response).toEqual({ uid: 'review-1', allowed: true })
  }
  expect(proxy.requests.filter(({ verb }) => verb === 'get')).toEqual([])
  expect((await call(target, '/mutate', { body: '' })).status).toBe(400)
  expect((await call(target, '/mutate', { body: { kind: 'AdmissionReview' } })).status).toBe(400)
})

it('can fall back on the cache when a read fails, and can deny when that has nothing', async () => {
  const { wiki, application, proxy, review } = await setUp({ cacheFallback: true })
  proxy.hold({ stage: 'events' })
  const blog = await application('blog')
  proxy.fail(500, { match: { verb: 'get' } })
  expect(await review(wiki)).toMatchObject({
    response: { warnings: [expect.stringContaining('out of date')] },
    patch: [{}, { value: 'wiki' }],
  })
  await expect(blog.create('first')).rejects.toThrow('cannot be labelled')
})

it('refuses what it cannot label, except in a namespace of the system', async () => {
  const { wiki, proxy, target } = await setUp()
  proxy.fail(500, { match: { verb: 'get' } })
  await expect(wiki.create('first')).rejects.toThrow('cannot be labelled')
  const body = reviewOf({ namespace: 'kube-system', userInfo: { username: wiki.username }, object: { metadata: {} } })
  expect((await call(target, '/mutate', { body })).response).toMatchObject({
    allowed: true,
    warnings: [expect.any(String)],
  })
})

it('can admit it unlabelled instead', async () => {
  const { wiki, proxy } = await setUp({ onUnresolved: 'warn' })
  proxy.fail(500, { match: { verb: 'get' } })
  expect(labelOf(await wiki.create('first'))).toBeUndefined()
})

it('refuses a label that the API server would', async () => {
  await expect(main(['--kubeconfig=/nonexistent', '--label=created by'])).rejects.toThrow('use a label key')
})
