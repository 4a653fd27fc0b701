// An aggregated server need not behave like etcd. This one behaves like metrics-server, or worse.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { dirname, join } from 'node:path'
import { ServiceAccount } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { rule, settled, useCluster } from '../support/cluster.js'
import { PATHS, contextOf } from './paths.js'

const world = useCluster()
const group = 'gauges.example.com'
const apiVersion = `${group}/v1`
/** Neither has a watch. One has no UIDs or versions, and the other the same version for ever. */
const KINDS = { Bare: {}, Constant: { uid: 'same', resourceVersion: '1' } }
const values = new Map<string, string>()
const server = createServer((request, response) => {
  const send = (code: number, body: object) =>
    response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body))
  const [, , , , , namespace, plural, name] = request.url!.split('?')[0]!.split('/')
  const plurals = Object.keys(KINDS).map((kind) => ({ name: kind.toLowerCase(), kind }))
  if (request.url!.split('?')[0] === `/apis/${apiVersion}`) {
    const resources = plurals.map((each) => ({ ...each, namespaced: true, verbs: ['get', 'list', 'delete'] }))
    return send(200, { kind: 'APIResourceList', apiVersion: 'v1', groupVersion: apiVersion, resources })
  }
  const kind = plurals.find((each) => each.name === plural)?.kind as keyof typeof KINDS
  const items = [...values]
    .filter(([id]) => kind && id.startsWith(`${namespace}/`))
    .map(([id, v]) => {
      const metadata = { namespace, name: id.split('/')[1], labels: { listed: '' }, ...KINDS[kind] }
      return { apiVersion, kind, metadata, v }
    })
  // It ignores selectors.
  if (kind && !name) return send(200, { apiVersion, kind: `${kind}List`, metadata: KINDS[kind], items })
  const item = items.find(({ metadata }) => metadata.name === name)
  if (!item) return send(404, { kind: 'Status', reason: 'NotFound', message: 'no such gauge', code: 404 })
  if (request.method === 'DELETE') values.delete(`${namespace}/${name}`)
  return send(200, request.method === 'DELETE' ? { kind: 'Status', status: 'Success' } : item)
})

beforeAll(async () => {
  const file = (name: string) => readFileSync(join(dirname(world.cluster.kubeconfig), name))
  server.setSecureContext({ cert: file('apiserver.crt'), key: file('apiserver.key') })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const service = { namespace: 'default', name: 'gauges' }
  const { port } = server.address() as { port: number }
  const priorities = { groupPriorityMinimum: 100, versionPriority: 100 }
  await world.cluster.install(
    { apiVersion: 'v1', kind: 'Service', metadata: service, spec: { type: 'ExternalName', externalName: '127.0.0.1' } },
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `v1.${group}` },
      spec: { group, version: 'v1', service: { ...service, port }, insecureSkipTLSVerify: true, ...priorities },
    },
  )
  await eventually(() => world.admin.list({ apiVersion, kind: 'Bare' }, { namespace: 'default' }), {
    timeoutMs: 90_000,
  })
})
afterAll(() => {
  server.closeAllConnections()
  server.close()
})

describe.each(Object.keys(KINDS))('%s objects', (kindName) => {
  test.each(Object.entries(PATHS))('are followed by: %s', async (name, path) => {
    const kind = { apiVersion, kind: kindName }
    const namespace = await world.cluster.createNamespace()
    const rules = [rule(['serviceaccounts']), rule(['*'], [...path.verbs, 'delete'], group)]
    const { client } = await world.cluster.createAccount({ namespace, name: 'reader', rules })
    const manager = world.manager({ client, namespaces: [namespace], pollIntervalMs: path.watches ? 400 : 100 })
    const key = { namespace, name: 'a' }
    values.set(`${namespace}/a`, '1').set(`${namespace}/z`, 'other')
    path.declare?.(manager, kind)
    const ctx = await contextOf(manager, namespace, ServiceAccount, 'reader')
    const value = async () => (await path.read(ctx, kind, key))?.v
    const seen: unknown[] = []
    manager.controller(ServiceAccount, async (_, ctx) => void seen.push((await path.read(ctx, kind, key))?.v))
    expect(await value()).toBe('1')
    await eventually(() => seen.length === 1)
    values.set(`${namespace}/a`, '2')
    await eventually(async () => expect(await value()).toBe('2'))
    await settled(() => seen.length, 500)
    expect(seen).toEqual(name === 'live' ? ['1'] : ['1', '2'])
    await ctx.delete(kind, key)
    expect(await value()).toBeUndefined()
    values.set(`${namespace}/a`, '3')
    await eventually(async () => expect(await value()).toBe('3'))
  })
})
