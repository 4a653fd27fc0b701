import { setTimeout as sleep } from 'node:timers/promises'
import type { ProxyRequest } from 'kube-deputy/testing'
import { logProblems } from './fleet/logs.js'
import { overlapsAmong, stintsIn } from './overlaps.js'
import type { Stage } from './stage.js'
import { SYSTEM_NAMESPACE } from './tenants.js'
import type { Workload } from './workloads/workload.js'

/** A bound on a hang, not a measure of speed: a loaded machine must pass too. */
const SETTLE_MS = 180_000
const POLL_MS = 300

/** The run has found something, and has written it in the journal. */
export class Failed extends Error {}

export function stopOnViolations({ journal }: Stage): void {
  if (journal.violations.length > 0) throw new Failed()
}

type Check = () => string[] | Promise<string[]>

const eachWorkload = (stage: Stage, work: (workload: Workload) => Promise<unknown>): Promise<unknown> =>
  Promise.all(Object.values(stage.workloads).map(work))

/** The server goes on feeding a watch whatever happens to its account, so it is for the controller to close it. */
function strayWatches({ replicas }: Stage, isStray: (watch: ProxyRequest) => boolean): string[] {
  return replicas.flatMap((replica) =>
    replica
      .watches()
      .filter(isStray)
      .map(({ path, name, user }) => `${replica.name} still watches ${path} (${name ?? 'all'}) as ${user}`),
  )
}

/** Waits until the server agrees with every model. Resolves to the seconds that this took. */
async function settle(stage: Stage, when: string, ...more: Check[]): Promise<number> {
  const { journal, workloads, services } = stage
  const startedAt = performance.now()
  const accounts = Object.values(workloads).flatMap((workload) => workload.accounts)
  const cutOff = new Set<unknown>(accounts.filter(({ isCutOff }) => isCutOff).map(({ username }) => username))
  const checks: Check[] = [
    ...Object.values(workloads).map((workload) => () => workload.differences()),
    ...Object.values(services).map((service) => () => service.unreadiness()),
    () => strayWatches(stage, ({ user, namespace }) => namespace !== undefined && cutOff.has(user)),
    ...more,
  ]
  const outcomes = checks.map(async (check) => {
    for (let polls = 1; ; polls++) {
      const lines = await check()
      const isLate = performance.now() - startedAt > SETTLE_MS
      if (lines.length === 0 || journal.violations.length > 0) return []
      if (isLate) return lines
      if (polls % 10 === 0) journal.note(`waiting ${when}: ${lines.length} such as ${lines[0]}`)
      await sleep(Math.min(POLL_MS * Math.ceil(polls / 5), 1200))
    }
  })
  for (const line of (await Promise.all(outcomes)).flat()) journal.violation(`${when}: ${line}`)
  stopOnViolations(stage)
  return (performance.now() - startedAt) / 1000
}

export function awaitStart(stage: Stage): Promise<number> {
  for (const replica of stage.replicas) if (!replica.isRunning) replica.start()
  return settle(stage, 'with every replica started')
}

/**
 * Checks four states in turn, so that the writes of one do not cover up what the one before would show. Resolves to
 * the seconds that each took.
 */
export async function checkpoint(stage: Stage, scalesDown: boolean): Promise<number[]> {
  for (const replica of stage.replicas) if (!replica.isRunning) replica.start()
  const recovery = await settle(stage, 'after the faults')
  await eachWorkload(stage, (workload) => workload.touch())
  const touched = await settle(stage, 'after every input changed')
  await eachWorkload(stage, ({ accounts }) => Promise.all(accounts.map((account) => account.regainAll())))
  const regained = await settle(stage, 'after the accounts and rights came back')
  // Which shards a replica holds varies, which would hide growth or feign it.
  if (scalesDown) await Promise.all(Object.values(stage.services).map((service) => service.scaleDown()))
  await eachWorkload(stage, (workload) => workload.standardise())
  return [recovery, touched, regained, await settle(stage, 'with the standard objects')]
}

/** Deletes everything, expects nothing to be left over, and stops the services as a kubelet would. */
export async function windUp(stage: Stage): Promise<void> {
  const { journal, replicas } = stage
  await eachWorkload(stage, (workload) => workload.tearDown())
  const isTenants = ({ user }: ProxyRequest): boolean => !user?.startsWith(`system:serviceaccount:${SYSTEM_NAMESPACE}:`)
  const isOnTenantsObject = ({ namespace, name }: ProxyRequest): boolean =>
    Boolean(namespace && name) && namespace !== SYSTEM_NAMESPACE
  await settle(stage, 'after everything was deleted', () =>
    strayWatches(stage, (watch) => isTenants(watch) || isOnTenantsObject(watch)),
  )
  await Promise.all(
    replicas.map(async (replica) => {
      if (replica.isRunning) await replica.stop()
      for (const problem of logProblems(replica.log())) journal.violation(`${replica.logPath}: ${problem}`)
    }),
  )
  for (const service of Object.values(stage.services)) {
    const stints = service.replicas.flatMap((replica) => stintsIn(replica.name, replica.log(), replica.frozenAt))
    if (service.recruits.length > 0 && stints.length === 0) journal.violation(`${service.name} logged no run`)
    journal.count('runs checked for overlaps', stints.length)
    for (const overlap of overlapsAmong(stints)) journal.violation(overlap)
  }
}
