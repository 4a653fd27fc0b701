import { setTimeout as sleep } from 'node:timers/promises'
import type { Bench, Scenario } from './harness/types.js'
import { counted } from './harness/work.js'
import { compileExample, isRenewal } from './mirror/subject.js'
import { MIRRORS_PER_TENANT, checkTenants, createTenants } from './mirror/tenants.js'

interface Result {
  readonly mirrors: number
  readonly cpu: number
  readonly peak: number
  readonly watches: number
  readonly requests: number
  readonly requestsAtRest: number
  readonly cpuAtRest: number
}

// Longer than any interval at which the library polls or asks again.
const REST_SECONDS = 70

async function measure(bench: Bench, tenants: number, restSeconds: number): Promise<Result> {
  const namespaces = Array.from({ length: tenants }, (_, index) => `team-${index}`)
  const mirrors = tenants * MIRRORS_PER_TENANT
  await using cluster = await bench.startCluster()
  const account = await createTenants(cluster, namespaces)
  bench.log(`created ${mirrors} mirrors`)
  const proxy = await cluster.startProxy()
  const program = bench.node('program.js', namespaces, { KUBECONFIG: proxy.kubeconfigFor(account.kubeconfig) })
  const done = (): number => proxy.requests.filter(({ subresource, code }) => subresource === 'status' && code).length
  await program.until('every mirror had a status', () => done() >= mirrors, 3_600_000)
  await program.settled(1000)
  const [cpu, requests] = [program.cpuSeconds(), proxy.requests.length]
  const cpuAtRest = await program.cpuDuring(() => sleep(restSeconds * 1000))
  const atRest = proxy.requests.slice(requests).filter((request) => !isRenewal(request))
  for (const { method, uri } of atRest) bench.log(`at rest: ${method} ${uri}`)
  const [watches, peak] = [proxy.openWatches, program.peakRssMiB()]
  await program.stop()
  await checkTenants(cluster, namespaces)
  return { mirrors, cpu, peak, watches, requests, requestsAtRest: atRest.length, cpuAtRest }
}

/** One round, whatever is asked for: the figures that have a target are counts. */
export const scenario: Scenario = async (bench) => {
  compileExample(bench)
  const small = await measure(bench, bench.size(10), 0)
  const large = await measure(bench, 10 * bench.size(10), REST_SECONDS)
  const what = `${counted(large.mirrors)} mirrors`
  const growth = `growth from ${counted(small.mirrors)} to ${what}`
  return [
    { title: `Open watches, ${what}`, unit: 'count', ours: [large.watches], target: { atMost: 1000 } },
    {
      title: `Requests in ${REST_SECONDS} s at rest, other than renewals`,
      unit: 'count',
      ours: [large.requestsAtRest],
      target: { atMost: 0 },
    },
    { title: `CPU in ${REST_SECONDS} s at rest`, unit: 'CPU-s', ours: [large.cpuAtRest] },
    { title: 'Requests from start to rest', unit: 'count', ours: [large.requests] },
    { title: 'CPU from start to rest', unit: 'CPU-s', ours: [large.cpu] },
    { title: 'Peak RSS', unit: 'MiB', ours: [large.peak] },
    { title: `CPU ${growth}`, unit: '×', ours: [large.cpu / small.cpu], target: { atMost: 10 } },
    { title: `Peak RSS ${growth}`, unit: '×', ours: [large.peak / small.peak], target: { atMost: 10 } },
  ]
}
