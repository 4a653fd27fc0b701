import { createHash } from 'node:crypto'
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { createServer as createHttpServer } from 'node:http'
import { createSecureServer } from 'node:http2'
import { createServer as createHttpsServer } from 'node:https'
import { createConnection } from 'node:net'
import { join } from 'node:path'
import { ensureHelm } from 'kube-deputy/testing'
import { create } from 'tar'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { ensureBinaries } from '../../src/testing/binaries/ensure.js'
import { goPlatform, HELM_VERSION } from '../../src/testing/binaries/official.js'
import { certificate, scratchDirectory, serve } from '../support/loopback.js'

const HELM = `/helm-${HELM_VERSION}-${goPlatform()}.tar.gz`
const MANAGER = `/release/v1.34.9/bin/${goPlatform().replace('-', '/')}/kube-controller-manager`
const digest = (algorithm, bytes) => createHash(algorithm).update(bytes).digest('hex')

/** Each program holds its own name. */
function archive(folder, names) {
  const cwd = scratchDirectory()
  mkdirSync(join(cwd, folder), { recursive: true })
  for (const name of names) writeFileSync(join(cwd, folder, name), name)
  return create({ gzip: true, cwd }, [folder]).concat()
}

/** The makers' files, under names that only a proxy on loopback can reach, for a machine with nothing on PATH. */
async function mirrorBehindProxy(createServer) {
  const envtest = await archive('controller-tools/envtest', ['etcd', 'kube-apiserver', 'kubectl'])
  const helm = await archive(goPlatform(), ['helm', 'LICENSE'])
  const release = { hash: digest('sha512', envtest), selfLink: 'https://mirror.invalid/envtest' }
  const redirect = (location) => (response) => response.writeHead(302, { location }).end()
  const files = {
    '/index': JSON.stringify({ releases: { 'v1.34.1': { [`envtest-v1.34.1-${goPlatform()}.tar.gz`]: release } } }),
    '/envtest': redirect('https://assets.invalid/blob?signature=1'),
    '/blob?signature=1': envtest,
    '/release/stable-1.34.txt': 'v1.34.9\n',
    [MANAGER]: 'kube-controller-manager',
    [`${MANAGER}.sha256`]: digest('sha256', 'kube-controller-manager'),
    [HELM]: helm,
    [`${HELM}.sha256sum`]: `${digest('sha256', helm)}  ${HELM.slice(1)}\n`,
  }
  const issuer = certificate('company')
  const pair = certificate('mirror', { issuer, hosts: 'DNS:mirror.invalid,DNS:assets.invalid' })
  const mirror = await serve(
    createServer(pair, ({ url }, response) => {
      const file = files[url] ?? (() => response.writeHead(404).end())
      return typeof file === 'function' ? file(response) : response.end(file)
    }),
  )
  const tunnels: string[] = []
  const proxy = createHttpServer().on('connect', ({ url }, socket) => {
    tunnels.push(url!)
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n')
    socket.pipe(createConnection(mirror.port, '127.0.0.1').on('error', () => socket.destroy())).pipe(socket)
  })
  const cache = scratchDirectory()
  const env = {
    PATH: scratchDirectory(),
    HTTPS_PROXY: `http://${(await serve(proxy)).address}`,
    SSL_CERT_FILE: issuer.certFile,
    KUBE_DEPUTY_CACHE: cache,
    KUBE_DEPUTY_KUBERNETES: '1.34',
    KUBE_DEPUTY_ENVTEST_INDEX: 'https://mirror.invalid/index',
    KUBE_DEPUTY_KUBERNETES_MIRROR: 'https://mirror.invalid/',
    KUBE_DEPUTY_HELM_MIRROR: 'https://mirror.invalid',
  }
  const lines: string[] = []
  const onProgress = (line) => lines.push(line)
  const binaries = (needsControllerManager) => ensureBinaries({ onProgress, needsControllerManager }, env)
  function getHelm(signal?) {
    const unset = { TEST_ASSET_HELM: '', KUBEBUILDER_ASSETS: '', NO_PROXY: '', no_proxy: '' }
    for (const [name, value] of Object.entries({ ...env, ...unset })) vi.stubEnv(name, value)
    onTestFinished(() => {
      vi.unstubAllEnvs()
    })
    return ensureHelm({ onProgress, signal })
  }
  return { files, redirect, tunnels, cache, env, lines, drop: mirror.drop, binaries, helm: getHelm }
}

// Kubernetes releases its controller manager for no other system.
const onLinux = test.runIf(process.platform === 'linux')

describe.each([
  ['HTTP/2', createSecureServer],
  ['HTTP/1.1', createHttpsServer],
])('without conda, from a mirror that speaks %s', (_, createServer) => {
  onLinux('every program comes through HTTPS_PROXY, once, and the controller manager only when needed', async () => {
    const { binaries, helm, tunnels } = await mirrorBehindProxy(createServer)
    expect((await binaries(false)).controllerManager).toBeUndefined()
    const paths = { ...(await binaries(true)), helm: await helm() }
    expect(Object.values(paths).map((path) => readFileSync(path!, 'utf8'))).toEqual([
      'etcd',
      'kube-apiserver',
      'kube-controller-manager',
      'kubectl',
      'helm',
    ])
    expect(new Set(tunnels.splice(0))).toEqual(new Set(['mirror.invalid:443', 'assets.invalid:443']))
    expect({ ...(await binaries(true)), helm: await helm() }).toEqual(paths)
    expect(tunnels).toEqual([])
  })

  onLinux('a controller manager with a wrong checksum is not kept, and the cluster goes without', async () => {
    const { binaries, files, cache, lines } = await mirrorBehindProxy(createServer)
    files[MANAGER] = 'something else'
    expect((await binaries(true)).controllerManager).toBeUndefined()
    expect(lines.at(-1)).toMatch(/^Cannot install kube-controller-manager: .* does not match its published SHA-256/)
    expect(readdirSync(cache)).toEqual(['envtest-1.34'])
  })

  test.each([
    ['does not match its published SHA-256', ({ files }) => (files[HELM] = 'something else')],
    ['holds no SHA-256 checksum', ({ files }) => (files[`${HELM}.sha256sum`] = '<html>Sign in</html>')],
    ['HTTP 404', ({ files }) => delete files[HELM]],
    ['which is not encrypted', ({ files, redirect }) => (files[HELM] = redirect('http://127.0.0.1:0/'))],
    ['redirects more than 10 times', ({ files, redirect }) => (files[HELM] = redirect(HELM))],
    ['sha256sum: unable to', ({ env }) => (env.SSL_CERT_FILE = '')],
    [
      `cannot fetch https://mirror.invalid${HELM}:`,
      ({ files, drop }) => (files[HELM] = (reply) => reply.write('x', drop)),
    ],
  ])('nothing is kept after "%s"', async (message, spoil) => {
    const scene = await mirrorBehindProxy(createServer)
    spoil(scene)
    await expect(scene.helm()).rejects.toThrow(message)
    expect(readdirSync(scene.cache)).toEqual([])
  })

  test('a signal ends a download, and nothing is kept', async () => {
    const { helm, files, cache } = await mirrorBehindProxy(createServer)
    const caller = new AbortController()
    files[HELM] = (response) => response.write('x', () => caller.abort(new Error('enough')))
    await expect(helm(caller.signal)).rejects.toThrow(/^enough$/)
    expect(readdirSync(cache)).toEqual([])
  })
})
