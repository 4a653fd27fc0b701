import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { connect } from 'kube-deputy'
import { ConfigMap, Secret, ServiceAccount } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test, vi } from 'vitest'
import { READ, rule, settled, useCluster } from '../support/cluster.js'

const hub = useCluster()
const spoke = useCluster()

/** A namespace of one name in both clusters, and a Secret on the hub that leads through a proxy to an account there. */
async function link(rules = [rule(['configmaps'], [...READ, 'create', 'patch'])]) {
  const namespace = await spoke.cluster.createNamespace(await hub.cluster.createNamespace())
  const account = await spoke.cluster.createAccount({ namespace, name: 'agent', rules })
  const proxy = await spoke.cluster.startProxy()
  onTestFinished(() => proxy.stop())
  const secret = { namespace, name: 'spoke' }
  const store = (kubeconfig) => hub.admin.apply(Secret, { metadata: secret, stringData: { kubeconfig } })
  const connectAs = ({ kubeconfig }) => store(readFileSync(proxy.kubeconfigFor(kubeconfig), 'utf8'))
  await connectAs(account)
  const copied = async (name) => (await spoke.admin.get(ConfigMap, { namespace, name }))?.data?.value
  return { namespace, proxy, secret, store, connectAs, copied, rules }
}

/** Copies each ConfigMap to its namesake on the spoke. */
async function copier({ namespace, secret }, options = {}) {
  const manager = hub.manager({ namespaces: [namespace], ...options })
  const seen = { runs: 0, error: undefined }
  manager.controller(ConfigMap, async ({ metadata: { name }, data }, ctx) => {
    seen.runs++
    if (data.local) return void (seen.local = data.local)
    await ctx
      .cluster({ secret })
      .apply(ConfigMap, { metadata: { namespace, name }, data })
      .catch((error) => {
        throw (seen.error = error)
      })
  })
  await manager.start()
  return Object.assign(seen, { manager })
}

test('a spoke is held: drift runs the object again, a new Secret reconnects, and the last holder closes it', async () => {
  const way = await link()
  const { namespace, proxy, copied } = way
  await Promise.all(['a', 'b'].map((name) => hub.put(namespace, name, { value: '1' })))
  const seen = await copier(way)
  await eventually(async () => expect([await copied('a'), await copied('b')]).toEqual(['1', '1']))
  expect([await settled(() => seen.runs), proxy.openConnections]).toEqual([2, 1])

  await spoke.put(namespace, 'a', { value: 'drifted' })
  await eventually(async () => (await copied('a')) === '1')

  const next = await spoke.cluster.createAccount({ namespace, name: 'next', rules: way.rules })
  await way.connectAs(next)
  await eventually(() => proxy.requests.at(-1).user === next.username && proxy.openConnections === 1)
  await spoke.admin.delete(ServiceAccount, { namespace, name: 'agent' })
  await spoke.admin.delete(ConfigMap, { namespace, name: 'b' })
  await eventually(async () => (await copied('b')) === '1')

  await Promise.all(['a', 'b'].map((name) => hub.admin.delete(ConfigMap, { namespace, name })))
  await eventually(() => proxy.openConnections === 0)
  expect(seen.error).toBeUndefined()
})

test('copying a busy object to its namesake is no fight', async () => {
  const way = await link()
  const { manager } = await copier(way)
  for (let round = 0; round < 9; round++) {
    await hub.put(way.namespace, 'a', { value: `${round}` })
    await eventually(async () => (await way.copied('a')) === `${round}`)
  }
  expect(manager.lines.filter(({ level }) => level === 'warn')).toEqual([])
})

