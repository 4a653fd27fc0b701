import { posix } from 'node:path'
import { PackageError } from '../errors.js'
import { type Entry, readTar, tarIn } from './archive.js'
import { checkSize, cleanPath, parentsOf } from './tree.js'

const TAR_BLOCK = 512
const WHITEOUT = '.wh.'
const OPAQUE = '.wh..wh..opq'

/** Lays an image's layers over one another. Links and devices are left out, but still hide what they replace. */
export class Layers {
  #files = new Map<string, Buffer>()
  #bytes = 0
  #entries = 0

  get entries(): Entry[] {
    return [...this.#files].map(([path, content]) => ({ type: 'file', path, content }))
  }

  async add(layer: Buffer): Promise<void> {
    const tar = await tarIn(layer)
    if (!tar) throw new PackageError('it is not a tar or a gzipped tar')
    // umoci leaves the last block of a layer unfilled, which container runtimes accept.
    const entries = await readTar(Buffer.concat([tar], Math.ceil(tar.length / TAR_BLOCK) * TAR_BLOCK))
    // Over all layers, so that replacing files again and again does not escape the limits.
    checkSize((this.#bytes += tar.length), (this.#entries += entries.length))

    const added = new Map<string, Buffer>()
    const replaced = new Set<string>()
    const emptied = new Set<string>()
    const directories = new Set<string>()
    for (const entry of entries) {
      const path = cleanPath(entry.path.replace(/^\/+/, ''))
      const [directory, name] = [cleanPath(posix.dirname(path)), posix.basename(path)]
      if (name === OPAQUE) emptied.add(directory)
      else if (name.startsWith(WHITEOUT)) replaced.add(posix.join(directory, name.slice(WHITEOUT.length)))
      else replaced.add(path)
      if (entry.type === 'file' && !name.startsWith(WHITEOUT)) added.set(path, entry.content)
      for (const parent of parentsOf(path)) directories.add(parent)
    }
    const isHidden = (path: string): boolean =>
      replaced.has(path) ||
      directories.has(path) ||
      parentsOf(path).some((parent) => replaced.has(parent) || emptied.has(parent))
    this.#files = new Map([...[...this.#files].filter(([path]) => !isHidden(path)), ...added])
  }
}
