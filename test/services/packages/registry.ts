import { execFile, spawn } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { hashSync } from 'bcryptjs'
import { eventually } from 'kube-deputy/testing'
import { type Files, writeFiles } from './sources.js'

export const run = async (program: string, args: string[], options = {}) =>
  (await promisify(execFile)(program, args, { encoding: 'utf8', ...options })).stdout

export interface ImageOptions {
  bundle?: boolean
  /** Docker's own manifest format, instead of OCI's. */
  docker?: boolean
}

/** A layer adds files, or removes a path, or replaces a whole directory. */
export type Layer = Files | ['whiteout', string] | ['opaque', string, Files]

/** A real docker-registry on loopback. Its images are made by umoci and pushed by skopeo. */
export async function startRegistry({ login, tls }: { login?: string; tls?: { cert: string; key: string } } = {}) {
  const root = mkdtempSync(join(tmpdir(), 'packages-registry-'))
  const [user, password = ''] = login?.split(':') ?? []
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: join(root, 'data') } },
    http: { addr: '127.0.0.1:0', tls: tls && { certificate: join(root, 'cert'), key: join(root, 'key') } },
    auth: login && { htpasswd: { realm: 'test', path: join(root, 'htpasswd') } },
  }
  writeFiles(root, { 'config.yml': JSON.stringify(config), htpasswd: `${user}:${hashSync(password, 4)}\n`, ...tls })
  const server = spawn('docker-registry', ['serve', join(root, 'config.yml')])
  let log = ''
  for (const stream of [server.stdout, server.stderr]) stream.on('data', (chunk) => (log += chunk))
  const host = await eventually(() => /listening on (127\.0\.0\.1:\d+)/.exec(log)?.[1] ?? false)

  let made = 0
  const copy = async (from: string, to: string, ...more: string[]) => {
    const digestFile = join(root, `digest-${made++}`)
    const logins = login ? [`--src-creds=${login}`, `--dest-creds=${login}`] : []
    const flags = ['--src-tls-verify=false', '--dest-tls-verify=false', `--digestfile=${digestFile}`, ...logins]
    await run('skopeo', ['--insecure-policy', 'copy', ...flags, ...more, from, `docker://${host}/${to}`])
    return readFileSync(digestFile, 'utf8')
  }

  return {
    host,
    /** The requests so far, such as `GET /v2/shop/blobs/sha256:...`. */
    requests: () => [...log.matchAll(/"((?:GET|HEAD) \S+) HTTP\S+ \d+ \d+ "" "kube-deputy"/g)].map(([, line]) => line),
    /** Resolves to the digest. */
    async push(to: string, layers: Layer[], { bundle, docker }: ImageOptions = {}) {
      const layout = join(root, `layout-${made++}`)
      const image = `--image=${layout}:made`
      const staged = (files: Files) => writeFiles(mkdtempSync(join(root, 'files-')), files)
      await run('umoci', ['init', `--layout=${layout}`])
      await run('umoci', ['new', image])
      for (const layer of layers) {
        const what = !Array.isArray(layer)
          ? [staged(layer), '/']
          : [`--${layer[0]}`, ...(layer[0] === 'opaque' ? [staged(layer[2])] : []), layer[1]]
        await run('umoci', ['insert', '--rootless', image, ...what])
      }
      if (bundle) await run('umoci', ['config', image, '--config.label=dev.carvel.imgpkg.bundle=true'])
      return copy(`oci:${layout}:made`, to, ...(docker ? ['--format=v2s2'] : []))
    },
    /** Within this registry, keeping the digest. */
    copy: (from: string, to: string) => copy(`docker://${host}/${from}`, to),
    stop() {
      server.kill('SIGKILL')
      rmSync(root, { recursive: true, force: true, maxRetries: 3 })
    },
  }
}

/** An ImagesLock, from the ids that templates use to the references that they stand for. */
export function lockOf(images: Record<string, string> = {}) {
  const entries = Object.entries(images).map(([id, image]) => ({ image, annotations: { 'kbld.carvel.dev/id': id } }))
  return JSON.stringify({ apiVersion: 'imgpkg.carvel.dev/v1alpha1', kind: 'ImagesLock', images: entries })
}
