import { createHash } from 'node:crypto'
import { appendFileSync } from 'node:fs'
import { chmod, mkdir } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { download } from '../../client/index.js'
import { DeputyError } from '../../core/errors.js'
import { findProgram, type Installation } from './places.js'

const MEGABYTE = 1024 * 1024
const TEXT_LIMIT_MIB = 16
const FILE_LIMIT_MIB = 1024

/** A released file, and the checksum that its makers publish for it. */
export interface Artifact {
  readonly url: string
  readonly algorithm: 'SHA-256' | 'SHA-512'
  readonly checksum: string
}

function downloadAtMost(
  limitMiB: number,
  url: string,
  { env, signal }: Installation,
  keep: (chunk: Buffer, sizeMiB: number) => void,
): Promise<void> {
  let sizeMiB = 0
  const onChunk = (chunk: Buffer): void => {
    if ((sizeMiB += chunk.length / MEGABYTE) > limitMiB) throw new Error(`it is larger than ${limitMiB} MiB`)
    keep(chunk, sizeMiB)
  }
  return download(url, { env, signal, onChunk })
}

export async function fetchText(url: string, installation: Installation): Promise<string> {
  const chunks: Buffer[] = []
  await downloadAtMost(TEXT_LIMIT_MIB, url, installation, (chunk) => chunks.push(chunk))
  return Buffer.concat(chunks).toString()
}

/** A file whose SHA-256 is published beside it, alone or as `sha256sum` prints it. */
export async function withChecksumFile(url: string, suffix: string, installation: Installation): Promise<Artifact> {
  const checksum = /^[\da-f]{64}\b/i.exec(await fetchText(url + suffix, installation))?.[0]
  if (!checksum) throw new DeputyError(`${url}${suffix} holds no SHA-256 checksum`)
  return { url, algorithm: 'SHA-256', checksum }
}

/** Writes a new file, and rejects unless it matches its checksum. */
export async function saveVerified(artifact: Artifact, file: string, installation: Installation): Promise<void> {
  const { url, algorithm, checksum } = artifact
  const digest = createHash(algorithm)
  let reportedMiB = 0
  installation.report(`Downloading ${url} (first run only)`)
  await downloadAtMost(FILE_LIMIT_MIB, url, installation, (chunk, sizeMiB) => {
    if (sizeMiB >= reportedMiB + 10) installation.report(`Downloaded ${Math.floor((reportedMiB = sizeMiB))} MiB`)
    digest.update(chunk)
    appendFileSync(file, chunk)
  })
  if (digest.digest('hex') !== checksum.toLowerCase()) {
    throw new DeputyError(`${url} does not match its published ${algorithm} checksum`)
  }
}

/** Puts the named programs of a gzipped tar archive in `staged/bin`. Nothing is unpacked before the checksum matches. */
export async function unpackVerified(
  artifact: Artifact,
  programs: readonly string[],
  staged: string,
  installation: Installation,
): Promise<void> {
  const [file, directory] = [`${staged}.tar.gz`, join(staged, 'bin')]
  await saveVerified(artifact, file, installation)
  const { extract } = await import('tar')
  await mkdir(directory, { recursive: true })
  const unpacked: string[] = []
  await extract({
    file,
    cwd: directory,
    strict: true,
    preserveOwner: false,
    filter: (path, entry) => 'type' in entry && entry.type === 'File' && programs.includes(basename(path, '.exe')),
    onReadEntry(entry) {
      entry.path = basename(entry.path)
      unpacked.push(entry.path)
    },
  })
  await Promise.all(unpacked.map((name) => chmod(join(directory, name), 0o755)))
  const missing = programs.filter((name) => !findProgram(name, [directory]))
  if (missing.length > 0) throw new DeputyError(`${artifact.url} lacks ${missing.join(' and ')}`)
}
