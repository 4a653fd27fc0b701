import { setTimeout as sleep } from 'node:timers/promises'
import { ConfigMap } from 'kube-deputy/kinds'
import type { TestCluster } from 'kube-deputy/testing'
import type { Program } from '../harness/program.js'
import type { Bench } from '../harness/types.js'
import { freePort, inParallel } from '../harness/work.js'
import { checkReplicas, countWrites, rootsShow } from './checks.js'
import { POLICIES, Policy, ROOT_NAMESPACE, SETTINGS, bindPolicies, clusterName, createHub } from './hub.js'

export interface Phase {
  readonly cpu: number
  readonly writesPerReplica: number
  readonly statusWrites: number
}

export interface Run {
  readonly rollout: Phase
  readonly change: Phase
  readonly churn: Phase
  readonly peak: number
}

export type Start = (flags: string[], env: Record<string, string>) => Program

const CHANGED_POLICY = 'proxy'
const REPORTS_PER_SECOND = 100
// At the default of 200 a second, a fast machine would mostly wait.
const RATE_LIMIT = { CONTROLLER_CONFIG_QPS: '2000', CONTROLLER_CONFIG_BURST: '4000' }
const PHASE_TIMEOUT_MS = 3_600_000

/** Each cluster reports on one of its policies. */
function reportedState(policy: number, cluster: number): string | undefined {
  return cluster % POLICIES.length !== policy ? undefined : cluster % 7 === 0 ? 'NonCompliant' : 'Compliant'
}

async function report({ client }: TestCluster, clusters: number): Promise<void> {
  const start = performance.now()
  await inParallel(clusters, async (index) => {
    await sleep(Math.max(0, start + (index * 1000) / REPORTS_PER_SECOND - performance.now()))
    const policy = index % POLICIES.length
    const [name, compliant] = [POLICIES[policy]?.name, reportedState(policy, index)]
    const message = `${compliant}; notification - configmaps [${name}] in namespace platform were compared`
    const history = [{ eventName: `${name}.${index}`, lastTimestamp: '2025-01-01T00:00:00Z', message }]
    const status = { compliant, details: [{ compliant, templateMeta: { name }, history }] }
    const key = { namespace: clusterName(index), name: `${ROOT_NAMESPACE}.${name}` }
    await client.patch(Policy, key, { status }, { subresource: 'status' })
  })
}

/** Takes one propagator through a rollout, a change and status churn, on a hub of its own. */
export async function runPhases(bench: Bench, clusters: number, start: Start): Promise<Run> {
  await using cluster = await bench.startCluster()
  const { client } = cluster
  await createHub(cluster, clusters)
  const flags = [
    '--leader-elect=false',
    '--enable-webhooks=false',
    `--metrics-bind-address=127.0.0.1:${await freePort()}`,
    `--health-probe-bind-address=127.0.0.1:${await freePort()}`,
  ]
  const program = start(flags, { KUBECONFIG: cluster.kubeconfig, WATCH_NAMESPACE: '', ...RATE_LIMIT })
  let cpuSoFar = 0

  async function phase(
    name: string,
    changed: number,
    states: typeof reportedState,
    cause: () => Promise<unknown>,
  ): Promise<Phase> {
    const before = await countWrites(client)
    await cause()
    const isDone = async (): Promise<boolean> => {
      // Asking costs the server much.
      await sleep(1000 + clusters)
      return (await countWrites(client)).replicas - before.replicas >= changed && rootsShow(client, clusters, states)
    }
    await program.until(`the end of the ${name}`, isDone, PHASE_TIMEOUT_MS)
    await program.settled(1500)
    const after = await countWrites(client)
    const cpu = program.cpuSeconds() - cpuSoFar
    cpuSoFar += cpu
    bench.log(`the ${name} took ${cpu.toFixed(1)} CPU-s; peak RSS so far ${program.peakRssMiB().toFixed(0)} MiB`)
    const writesPerReplica = (after.replicas - before.replicas) / changed
    return { cpu, writesPerReplica, statusWrites: after.statuses - before.statuses }
  }

  const unreported = (): undefined => undefined
  const rollout = await phase('rollout', clusters * POLICIES.length, unreported, () => bindPolicies(cluster))
  const change = await phase('change', clusters, unreported, () =>
    client.patch(ConfigMap, SETTINGS, { data: { [CHANGED_POLICY]: 'second' } }),
  )
  const churn = await phase('churn', 0, reportedState, () => report(cluster, clusters))
  const peak = program.peakRssMiB()
  await program.stop()
  await checkReplicas(client, clusters, CHANGED_POLICY)
  return { rollout, change, churn: { ...churn, statusWrites: churn.statusWrites - clusters }, peak }
}
