import { copyFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { createConnection } from 'node:net'
import { delimiter, dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { connectIn } from '../../src/client/connect.js'
import { certificate, type Pair, scratchDirectory, serve } from '../support/loopback.js'

const hosts = 'IP:127.0.0.1'
const UNTRUSTED = 'check its address and certificate authority'

/** Every request needs a new handshake. */
async function serverSignedBy(issuer: Pair) {
  const pairFrom = (authority: Pair) => {
    const { cert, key } = certificate('server', { issuer: authority, hosts })
    return { cert: cert + authority.cert, key }
  }
  const server = createServer(pairFrom(issuer), (_, response) => response.setHeader('connection', 'close').end('ok'))
  return { ...(await serve(server)), rotate: (next: Pair) => server.setSecureContext(pairFrom(next)) }
}

function open(cluster: object | undefined, env = {}, home = scratchDirectory()) {
  const kubeconfig = cluster && join(home, 'config')
  const config = {
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c' } }],
    clusters: [{ name: 'c', cluster }],
  }
  if (kubeconfig) writeFileSync(kubeconfig, JSON.stringify(config))
  const client = connectIn({ env, home, accountDirectory: home }, { kubeconfig })
  onTestFinished(() => client.close())
  return () => client.request({ path: '/' })
}

const places = {
  "a pod's ca.crt": (port: number, ca: string) => {
    const home = dirname(ca)
    for (const name of ['token', 'namespace']) writeFileSync(join(home, name), 'x')
    return open(undefined, { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: port }, home)
  },
  "a kubeconfig's certificate-authority": (port: number, ca: string) =>
    open({ server: `127.0.0.1:${port}`, 'certificate-authority': ca }),
}

function caFile({ certFile }: Pair) {
  const path = join(scratchDirectory(), 'ca.crt')
  copyFileSync(certFile, path)
  return path
}

test.each(Object.entries(places))('%s may be an intermediate, which vouches for no sibling', async (_, client) => {
  const root = certificate('root')
  const [ours, sibling] = [certificate('ours', { issuer: root }), certificate('sibling', { issuer: root })]
  expect(await client((await serverSignedBy(ours)).port, caFile(ours))()).toBe('ok')
  await expect(client((await serverSignedBy(sibling)).port, caFile(ours))()).rejects.toThrow(UNTRUSTED)
})

test.each(Object.entries(places))('%s is read again, and kept while it is unusable', async (_, client) => {
  const [first, second] = [certificate('first'), certificate('second')]
  const server = await serverSignedBy(first)
  const path = caFile(first)
  const get = client(server.port, path)
  expect(await get()).toBe('ok')
  server.rotate(second)
  await expect(get()).rejects.toThrow(UNTRUSTED)
  writeFileSync(path, second.cert)
  expect(await get()).toBe('ok')
  for (const spoil of [
    () => writeFileSync(path, ''),
    () => writeFileSync(path, second.cert.slice(0, 99)),
    () => rmSync(path),
  ]) {
    spoil()
    expect(await get()).toBe('ok')
  }
  writeFileSync(path, second.cert)
  server.rotate(first)
  await expect(get()).rejects.toThrow(UNTRUSTED)
})

test('without an authority of its own, a cluster is checked against SSL_CERT_FILE and SSL_CERT_DIR', async () => {
  const [authority, other] = [certificate('authority', { issuer: certificate('root') }), certificate('other')]
  const cluster = { server: (await serverSignedBy(authority)).address }
  const directory = dirname(caFile(authority))
  mkdirSync(join(directory, 'folder'))
  const bundle = join(scratchDirectory(), 'bundle')
  const broken = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n'
  writeFileSync(bundle, `\uFEFF# ours\n${other.cert}${broken}${authority.cert}`.replaceAll('\n', '\r\n'))

  for (const env of [
    { SSL_CERT_FILE: bundle },
    { SSL_CERT_DIR: ['/nonexistent', directory].join(delimiter) },
    { SSL_CERT_FILE: '/nonexistent', SSL_CERT_DIR: directory },
    { SSL_CERT_FILE: other.certFile, NODE_EXTRA_CA_CERTS: authority.certFile },
  ]) {
    expect(await open(cluster, env)()).toBe('ok')
  }
  for (const env of [{}, { SSL_CERT_FILE: other.certFile }])
    await expect(open(cluster, env)()).rejects.toThrow(UNTRUSTED)
  const pinned = { ...cluster, 'certificate-authority': other.certFile }
  await expect(open(pinned, { SSL_CERT_FILE: bundle })()).rejects.toThrow(UNTRUSTED)
})

test("an HTTPS proxy is checked against SSL_CERT_FILE, and the server behind it against the cluster's authority", async () => {
  const [ofCluster, ofCompany] = [certificate('cluster'), certificate('company')]
  const { port, address } = await serverSignedBy(ofCluster)
  const proxy = createServer(certificate('proxy', { issuer: ofCompany, hosts })).on('connect', (_, socket) => {
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n')
    socket.pipe(createConnection(port, '127.0.0.1').on('error', () => {})).pipe(socket)
  })
  const cluster = {
    server: address,
    'certificate-authority': ofCluster.certFile,
    'proxy-url': `https://${(await serve(proxy)).address}`,
  }
  expect(await open(cluster, { SSL_CERT_FILE: ofCompany.certFile })()).toBe('ok')
  await expect(open(cluster)()).rejects.toThrow(UNTRUSTED)
})
