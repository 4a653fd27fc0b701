import { toError } from '../../../index.js'
import { about, PackageError, unsupported } from '../errors.js'
import { LIMITS } from '../limits.js'
import type { Data } from '../references.js'
import { ProgramError, withSandbox } from '../sandbox.js'
import type { GitSource } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { admitted } from '../versions.js'
import { type Entry, readTar, toTree } from './archive.js'
import { urlText } from './download.js'
import { type Git, parseGitAddress, withGitRemote } from './git-remote.js'
import { isSameServer, locateSubmodules, type Submodule } from './git-submodules.js'
import { below, checkSize, cleanPath, type Fetched, parentsOf, type Tree } from './tree.js'

type Choice = { readonly ref: string } | { readonly commit: string }

const TAGS = 'refs/tags/'
const LFS_POINTER = 'version https://git-lfs.github.com/spec/'

export async function fetchGit(source: GitSource, secret: Data | undefined, context: StepContext): Promise<Fetched> {
  if (source.verification) throw unsupported('"verification"')
  const subPath = cleanPath(source.subPath ?? '')
  const collected: Collected = { entries: [], bytes: 0, submodules: 0, leftOut: [] }
  const origin = await collect(source, { secret, subPath, prefix: '', depth: 0 }, collected, context)
  const tree = toTree(collected.entries, subPath)
  if (!source.lfsSkipSmudge) refuseLfs(tree)
  return { tree, origin, leftOut: collected.leftOut }
}

/** The files of a repository and its submodules so far, under their full paths. The limits hold for all together. */
interface Collected {
  readonly entries: Entry[]
  bytes: number
  submodules: number
  readonly leftOut: string[]
}

interface Part {
  readonly secret: Data | undefined
  /** What is wanted of this repository. */
  readonly subPath: string
  /** Where it lies in the outermost one. */
  readonly prefix: string
  readonly depth: number
}

/** Adds one repository, and then its submodules, each under the same rules. Resolves to what it fetched. */
async function collect(source: GitSource, part: Part, collected: Collected, context: StepContext): Promise<string> {
  const { origin, submodules } = await withSandbox(context, (sandbox) =>
    withGitRemote(source, part.secret, sandbox, context, async (git) => {
      const listing = await git(['ls-remote', 'origin'])
      const refs = lines(listing, '\n').map((line) => line.slice(line.indexOf('\t') + 1))
      const choice = chooseRef(source, refs)
      const commit = await fetchCommit(git, choice, source.depth)
      // The repository's own attributes must not hide or rewrite files on their way out.
      await sandbox.write('repository/info', [['attributes', '* -export-ignore -export-subst\n']])
      const links = await readCommit(git, commit, part, collected)
      const name = 'ref' in choice ? ` (${choice.ref})` : ''
      const located = await locateSubmodules(git, { url: source.url, commit }, links)
      const paths = new Set(located.map(({ path }) => path))
      for (const { path } of links) if (!paths.has(path)) collected.leftOut.push(`the submodule ${part.prefix}${path}`)
      return {
        origin: `${urlText(parseGitAddress(source.url).url)} at ${commit}${name}`,
        submodules: located,
      }
    }),
  )
  for (const { path, url, commit } of submodules) {
    if (++collected.submodules > LIMITS.submodules || part.depth >= LIMITS.indirections) {
      throw new PackageError(
        `submodules go past the limit of ${LIMITS.submodules}, or of ${LIMITS.indirections} levels`,
      )
    }
    await about(`the submodule "${path}"`, () => {
      const secret = isSameServer(source.url, url) ? part.secret : undefined
      const inner = {
        secret,
        subPath: below(path, part.subPath) ?? '',
        prefix: `${part.prefix}${path}/`,
        depth: part.depth + 1,
      }
      return collect({ url, ref: commit, forceHTTPBasicAuth: source.forceHTTPBasicAuth }, inner, collected, context)
    })
  }
  return origin
}

function lines(output: Buffer, separator: string): string[] {
  return output.toString().split(separator).filter(Boolean)
}

