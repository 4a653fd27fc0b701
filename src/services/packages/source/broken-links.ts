// A link that leads to no fetched file harms nothing until a step reads it. Then it must fail, or its objects would be
// pruned. So it stays in the tree, as an empty file that is known by its identity.
import { posix } from 'node:path'
import { PackageError } from '../errors.js'

const problems = new WeakMap<Buffer, string>()

export function brokenLink(problem: string): Buffer {
  const content = Buffer.alloc(0)
  problems.set(content, problem)
  return content
}

export const isBrokenLink = (content: Buffer): boolean => problems.has(content)

/** Such as `README.md`, `LICENSE` and `.editorconfig`. */
const PROSE = /\.(md|markdown|rst|adoc|html?|pdf|png|jpe?g|gif|svg)$|^[A-Z_-]+(\.txt)?$|^\.(?!ya?ml$)[\w-]+$/
const CODE = /\.(sh|bash|go|py|js|ts|log|lock|mod|sum|toml)$|^(Makefile|Dockerfile)$/

/** Any other name may be that of a manifest, a template or a directory. */
export const isNoManifest = (path: string): boolean => [PROSE, CODE].some((names) => names.test(posix.basename(path)))

/** A chart's templates may read any of its files, and get nothing for one that is missing. */
export const isNoPartOfChart = (path: string): boolean =>
  PROSE.test(posix.basename(path)) && !/(^|\/)(templates|files)\//.test(path)

/** Throws for a broken link among the files that a step is given, unless the step would not have read it. */
export function assertReadable(files: Iterable<readonly [string, Buffer]>, isUnread?: (path: string) => boolean): void {
  for (const [path, content] of files) {
    const problem = problems.get(content)
    if (problem && !isUnread?.(path)) throw new PackageError(problem)
  }
}
