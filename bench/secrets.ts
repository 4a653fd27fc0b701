import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Client, type ObjectKey, secretText } from 'kube-deputy'
import { Secret } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import type { Program } from './harness/program.js'
import { median } from './harness/statistics.js'
import type { Bench, Row, Scenario, Target, Unit } from './harness/types.js'
import { counted } from './harness/work.js'
import * as objects from './secrets/objects.js'

type Run = Record<
  'cpu' | 'requests' | 'restCpu' | 'restRequests' | 'restWatches' | 'rss' | 'peak' | 'asAccount' | 'plain' | 'imported',
  number
>

const REST_MS = 60_000
const POLL_MS = 2000
const CHANGES = 9
const BETWEEN_CHANGES_MS = 500

/** From the request that changes the input to the watch event of the Secret that follows from it. */
async function delayOf(client: Client, input: ObjectKey, output: ObjectKey): Promise<number> {
  const value = randomUUID()
  const query = { namespace: output.namespace, fields: { 'metadata.name': output.name } }
  async function arrival(): Promise<number> {
    const signal = AbortSignal.timeout(600_000)
    for await (const { object } of client.watch(Secret, { ...query, resourceVersion: '0', signal }))
      if (secretText(object as Secret, 'value') === value) return performance.now()
    throw new Error('the watch ended before the Secret changed')
  }
  const arrived = arrival()
  await sleep(BETWEEN_CHANGES_MS / 2)
  const changedAt = performance.now()
  await objects.setValue(client, input, value)
  return (await arrived) - changedAt
}

/** The changes are spread out but do not wait for each other, so that a side that polls is not always met just after. */
async function medianDelay(client: Client, pair: (change: number) => [ObjectKey, ObjectKey]): Promise<number> {
  const delays = Array.from({ length: CHANGES }, (_, change) =>
    sleep(change * BETWEEN_CHANGES_MS).then(() => delayOf(client, ...pair(change))),
  )
  return median(await Promise.all(delays))
}

async function runOnce(cluster: TestCluster, teams: string[], start: (kubeconfig: string) => Program): Promise<Run> {
  const { client } = cluster
  await objects.resetObjects(client, teams)
  const proxy = await cluster.startProxy()
  const program = start(proxy.kubeconfig)
  const isDone = async (): Promise<boolean> => (await objects.haveSucceeded(client)) || sleep(POLL_MS, false)
  await program.until('every object had succeeded', isDone, 1_800_000)
  const [cpu, requests] = [program.cpuSeconds(), proxy.requests.length]
  await objects.checkSecrets(client, teams)

  // The original goes on through its queues for a while.
  await sleep(REST_MS / 2)
  const before = proxy.requests.length
  const restCpu = await program.cpuDuring(() => sleep(REST_MS))
  const atRest = proxy.requests.slice(before)
  const rest = {
    restCpu,
    restRequests: atRest.length,
    restWatches: atRest.filter(({ verb }) => verb === 'watch').length,
  }
  const rss = program.rssMiB()

  const teamOf = (change: number): string => teams[Math.floor((change * teams.length) / CHANGES)] ?? ''
  const templated = (first: number): Promise<number> =>
    medianDelay(client, (change) => {
      const [namespace, index] = [teamOf(change), (first + 2 * change) % objects.PER_TEAM]
      return [
        { namespace, name: `input-${index}` },
        { namespace, name: `made-${index}` },
      ]
    })
  const delays = {
    asAccount: await templated(0),
    plain: await templated(1),
    imported: await delayOf(
      client,
      { namespace: objects.PLATFORM, name: 'shared-0' },
      { namespace: teamOf(CHANGES >> 1), name: 'shared-0' },
    ),
  }
  const peak = program.peakRssMiB()
  await program.stop()
  await proxy.stop()
  return { cpu, requests, ...rest, rss, peak, ...delays }
}

export const scenario: Scenario = async (bench: Bench) => {
  const teams = Array.from({ length: bench.size(100) }, (_, index) => `team-${index}`)
  const cluster = await bench.startCluster()
  await objects.createSurroundings(cluster, teams)
  const side = (name: string, start: (kubeconfig: string) => Program) => async (): Promise<Run> => {
    const run = await runOnce(cluster, teams, start)
    bench.log(`${name}: ${JSON.stringify(run)}`)
    return run
  }
  const { secretgen } = bench.originals
  const flags = ['--metrics-bind-address=0']
  const ourFlags = [...flags, '--leader-elect=false', '--health-probe-bind-address=0']
  const { ours, original } = await bench.interleave({
    ours: side('ours', (KUBECONFIG) => bench.node('dist/cli/main.js', ['secrets', ...ourFlags], { KUBECONFIG })),
    original: secretgen ? side('original', (KUBECONFIG) => bench.spawn(secretgen, flags, { KUBECONFIG })) : undefined,
  })
  const row = (title: string, unit: Unit, field: keyof Run, target?: Target): Row => ({
    title,
    unit,
    ours: ours.map((run) => run[field]),
    peer: { name: 'secretgen', samples: original.map((run) => run[field]) },
    target,
  })
  const each = counted(teams.length * objects.PER_TEAM)
  const unrelated = counted(teams.length * objects.UNRELATED_PER_TEAM)
  return [
    row(`CPU to start, ${each} templates and ${each} imports`, 'CPU-s', 'cpu', { atMost: 1 }),
    row('Requests for that', 'count', 'requests'),
    row(`RSS at rest, among ${unrelated} unrelated Secrets`, 'MiB', 'rss', { atMost: 0.25 }),
    row('Peak RSS', 'MiB', 'peak'),
    row('CPU for a minute at rest', 'CPU-s', 'restCpu'),
    row('Requests for a minute at rest, 1,000 templates', 'count', 'restRequests', { atMost: 0 }),
    row('Of those, watches that are opened again', 'count', 'restWatches'),
    row('From an input to its Secret, as an account', 'ms', 'asAccount'),
    row('The same without an account', 'ms', 'plain'),
    row(`From a source to one of its ${counted(teams.length)} copies`, 'ms', 'imported'),
  ]
}
