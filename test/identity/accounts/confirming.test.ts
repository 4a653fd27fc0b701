import { writeFileSync } from 'node:fs'
import { createServer, request } from 'node:https'
import { join } from 'node:path'
import { CredentialsError, connect } from 'kube-deputy'
import { ClusterRoleBinding, ConfigMap, Secret } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { describe, expect, onTestFinished, test } from 'vitest'
import { rule } from '../../support/cluster.js'
import { certificate, scratchDirectory, serve } from '../../support/loopback.js'
import { MINT, WATCH_ACCOUNTS, useTenants } from './support.js'

const { world, setUp } = useTenants()
const REVIEWS = { resource: 'selfsubjectreviews' }
const rules = [WATCH_ACCOUNTS, MINT, rule(['serviceaccounts'], ['impersonate'])]

/** A client behind a gateway that sends every request with its own token, as access proxies do. */
async function behindGateway(token: string) {
  const pair = certificate('gateway', { hosts: 'IP:127.0.0.1' })
  const paths: string[] = []
  const gateway = createServer(pair, (incoming, outgoing) => {
    const { method, url = '' } = incoming
    const { host: _host, 'impersonate-user': _user, ...kept } = incoming.headers
    const headers = { ...kept, authorization: `Bearer ${token}` }
    paths.push(url)
    const onward = request(world.cluster.url + url, { method, headers, ca: world.cluster.ca }, (reply) => {
      outgoing.writeHead(reply.statusCode!, reply.headers).flushHeaders()
      reply.on('error', () => {}).pipe(outgoing)
    })
    outgoing.on('close', () => onward.destroy())
    incoming.pipe(onward.on('error', () => {}))
  })
  const cluster = { server: (await serve(gateway)).address, 'certificate-authority': pair.certFile }
  const kubeconfig = join(scratchDirectory(), 'config')
  const contexts = [{ name: 'c', context: { cluster: 'c' } }]
  writeFileSync(kubeconfig, JSON.stringify({ 'current-context': 'c', contexts, clusters: [{ name: 'c', cluster }] }))
  const client = connect({ kubeconfig })
  onTestFinished(() => client.close())
  return { client, paths }
}

describe.each(['token', 'impersonate'] as const)('in %s mode', (mode) => {
  async function gatewayScene() {
    const namespace = await world.cluster.createNamespace()
    const own = [...rules, rule(['secrets'], ['*'])]
    const gateway = await world.cluster.createAccount({ namespace, name: 'gateway', rules: own })
    const tenant = await world.cluster.createAccount({ namespace, name: 'tenant' })
    const key = { namespace, name: 'private' }
    await world.admin.create(Secret, { metadata: key })
    const { client, paths } = await behindGateway(gateway.token)
    const account = world.manager({ client, namespaces: [namespace], accounts: { mode } }).as(tenant)
    const mismatch = `requests made as ${namespace}/tenant reach the API server as "${gateway.username}"`
    return { account, key, paths, mismatch }
  }

  async function directScene() {
    const scene = await setUp({ rules, accounts: { mode } })
    const tenant = await world.cluster.createAccount({ ...scene.account(), rules: [rule(['configmaps'])] })
    const reviews = () => scene.proxy.requests.filter(({ resource }) => resource === REVIEWS.resource).length
    return { ...scene, reviews, account: scene.manager.as(tenant) }
  }

  test("nothing is read or written behind a gateway that replaces the account's credential", async () => {
    const { account, key, paths, mismatch } = await gatewayScene()
    const { namespace } = key
    for (const act of [
      () => account.get(Secret, key),
      () => account.get(Secret, key, { live: true }),
      () => account.list(Secret, { namespace }),
      () => account.create(Secret, { metadata: { namespace, name: 'new' } }),
      () => account.delete(Secret, key),
      () => account.ready(),
    ]) {
      const error = await act().catch((thrown) => thrown)
      expect(error).toBeInstanceOf(CredentialsError)
      expect(error.message).toContain(mismatch)
    }
    expect(paths.filter((path) => /secrets|selfsubjectreviews/.test(path))).toEqual([
      '/apis/authentication.k8s.io/v1/selfsubjectreviews',
    ])
  })

  test('the server is asked once, however many requests wait', async () => {
    const { account, data, reviews } = await directScene()
    await Promise.all([true, true, false, false].map((live) => account.get(ConfigMap, data, { live })))
    await account.list(ConfigMap, { namespace: data.namespace })
    expect(reviews()).toBe(1)
  })

  test.each([404, 503])('a review that fails with %i stops the request, and is tried again', async (code) => {
    const { account, data, proxy } = await directScene()
    const fault = proxy.fail(code, { match: REVIEWS })
    await expect(account.get(ConfigMap, data, { live: true })).rejects.toThrow('cannot confirm')
    await expect(account.get(ConfigMap, data)).rejects.toThrow('cannot confirm')
    expect(proxy.requests.filter(({ resource }) => resource === 'configmaps')).toEqual([])
    fault.undo()
    expect((await account.get(ConfigMap, data, { live: true }))?.data).toEqual({ v: '1' })
    expect((await eventually(() => account.get(ConfigMap, data)))?.data).toEqual({ v: '1' })
  })

  test("where reviews are forbidden, the user that the server's refusal names decides", async () => {
    const [direct, gated] = [await directScene(), await gatewayScene()]
    const name = 'system:basic-user'
    const { subjects } = (await world.admin.get(ClusterRoleBinding, { name }))!
    await world.admin.patch(ClusterRoleBinding, { name }, { subjects: [] })
    onTestFinished(async () => {
      await world.admin.patch(ClusterRoleBinding, { name }, { subjects })
    })
    const review = { method: 'POST', path: '/apis/authentication.k8s.io/v1/selfsubjectreviews', body: {} } as const
    await eventually(() => expect(direct.controller.client.request(review)).rejects.toMatchObject({ code: 403 }))

    expect((await direct.account.get(ConfigMap, direct.data))?.data).toEqual({ v: '1' })
    await expect(gated.account.get(Secret, gated.key)).rejects.toThrow(gated.mismatch)
  })
})
