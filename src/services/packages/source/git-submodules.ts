import { posix } from 'node:path'
import { PackageError } from '../errors.js'
import { ProgramError } from '../sandbox.js'
import { type Git, parseGitAddress } from './git-remote.js'

export interface Submodule {
  readonly path: string
  readonly commit: string
  readonly url: string
}

/** Looks up the URLs of a commit's submodules. Those marked `update = none` are left out, as git leaves them out. */
export async function locateSubmodules(
  git: Git,
  parent: { readonly url: string; readonly commit: string },
  links: readonly Omit<Submodule, 'url'>[],
): Promise<Submodule[]> {
  if (links.length === 0) return []
  const listing = await git(['config', '--no-includes', '-z', '--list', `--blob=${parent.commit}:.gitmodules`]).catch(
    (error: unknown) => {
      if (error instanceof ProgramError) return ''
      throw error
    },
  )
  const settings = listing
    .toString()
    .split('\0')
    .map((line) => [line.slice(0, line.indexOf('\n')), line.slice(line.indexOf('\n') + 1)] as const)
  const values = new Map(settings)
  const keysByPath = new Map(
    settings.filter(([key]) => /^submodule\..+\.path$/.test(key)).map(([key, path]) => [path, key]),
  )
  return links.flatMap((link) => {
    const key = keysByPath.get(link.path) ?? ''
    const [url, update] = ['url', 'update'].map((field) => values.get(key.replace(/path$/, field)))
    if (!key || !url) throw new PackageError(`the submodule "${link.path}" has no url in .gitmodules`)
    return update === 'none' ? [] : [{ ...link, url: submoduleUrl(parent.url, url) }]
  })
}

/** A URL that starts with `./` or `../` is relative to the parent repository's, taken as a directory. */
export function submoduleUrl(parent: string, url: string): string {
  if (!/^\.\.?\//.test(url)) return url
  const { url: base, shortPath } = parseGitAddress(parent)
  if (shortPath !== undefined) return parent.slice(0, -shortPath.length) + posix.join(shortPath, url)
  base.pathname = posix.join(base.pathname, url)
  return base.href
}

/** A repository's login is for its own server, and not for whichever one its submodules name. */
export function isSameServer(left: string, right: string): boolean {
  const [a, b] = [parseGitAddress(left).url, parseGitAddress(right).url]
  return a.protocol === b.protocol && a.host === b.host
}
