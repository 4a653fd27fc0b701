import { deepStrictEqual } from 'node:assert'
import { setTimeout as sleep } from 'node:timers/promises'
import { App, PackageInstall } from '../src/services/packages/kinds.js'
import { stateOf } from '../src/services/packages/status.js'
import type { Bench, Row, Scenario, Target, Unit } from './harness/types.js'
import { counted } from './harness/work.js'
import { checkInstalls, createInstalls, PACKAGES, shortenSyncPeriods } from './packages/installs.js'
import { type Sources, startSources } from '../test/soak/workloads/sources.js'

const COUNTERS = ['cpu', 'requests', 'writes', 'statusWrites', 'fetches', 'layers', 'syncs'] as const

type Counters = Record<(typeof COUNTERS)[number], number>

interface Run {
  readonly first: Counters
  readonly rest: Counters
  readonly peak: number
  readonly rss: number
}

const REST_MS = 60_000
const POLL_MS = 1000
const FLAGS = [
  '--allow-addresses=127.0.0.1',
  '--leader-elect=false',
  '--metrics-bind-address=0',
  '--health-probe-bind-address=0',
]

async function runOnce(bench: Bench, sources: Sources, namespaces: string[]): Promise<Run> {
  const cluster = await bench.startCluster()
  const { client } = cluster
  await createInstalls(cluster, sources, namespaces)
  const proxy = await cluster.startProxy()
  const program = bench.node('dist/cli/main.js', ['packages', `--kubeconfig=${proxy.kubeconfig}`, ...FLAGS])
  const until = (what: string, check: () => Promise<boolean>): Promise<void> =>
    program.until(what, async () => (await check()) || sleep(POLL_MS, false))

  async function allSucceeded(): Promise<boolean> {
    const installs = await client.list(PackageInstall)
    const failed = installs.find(({ status }) => stateOf(status) === 'ReconcileFailed')
    if (failed) throw program.failure(`failed an install: ${failed.status?.usefulErrorMessage}`)
    return installs.every(({ status }) => stateOf(status) === 'ReconcileSucceeded')
  }
  const syncs = async (): Promise<number[]> =>
    (await client.list(App)).map(({ status }) => status?.consecutiveReconcileSuccesses ?? 0)

  async function count(): Promise<Counters> {
    const writes = proxy.requests.filter(
      ({ method, resource = '' }) => method !== 'GET' && !resource.endsWith('reviews'),
    )
    const { requests: fetches, layers } = sources.registryCounts()
    return {
      cpu: program.cpuSeconds(),
      requests: proxy.requests.length,
      writes: writes.length,
      statusWrites: writes.filter(({ subresource }) => subresource === 'status').length,
      fetches,
      layers,
      syncs: (await syncs()).reduce((sum, each) => sum + each, 0),
    }
  }

  await until('every install had succeeded', allSucceeded)
  const first = await count()
  const versions = await checkInstalls(cluster, namespaces)
  bench.log(`installed with ${first.cpu.toFixed(1)} CPU-s`)

  await shortenSyncPeriods(cluster)
  await until('every App had synced again', async () => (await syncs()).every((each) => each > 1))
  await until('every install had succeeded again', allSucceeded)
  const before = await count()
  await sleep(REST_MS)
  const after = await count()
  const rest = Object.fromEntries(COUNTERS.map((name) => [name, after[name] - before[name]])) as Counters
  const run = { first, rest, peak: program.peakRssMiB(), rss: program.rssMiB() }
  if (!(await allSucceeded()) || rest.syncs < namespaces.length * PACKAGES.length)
    throw program.failure('did not keep every install in sync')
  deepStrictEqual(await checkInstalls(cluster, namespaces), versions, 'a deployed object changed at rest')
  await program.stop()
  await cluster.stop()
  return run
}

export const scenario: Scenario = async (bench) => {
  const namespaces = Array.from({ length: bench.size(20) }, (_, index) => `team-${index}`)
  const { ours } = await bench.interleave({
    async ours() {
      const sources = await startSources()
      return runOnce(bench, sources, namespaces).finally(() => sources.stop())
    },
  })
  const row = (title: string, unit: Unit, pick: (run: Run) => number, target?: Target): Row => ({
    title,
    unit,
    ours: ours.map(pick),
    target,
  })
  const what = `${counted(namespaces.length * PACKAGES.length)} installs`
  return [
    row(`CPU to start and deploy, ${what}`, 'CPU-s', ({ first }) => first.cpu),
    row('Requests to the API server for that', 'count', ({ first }) => first.requests),
    row('Writes among them', 'count', ({ first }) => first.writes),
    row('Requests to the registry for that', 'count', ({ first }) => first.fetches),
    row('Layers downloaded', 'count', ({ first }) => first.layers),
    row('CPU for a minute at rest', 'CPU-s', ({ rest }) => rest.cpu),
    row('Syncs in that minute', 'count', ({ rest }) => rest.syncs),
    row('Requests to the API server in that minute', 'count', ({ rest }) => rest.requests),
    row('Status writes among them', 'count', ({ rest }) => rest.statusWrites),
    row('Other writes among them', 'count', ({ rest }) => rest.writes - rest.statusWrites),
    row('Requests to the registry in that minute', 'count', ({ rest }) => rest.fetches),
    row('Layers downloaded in that minute', 'count', ({ rest }) => rest.layers),
    row('RSS at rest', 'MiB', ({ rss }) => rss),
    row('Peak RSS', 'MiB', ({ peak }) => peak),
  ]
}
