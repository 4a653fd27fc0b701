import { decodeText, plainLines } from '../../../index.js'
import { PackageError } from '../errors.js'
import { isBrokenLink } from '../source/broken-links.js'
import type { Located, NamedFile } from './manifests.js'

/** What one template step puts out. */
export interface Rendered {
  readonly files: readonly NamedFile[]
  /** The objects in those files, if the step has them already. */
  readonly documents?: readonly Located[]
  /** Warnings, for the status. */
  readonly notes: readonly string[]
}

export const PREVIOUS = '-'

/** What a ytt or kbld step reads: by default the output of the step before, or else all files. */
export function pathsOf(
  { paths }: { readonly paths?: readonly string[] | undefined },
  previous: readonly NamedFile[] | undefined,
): readonly string[] {
  if (!paths?.length) return [previous ? PREVIOUS : '.']
  if (paths.includes(PREVIOUS) && !previous) throw new PackageError('the path "-" needs a step before this one')
  return paths
}

/** Source files as plain UTF-8. ytt overlooks an annotation behind a byte order mark, and crashes on a bare CR. */
export function tidied(files: Iterable<NamedFile>): NamedFile[] {
  return [...files]
    .filter(([, content]) => !isBrokenLink(content))
    .map(([path, content]) => {
      const text = /\.(ya?ml|star|cue)$/i.test(path) ? decodeText(content) : undefined
      return [path, text === undefined ? content : Buffer.from(plainLines(text))]
    })
}
