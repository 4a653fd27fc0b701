import { about, PackageError } from '../errors.js'
import { someOf } from '../listing.js'
import { credentialsOf, type Lookup } from '../references.js'
import type { FetchEntry } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { kindOfStep, roomFor, runStep } from '../step.js'
import { isBrokenLink } from './broken-links.js'
import { sha256 } from './download.js'
import { fetchGit } from './git.js'
import { fetchHelmChart } from './helm-chart.js'
import { fetchHttp } from './http.js'
import { resolveBundle, resolveImage } from './image.js'
import { inlineFiles } from './inline.js'
import { type Fetched, type Resolved, TreeBuilder } from './tree.js'

const KINDS = ['inline', 'http', 'git', 'image', 'imgpkgBundle', 'helmChart'] as const

/**
 * Finds out what every entry holds now. `load` gives their files as one tree: a lone entry is its root, and several
 * land in `0/`, `1/` and so on.
 */
export async function resolveAll(
  entries: readonly FetchEntry[],
  lookup: Lookup,
  context: StepContext,
): Promise<{ digest: string; load(): Promise<Fetched> }> {
  if (entries.length === 0) throw new PackageError('spec.fetch needs at least one entry')
  const builder = new TreeBuilder()
  const digests: string[] = []
  const loaders: (() => Promise<Fetched>)[] = []
  for (const [index, entry] of entries.entries()) {
    const keys = Object.keys(entry).filter((key) => key !== 'path')
    const name = `fetch[${index}].${await about(`fetch[${index}]`, () => kindOfStep(keys, KINDS))}`
    const place = async (fetched: Fetched, step: StepContext): Promise<Fetched> => {
      // Beside other entries it would go unnoticed, and all that it deployed would be pruned.
      if ([...fetched.tree.values()].every(isBrokenLink))
        throw new PackageError('it holds no files; if that is meant, remove the entry')
      builder.addTree(entry.path || (entries.length > 1 ? String(index) : ''), fetched.tree)
      await roomFor(step, 'unpackedBytes', builder.bytes)
      return fetched
    }
    await runStep(name, context, async (step) => {
      const found = await resolveOne(entry, lookup, step)
      if ('load' in found) {
        digests.push(found.digest)
        loaders.push(() => runStep(name, context, async (later) => place(await found.load(later), later)))
      } else {
        // Placed at once, so that the size limit holds over all entries.
        await place(found, step)
        digests.push(
          found.origin,
          ...[...found.tree].map(([path, content]) => `${isBrokenLink(content) || sha256(content)} ${path}`),
        )
        loaders.push(async () => found)
      }
    })
  }

  async function load(): Promise<Fetched> {
    const all: Fetched[] = []
    for (const loader of loaders) all.push(await loader())
    const origins = all.map(describe)
    return { tree: builder.tree, origin: origins.join('\n'), checks: all.flatMap(({ checks }) => checks ?? []) }
  }
  return { digest: sha256(JSON.stringify(digests)), load }
}

function describe({ origin, tree, leftOut = [] }: Fetched): string {
  const broken = [...tree].flatMap(([path, content]) => (isBrokenLink(content) ? `the link ${path}` : []))
  const [count, omitted] = [tree.size - broken.length, [...leftOut, ...broken]]
  const note = omitted.length > 0 ? `; left out: ${someOf(omitted)}` : ''
  return `${origin}: ${count} ${count === 1 ? 'file' : 'files'}${note}`
}

async function resolveOne(entry: FetchEntry, lookup: Lookup, context: StepContext): Promise<Fetched | Resolved> {
  const { inline = {}, http, git, image, imgpkgBundle, helmChart } = entry
  if (http) return fetchHttp(http, credentialsOf(http, lookup), context)
  if (git) return fetchGit(git, credentialsOf(git, lookup), context)
  if (image) return resolveImage(image, credentialsOf(image, lookup), context)
  if (imgpkgBundle) return resolveBundle(imgpkgBundle, credentialsOf(imgpkgBundle, lookup), context)
  if (helmChart) return fetchHelmChart(helmChart, credentialsOf(helmChart.repository ?? {}, lookup), context)
  return { ...inlineFiles(inline, lookup), origin: 'inline' }
}