test('a silent spoke gives up the only worker, is named, and is caught up with when it answers', async () => {
  const way = await link()
  const { namespace, proxy, copied } = way
  await hub.put(namespace, 'a', { value: '1' })
  const seen = await copier(way)
  await eventually(async () => (await copied('a')) === '1')

  const outage = proxy.hold({ stage: 'request' })
  for (const name of ['a', 'b', 'c']) await hub.put(namespace, name, { value: '2' })
  await hub.put(namespace, 'z', { local: 'done' })
  await eventually(() => seen.local === 'done')
  expect(seen.error.message).toMatch(/^the cluster of the Secret .*\/spoke is unreachable: https:.* has not answered/)
  outage.undo()
  await eventually(async () => expect(await Promise.all(['a', 'b', 'c'].map(copied))).toEqual(['2', '2', '2']))
  expect(seen.manager.lines.filter(({ message }) => message === 'the cluster is unreachable')).toHaveLength(1)
})

test('a Secret that is missing, empty, unsafe or out of bounds gives an error that says so', async () => {
  const way = await link()
  const { namespace, secret, proxy } = way
  const checkAddress = (ip) => {
    throw new Error(`${ip} is not a spoke`)
  }
  await hub.put(namespace, 'a', { value: '1' })
  const seen = await copier(way, { clusters: { checkAddress } })
  const fails = (pattern) => eventually(() => expect(seen.error?.message).toMatch(pattern))
  await fails(/Secret .*\/spoke is unreachable: .*127.0.0.1 is not a spoke/)
  expect(proxy.requests).toEqual([])
  const plugin = { exec: { command: 'true', apiVersion: 'client.authentication.k8s.io/v1' } }
  await way.store(readFileSync(proxy.kubeconfig, 'utf8').replace(/token: .*/, `exec: ${JSON.stringify(plugin.exec)}`))
  await fails(/^the Secret .*\/spoke: .*exec plugins are not allowed/)
  await way.store('')
  await fails(/spoke has no key "kubeconfig"/)
  await hub.admin.delete(Secret, secret)
  await fails(/spoke does not exist/)
})

/** Runs one reconcile, for a ConfigMap on the hub, and resolves to what it returns. */
async function inRun(namespace, work) {
  await hub.put(namespace, 'subject')
  const manager = hub.manager({ namespaces: [namespace] })
  return new Promise((resolve, reject) => {
    const filter = ({ metadata }) => metadata.name === 'subject'
    manager.controller(ConfigMap, (object, ctx) => work(object, ctx).then(resolve, reject), { filter })
    manager.start().catch(reject)
  })
}

test('an owner from another cluster is an error both ways, and one from the same cluster is not', async () => {
  const { namespace } = await link()
  await spoke.put(namespace, 'subject')
  const draft = { metadata: { namespace, name: 'child' } }
  await inRun(namespace, async (subject, ctx) => {
    const there = ctx.cluster(spoke.admin)
    const problem = /subject was not found at https:.*cannot own an object there; use a finalizer/
    await expect(there.apply(ConfigMap, draft, { owner: subject })).rejects.toThrow(problem)
    const namesake = await there.get(ConfigMap, subject.metadata)
    await expect(ctx.create(ConfigMap, draft, { owner: namesake })).rejects.toThrow(problem)
    const { metadata } = await there.apply(ConfigMap, draft, { owner: namesake })
    expect(metadata.ownerReferences[0].uid).toBe(namesake.metadata.uid)
    expect(await ctx.get(ConfigMap, draft.metadata)).toBeUndefined()
  })
})

test("an account on the spoke has that account's rights alone", async () => {
  const { namespace } = await link()
  await spoke.put(namespace, 'theirs', { value: 'x' })
  await inRun(namespace, async (_, ctx) => {
    const there = ctx.cluster({ kubeconfig: readFileSync(spoke.cluster.kubeconfig, 'utf8') })
    const agent = there.as({ namespace, name: 'agent' })
    expect((await agent.get(ConfigMap, { namespace, name: 'theirs' })).data).toEqual({ value: 'x' })
    await expect(agent.get(Secret, { namespace, name: 'any' })).rejects.toMatchObject({ code: 403 })
    expect(await there.get(Secret, { namespace, name: 'any' })).toBeUndefined()
    await expect(there.as(undefined).get(Secret, { namespace, name: 'any' })).rejects.toThrow(/account/)
    const checkAddress = () => expect.unreachable('refused by the caller')
    const checked = ctx.cluster({ kubeconfig: readFileSync(spoke.cluster.kubeconfig, 'utf8'), checkAddress })
    await expect(checked.request({ path: '/version' })).rejects.toThrow('refused by the caller')
    const limited = ctx.cluster({ kubeconfig: readFileSync(spoke.cluster.kubeconfig, 'utf8'), maxReplyBytes: 100 })
    await expect(limited.request({ path: '/version' })).rejects.toThrow('the reply would take more than the limit')
    await expect(ctx.cluster({ kubeconfig: '' }).request({ path: '/version' })).rejects.toThrow('is empty')
  })
})

