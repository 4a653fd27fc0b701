import { posix } from 'node:path'
import { getOrInsert } from '../../../index.js'
import { PackageError } from '../errors.js'
import { type Room, roomFor } from '../step.js'
import { type Entry, readTar, TAR_BLOCK, tarIn } from './archive.js'
import { checkDirectories, checkSize, cleanPath } from './tree.js'

const WHITEOUT = '.wh.'
const OPAQUE = '.wh..wh..opq'

const parentOf = (path: string): string => path.slice(0, Math.max(path.lastIndexOf('/'), 0))

/** Lays an image's layers over one another. Links and devices are left out, but still hide what they replace. */
export class Layers {
  /** Each with its directory, since cutting that out and hashing it again for every layer took most of the time. */
  readonly #files = new Map<string, { readonly content: Buffer | undefined; readonly directory: string }>()
  #bytes = 0
  #entries = 0

  get entries(): Entry[] {
    return [...this.#files].flatMap(([path, { content }]) => (content ? { type: 'file' as const, path, content } : []))
  }

  get links(): string[] {
    return [...this.#files].flatMap(([path, { content }]) => (content ? [] : path))
  }

  async add(layer: Buffer, room?: Room): Promise<void> {
    const tar = await tarIn(layer, room)
    if (!tar) throw new PackageError('it is not a tar or a gzipped tar')
    await roomFor(room, 'unpackedBytes', this.#bytes + tar.length)
    // umoci leaves the last block of a layer unfilled, which container runtimes accept.
    const entries = await readTar(
      tar.length % TAR_BLOCK ? Buffer.concat([tar], Math.ceil(tar.length / TAR_BLOCK) * TAR_BLOCK) : tar,
    )
    // Over all layers, so that replacing files again and again does not escape the limits.
    checkSize((this.#bytes += tar.length), (this.#entries += entries.length))

    const added = new Map<string, Buffer | undefined>()
    const replaced = new Set<string>()
    const emptied = new Set<string>()
    const directories = new Set<string>()
    for (const entry of entries) {
      const path = cleanPath(entry.path.replace(/^\/+/, ''))
      const [directory, name] = [cleanPath(posix.dirname(path)), posix.basename(path)]
      if (name === OPAQUE) emptied.add(directory)
      else if (name.startsWith(WHITEOUT)) replaced.add(posix.join(directory, name.slice(WHITEOUT.length)))
      else replaced.add(path)
      if (entry.type !== 'special' && !name.startsWith(WHITEOUT))
        added.set(path, entry.type === 'file' ? entry.content : undefined)
      for (let parent = parentOf(path); !directories.has(parent); parent = parentOf(parent)) {
        checkDirectories(directories.add(parent).size - 1)
      }
    }
    const hiding = new Map<string, boolean>()
    const hides = (directory: string): boolean =>
      getOrInsert(
        hiding,
        directory,
        () => replaced.has(directory) || emptied.has(directory) || (directory !== '' && hides(parentOf(directory))),
      )
    for (const [path, { directory }] of this.#files)
      if (replaced.has(path) || directories.has(path) || hides(directory)) this.#files.delete(path)
    for (const [path, content] of added) this.#files.set(path, { content, directory: parentOf(path) })
    checkDirectories(hiding.size - 1)
  }
}
