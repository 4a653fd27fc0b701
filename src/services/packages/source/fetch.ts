import { about, PackageError } from '../errors.js'
import { credentialsOf, type Lookup } from '../references.js'
import type { FetchEntry } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { kindOfStep, runStep } from '../step.js'
import { fetchGit } from './git.js'
import { fetchHelmChart } from './helm-chart.js'
import { fetchHttp } from './http.js'
import { inlineFiles } from './inline.js'
import { type Fetched, TreeBuilder } from './tree.js'

const KINDS = ['inline', 'http', 'git', 'helmChart'] as const

/** Fetches every entry into one tree: a lone entry is its root, and several land in `0/`, `1/` and so on. */
export async function fetchAll(entries: readonly FetchEntry[], lookup: Lookup, context: StepContext): Promise<Fetched> {
  if (entries.length === 0) throw new PackageError('spec.fetch needs at least one entry')
  const builder = new TreeBuilder()
  const origins: string[] = []
  for (const [index, entry] of entries.entries()) {
    const keys = Object.keys(entry).filter((key) => key !== 'path')
    const kind = await about(`fetch[${index}]`, () => kindOfStep(keys, KINDS))
    await runStep(`fetch[${index}].${kind}`, context, async (step) => {
      const { tree, origin } = await fetchOne(entry, lookup, step)
      builder.addTree(entry.path || (entries.length > 1 ? String(index) : ''), tree)
      origins.push(`${origin}: ${tree.size} ${tree.size === 1 ? 'file' : 'files'}`)
    })
  }
  return { tree: builder.tree, origin: origins.join('\n') }
}

async function fetchOne(entry: FetchEntry, lookup: Lookup, context: StepContext): Promise<Fetched> {
  const { inline = {}, http, git, helmChart } = entry
  if (http) return fetchHttp(http, credentialsOf(http, lookup), context)
  if (git) return fetchGit(git, credentialsOf(git, lookup), context)
  if (helmChart) return fetchHelmChart(helmChart, credentialsOf(helmChart.repository ?? {}, lookup), context)
  return { tree: inlineFiles(inline, lookup), origin: 'inline' }
}
