import { posix } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { createGunzip } from 'node:zlib'
import { Parser, type ReadEntry } from 'tar'
import yauzl from 'yauzl'
import { toError } from '../../../index.js'
import { PackageError } from '../errors.js'
import { LIMITS, sizeText } from '../limits.js'
import { type Room, roomFor } from '../step.js'
import { brokenLink } from './broken-links.js'
import { below, checkDirectories, checkSize, cleanPath, subtree, type Tree, TreeBuilder } from './tree.js'

export type Entry =
  | { readonly type: 'file'; readonly path: string; readonly content: Buffer }
  | { readonly type: 'symlink' | 'hardlink'; readonly path: string; readonly target: string }
  | { readonly type: 'special'; readonly path: string; readonly what: string }

export const TAR_BLOCK = 512
const CHUNK_BYTES = 256 * 1024

const has = (magic: string, data: Buffer, at = 0): boolean => data.toString('latin1', at, at + magic.length) === magic
const isGzip = (data: Buffer): boolean => has('\x1f\x8b', data)
const isEmptyTar = (data: Buffer): boolean => has('\0'.repeat(1024), data)

/** Unpacks a tar, tgz or zip, whatever its name. Resolves to `undefined` for anything else. */
export async function unpack(bytes: Buffer, subPath = '', room?: Room): Promise<Tree | undefined> {
  if (has('PK\x03\x04', bytes)) return toTree(await readZip(bytes, room), subPath)
  const tar = await tarIn(bytes, room)
  if (!tar) return undefined
  const entries = await readTar(tar)
  // Cut between two files, a tar would pass for a shorter one.
  if (!has('\0'.repeat(TAR_BLOCK), tar, tar.length - TAR_BLOCK)) throw damaged('it is cut short')
  return toTree(entries, subPath)
}

/** The plain tar that these bytes are, or that they hold gzipped. */
export async function tarIn(bytes: Buffer, room?: Room): Promise<Buffer | undefined> {
  const plain = isGzip(bytes) ? await decompress(bytes, room) : bytes
  // The parser would undo a second gzip itself, without a limit.
  return isEmptyTar(plain) || (has('ustar', plain, 257) && !isGzip(plain)) ? plain : undefined
}

export async function decompress(bytes: Buffer, room: Room | undefined): Promise<Buffer> {
  const chunks: Buffer[] = []
  let size = 0
  const stream = createGunzip({ chunkSize: CHUNK_BYTES }).end(bytes)
  try {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      if ((size += chunk.length) > LIMITS.unpackedBytes) {
        throw new PackageError(`the archive unpacks to more than the limit of ${sizeText(LIMITS.unpackedBytes)}`)
      }
      await roomFor(room, 'unpackedBytes', size)
      chunks.push(chunk)
    }
  } catch (error) {
    throw damaged(error)
  }
  return Buffer.concat(chunks)
}

function damaged(error: unknown): PackageError {
  return error instanceof PackageError
    ? error
    : new PackageError(`cannot unpack the archive: ${toError(error).message}`)
}

export function readTar(bytes: Buffer): Promise<Entry[]> {
  return new Promise((resolve, reject) => {
    // The parser takes an archive without entries, such as an empty layer, for a damaged one.
    if (isEmptyTar(bytes)) return resolve([])
    const entries: Entry[] = []
    let [count, directories] = [0, 0]
    const onReadEntry = (entry: ReadEntry): void => {
      const { path, type, linkpath: target = '' } = entry
      if (type === 'Directory') checkDirectories(++directories)
      else checkSize(entry.size, ++count)
      if (type === 'SymbolicLink') entries.push({ type: 'symlink', path, target })
      else if (type === 'Link') entries.push({ type: 'hardlink', path, target })
      else if (type === 'File' || type === 'OldFile' || type === 'ContiguousFile') {
        const chunks: Buffer[] = []
        entry.on('end', () => entries.push({ type: 'file', path, content: Buffer.concat(chunks) }))
        entry.on('data', (chunk) => chunks.push(chunk))
      } else if (type !== 'Directory') entries.push({ type: 'special', path, what: type })
      entry.resume()
    }
    const parser = new Parser({ strict: true, brotli: false, zstd: false, onReadEntry })
    parser.on('ignoredEntry', ({ path, type }: ReadEntry) => reject(damaged(`"${path}" is a ${type}`)))
    parser.on('error', (error) => reject(damaged(error))).on('end', () => resolve(entries))
    parser.end(bytes)
  })
}

