import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { startCluster, type TestCluster } from 'kube-deputy/testing'
import { Program } from '../../bench/harness/program.js'
import { REPOSITORY } from '../../bench/harness/session.js'
import { packages } from './cases/packages.js'
import { policies } from './cases/policies.js'
import { secrets } from './cases/secrets.js'
import { appLabels, podIdentity } from './cases/webhooks.js'
import { checkScaling } from './scaling/check.js'
import { DIMENSIONS } from './scaling/dimensions.js'
import type { Case, Suite } from './types.js'

const SUITES: Readonly<Record<string, Suite<unknown>>> = {
  'pod-identity': podIdentity,
  'app-labels': appLabels,
  policies,
  packages,
  secrets,
}

const USAGE = `Usage: npm run costliest -- [TEXT...]

Checks that the library's cost grows no faster than its work, and gives each
service the costliest inputs that its limits admit, within the chart's memory limit.
With TEXT, only the cases whose "service: name" holds one of the texts are run.`

const LONGEST_WAIT_MS = 60_000

/** Resolves to the case's line of the report, and throws if it fails. */
async function runCase(cluster: TestCluster, suite: Suite<unknown>, each: Case<unknown>): Promise<string> {
  const programs: Program[] = []
  const start = (args: readonly string[], env?: Readonly<Record<string, string>>): Program => {
    const node = [`--max-old-space-size=${suite.memoryMiB / 2}`, join(REPOSITORY, 'dist/cli/main.js')]
    const program = new Program(process.execPath, [...node, ...args], env)
    process.once('exit', () => void program.stop())
    programs.push(program)
    return program
  }
  let running = true
  let longestWait = { ms: 0, cpu: 0 }
  const cpuSeconds = (): number => programs.reduce((sum, program) => sum + program.cpuSeconds(), 0)
  async function standBy(stage: unknown): Promise<void> {
    do {
      await sleep(250)
      const [askedAt, cpuBefore] = [performance.now(), cpuSeconds()]
      await suite.bystander(stage)
      const ms = performance.now() - askedAt
      if (ms > longestWait.ms) longestWait = { ms, cpu: cpuSeconds() - cpuBefore }
    } while (running)
  }
  try {
    await suite.prepare(cluster)
    const stage = await suite.open({ cluster, start })
    const work = [each.run(stage).finally(() => (running = false)), standBy(stage)] as const
    const [outcome] = await Promise.all(work)
    const peakMiB = Math.round(Math.max(...programs.map((program) => program.peakRssMiB())))
    const wait = `others waited ${(longestWait.ms / 1000).toFixed(1)} s, in which it took ${longestWait.cpu.toFixed(1)} CPU-s`
    const line = `${peakMiB} MiB, ${cpuSeconds().toFixed(1)} CPU-s, ${wait}; ${outcome}`
    if (peakMiB > suite.memoryMiB) throw new Error(`it passed the limit of ${suite.memoryMiB} MiB: ${line}`)
    if (longestWait.ms > LONGEST_WAIT_MS) throw new Error(`another tenant waited over a minute: ${line}`)
    return line
  } finally {
    running = false
    await Promise.all(programs.map((program) => program.stop()))
  }
}

type Check = [title: string, run: (cluster: TestCluster) => Promise<string>]

const CHECKS: readonly Check[] = [
  ...DIMENSIONS.map((dimension): Check => [
    `scaling: ${dimension.name}`,
    (cluster) => checkScaling(cluster, dimension),
  ]),
  ...Object.entries(SUITES).flatMap(([service, suite]) =>
    suite.cases.map((each): Check => [`${service}: ${each.name}`, (cluster) => runCase(cluster, suite, each)]),
  ),
]

/** Each has a cluster of its own. A shared one fills with hundreds of megabytes of history, until it stops answering. */
async function report([title, run]: Check): Promise<void> {
  const startedAt = performance.now()
  const took = (): string => `${Math.round((performance.now() - startedAt) / 1000)} s`.padStart(5)
  try {
    await using cluster = await startCluster()
    const line = await run(cluster)
    console.log(`ok     ${took()}  ${title}: ${line}`)
  } catch (error) {
    console.log(`FAILED ${took()}  ${title}: ${(error as Error).message}`)
    process.exitCode = 1
  }
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130))

process.setMaxListeners(0)
const { values, positionals } = parseArgs({ options: { help: { type: 'boolean' } }, allowPositionals: true })
const isChosen = ([title]: Check): boolean =>
  positionals.length === 0 || positionals.some((text) => title.includes(text))
const chosen = values.help ? [] : CHECKS.filter(isChosen)
for (const check of chosen) await report(check)
if (chosen.length === 0) console.log(USAGE)
process.exit(chosen.length === 0 && !values.help ? 2 : process.exitCode)
