import { createHash } from 'node:crypto'
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { create } from 'tar'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { stringify } from 'yaml'
import { listen } from '../control-plane/loopback.js'
import { ensureBinaries, ensureHelm } from './ensure.js'
import { goPlatform } from './official.js'

let root, env, server, hits, archive, hash, progress
const ensure = (options = {}) => ensureBinaries({ onProgress: (line) => progress.push(line), ...options }, env)

function programs(directory, names, script = '') {
  mkdirSync(join(root, directory), { recursive: true })
  for (const name of names)
    writeFileSync(join(root, directory, name), `#!/bin/sh\nPATH=/usr/bin:/bin\n${script}`, { mode: 0o755 })
  return join(root, directory)
}

/** Stands in for micromamba, whose fourth argument is the prefix. */
const conda = (names) =>
  programs(
    'path',
    ['micromamba'],
    `echo "$@" >> ${root}/calls; mkdir -p "$4/bin"; for p in ${names}; do cp "$0" "$4/bin/$p"; done`,
  )

beforeEach(async () => {
  root = mkdtempSync(join(tmpdir(), 'binaries-'))
  programs('release/controller-tools/envtest', ['etcd', 'kube-apiserver', 'kubectl', 'extra'])
  archive = await create({ gzip: true, cwd: join(root, 'release') }, ['controller-tools']).concat()
  hash = createHash('sha512').update(archive).digest('hex')
  hits = []
  progress = []
  server = createServer(({ url }, response) => {
    hits.push(url)
    const release = (version) => [
      version,
      { [`envtest-${version}-${goPlatform()}.tar.gz`]: { hash, selfLink: `${origin}/${version}` } },
    ]
    const releases = Object.fromEntries(['v1.34.2', 'v1.34.10', 'v1.34.11-rc.0', 'v1.35.0'].map(release))
    response.end(url === '/index' ? stringify({ releases }) : archive)
  })
  const origin = `http://127.0.0.1:${await listen(server)}`
  env = {
    PATH: join(root, 'path'),
    KUBE_DEPUTY_CACHE: join(root, 'cache'),
    KUBE_DEPUTY_ENVTEST_INDEX: `${origin}/index`,
    KUBE_DEPUTY_HELM_MIRROR: origin,
  }
})

afterEach(() => {
  vi.unstubAllEnvs()
  server.close()
  server.closeAllConnections()
  rmSync(root, { recursive: true })
})

test("prefers envtest's variables, then the cache, then PATH", async () => {
  const etcd = async () => (await ensure()).etcd.slice(root.length)
  programs('path', ['etcd', 'kube-apiserver'])
  expect(await etcd()).toBe('/path/etcd')
  programs('cache/kubernetes-1.34/bin', ['etcd'])
  expect(await etcd()).toBe('/cache/kubernetes-1.34/bin/etcd')
  env.KUBEBUILDER_ASSETS = programs('assets', ['etcd'])
  expect(await etcd()).toBe('/assets/etcd')
  env.TEST_ASSET_ETCD = join(programs('own', ['store']), 'store')
  expect(await etcd()).toBe('/own/store')
  env.TEST_ASSET_ETCD = root
  await expect(ensure()).rejects.toThrow(/TEST_ASSET_ETCD names .* not an executable file/)
  expect(hits).toEqual([])
})

test('installs through conda once, however many ask at the same time', async () => {
  conda('etcd kube-apiserver kube-controller-manager kubectl')
  for (const found of await Promise.all([ensure(), ensure(), ensure()])) {
    expect(found.controllerManager).toBe(join(root, 'cache/kubernetes-1.34/bin/kube-controller-manager'))
  }
  expect(readFileSync(join(root, 'calls'), 'utf8')).toMatch(
    /^create .* conda-forge kubernetes-server=1.34 kubernetes-client=1.34 etcd\n$/,
  )
  expect([hits, readdirSync(join(root, 'cache'))]).toEqual([[], ['kubernetes-1.34']])
})

test('falls back on the newest stable envtest release, past a lock that a dead process left', async () => {
  programs('path', ['mamba'], 'exit 1')
  utimesSync(programs('cache/envtest-1.34.lock', []), 0, 0)
  expect(await ensure()).toMatchObject({
    etcd: join(root, 'cache/envtest-1.34/bin/etcd'),
    controllerManager: undefined,
  })
  expect(hits).toEqual(['/index', '/v1.34.10'])
  expect(readdirSync(join(root, 'cache/envtest-1.34/bin'))).toEqual(['etcd', 'kube-apiserver', 'kubectl'])
  expect(progress.at(-1)).toMatch(/^Downloading .*v1.34.10/)
})

test('keeps nothing of a download with a wrong checksum, and says what to do', async () => {
  programs('path', ['conda'], 'echo no such package; exit 3')
  archive = Buffer.concat([archive, Buffer.alloc(1)])
  await expect(ensure()).rejects.toThrow(/conda failed \(3\): no such package; .*SHA-512.*set KUBEBUILDER_ASSETS/)
  expect(readdirSync(join(root, 'cache'))).toEqual([])
})

test('KUBE_DEPUTY_KUBERNETES chooses the version, whatever is on PATH', async () => {
  programs('path', ['etcd', 'kube-apiserver'])
  env.KUBE_DEPUTY_KUBERNETES = '1.35'
  expect((await ensure()).apiServer).toBe(join(root, 'cache/envtest-1.35/bin/kube-apiserver'))
  expect(hits).toEqual(['/index', '/v1.35.0'])
  env.KUBE_DEPUTY_KUBERNETES = '../1.35'
  await expect(ensure()).rejects.toThrow('must be a minor version such as 1.29')
})

test('an abort ends the installer and leaves nothing', async () => {
  programs('path', ['micromamba'], 'sleep 600')
  await expect(ensure({ signal: AbortSignal.timeout(200) })).rejects.toMatchObject({ name: 'TimeoutError' })
  expect([hits, readdirSync(join(root, 'cache'))]).toEqual([[], []])
})

test('obtains Helm the same way', async () => {
  for (const [name, value] of Object.entries({ ...env, TEST_ASSET_HELM: '', KUBEBUILDER_ASSETS: '' }))
    vi.stubEnv(name, value)
  await expect(ensureHelm()).rejects.toThrow(
    /none of micromamba, mamba and conda is on PATH; .* holds no SHA-256 checksum.*TEST_ASSET_HELM/,
  )
  conda('helm')
  expect(await ensureHelm({ onProgress() {} })).toBe(join(root, 'cache/helm/bin/helm'))
})
