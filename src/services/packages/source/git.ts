import { messageOf, PackageError, unsupported } from '../errors.js'
import { LIMITS } from '../limits.js'
import type { Data } from '../references.js'
import { ProgramError, withSandbox } from '../sandbox.js'
import type { GitSource } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { admitted } from '../versions.js'
import { unpack } from './archive.js'
import { urlText } from './download.js'
import { type Git, parseGitAddress, withGitRemote } from './git-remote.js'
import { checkSize, cleanPath, type Fetched, type Tree } from './tree.js'

type Choice = { readonly ref: string } | { readonly commit: string }

const TAGS = 'refs/tags/'
const LFS_POINTER = 'version https://git-lfs.github.com/spec/'

export async function fetchGit(source: GitSource, secret: Data | undefined, context: StepContext): Promise<Fetched> {
  if (source.verification) throw unsupported('"verification"')
  const subPath = cleanPath(source.subPath ?? '')
  return withSandbox(context, (sandbox) =>
    withGitRemote(source, secret, sandbox, context, async (git) => {
      const listing = await git(['ls-remote', 'origin'])
      const refs = lines(listing, '\n').map((line) => line.slice(line.indexOf('\t') + 1))
      const choice = chooseRef(source, refs)
      const commit = await fetchCommit(git, choice, source.depth)
      // The repository's own attributes must not hide or rewrite files on their way out.
      await sandbox.write('repository/info', [['attributes', '* -export-ignore -export-subst\n']])
      const tree = await readTree(git, commit, subPath)
      if (!source.lfsSkipSmudge) refuseLfs(tree)
      const name = 'ref' in choice ? ` (${choice.ref})` : ''
      return { tree, origin: `${urlText(parseGitAddress(source.url).url)} at ${commit}${name}` }
    }),
  )
}

function lines(output: Buffer, separator: string): string[] {
  return output.toString().split(separator).filter(Boolean)
}

/** Picks among the refs that the server lists, so that a tenant's text never becomes an argument. */
export function chooseRef({ ref, refSelection }: Omit<GitSource, 'url'>, refs: readonly string[]): Choice {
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
    const needsHistory = 'commit' in choice || messageOf(error).includes('shallow')
    if (!(error instanceof ProgramError && needsHistory)) throw error
  }
  if ('ref' in choice) return fetch('origin', wanted).then(() => resolve('FETCH_HEAD'))
  await fetch('origin', '+refs/heads/*:refs/heads/*', `+${TAGS}*:${TAGS}*`)
  return resolve(wanted).catch(() => {
    throw new PackageError(`the repository has no branch, tag or commit "${wanted}"`)
  })
}

/** Reads the commit through an archive: nothing is checked out, so no hook, filter or link ever acts. */
async function readTree(git: Git, commit: string, subPath: string): Promise<Tree> {
  const within = subPath === '' ? [] : ['--', subPath]
  const entries = lines(await git(['ls-tree', '-r', '-l', '-z', commit, ...within]), '\0')
  if (entries.length === 0) {
    throw new PackageError(subPath ? `the subPath "${subPath}" does not exist` : 'the commit holds no files')
  }
  let bytes = 0
  for (const entry of entries) {
    const [, type, , size] = entry.split(/\s+/)
    if (type === 'commit') {
      const path = entry.slice(entry.indexOf('\t') + 1)
      throw unsupported(`the submodule "${path}"`, 'fetch it as an entry of its own, and set subPath to leave it out')
    }
    bytes += Number(size)
  }
  checkSize(bytes, entries.length)
  const archive = await git(['archive', '--format=tar', commit, ...within], { outputBytes: LIMITS.unpackedBytes })
  return (await unpack(archive, subPath)) ?? new Map()
}

function refuseLfs(tree: Tree): void {
  for (const [path, content] of tree) {
    if (content.toString('latin1', 0, LFS_POINTER.length) === LFS_POINTER) {
      throw unsupported(`Git LFS, which stores "${path}",`, 'set lfsSkipSmudge if that file is not needed')
    }
  }
}
