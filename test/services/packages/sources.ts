import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer, type RequestListener } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { Header, type HeaderData } from 'tar'
import { onTestFinished } from 'vitest'
import type { Lookup } from '../../../src/services/packages/references.js'
import type { StepContext } from '../../../src/services/packages/settings.js'
import { createAddressCheck } from '../../../src/services/packages/source/addresses.js'
import { resolveAll } from '../../../src/services/packages/source/fetch.js'
import type { Tree } from '../../../src/services/packages/source/tree.js'
import { gitBackend } from '../../support/git-backend.js'

export type Files = Record<string, string | Buffer>

export function stepContext(overrides: Partial<StepContext> = {}): StepContext {
  return {
    checkAddress: createAddressCheck({ allow: ['127.0.0.1'] }),
    extraCa: undefined,
    searchPath: process.env.PATH ?? '',
    stepTimeoutMs: 60_000,
    signal: new AbortController().signal,
    ...overrides,
  }
}

export const treeOf = (files: Files): Tree =>
  new Map(Object.entries(files).map(([k, v]) => [k, Buffer.isBuffer(v) ? v : Buffer.from(v)]))
export const textsOf = (tree: Tree) => Object.fromEntries([...tree].map(([path, bytes]) => [path, bytes.toString()]))

export function lookupIn(objects: Record<string, Files> = {}): Lookup {
  return ({ name }) => treeOf(objects[name]!)
}

export function scratchDirectory(): string {
  const directory = mkdtempSync(join(tmpdir(), 'packages-test-'))
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }))
  return directory
}

export function writeFiles(directory: string, files: Files, mode = 0o644): string {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true })
    writeFileSync(join(directory, path), content, { mode })
  }
  return directory
}

/** Entries are contents, or raw header fields for what a well-behaved tar would not write. */
export function tarOf(entries: Record<string, string | Buffer | HeaderData>): Buffer {
  const blocks = Object.entries(entries).flatMap(([path, entry]) => {
    const isFile = typeof entry === 'string' || Buffer.isBuffer(entry)
    const content = Buffer.from(isFile ? entry : '')
    const header = new Header({ path, mode: 0o644, size: content.length, type: 'File', ...(isFile ? {} : entry) })
    header.encode()
    return [header.block!, content, Buffer.alloc((512 - (content.length % 512)) % 512)]
  })
  return Buffer.concat([...blocks, Buffer.alloc(1024)])
}

export const tgzOf = (entries: Parameters<typeof tarOf>[0]) => gzipSync(tarOf(entries))

export function selfSigned(name = 'IP:127.0.0.1'): { cert: string; key: string } {
  const directory = scratchDirectory()
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=test'
  execFileSync('openssl', [...args.split(' '), '-addext', `subjectAltName=${name}`], {
    cwd: directory,
    stdio: 'pipe',
  })
  return { cert: readFileSync(join(directory, 'cert'), 'utf8'), key: readFileSync(join(directory, 'key'), 'utf8') }
}

export interface ServeOptions {
  host?: string
  tls?: { cert: string; key: string }
}

/** A loopback server that lasts as long as the test. */
export async function serve(listener: RequestListener, { host = '127.0.0.1', tls }: ServeOptions = {}) {
  const server = tls ? createTlsServer(tls, listener) : createServer(listener)
  const seen = { connections: 0, requests: [] as { url: string; authorization: string | undefined }[] }
  server.on('connection', () => seen.connections++)
  server.on('request', ({ url = '', headers }) => seen.requests.push({ url, authorization: headers.authorization }))
  await once(server.listen(0, host), 'listening')
  onTestFinished(() => {
    server.closeAllConnections()
    server.close()
  })
  return { url: `${tls ? 'https' : 'http'}://${host}:${(server.address() as AddressInfo).port}`, seen }
}

export function filesHandler(files: Files): RequestListener {
  return ({ url = '' }, response) => {
    const content = files[url.slice(1)]
    response.writeHead(content === undefined ? 404 : 200).end(content)
  }
}

export function redirectTo(base: string): RequestListener {
  return (request, response) => void response.writeHead(302, { location: base + request.url }).end()
}

export function withLogin(login: string, listener: RequestListener): RequestListener {
  return (request, response) => {
    if (request.headers.authorization === `Basic ${Buffer.from(login).toString('base64')}`) listener(request, response)
    else response.writeHead(401, { 'www-authenticate': 'Basic realm="test"' }).end()
  }
}

/** A repository on the branch `main`, and a handler that serves it at `/repo` through git's own backend. */
export function gitRepository() {
  const root = scratchDirectory()
  const path = join(root, 'repo')
  mkdirSync(path)
  const env = { PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: '1' }
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com']
  const git = (...args: string[]) =>
    execFileSync('git', [...identity, ...args], { cwd: path, env, encoding: 'utf8', stdio: 'pipe' }).trim()
  git('init', '--initial-branch=main')

  const commit = (files: Files = {}, tag?: string) => {
    writeFiles(path, files)
    git('add', '--all')
    git('commit', '--allow-empty', '--message=change')
    if (tag) git('tag', '--annotate', '--message=release', tag)
    return git('rev-parse', 'HEAD')
  }

  return { path, git, commit, handler: gitBackend(root) }
}

export function configMapYaml(name: string, data: Record<string, string> = {}, metadata: object = {}): string {
  return JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data })
}

export const chartYaml = (name: string, version = '1.0.0') => `apiVersion: v2\nname: ${name}\nversion: ${version}\n`

export async function fetchAll(...request: Parameters<typeof resolveAll>) {
  return (await resolveAll(...request)).load()
}
