import { createHash } from 'node:crypto'
import { createWriteStream } from 'node:fs'
import { chmod, mkdir } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { parse } from 'yaml'
import { DeputyError, toError } from '../../core/errors.js'
import { installOnce } from './install.js'
import { findProgram, type Installation } from './places.js'

const OFFICIAL_INDEX = 'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml'
const PROGRAMS = ['etcd', 'kube-apiserver', 'kubectl']
const MEGABYTE = 1024 * 1024
const DOWNLOAD_LIMIT = 1024 * MEGABYTE

interface Archive {
  readonly hash: string
  readonly selfLink: string
}

/** Picks the newest stable patch of a minor version that has an archive for the platform. */
export function chooseArchive(index: string, minor: string, platform: string): Archive {
  const parsed = parse(index) as { releases?: Record<string, Record<string, Partial<Archive>> | null> } | null
  const releases = parsed?.releases ?? {}
  const patchOf = (version: string): number => Number(version.slice(`v${minor}.`.length))
  const versions = Object.keys(releases)
    .filter((version) => version.startsWith(`v${minor}.`) && Number.isInteger(patchOf(version)))
    .sort((a, b) => patchOf(b) - patchOf(a))
  for (const version of versions) {
    const { hash, selfLink } = releases[version]?.[`envtest-${version}-${platform}.tar.gz`] ?? {}
    if (typeof hash === 'string' && typeof selfLink === 'string') return { hash, selfLink }
  }
  throw new DeputyError(`the envtest index has no release of ${minor} for ${platform}`)
}

export function goPlatform(): string {
  const names: Record<string, string> = { win32: 'windows', x64: 'amd64', ppc64: 'ppc64le' }
  return [process.platform, process.arch].map((name) => names[name] ?? name).join('-')
}

/** Installs the envtest release into `target/bin`. Nothing is unpacked before its checksum has matched. */
export async function installEnvtest(target: string, minor: string, installation: Installation): Promise<void> {
  const { env, report, signal } = installation
  await installOnce(target, installation, async (staged) => {
    const index = await open(env.KUBE_DEPUTY_ENVTEST_INDEX || OFFICIAL_INDEX, signal)
    const archive = chooseArchive(await index.text(), minor, goPlatform())
    report(`Downloading ${archive.selfLink} into ${target} (first run only)`)
    const file = `${staged}.tar.gz`
    await download(archive, file, installation)
    await unpack(file, join(staged, 'bin'))
  })
}

async function open(url: string, signal: AbortSignal | undefined): Promise<Response> {
  const response = await fetch(url, { signal }).catch((error: Error) => {
    throw new DeputyError(`cannot fetch ${url}: ${toError(error.cause ?? error).message}`, { cause: error })
  })
  if (response.ok) return response
  await response.body?.cancel()
  throw new DeputyError(`cannot fetch ${url}: HTTP ${response.status}`)
}

async function download({ hash, selfLink }: Archive, file: string, { report, signal }: Installation): Promise<void> {
  const response = await open(selfLink, signal)
  const digest = createHash('sha512')
  await pipeline(async function* () {
    let size = 0
    let reported = 0
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      size += chunk.length
      if (size > DOWNLOAD_LIMIT) throw new DeputyError(`${selfLink} is larger than 1 GiB`)
      if (size >= reported + 10 * MEGABYTE) report(`Downloaded ${Math.floor((reported = size) / MEGABYTE)} MiB`)
      digest.update(chunk)
      yield chunk
    }
  }, createWriteStream(file))
  if (digest.digest('hex') !== hash.toLowerCase()) {
    throw new DeputyError(`${selfLink} does not match the SHA-512 checksum in the index`)
  }
}

async function unpack(file: string, directory: string): Promise<void> {
  const { extract } = await import('tar')
  await mkdir(directory, { recursive: true })
  const unpacked: string[] = []
  await extract({
    file,
    cwd: directory,
    strict: true,
    preserveOwner: false,
    filter: (path, entry) => 'type' in entry && entry.type === 'File' && PROGRAMS.includes(basename(path, '.exe')),
    onReadEntry(entry) {
      entry.path = basename(entry.path)
      unpacked.push(entry.path)
    },
  })
  await Promise.all(unpacked.map((name) => chmod(join(directory, name), 0o755)))
  const missing = PROGRAMS.filter((name) => !findProgram(name, [directory]))
  if (missing.length > 0) throw new DeputyError(`the envtest archive lacks ${missing.join(' and ')}`)
}
