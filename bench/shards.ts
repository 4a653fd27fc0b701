import type { LeaderElectionOptions } from 'kube-deputy'
import { Role } from 'kube-deputy/kinds'
import { type TestAccount, type TestCluster, eventually } from 'kube-deputy/testing'
import { heapMiB } from './cache/subject.js'
import type { Program } from './harness/program.js'
import type { Bench, Row, Scenario } from './harness/types.js'
import { counted } from './harness/work.js'
import { compileExample, reconciled, startSubject } from './mirror/subject.js'
import { MIRRORS_PER_TENANT, checkTenants, createTenants } from './mirror/tenants.js'

interface Stage {
  readonly cluster: TestCluster
  readonly account: TestAccount
  readonly namespaces: readonly string[]
}

interface Result {
  readonly name: string
  /** One value for each replica, the highest first. */
  readonly cpu: number[]
  readonly heap: number[]
  readonly requests: number
  /** From the signal to stop until the others hold its shards, and until they have run all of its keys. */
  readonly handover?: { readonly heldMs: number; readonly doneMs: number } | undefined
}

const SHARDS = 16
const QUICKLY = { intervalMs: 10, timeoutMs: 600_000 }

const total = async (programs: readonly Program[], question: string): Promise<number> =>
  (await Promise.all(programs.map((program) => program.ask(question)))).reduce((sum, count) => sum + count, 0)

async function handOver([leaver, ...others]: readonly Program[]): Promise<Result['handover']> {
  if (!leaver || others.length === 0) return undefined
  const runs = await total([leaver, ...others], 'runs')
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
  replicas: number,
  shardBy: LeaderElectionOptions['shardBy'],
): Promise<Result> {
  const name = replicas === 1 ? '1 replica' : `${replicas} replicas by ${shardBy}`
  bench.log(name)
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
  await reconciled(programs, stage.namespaces.length * MIRRORS_PER_TENANT)
  const highestFirst = (values: number[]): number[] => values.sort((a, b) => b - a)
  const cpu = highestFirst(programs.map((program) => program.cpuSeconds()))
  const requests = proxy.requests.length
  const heap = highestFirst((await Promise.all(programs.map(heapMiB))).map((size, at) => size - (idleHeaps[at] ?? 0)))
  const handover = await handOver(programs)
  await Promise.all(programs.map((program) => program.stop()))
  await proxy.stop()
  await checkTenants(stage.cluster, stage.namespaces)
  return { name, cpu, heap, requests, handover }
}

function rowsOf({ name, cpu, heap, requests, handover }: Result, alone: Result): Row[] {
  const each = (
    what: string,
    unit: Row['unit'],
    values: number[],
    [own = 0]: number[],
    atMost: number | false,
  ): Row[] =>
    values.map((value, at) => ({
      title: `${what}, ${name}${values.length > 1 ? `: replica ${at + 1}` : ''}`,
      unit,
      ours: [value],
      peer: values.length > 1 && at === 0 ? { name: 'one alone', samples: [own] } : undefined,
      target: atMost && at === 0 ? { atMost } : undefined,
    }))
  const times: Row[] = handover
    ? [
        {
          title: `Until a leaver's shards are held, ${name}`,
          unit: 'ms',
          ours: [handover.heldMs],
          target: { atMost: 2000 },
        },
        { title: `Until its keys have run, ${name}`, unit: 's', ours: [handover.doneMs / 1000] },
      ]
    : []
  return [
    ...each('CPU', 'CPU-s', cpu, alone.cpu, cpu.length === 4 && 0.35),
    ...each('Cache heap', 'MiB', heap, alone.heap, heap.length === 4 && name.endsWith('namespace') && 0.4),
    { title: `Requests, ${name}`, unit: 'count', ours: [requests] },
    ...times,
  ]
}

/** One round, whatever is asked for. */
export const scenario: Scenario = async (bench) => {
  compileExample(bench)
  const namespaces = Array.from({ length: bench.size(100) }, (_, index) => `team-${index}`)
  const cluster = await bench.startCluster()
  const account = await createTenants(cluster, namespaces)
  const watchLeases = [{ op: 'add', path: '/rules/0/verbs', value: ['get', 'list', 'watch', 'create', 'update'] }]
  await cluster.client.patch(Role, { namespace: 'default', name: account.roleName }, watchLeases)
  bench.log(`created ${counted(namespaces.length * MIRRORS_PER_TENANT)} mirrors`)
  const reset = await cluster.backUp()
  const stage = { cluster, account, namespaces }
  const alone = await measure(bench, stage, 1, 'key')
  const rows = rowsOf(alone, alone)
  for (const [replicas, shardBy] of [
    [2, 'key'],
    [4, 'key'],
    [4, 'namespace'],
  ] as const) {
    await reset()
    rows.push(...rowsOf(await measure(bench, stage, replicas, shardBy), alone))
  }
  return rows
}
