import { randomBytes } from 'node:crypto'
import { ConfigMap } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import { controllerRuntimePeer } from './harness/peers.js'
import { controlPlaneCpuSeconds } from './harness/processes.js'
import type { Program } from './harness/program.js'
import { quantile } from './harness/statistics.js'
import type { Bench, Row, Scenario, Unit } from './harness/types.js'
import { counted, inParallel } from './harness/work.js'
import { CHANGES_PER_SECOND, PAIRS, addPairs, measureDelays } from './mirror/latency.js'
import { compileExample, reconciled, startSubject } from './mirror/subject.js'
import { MIRRORS_PER_TENANT, changeSources, checkTenants, createTenants } from './mirror/tenants.js'

interface Stage {
  readonly cluster: TestCluster
  readonly namespaces: readonly string[]
  readonly mirrors: number
}

type Start = () => Program
type Costs = Record<'cpu' | 'serverCpu' | 'rss' | 'peak', number>

/** Each changes every source, and so updates every copy. The first one warms the process up. */
const WAVES = 6
const UNRELATED_BYTES = 20_000
/** The heap that Node gives itself in a container that is limited to the chart's 512 MiB. */
const UNDER_THE_LIMIT = '--max-old-space-size=256'

/** Resolves to what the copies must say afterwards. */
async function wave({ cluster, namespaces, mirrors }: Stage, program: Program): Promise<string> {
  const level = randomBytes(4).toString('hex')
  const runs = await program.ask('runs')
  await changeSources(cluster, namespaces, level)
  await reconciled([program], runs + mirrors)
  return level
}

async function started({ mirrors }: Stage, start: Start): Promise<Program> {
  const program = start()
  await program.ask('mirror')
  await reconciled([program], mirrors)
  return program
}

async function measureUpdates(stage: Stage, program: Program, waves: number): Promise<Costs> {
  let level = await wave(stage, program)
  const [cpuBefore, serverCpuBefore] = [program.cpuSeconds(), controlPlaneCpuSeconds()]
  for (let made = 1; made < waves; made++) level = await wave(stage, program)
  const costs = {
    cpu: program.cpuSeconds() - cpuBefore,
    serverCpu: controlPlaneCpuSeconds() - serverCpuBefore,
    rss: program.rssMiB(),
    peak: program.peakRssMiB(),
  }
  await checkTenants(stage.cluster, stage.namespaces, level)
  return costs
}

async function measureLatency(
  bench: Bench,
  { cluster }: Stage,
  program: Program,
): Promise<Record<'p50' | 'p99', number>> {
  const runs = await program.ask('runs')
  await addPairs(cluster)
  await reconciled([program], runs + PAIRS)
  const delays = await measureDelays(cluster, bench.size(1000))
  return { p50: quantile(delays, 0.5), p99: quantile(delays, 0.99) }
}

async function addUnrelated(cluster: TestCluster, count: number): Promise<void> {
  const namespace = await cluster.createNamespace('unrelated')
  await inParallel(count, (index) => {
    const data = { text: randomBytes(UNRELATED_BYTES / 2).toString('hex') }
    return cluster.client.create(ConfigMap, { metadata: { namespace, name: `unrelated-${index}` }, data })
  })
}

function row<Field extends string>(
  title: string,
  unit: Unit,
  { ours, go }: Record<'ours' | 'go', readonly Record<Field, number>[]>,
  field: Field,
  atMost?: number,
): Row {
  return {
    title,
    unit,
    ours: ours.map((result) => result[field]),
    peer: { name: 'controller-runtime', samples: go.map((result) => result[field]) },
    target: atMost === undefined ? undefined : { atMost },
  }
}

export const scenario: Scenario = async (bench) => {
  compileExample(bench)
  const binary = await controllerRuntimePeer(bench)
  const namespaces = Array.from({ length: bench.size(20) }, (_, index) => `team-${index}`)
  const cluster = await bench.startCluster()
  await createTenants(cluster, namespaces)
  const reset = await cluster.backUp()
  const stage = { cluster, namespaces, mirrors: namespaces.length * MIRRORS_PER_TENANT }
  const { kubeconfig: KUBECONFIG } = cluster
  const ours: Start = () => startSubject(bench, KUBECONFIG, {})
  const go: Start | undefined = binary === undefined ? undefined : () => bench.spawn(binary, [], { KUBECONFIG })

  const fromScratch = (start: Start) => async (): Promise<Costs & Record<'p50' | 'p99', number>> => {
    await reset()
    const program = await started(stage, start)
    const result = {
      ...(await measureUpdates(stage, program, WAVES)),
      ...(await measureLatency(bench, stage, program)),
    }
    await program.stop()
    bench.log(JSON.stringify(result))
    return result
  }
  const plain = await bench.interleave({
    ours: fromScratch(ours),
    limited: fromScratch(() => startSubject(bench, KUBECONFIG, { nodeOptions: UNDER_THE_LIMIT })),
    go: go && fromScratch(go),
  })

  const unrelated = bench.size(20_000)
  await reset()
  await addUnrelated(cluster, unrelated)
  const amongUnrelated = (start: Start) => async (): Promise<Costs> => {
    const program = await started(stage, start)
    const costs = await measureUpdates(stage, program, 1)
    await program.stop()
    return costs
  }
  const crowded = await bench.interleave({ ours: amongUnrelated(ours), go: go && amongUnrelated(go) })

  const all = `${counted(WAVES * stage.mirrors)} updates`
  const warm = `${counted((WAVES - 1) * stage.mirrors)} updates`
  const delay = `From a source to its copy, ${CHANGES_PER_SECOND} a second`
  const among = `among ${counted(unrelated)} unrelated ConfigMaps`
  const limited = { ours: plain.limited, go: plain.go }
  return [
    row(`RSS after ${all}`, 'MiB', plain, 'rss', 2.5),
    row(`Peak RSS through ${all}`, 'MiB', plain, 'peak'),
    row(`RSS after ${all}, under a limit of 512 MiB`, 'MiB', limited, 'rss'),
    row(`CPU for ${warm} in a warm process`, 'CPU-s', plain, 'cpu', 1.2),
    row('The same under a limit of 512 MiB', 'CPU-s', limited, 'cpu'),
    row(`CPU of the API server and etcd for ${warm}`, 'CPU-s', plain, 'serverCpu', 1.1),
    row(`${delay}, p50`, 'ms', plain, 'p50', 1),
    row(`${delay}, p99`, 'ms', plain, 'p99', 1),
    row(`RSS ${among}`, 'MiB', crowded, 'rss', 0.3),
    row(`Peak RSS ${among}`, 'MiB', crowded, 'peak'),
  ]
}
