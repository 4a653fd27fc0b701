import { createAdmissionServer, defineResource } from 'kube-deputy'
import * as kinds from 'kube-deputy/kinds'
import { ConfigMap, Lease, Pod } from 'kube-deputy/kinds'
import { review, until } from 'kube-deputy/testing'
import { execFileSync } from 'node:child_process'
import { describe, expect, test } from 'vitest'
import { z } from 'zod'
import { recordingLogger, rule, useCluster } from '../support/cluster.js'

const world = useCluster({ audit: true })
const namespace = 'default'

test('until waits through every falsy result, and names the last', async () => {
  const results = [undefined, null, 0, '', false, 'found']
  expect(await until(() => results.shift())).toBe('found')
  await expect(until(() => undefined, { timeoutMs: 20 })).rejects.toThrow('the result is undefined')
})

describe('review', () => {
  const server = createAdmissionServer({ certificate: { certFile: '', keyFile: '' }, logger: recordingLogger() })
  server.mutate({ path: '/mutate', kind: Pod }, ({ namespace: where, resource, userInfo }, ctx) => {
    ctx.warn('labelled')
    ctx.edit().metadata.labels = { by: `${userInfo.username} ${where} ${resource.resource}` }
  })
  server.validate({ path: '/validate' }, async ({ oldObject }, ctx) => ctx.deny(`keep ${oldObject.metadata.name}`))
  const object = Object.freeze({ ...Pod, metadata: { namespace, name: 'a' } })

  test('gives the patched object, a denial, or the failure', async () => {
    const labels = { by: 'admin default pods' }
    expect(await review(server, '/mutate', { operation: 'CREATE', object })).toEqual({
      allowed: true,
      warnings: ['labelled'],
      patch: [{ op: 'add', path: '/metadata/labels', value: labels }],
      object: { ...object, metadata: { ...object.metadata, labels } },
    })
    const denied = { allowed: false, code: 403, message: 'keep a' }
    expect(await review(server, '/validate', { operation: 'DELETE', oldObject: object })).toMatchObject(denied)
    await expect(review(server, '/validate', { operation: 'CREATE', object })).rejects.toThrow('answered 500')
    await expect(review(server, '/other', { operation: 'CREATE', object })).rejects.toThrow('/other answered 404')
  })
})

describe('markReady', () => {
  const labels = { app: 'a' }
  const pod = { containers: [{ name: 'a', image: 'a' }] }
  const workload = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } }
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } }
  const Thing = defineResource({
    group: 'example.com',
    version: 'v1',
    kind: 'Thing',
    spec: z.object({}),
    conditions: true,
  })

  test.each([
    ['Deployment', { ...workload, replicas: 3 }, 'rollout status'],
    ['StatefulSet', { ...workload, replicas: 2 }, 'rollout status'],
    ['DaemonSet', workload, 'rollout status'],
    ['ReplicaSet', workload, 'wait --for=jsonpath={.status.readyReplicas}=1'],
    ['Job', { template: { spec: { ...pod, restartPolicy: 'Never' } } }, 'wait --for=condition=Complete'],
    ['Pod', pod, 'wait --for=condition=Ready'],
    ['PersistentVolumeClaim', claim, 'wait --for=jsonpath={.status.phase}=Bound'],
    ['Thing', {}, 'wait --for=condition=Ready'],
  ])('kubectl takes a %s for ready', async (name, spec, command) => {
    const { cluster } = world
    if (!(name in kinds)) await cluster.install(Thing)
    const [kind, metadata] = [{ ...kinds, Thing }[name], { namespace, name: 'a' }]
    await Promise.all([cluster.markReady(kind, metadata), world.admin.create(kind, { metadata, spec })])
    const args = [
      '--kubeconfig',
      cluster.kubeconfig,
      '--cache-dir=',
      ...command.split(' '),
      `${name}/a`,
      '--timeout=20s',
    ]
    expect(execFileSync(cluster.binaries.kubectl, args).toString()).toMatch(
      /condition met|rolled out|roll out complete/,
    )
  })

  test('another built-in kind is an error', async () => {
    const { metadata } = await world.put(namespace, 'plain')
    await expect(world.cluster.markReady(ConfigMap, metadata)).rejects.toThrow('patch its status instead')
  })
})

test('rightsUsed gives rules under which the same requests succeed', async () => {
  const { cluster } = world
  async function work({ client, namespace: home }) {
    const lease = await client.create(Lease, { metadata: { namespace: home, name: 'lock' } })
    await client.update(Lease, lease)
    await client.apply(ConfigMap, { metadata: { namespace, name: home } })
    await client.can({ verb: 'get', kind: Pod })
    await client.request({ path: '/metrics/slis' })
    for await (const _ of client.watch(kinds.Namespace, {
      resourceVersion: lease.metadata.resourceVersion,
      timeoutMs: 1,
    }));
  }
  const create = async (rights) =>
    cluster.createAccount({ namespace: await cluster.createNamespace(), name: 'a', ...rights })
  const first = await create({ clusterRules: [rule(['*'], ['*'], '*'), { nonResourceURLs: ['*'], verbs: ['*'] }] })
  await work(first)
  const rules = await cluster.rightsUsed(first, { within: first.namespace, byName: ['leases'] })
  const clusterRules = await cluster.rightsUsed(first, { outside: first.namespace })
  const leases = (verb) => rule(['leases'], [verb], 'coordination.k8s.io')
  expect(rules).toEqual([{ ...leases('update'), resourceNames: ['lock'] }, leases('create')])
  expect(clusterRules).toEqual([
    rule(['configmaps'], ['create', 'patch']),
    rule(['namespaces']),
    { nonResourceURLs: ['/metrics/slis'], verbs: ['get'] },
  ])
  await work(await create({ rules, clusterRules }))
})

test('rightsUsed counts refused requests, and tells an impersonator from the account that it acts as', async () => {
  const [boss, clerk] = await Promise.all([
    world.cluster.createAccount({ namespace, name: 'boss', rules: [rule(['serviceaccounts'], ['impersonate'])] }),
    world.cluster.createAccount({ namespace, name: 'clerk' }),
  ])
  const request = { path: '/api/v1/namespaces/default/secrets/a', headers: { 'impersonate-user': clerk.username } }
  await expect(boss.client.request(request)).rejects.toMatchObject({ code: 403 })
  expect(await world.cluster.rightsUsed(boss)).toEqual([rule(['serviceaccounts'], ['impersonate'])])
  expect(await world.cluster.rightsUsed(clerk)).toEqual([rule(['secrets'], ['get'])])
})
