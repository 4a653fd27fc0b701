import type { LeaderElectionOptions } from 'kube-deputy'
import { Role } from 'kube-deputy/kinds'
import { type TestAccount, type TestCluster, eventually } from 'kube-deputy/testing'
import { heapMiB } from './cache/subject.js'
import type { Program } from './harness/program.js'
import type { Bench, Row, Scenario } from './harness/types.js'
import { counted } from './harness/work.js'
import { compileExample, reconciled, startSubject } from './mirror/subject.js'
import { MIRRORS_PER_TENANT, addTenants, changeSources, checkTenants, createTenants } from './mirror/tenants.js'

interface Stage {
  readonly cluster: TestCluster
  readonly account: TestAccount
  readonly namespaces: readonly string[]
  /** Brings the cluster back to these namespaces, with no mirror copied yet. */
  readonly reset: () => Promise<void>
}

interface Result {
  readonly name: string
  /** One value for each replica, the highest first. */
  readonly cpu: number[]
  readonly heap: number[]
  readonly requests: number
  /** The most that a replica takes to update its mirrors after the rollout, when its code has been compiled. */
  readonly updateCpu: number
  /** From the signal to stop until the others hold its shards, and until they have run all of its keys. */
  readonly handover?: { readonly heldMs: number; readonly doneMs: number } | undefined
}

const SHARDS = 16
const QUICKLY = { intervalMs: 10, timeoutMs: 600_000 }

const total = async (programs: readonly Program[], question: string): Promise<number> =>
  (await Promise.all(programs.map((program) => program.ask(question)))).reduce((sum, count) => sum + count, 0)

async function handOver([leaver, ...others]: readonly Program[], leaversKeys: number): Promise<Result['handover']> {
  if (!leaver || others.length === 0) return undefined
  const runs = leaversKeys + (await total(others, 'runs'))
  const startedAt = performance.now()
  const leaving = leaver.ask('leave')
  await eventually(async () => (await total(others, 'shards')) === SHARDS, QUICKLY)
  const heldMs = performance.now() - startedAt
  await eventually(async () => (await total(others, 'runs')) >= runs, QUICKLY)
  const doneMs = performance.now() - startedAt
  await leaving
  return { heldMs, doneMs }
}

async function measure(
  bench: Bench,
  stage: Stage,
  name: string,
  replicas: number,
  shardBy: LeaderElectionOptions['shardBy'] = 'key',
): Promise<Result> {
  bench.log(name)
  await stage.reset()
  const proxy = await stage.cluster.startProxy()
  const options = { asAccount: true, leaderElection: { shards: SHARDS, shardBy } }
  const programs = Array.from({ length: replicas }, () =>
    startSubject(bench, proxy.kubeconfigFor(stage.account.kubeconfig), options),
  )
  await total(programs, 'join')
  for (const program of programs)
    await program.until('it had its share', async () => (await program.ask('shards')) === SHARDS / replicas)
  const idleHeaps = await Promise.all(programs.map(heapMiB))
  await total(programs, 'mirror')
  const mirrors = stage.namespaces.length * MIRRORS_PER_TENANT
  await reconciled(programs, mirrors)
  const highestFirst = (values: number[]): number[] => values.sort((a, b) => b - a)
  const cpu = highestFirst(programs.map((program) => program.cpuSeconds()))
  const requests = proxy.requests.length
  const heap = highestFirst((await Promise.all(programs.map(heapMiB))).map((size, at) => size - (idleHeaps[at] ?? 0)))
  const leaversKeys = await total(programs.slice(0, 1), 'runs')
  const updated = changeSources(stage.cluster, stage.namespaces).then(() => reconciled(programs, 2 * mirrors))
  const updateCpu = Math.max(...(await Promise.all(programs.map((program) => program.cpuDuring(() => updated)))))
  const handover = await handOver(programs, leaversKeys)
  await Promise.all(programs.map((program) => program.stop()))
  await proxy.stop()
  await checkTenants(stage.cluster, stage.namespaces, 'debug')
  return { name, cpu, heap, requests, updateCpu, handover }
}

/** `runs` are the rounds of one arrangement, and `alone` those of one replica on all mirrors. */
function rowsOf(runs: readonly Result[], alone: readonly Result[]): Row[] {
  const [{ name, cpu: replicas, handover }] = runs as [Result]
  const hasTargets = replicas.length === 4 && name.endsWith('namespace')
  const compared = (title: string, unit: Row['unit'], read: (result: Result) => number | undefined): Row => ({
    title,
    unit,
    ours: runs.map((result) => read(result) ?? 0),
    peer: runs === alone ? undefined : { name: 'one alone', samples: alone.map((result) => read(result) ?? 0) },
  })
  const each = (what: string, unit: Row['unit'], field: 'cpu' | 'heap', atMost: number | false): Row[] =>
    replicas.map((_, at) => {
      const row = compared(
        `${what}, ${name}${replicas.length > 1 ? `: replica ${at + 1}` : ''}`,
        unit,
        (result) => result[field][at],
      )
      return at > 0 ? { ...row, peer: undefined } : { ...row, target: atMost ? { atMost } : undefined }
    })
  const times = (read: (handover: NonNullable<Result['handover']>) => number): number[] =>
    runs.flatMap((result) => (result.handover ? read(result.handover) : []))
  const handingOver: Row[] = [
    {
      title: `Until a leaver's shards are held, ${name}`,
      unit: 'ms',
      ours: times(({ heldMs }) => heldMs),
      target: { atMost: 2000 },
    },
    { title: `Until its keys have run, ${name}`, unit: 's', ours: times(({ doneMs }) => doneMs / 1000) },
  ]
  return [
    ...each('CPU', 'CPU-s', 'cpu', false),
    {
      ...compared(`CPU to update them all, ${name}`, 'CPU-s', ({ updateCpu }) => updateCpu),
      target: hasTargets ? { atMost: 0.35 } : undefined,
    },
    ...each('Cache heap', 'MiB', 'heap', hasTargets && 0.4),
    { title: `Requests, ${name}`, unit: 'count', ours: runs.map(({ requests }) => requests) },
    ...(handover ? handingOver : []),
  ]
}

export const scenario: Scenario = async (bench) => {
  compileExample(bench)
  const namespaces = Array.from({ length: bench.size(100) }, (_, index) => `team-${index}`)
  const cluster = await bench.startCluster()
  const few = namespaces.slice(0, Math.ceil(namespaces.length / 4))
  const account = await createTenants(cluster, few)
  const watchLeases = [{ op: 'add', path: '/rules/0/verbs', value: ['get', 'list', 'watch', 'create', 'update'] }]
  await cluster.client.patch(Role, { namespace: 'default', name: account.roleName }, watchLeases)
  const quarter = { cluster, account, namespaces: few, reset: await cluster.backUp() }
  await addTenants(cluster, namespaces.slice(few.length))
  bench.log(`created ${counted(namespaces.length * MIRRORS_PER_TENANT)} mirrors`)
  const all = { cluster, account, namespaces, reset: await cluster.backUp() }
  const results = await bench.interleave({
    alone: () => measure(bench, all, '1 replica', 1),
    // What a perfect division would cost: a quarter of the work, and no word of the rest.
    quarter: () => measure(bench, quarter, '1 replica on a quarter of the mirrors', 1),
    two: () => measure(bench, all, '2 replicas by key', 2),
    byKey: () => measure(bench, all, '4 replicas by key', 4),
    byNamespace: () => measure(bench, all, '4 replicas by namespace', 4, 'namespace'),
  })
  return Object.values(results).flatMap((runs) => rowsOf(runs, results.alone))
}