const FILE_TYPE_BITS = 0o170000
const SYMLINK_TYPE = 0o120000

function readZip(bytes: Buffer, room: Room | undefined): Promise<Entry[]> {
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => reject(damaged(error))
    yauzl.fromBuffer(bytes, { lazyEntries: true }, (error, zip) => {
      if (error) return fail(error)
      const entries: Entry[] = []
      let [size, directories] = [0, 0]
      const read = async (entry: yauzl.Entry): Promise<void> => {
        const path = entry.fileName
        if (path.endsWith('/')) return checkDirectories(++directories)
        // yauzl fails an entry that is larger than it says.
        size += entry.uncompressedSize
        checkSize(size, entries.length + 1)
        await roomFor(room, 'unpackedBytes', size)
        const content = await buffer(await zip.openReadStreamPromise(entry))
        const isLink = ((entry.externalFileAttributes >>> 16) & FILE_TYPE_BITS) === SYMLINK_TYPE
        entries.push(isLink ? { type: 'symlink', path, target: content.toString() } : { type: 'file', path, content })
      }
      zip.on('entry', (entry: yauzl.Entry) => void read(entry).then(() => zip.readEntry(), fail))
      zip.on('error', fail).on('end', () => resolve(entries))
      zip.readEntry()
    })
  })
}

/** The resource forks that macOS adds to archives, under names that end like the real files'. */
const APPLE_DOUBLE = Buffer.from([0, 5, 0x16, 7])

export function toTree(entries: readonly Entry[], subPath: string): Tree {
  const root = cleanPath(subPath)
  const builder = new TreeBuilder()
  const links = new Map<string, string>()
  // As with tar itself, the last entry of a path wins.
  const byPath = new Map(entries.map((entry) => [cleanPath(entry.path), entry]))
  for (const [fullPath, found] of byPath) {
    const path = fullPath === root ? posix.basename(root) : below(root, fullPath)
    if (path === undefined) continue
    const entry = found.type === 'hardlink' ? byPath.get(cleanPath(found.target)) : found
    if (entry?.type === 'symlink') links.set(path, entry.target)
    else if (entry?.type === 'special')
      throw new PackageError(`"${path}" in the archive is a ${entry.what}, not a file`)
    else if (entry?.type !== 'file') throw new PackageError(`the link "${path}" leads to no file`)
    else if (!entry.content.subarray(0, 4).equals(APPLE_DOUBLE)) builder.add(path, entry.content)
  }
  copyLinks(links, builder)
  if (root !== '' && builder.tree.size === 0) throw new PackageError(`the subPath "${subPath}" does not exist`)
  return builder.tree
}

/** `undefined` if it lies outside the fetched directory. */
function linkTarget(path: string, target: string): string | undefined {
  const resolved = posix.join(posix.dirname(path), target)
  return target.startsWith('/') || resolved === '..' || resolved.startsWith('../') ? undefined : cleanPath(resolved)
}

/** Replaces each link by a copy of what it points to, once that no longer holds links itself. */
function copyLinks(given: ReadonlyMap<string, string>, builder: TreeBuilder): void {
  if (given.size > LIMITS.symbolicLinks) {
    throw new PackageError(`there are more than the limit of ${LIMITS.symbolicLinks} symbolic links`)
  }
  const links = new Map<string, string>()
  const giveUp = (path: string, problem: string): void => {
    builder.add(path, brokenLink(`the symbolic link "${path}" ${problem}`))
    links.delete(path)
  }
  for (const [path, text] of given) {
    const target = linkTarget(path, text)
    if (target === undefined) giveUp(path, `points to "${text}", outside the fetched directory`)
    else if (below(target, path) !== undefined) giveUp(path, 'leads into a loop')
    else links.set(path, target)
  }
  for (let round = 0; round < LIMITS.indirections; round++) {
    for (const [path, target] of links) {
      const awaits = (other: string): boolean =>
        other === target || below(target, other) !== undefined || below(other, target) !== undefined
      if ([...links.keys()].some(awaits)) continue
      const file = builder.tree.get(target)
      const files = file ? new Map([['', file]]) : subtree(builder.tree, target)
      if (files.size === 0) giveUp(path, 'leads to no file')
      else builder.addTree(path, files)
      links.delete(path)
    }
  }
  for (const path of links.keys()) giveUp(path, 'leads to no file, or into a loop')
}
