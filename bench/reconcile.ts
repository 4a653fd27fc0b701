import type { TestCluster } from 'kube-deputy/testing'
import { heapMiB } from './cache/subject.js'
import { controllerRuntimePeer } from './harness/peers.js'
import type { Program } from './harness/program.js'
import type { Bench, Row, Scenario } from './harness/types.js'
import { counted } from './harness/work.js'
import { compileExample, reconciled, startSubject } from './mirror/subject.js'
import { MIRRORS_PER_TENANT, checkTenants, createTenants } from './mirror/tenants.js'

interface Stage {
  readonly cluster: TestCluster
  readonly namespaces: readonly string[]
  readonly mirrors: number
  /** Brings back the Mirrors as they were created, without copies or statuses. */
  readonly reset: () => Promise<void>
}

interface Cost {
  readonly cpu: number
  readonly requests: number
  readonly writes: number
}

type Start = (kubeconfig: string) => Program
type Costs = Record<'rollout' | 'restart', Cost>

const RERUNS = 50

/** From the start of the process until it has come to rest. */
async function runOnce({ cluster, mirrors }: Stage, start: Start): Promise<Cost> {
  const proxy = await cluster.startProxy()
  const program = start(proxy.kubeconfig)
  await program.ask('mirror')
  await reconciled([program], mirrors)
  const cpu = program.cpuSeconds()
  await program.stop()
  await proxy.stop()
  const writes = proxy.requests.filter(
    ({ method, resource = '' }) => method !== 'GET' && /^(configmaps|mirrors)$/.test(resource),
  )
  return { cpu, requests: proxy.requests.length, writes: writes.length }
}

async function measure(stage: Stage, start: Start): Promise<Costs> {
  await stage.reset()
  const rollout = await runOnce(stage, start)
  const restart = await runOnce(stage, start)
  await checkTenants(stage.cluster, stage.namespaces)
  return { rollout, restart }
}

/** Whether anything that a run leaves behind, such as its history, adds up. */
async function heapGrowth(bench: Bench, { cluster, mirrors }: Stage): Promise<number> {
  const program = startSubject(bench, cluster.kubeconfig, {})
  await program.ask('mirror')
  let runs = mirrors
  const heapAfterReruns = async (): Promise<number> => {
    for (let time = 0; time < RERUNS; time++) {
      await program.until(`${runs} runs`, async () => (await program.ask('runs')) >= runs)
      await program.ask('trigger')
      runs += mirrors
    }
    await reconciled([program], runs)
    return heapMiB(program)
  }
  const before = await heapAfterReruns()
  const growth = (await heapAfterReruns()) / before
  await program.stop()
  return growth
}

export const scenario: Scenario = async (bench) => {
  compileExample(bench)
  const go = await controllerRuntimePeer(bench)
  const namespaces = Array.from({ length: bench.size(20) }, (_, index) => `team-${index}`)
  const cluster = await bench.startCluster()
  await createTenants(cluster, namespaces)
  const stage = { cluster, namespaces, mirrors: namespaces.length * MIRRORS_PER_TENANT, reset: await cluster.backUp() }
  const results = await bench.interleave({
    ours: () => measure(stage, (kubeconfig) => startSubject(bench, kubeconfig, {})),
    go: go === undefined ? undefined : () => measure(stage, (KUBECONFIG) => bench.spawn(go, [], { KUBECONFIG })),
  })
  const asAccount = await measure(stage, (kubeconfig) => startSubject(bench, kubeconfig, { asAccount: true }))

  const beside = (read: (costs: Costs) => number): Pick<Row, 'ours' | 'peer'> => ({
    ours: results.ours.map(read),
    peer: { name: 'controller-runtime', samples: results.go.map(read) },
  })
  const what = `${counted(stage.mirrors)} mirrors`
  return [
    {
      title: `CPU of the first rollout, ${what}`,
      unit: 'CPU-s',
      ...beside(({ rollout }) => rollout.cpu),
      target: { atMost: 1.1 },
    },
    { title: 'Requests in that rollout', unit: 'count', ...beside(({ rollout }) => rollout.requests) },
    {
      title: `CPU of a restart with nothing changed, ${what}`,
      unit: 'CPU-s',
      ...beside(({ restart }) => restart.cpu),
      target: { atMost: 3 },
    },
    { title: 'Requests in that restart', unit: 'count', ...beside(({ restart }) => restart.requests) },
    {
      title: 'The same for each mirror',
      unit: '×',
      ours: results.ours.map(({ restart }) => restart.requests / stage.mirrors),
      target: { atMost: 0.15 },
    },
    {
      title: 'Writes in that restart',
      unit: 'count',
      ours: results.ours.map(({ restart }) => restart.writes),
      target: { atMost: 0 },
    },
    {
      title: 'Further requests for each account with `ctx.as`, first rollout',
      unit: 'count',
      ours: results.ours.map(({ rollout }) => (asAccount.rollout.requests - rollout.requests) / namespaces.length),
      target: { atMost: 15 },
    },
    {
      title: `Heap growth over ${counted(RERUNS * stage.mirrors)} more runs`,
      unit: '×',
      ours: [await heapGrowth(bench, stage)],
      target: { atMost: 1.01 },
    },
  ]
}
