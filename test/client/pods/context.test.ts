import { once } from 'node:events'
import { connect as connectTcp, createServer } from 'node:net'
import { text } from 'node:stream/consumers'
import { AccountNotFoundError, isRefusal } from 'kube-deputy'
import { ConfigMap, Eviction, Pod, ServiceAccount } from 'kube-deputy/kinds'
import { eventually } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { rule, useCluster } from '../../support/cluster.js'
import { serve } from '../../support/loopback.js'
import { PASS_WEBSOCKETS, placePod, startKubelet } from './kubelet.js'

const world = useCluster(PASS_WEBSOCKETS)
const POD_RIGHTS = [rule(['pods/exec', 'pods/portforward'], ['get', 'create']), rule(['pods/log'], ['get'])]
let kubelet
beforeAll(async () => {
  kubelet = await startKubelet()
  kubelet.onLog = ({ searchParams }, response) => response[searchParams.has('follow') ? 'write' : 'end']('started\n')
})
afterAll(() => kubelet.stop())

async function tenant(rules) {
  const namespace = await world.cluster.createNamespace()
  const account = await world.cluster.createAccount({ namespace, name: 'tenant', rules })
  await world.put(namespace, 'subject')
  return { namespace, account, pod: await placePod(world.admin, { namespace, name: 'db' }, kubelet.port) }
}

const firstLine = async (lines) => {
  for await (const line of lines) return line
}

test.each(['token', 'impersonate'])(
  "a tenant's verbs are bounded by its rights, and run again with them (%s)",
  async (mode) => {
    const { namespace, account, pod } = await tenant([])
    const { port } = await serve(createServer((socket) => socket.on('error', () => {}).end('hello')))
    const manager = world.manager({ namespaces: [namespace], accounts: { mode } })
    let outcomes
    manager.controller(ConfigMap, async (_, ctx) => {
      const actor = ctx.as('tenant')
      const attempts = [
        actor.exec(pod, ['echo', 'hi']).then(({ stdout }) => stdout),
        actor.logs(pod),
        firstLine(actor.followLogs(pod)),
        actor.portForward(pod, port).then((tunnel) => text(connectTcp(tunnel.port, '127.0.0.1'))),
        actor
          .createSubresource(Pod, pod.metadata, 'eviction', { ...Eviction, metadata: { name: 'db' } }, { dryRun: true })
          .then(() => 'evicted'),
        actor.request({ path: `/api/v1/namespaces/${namespace}/pods/db/log` }),
        actor.can({ verb: 'get', kind: Pod, subresource: 'exec', namespace }),
      ]
      outcomes = await Promise.all(
        attempts.map((each) => each.catch((error) => (isRefusal(error) ? 'refused' : error))),
      )
    })
    await manager.start()
    await eventually(() => expect(outcomes).toEqual([...Array(6).fill('refused'), false]))
    await world.grant(account, namespace, [...POD_RIGHTS, rule(['pods/eviction'], ['create'])])
    await eventually(() =>
      expect(outcomes).toEqual(['hi\n', 'started\n', 'started', 'hello', 'evicted', 'started\n', true]),
    )
  },
)

test('a tunnel and a followed log end with their run', async () => {
  const { namespace, pod } = await tenant([])
  const { port } = await serve(createServer((socket) => socket.on('error', () => {})))
  const manager = world.manager({ namespaces: [namespace] })
  let left
  manager.controller(ConfigMap, async (_, ctx) => {
    const lines = ctx.followLogs(pod)[Symbol.asyncIterator]()
    await lines.next()
    left = { ctx, tunnel: await ctx.portForward(pod, port), pending: lines.next().catch((error) => error) }
  })
  await manager.start()
  await eventually(() => left !== undefined)
  expect((await left.pending).message).toContain('the run has ended')
  await expect(once(connectTcp(left.tunnel.port, '127.0.0.1'), 'connect')).rejects.toThrow('ECONNREFUSED')
  await expect(left.ctx.exec(pod, ['true'])).rejects.toThrow('the run has ended')
})

test('a stream ends when its account is deleted, although the server would keep it open', async () => {
  const { account, pod } = await tenant(POD_RIGHTS)
  const handle = world.manager().as(account)
  const lines = handle.followLogs(pod)[Symbol.asyncIterator]()
  expect((await lines.next()).value).toBe('started')
  const pending = lines.next().catch((error) => error)
  const onStdout = () => world.admin.delete(ServiceAccount, account)
  await expect(handle.exec(pod, ['sh', '-c', 'echo; exec sleep 60'], { onStdout })).rejects.toBeInstanceOf(
    AccountNotFoundError,
  )
  expect(await pending).toBeInstanceOf(AccountNotFoundError)
})
