import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { chartOf } from './chart.js'
import { type Figure, type ScenarioResult, markdownTable } from './report.js'
import { REPOSITORY } from './session.js'

const TABLE = /(<!-- bench -->\n\n)(?:\|.*\n)+/

/** What the manual shows: each scenario's main costs, whether we win or lose. */
const TITLES = [
  'RSS after 12,000 updates',
  'RSS after 12,000 updates, under a limit of 512 MiB',
  'RSS among 20,000 unrelated ConfigMaps',
  'CPU for 10,000 updates in a warm process',
  'CPU of the API server and etcd for 10,000 updates',
  'From a source to its copy, 50 a second, p50',
  'From a source to its copy, 50 a second, p99',
  'CPU of the first rollout, 2,000 mirrors',
  'CPU of a restart with nothing changed, 2,000 mirrors',
  'Heap, 10,000 pods',
  'Peak RSS through a relist, 10,000 pods',
  'CPU to sync 10,000 pods',
  'CPU for 5,000 updates',
  'CPU to update them all, 4 replicas by namespace',
  'CPU to update them all, 4 replicas by key',
  'Admissions, cached, bursts on 4 accounts',
  'Admissions, strict, bursts on 4 accounts',
  'Admissions, strict, one account per pod',
  'Webhook RSS, 10,000 accounts, 5,000 reviews',
  'Webhook RSS, 100,000 accounts, 5,000 reviews',
  'CPU to start and roll out, 3,500 clusters × 5 policies',
  'CPU for a change to the shared ConfigMap',
  'Propagator peak RSS',
  'CPU to start and deploy, 200 installs',
  'CPU to start, 1,000 templates and 1,000 imports',
  'RSS at rest, among 20,000 unrelated Secrets',
  'Requests for a minute at rest, 1,000 templates',
]

/** Rewrites the table of the performance page, and draws its chart. */
export function publish(results: readonly ScenarioResult[]): void {
  const [, major] = /NODE_IMAGE=node:(\d+)/.exec(readFileSync(join(REPOSITORY, 'Dockerfile'), 'utf8')) ?? []
  const other = results.find(({ machine }) => !machine.includes(`Node ${major}.`))
  if (other) throw new Error(`"${other.name}" was not measured on Node ${major}, which the images run`)
  const figures = results.flatMap((result) => result.figures)
  const shown = TITLES.map((title): Figure => {
    const figure = figures.find((candidate) => candidate.title === title)
    if (!figure) throw new Error(`the results lack "${title}"; publish a run of every scenario at scale 1`)
    return figure
  })
  const path = join(REPOSITORY, 'docs/internals/performance.md')
  const page = readFileSync(path, 'utf8')
  if (!TABLE.test(page)) throw new Error('docs/internals/performance.md has no table under <!-- bench -->')
  writeFileSync(path, page.replace(TABLE, `$1${markdownTable(shown)}\n`))
  writeFileSync(join(REPOSITORY, 'docs/internals/performance.svg'), chartOf(figures))
}
