import { posix } from 'node:path'
import { PackageError } from '../errors.js'
import type { Check } from '../facts.js'
import { LIMITS, sizeText } from '../limits.js'
import type { StepContext } from '../settings.js'
import { assertReadable, isBrokenLink, isNoManifest } from './broken-links.js'

/** Fetched files by clean relative path. They stay in memory and hold no links, so none can point outside. */
export type Tree = ReadonlyMap<string, Buffer>

/** Normalises a tenant's path to one that stays inside its root, which is the empty path. */
export function cleanPath(path: string): string {
  if (Buffer.byteLength(path) > LIMITS.pathBytes) {
    throw new PackageError(`the path "${path.slice(0, 60)}..." is longer than ${LIMITS.pathBytes} bytes`)
  }
  // Archives made on Windows may separate with backslashes.
  const clean = posix.normalize(path.replaceAll('\\', '/'))
  if (clean.startsWith('/') || clean === '..' || clean.startsWith('../') || clean.includes('\0')) {
    throw new PackageError(`the path ${JSON.stringify(path)} leaves its directory; use a relative path without ".."`)
  }
  return clean.replace(/\/$/, '').replace(/^\.$/, '')
}

/** The rest of `path` below `directory`, if it lies there. */
export function below(directory: string, path: string): string | undefined {
  if (directory === '') return path
  return path.startsWith(`${directory}/`) ? path.slice(directory.length + 1) : undefined
}

/** The directories that hold a path, from the root down. */
export function parentsOf(path: string): string[] {
  return ['', ...[...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index))]
}

export function subtree(tree: Tree, directory: string): Tree {
  const files = new Map<string, Buffer>()
  for (const [path, content] of tree) {
    const rest = below(directory, path)
    if (rest !== undefined) files.set(rest, content)
  }
  return files
}

/** The file at `path`, or the files below it, under their full paths and in sorted order. */
export function filesAt(tree: Tree, path: string): [string, Buffer][] {
  const clean = cleanPath(path)
  const found = [...tree].filter(([file]) => file === clean || below(clean, file) !== undefined)
  if (found.length === 0) assertReadable([...tree].filter(([file]) => below(file, clean) !== undefined))
  if (found.length === 0 && clean !== '') throw new PackageError(`the path "${path}" is not among the fetched files`)
  assertReadable(found, (file) => file !== clean && isNoManifest(file))
  return found.filter(([, content]) => !isBrokenLink(content)).sort(([a], [b]) => (a < b ? -1 : 1))
}

/** Collects files, within the limits on their number and size. */
export class TreeBuilder {
  readonly #files = new Map<string, Buffer>()
  readonly #directories = new Set<string>([''])
  #bytes = 0

  get bytes(): number {
    return this.#bytes
  }

  get tree(): Tree {
    return this.#files
  }

  add(path: string, content: Buffer): void {
    const clean = cleanPath(path)
    if (this.#files.has(clean) || this.#directories.has(clean)) throw clash(clean)
    for (let parent = posix.dirname(clean); parent !== '.'; parent = posix.dirname(parent)) {
      if (this.#directories.has(parent)) break
      if (this.#files.has(parent)) throw clash(parent)
      checkDirectories(this.#directories.add(parent).size - 1)
    }
    this.#files.set(clean, content)
    this.#bytes += content.length
    checkSize(this.#bytes, this.#files.size)
  }

  addTree(directory: string, tree: Tree): void {
    for (const [path, content] of tree) this.add(posix.join(cleanPath(directory), path), content)
  }
}

function clash(path: string): PackageError {
  return new PackageError(`two files or directories have the path "${path}"`)
}

export function checkSize(bytes: number, files: number): void {
  if (bytes > LIMITS.unpackedBytes) {
    throw new PackageError(`the files are larger than the limit of ${sizeText(LIMITS.unpackedBytes)}`)
  }
  if (files > LIMITS.files) throw new PackageError(`there are more than the limit of ${LIMITS.files} files`)
}

export function checkDirectories(count: number): void {
  if (count > LIMITS.files) throw new PackageError(`there are more than the limit of ${LIMITS.files} directories`)
}

export interface Fetched {
  readonly tree: Tree
  /** What exactly was fetched, for the status. */
  readonly origin: string
  /** What the source holds and the tree does not, for the status. */
  readonly leftOut?: readonly string[]
  /** What the files depend on beside the source's digest. */
  readonly checks?: readonly Check[]
}

/** A source that is known by its digest, and whose files need not be downloaded if that is unchanged. */
export interface Resolved {
  readonly digest: string
  load(context: StepContext): Promise<Fetched>
}
