import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { createAdmissionServer, defineResource } from 'kube-deputy'
import * as kinds from 'kube-deputy/kinds'
import { review, until } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { useCluster } from '../support/cluster.js'

const { ConfigMap, Deployment, Pod } = kinds
const Goose = defineResource({
  group: 'example.com',
  version: 'v1',
  kind: 'Goose',
  plural: 'geese',
  spec: z.object({ legs: z.int(), wings: z.int().optional() }),
})
const world = useCluster()
const service = { namespace: 'farm', name: 'webhook' }

test('the server registers its routes, and every denial reaches the client and kubectl with its field', async () => {
  const { admin, cluster } = world
  await cluster.install(Goose)
  const registrations = ['mutating', 'validating'].map((type) => ({ type, name: 'farm', webhooks: 'routes' }))
  const secret = { namespace: 'default', name: 'farm' }
  const certificate = { client: admin, secret, hosts: ['127.0.0.1'], registrations }
  const server = createAdmissionServer({ host: '127.0.0.1', port: 0, certificate })
  onTestFinished(() => server.stop())
  server.mutate({ path: '/default', kind: Goose }, (_, ctx) => void ((ctx.edit().spec ??= {}).legs ??= 3))
  server.validate({ path: '/check', kind: Goose }, ({ object }, ctx) => {
    for (const part of ['legs', 'wings']) if (object.spec[part] !== 2) ctx.deny('must be 2', { field: `spec.${part}` })
  })
  await server.start()

  const goose = { ...Goose, metadata: { namespace: 'default', name: 'a' } }
  const create = () => admin.create(Goose, goose, { dryRun: true }).catch((error) => error)
  const error = await until(async () => {
    const result = await create()
    return /denied/.test(result.message) && result
  })
  expect(error).toMatchObject({
    code: 422,
    reason: 'Invalid',
    message: expect.stringMatching(/denied the request: spec.legs: must be 2; spec.wings: must be 2$/),
    causes: ['spec.legs', 'spec.wings'].map((field) => ({ field, message: 'must be 2' })),
  })
  const args = ['--kubeconfig', cluster.kubeconfig, 'create', '--validate=false', '-f', '-']
  const kubectl = promisify(execFile)(cluster.binaries.kubectl, args)
  kubectl.child.stdin.end(JSON.stringify(goose))
  const { stderr } = await kubectl.catch((failure) => failure)
  expect(stderr).toBe('The Goose "a" is invalid: \n* spec.legs: must be 2\n* spec.wings: must be 2\n')
})

test('a denial of the user outranks wrong fields, and a flood of denials is cut short', async () => {
  const server = createAdmissionServer()
  server.validate({ path: '/mixed' }, (_, ctx) => ctx.deny('too long', { field: 'data.a' }) ?? ctx.deny('not yours'))
  server.validate({ path: '/many' }, (_, ctx) => {
    for (let at = 0; at < 5000; at++) ctx.deny('wrong', { field: `items[${at}]` })
  })
  const ask = (path) => review(server, path, { operation: 'CREATE', object: ConfigMap })
  expect(await ask('/mixed')).toMatchObject({ code: 403, message: 'data.a: too long; not yours', causes: [{}, {}] })
  const { message, causes } = await ask('/many')
  expect([causes.length, message.slice(-15)]).toEqual([100, '; and 4900 more'])
  await expect(server.start()).rejects.toThrow('needs the option `certificate`')
})

test('the manifests of the routes are accepted, and name the real resource of every built-in kind', async () => {
  const served = await world.admin.resources()
  const builtIn = Object.values(kinds).flatMap(
    ({ apiVersion, kind }) => served.find((each) => each.apiVersion === apiVersion && each.kind === kind) ?? [],
  )
  const server = createAdmissionServer()
  for (const [at, { apiVersion, kind }] of builtIn.entries())
    server.validate({ path: `/kinds/${at}`, kind: { apiVersion, kind } }, () => {})
  const settings = { failurePolicy: 'Ignore', objectSelector: { matchLabels: { a: 'b' } }, name: 'pods.example.com' }
  server.mutate({ path: '/pods', kind: Pod, operations: ['CREATE'], ...settings }, () => {})

  const configurations = server.configurations({ name: 'all', service })
  const [mutating, validating] = await Promise.all(
    configurations.map((each) => world.admin.create(each, each, { dryRun: true })),
  )
  expect(builtIn.length).toBeGreaterThan(40)
  expect(validating.webhooks.map(({ rules }) => rules[0].resources[0])).toEqual(builtIn.map(({ plural }) => plural))
  expect(new Set(validating.webhooks.map(({ failurePolicy }) => failurePolicy))).toEqual(new Set(['Fail']))
  expect(mutating.webhooks).toMatchObject([
    {
      ...settings,
      clientConfig: { service: { ...service, path: '/pods', port: 443 } },
      rules: [{ operations: ['CREATE'], apiGroups: [''], apiVersions: ['v1'], resources: ['pods'] }],
    },
  ])
})

test.each([
  [[{ path: '/a' }], 'give it a kind, or rules'],
  [[{ path: '/a', kind: { apiVersion: 'example.com/v1', kind: 'Mouse' } }], 'give the plural of Mouse'],
  [['/a/b', '/a-b'].map((path) => ({ path, kind: Deployment })), 'give /a-b a name'],
])('a registration is never guessed: %j', (routes, cause) => {
  const server = createAdmissionServer()
  for (const route of routes) server.validate(route, () => {})
  expect(() => server.configurations({ name: 'a', service })).toThrow(cause)
})
