import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os'
import { join, resolve } from 'node:path'
import { Argument, Command, InvalidArgumentError } from 'commander'
import { publish } from './harness/publish.js'
import { type ScenarioResult, markdownTable, summarise } from './harness/report.js'
import { REPOSITORY, type Settings, runScenario } from './harness/session.js'
import type { Scenario } from './harness/types.js'

/** Each is a file beside this one that exports `scenario`. */
const SCENARIOS = [
  'webhook',
  'cache',
  'cache-different',
  'propagator',
  'reconcile',
  'updates',
  'mirror',
  'shards',
  'packages',
  'secrets',
  'checker',
  'import',
]

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('It must be a number above 0.')
  return Number(text)
}

function existing(path: string): string {
  if (!existsSync(path)) throw new InvalidArgumentError('There is no such file.')
  return resolve(path)
}

function machine(): string {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`
  return `${availableParallelism()} × ${cpus()[0]?.model}, ${memory}, Node ${process.versions.node}`
}

const command = new Command('npm run bench --')
  .description('Measures kube-deputy and its peers on a real API server. See bench/README.md.')
  .addArgument(new Argument('[scenarios...]', 'what to run; default: all').choices(SCENARIOS))
  .option('--rounds <count>', 'how often each side is measured', positive, 3)
  .option('--scale <factor>', 'multiplies every size', positive, 1)
  .option('--webhook <path>', 'a binary of amazon-eks-pod-identity-webhook', existing)
  .option('--propagator <path>', 'a binary of governance-policy-propagator', existing)
  .option('--secretgen <path>', 'a binary of secretgen-controller', existing)
  .option('--dist <path>', 'the build to measure', existing, join(REPOSITORY, 'dist'))
  .option('--json <path>', 'saves every sample; scenarios that are not run keep their results in the file')
  .option(
    '--publish',
    'writes the results in that file into docs/internals/performance.md and its chart, and runs only what is named',
  )
  .parse()
const options = command.opts<Settings & { json?: string; publish?: boolean }>()

if (process.platform !== 'linux') command.error('The benchmarks read /proc, so they need Linux.')
if (options.publish && !options.json) command.error('--publish needs --json.')
// Exiting runs the handlers that end the measured programs.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1))

const saved = options.json && existsSync(options.json) ? readFileSync(options.json, 'utf8') : '[]'
const results = new Map((JSON.parse(saved) as ScenarioResult[]).map((result) => [result.name, result]))
const ordered = (): ScenarioResult[] => SCENARIOS.flatMap((name) => results.get(name) ?? [])

for (const name of command.args.length > 0 || options.publish ? command.args : SCENARIOS) {
  try {
    const { scenario } = (await import(`./${name}.js`)) as { scenario: Scenario }
    const figures = (await runScenario(name, scenario, options)).map(summarise)
    const { rounds, scale } = options
    results.set(name, { name, rounds, scale, machine: machine(), load: loadavg()[0] ?? 0, figures })
    console.log(`\n${markdownTable(figures)}\n`)
  } catch (error) {
    console.error(`${name} failed:`, error)
    process.exitCode = 1
  }
  if (options.json) writeFileSync(options.json, `${JSON.stringify(ordered(), undefined, 2)}\n`)
}
if (options.publish) publish(ordered())