test('a kubeconfig may name loopback only where the hub is on loopback, or the manager allows it', async () => {
  const way = await link()
  await hub.put(way.namespace, 'a', { value: '1' })
  // A name for the same server, by which nobody could tell that it is on loopback.
  const client = Object.defineProperty(connect({ kubeconfig: hub.cluster.kubeconfig }), 'server', {
    value: 'https://hub.test',
  })
  onTestFinished(() => client.close())
  for (const options of [
    { client },
    { client, clusters: { checkAddress() {} } },
    { clusters: { allowAddresses: [] } },
  ]) {
    const seen = await copier(way, options)
    await eventually(() => expect(seen.error?.message).toMatch(/127.0.0.1 is a loopback .* clusters.allowAddresses/))
    await seen.manager.stop()
  }
  expect(way.proxy.requests).toEqual([])
  await copier(way, { client, clusters: { allowAddresses: ['127.0.0.1'] } })
  await eventually(async () => (await way.copied('a')) === '1')
})

test("the operator's proxy still carries a kubeconfig, and is not asked for a refused address", async () => {
  const asked: string[] = []
  const proxy = createServer().on(
    'connect',
    ({ url }, socket) => (asked.push(url), socket.end('HTTP/1.1 403 No\r\n\r\n')),
  )
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  for (const name of ['NO_PROXY', 'no_proxy']) vi.stubEnv(name, '')
  vi.stubEnv('HTTPS_PROXY', `http://127.0.0.1:${proxy.address().port}`)
  onTestFinished(() => (vi.unstubAllEnvs(), void proxy.close()))
  const original = readFileSync(spoke.cluster.kubeconfig, 'utf8')
  await inRun(await hub.cluster.createNamespace(), async (_, ctx) => {
    const version = (host: string) =>
      ctx.cluster({ kubeconfig: original.replace('127.0.0.1', host) }).request({ path: '/version' })
    await expect(version('spoke.test')).rejects.toThrow('403')
    await expect(version('0.0.0.0')).rejects.toThrow('0.0.0.0 is a loopback address')
  })
  expect(new Set(asked)).toEqual(new Set([`spoke.test:${new URL(spoke.cluster.url).port}`]))
})

test('a run does not sleep through a long Retry-After of another cluster, or of an account', async () => {
  const namespace = await hub.cluster.createNamespace()
  await hub.cluster.createAccount({ namespace, name: 'agent', rules: [rule(['configmaps'], ['create'])] })
  const [there, here] = [await spoke.proxied(), await hub.proxied()]
  const match = { method: 'POST', resource: 'configmaps' }
  const faults = [there, here].map(({ proxy }) => proxy.throttle({ match, retryAfterMs: 60_000 }))
  const errors: unknown[] = []
  const draft = { metadata: { namespace, name: 'new' } }
  await hub.put(namespace, 'a')
  const manager = hub.manager({ client: here.client, namespaces: [namespace] })
  manager.controller(ConfigMap, async (_, ctx) => {
    const actors = [ctx.cluster({ kubeconfig: readFileSync(there.proxy.kubeconfig, 'utf8') }), ctx.as('agent')]
    for (const actor of actors) errors.push(await actor.create(ConfigMap, draft).catch((error) => error))
  })
  await manager.start()
  await eventually(() => errors.length >= 2)
  expect(errors).toMatchObject([
    { code: 429, retryAfterMs: 60_000 },
    { code: 429, retryAfterMs: 60_000 },
  ])
  expect(faults.map(({ hits }) => hits)).toEqual([1, 1])
})
