import { posix } from 'node:path'
import { PackageError } from '../errors.js'
import { type Lookup, referenceIn } from '../references.js'
import type { InlineSource } from '../schemas.js'
import { cleanPath, type Tree, TreeBuilder } from './tree.js'

/** Where two give the same path, the later wins. */
export function inlineFiles(
  { paths = {}, pathsFrom = [] }: InlineSource,
  lookup: Lookup,
): { tree: Tree; leftOut: string[] } {
  const leftOut: string[] = []
  const files = new Map<string, Buffer>(
    Object.entries(paths).map(([path, text]) => [cleanPath(path), Buffer.from(text)]),
  )
  for (const source of pathsFrom) {
    const reference = referenceIn(source)
    if (!reference) throw new PackageError('an entry of pathsFrom needs a secretRef or a configMapRef')
    const directory = cleanPath((source.secretRef ?? source.configMapRef)?.directoryPath ?? '')
    const data = lookup(reference)
    if (data.size === 0) {
      throw new PackageError(
        `the ${reference.kind} ${reference.name} is empty; if that is meant, remove it from pathsFrom`,
      )
    }
    for (const [key, content] of data) {
      const path = posix.join(directory, key)
      if (files.get(path)?.equals(content) === false)
        leftOut.push(`the ${path} that the ${reference.kind} ${reference.name} replaces`)
      files.set(path, content)
    }
  }
  const builder = new TreeBuilder()
  builder.addTree('', files)
  return { tree: builder.tree, leftOut }
}