/** Picks among the refs that the server lists, so that a tenant's text never becomes an argument. */
export function chooseRef({ ref, refSelection }: Omit<GitSource, 'url'>, refs: readonly string[]): Choice {
  // A branch that is named like a commit must not stand in for it.
  if (ref && /^[\da-f]{40}$/i.test(ref)) return { commit: ref }
  if (ref) {
    const branch = `refs/heads/${ref.replace(/^origin\//, '')}`
    const names = [ref.replace(/^origin\/HEAD$/, 'HEAD'), TAGS + ref, `refs/heads/${ref}`, branch]
    const found = names.find((name) => /^(HEAD$|refs\/)/.test(name) && refs.includes(name))
    if (found) return { ref: found }
    if (/^[\da-f]{4,40}$/i.test(ref)) return { commit: ref }
    throw new PackageError(`the repository has no branch, tag or commit "${ref}"`)
  }
  if (!refSelection?.semver) throw new PackageError('set ref, such as origin/main, or refSelection.semver')
  const tags = refs.filter((name) => name.startsWith(TAGS))
  const [tag] = admitted(tags, (name) => name.slice(TAGS.length), refSelection.semver)
  if (!tag) throw new PackageError(`no tag of the repository satisfies "${refSelection.semver.constraints ?? ''}"`)
  return { ref: tag }
}

async function fetchCommit(git: Git, choice: Choice, depth: number | undefined): Promise<string> {
  const fetch = (...args: string[]): Promise<Buffer> => git(['fetch', '--quiet', '--no-tags', ...args])
  const resolve = async (name: string): Promise<string> =>
    (await git(['rev-parse', '--verify', `${name}^{commit}`])).toString().trim()
  const wanted = 'ref' in choice ? choice.ref : choice.commit
  try {
    await fetch(`--depth=${depth || 1}`, 'origin', wanted)
    return await resolve('FETCH_HEAD')
  } catch (error) {
    // Not every server hands out single commits or shallow history, and none takes an abbreviation.
    const needsHistory = 'commit' in choice || toError(error).message.includes('shallow')
    if (!(error instanceof ProgramError && needsHistory)) throw error
  }
  if ('ref' in choice) return fetch('origin', wanted).then(() => resolve('FETCH_HEAD'))
  await fetch('origin', '+refs/heads/*:refs/heads/*', `+${TAGS}*:${TAGS}*`)
  return resolve(wanted).catch(() => {
    throw new PackageError(`the repository has no branch, tag or commit "${wanted}"`)
  })
}

async function listTree(
  git: Git,
  args: readonly string[],
): Promise<{ type: string; id: string; size: number; path: string }[]> {
  return lines(await git(['ls-tree', '-l', '-z', ...args]), '\0').map((line) => {
    const [, type = '', id = '', size] = line.split(/\s+/)
    return { type, id, size: Number(size) || 0, path: line.slice(line.indexOf('\t') + 1) }
  })
}

/**
 * Reads the commit through an archive: nothing is checked out, so no hook, filter or link ever acts. Resolves to the
 * submodules that lie within the subPath, or the one that holds it.
 */
async function readCommit(
  git: Git,
  commit: string,
  { subPath, prefix }: Part,
  collected: Collected,
): Promise<Omit<Submodule, 'url'>[]> {
  const within = subPath === '' ? [] : ['--', subPath]
  const listed = await listTree(git, ['-r', commit, ...within])
  const around =
    listed.length === 0 && subPath.includes('/')
      ? await listTree(git, [commit, '--', ...parentsOf(subPath).slice(1)])
      : []
  const links = [...listed, ...around].filter(({ type }) => type === 'commit')
  if (listed.length + links.length === 0) {
    throw new PackageError(subPath ? `the subPath "${subPath}" does not exist` : 'the commit holds no files')
  }
  if (listed.some(({ type }) => type === 'blob')) {
    collected.bytes += listed.reduce((sum, { size }) => sum + size, 0)
    checkSize(collected.bytes, collected.entries.length + listed.length)
    const archive = await git(['archive', '--format=tar', commit, ...within], { outputBytes: LIMITS.unpackedBytes })
    for (const entry of await readTar(archive)) collected.entries.push({ ...entry, path: prefix + entry.path })
  }
  return links.map(({ path, id }) => ({ path, commit: id }))
}

function refuseLfs(tree: Tree): void {
  for (const [path, content] of tree) {
    if (content.toString('latin1', 0, LFS_POINTER.length) === LFS_POINTER) {
      throw unsupported(`Git LFS, which stores "${path}",`, 'set lfsSkipSmudge if that file is not needed')
    }
  }
}
