import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { ConfigMap, Lease } from 'kube-deputy/kinds'
import { createManualClock, eventually } from 'kube-deputy/testing'
import { expect, onTestFinished, test } from 'vitest'
import { rule, settled, useCluster } from '../support/cluster.js'

const world = useCluster()

async function setUp() {
  const namespace = await world.cluster.createNamespace()
  const rules = [
    rule(['configmaps', 'serviceaccounts']),
    rule(['serviceaccounts/token'], ['create']),
    rule(['leases'], ['get', 'create', 'update'], 'coordination.k8s.io'),
  ]
  const account = await world.cluster.createAccount({ namespace, name: 'worker', rules })
  await world.put(namespace, 'work')
  const lease = async (name = 'test') => (await world.admin.get(Lease, { namespace, name }))?.spec
  return { namespace, account, lease }
}

test('of two processes one works; when it is killed the other takes over, and on SIGTERM it releases and exits', async () => {
  const { namespace, account, lease } = await setUp()
  const directory = mkdtempSync(join(tmpdir(), 'election-'))
  onTestFinished(() => rmSync(directory, { recursive: true }))
  const journal = join(directory, 'journal')
  writeFileSync(journal, '')
  const lines = () => readFileSync(journal, 'utf8').split('\n').slice(0, -1)
  const launch = (identity: string) => {
    const args = ['--import', 'tsx', join(import.meta.dirname, 'candidate.ts'), identity, namespace, journal]
    const child = spawn(process.execPath, args, {
      env: { ...process.env, KUBECONFIG: account.kubeconfig },
      stdio: 'ignore',
    })
    onTestFinished(() => void child.kill('SIGKILL'))
    return child
  }
  const children = { a: launch('a'), b: launch('b') }
  await eventually(() => lines().length > 60, { timeoutMs: 60_000 })
  const first = lines().at(-1) as 'a' | 'b'
  const second = first === 'a' ? 'b' : 'a'
  children[first].kill('SIGKILL')
  await eventually(() => lines().filter((line) => line === second).length > 10)
  expect(lines().join('')).toMatch(new RegExp(`^${first}+${second}+$`))
  expect(await lease('candidate')).toMatchObject({ holderIdentity: second, leaseTransitions: 1 })

  children[second].kill('SIGTERM')
  expect(await once(children[second], 'exit')).toEqual([0, null])
  expect(await lease('candidate')).toMatchObject({ holderIdentity: '', leaseDurationSeconds: 1 })
})

test("a standby is warm, and waits out the lease on its own clock, whatever the holder's said", async () => {
  const { namespace, account, lease } = await setUp()
  const spec = { holderIdentity: 'other', leaseDurationSeconds: 15, renewTime: '2001-01-01T00:00:00.000000Z' }
  await world.admin.create(Lease, { metadata: { namespace, name: 'test' }, spec })
  const clock = createManualClock()
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const manager = world.manager({ client, clock, namespaces: [namespace], leaderElection: { identity: 'me' } })
  const runs: number[] = []
  manager.controller(ConfigMap, () => void runs.push(clock.monotonic()))
  await manager.start()
  expect(manager.cache.informer(ConfigMap).peekAll()).toHaveLength(1)
  await eventually(async () => {
    await settled(() => proxy.requests.length, 50)
    if (!manager.stats().leading) await clock.advance(1000)
    return runs.length > 0
  })
  expect(runs[0]).toBeGreaterThanOrEqual(15_000)
  expect((await lease())?.holderIdentity).toBe('me')
})

test('a leader that cannot renew stops work at the deadline, before the lease can be taken, and later leads again', async () => {
  const { namespace, account } = await setUp()
  const clock = createManualClock()
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const manager = world.manager({ client, clock, namespaces: [namespace], leaderElection: true })
  const journal: unknown[] = []
  manager.controller(ConfigMap, async (configMap, ctx) => {
    if (journal.push('run') > 1) return
    await new Promise((resolve) => ctx.signal.addEventListener('abort', resolve))
    journal.push(
      clock.monotonic(),
      await ctx.delete(ConfigMap, configMap.metadata).catch((error: Error) => error.message),
    )
  })
  await manager.start()
  await eventually(() => journal.length === 1)
  const cut = proxy.hold({ stage: 'request', match: { resource: 'leases' } })
  await clock.advance(14_000)
  expect(journal).toEqual(['run', 10_000, 'the lease was lost'])
  expect(await manager.registry.metrics()).toContain('leader_election_master_status{name="test"} 0')
  cut.undo()
  await eventually(async () => {
    await clock.advance(300)
    return journal.length === 4
  })
  await manager.stop()
  expect(clock.pending).toBe(0)
  await eventually(() => expect(proxy.openWatches).toBe(0))
})

test('a reconcile that ignores its signal ends the manager, rather than run beside the next leader', async () => {
  const { namespace, account } = await setUp()
  const clock = createManualClock()
  const { client, proxy } = await world.proxied(account.kubeconfig)
  const manager = world.manager({ client, clock, namespaces: [namespace], leaderElection: true, drainTimeoutMs: 0 })
  let running = false
  manager.controller(ConfigMap, () => new Promise(() => (running = true)))
  const outcome = manager.run().catch((error: Error) => ({ message: error.message, at: clock.monotonic() }))
  await eventually(() => running)
  proxy.hold({ stage: 'request', match: { resource: 'leases' } })
  await clock.advance(15_000)
  expect(await outcome).toEqual({ message: 'a reconcile ignored ctx.signal and outlived the lease', at: 15_000 })
})
