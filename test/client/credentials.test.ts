import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer as createHttpServer } from 'node:http'
import { type AddressInfo, type Server, type Socket, createConnection, createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { inspect } from 'node:util'
import { type Client, type ConnectOptions, CredentialsError, createManager } from 'kube-deputy'
import { SelfSubjectReview } from 'kube-deputy/kinds'
import { createManualClock, startCluster } from 'kube-deputy/testing'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { connectIn } from '../../src/client/connect.js'
import { rule } from '../support/cluster.js'

const home = mkdtempSync(join(tmpdir(), 'credentials-'))
const at = (name: string) => join(home, name)
let cluster: Awaited<ReturnType<typeof startCluster>>
let alice: Awaited<ReturnType<typeof cluster.createAccount>>
let bob: typeof alice

beforeAll(async () => {
  const subject = ['-subj', '/CN=carol/O=system:masters', '-keyout', at('carol.key'), '-out', at('carol.crt')]
  execFileSync(
    'openssl',
    ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', ...subject],
    { stdio: 'ignore' },
  )
  cluster = await startCluster({ apiServerFlags: [`--client-ca-file=${at('carol.crt')}`] })
  alice = await cluster.createAccount({ namespace: 'default', name: 'alice', rules: [rule(['configmaps'])] })
  bob = await cluster.createAccount({ namespace: 'default', name: 'bob' })
  writeFileSync(at('ca.crt'), cluster.ca)
})
afterAll(async () => {
  await cluster?.stop()
  rmSync(home, { recursive: true })
})

function open(options: ConnectOptions, env = {}): Client {
  const client = connectIn({ env, home, accountDirectory: at('mounted') }, options)
  onTestFinished(() => client.close())
  return client
}

function as(user: object, clusterFields = {}, options: ConnectOptions = {}, env = {}) {
  const config = {
    'current-context': 'c',
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster: { server: cluster.url, 'certificate-authority': 'ca.crt', ...clusterFields } }],
    users: [{ name: 'u', user }],
  }
  writeFileSync(at('config'), JSON.stringify(config))
  return open({ kubeconfig: at('config'), ...options }, env)
}

const whoIs = async (client: Client) => (await client.create(SelfSubjectReview, {})).status?.userInfo
const nameOf = async (client: Client) => (await whoIs(client))?.username
const carol = { 'client-certificate': 'carol.crt', 'client-key': 'carol.key' }

test("a client certificate, by relative path, which an account's client does not inherit", async () => {
  const client = as(carol)
  expect(await nameOf(client)).toBe('carol')
  const manager = createManager({ name: 'test', client })
  onTestFinished(() => manager.stop())
  using account = manager.as(bob)
  expect((await account.create(SelfSubjectReview, {})).status?.userInfo?.username).toBe(bob.username)
})

test('impersonation fields', async () => {
  const fields = {
    as: 'dave',
    'as-uid': '7',
    'as-groups': ['a', 'b'],
    'as-user-extra': { 'example.com/scope': ['x', 'y'] },
  }
  expect(await whoIs(as({ ...carol, ...fields }))).toEqual({
    username: 'dave',
    uid: '7',
    groups: ['a', 'b', 'system:authenticated'],
    extra: { 'example.com/scope': ['x', 'y'] },
  })
  const options = { name: 'test', client: as({ ...carol, ...fields }), accounts: { mode: 'impersonate' as const } }
  expect(() => createManager(options)).toThrow('a kubeconfig that impersonates')
})

test('merged files: the first to give a name wins, and paths are relative to their own file', async () => {
  mkdirSync(at('other'))
  writeFileSync(at('other/token'), `${alice.token}\r\n`)
  writeFileSync(at('other/config'), '\uFEFFusers:\r\n- name: u\r\n  user:\r\n    tokenFile: token\r\n')
  as({ token: bob.token })
  const client = open({}, { KUBECONFIG: [at('missing'), at('other/config'), at('config')].join(delimiter) })
  expect(await nameOf(client)).toBe(alice.username)
  expect(inspect(client, { depth: 20, showHidden: true })).not.toContain(alice.token)
})

test("a pod's token is read again after a minute, or at once after a 401", async () => {
  mkdirSync(at('mounted'))
  for (const [name, text] of Object.entries({ token: 'stale', namespace: 'team', 'ca.crt': cluster.ca }))
    writeFileSync(at(`mounted/${name}`), text)
  const clock = createManualClock()
  const { hostname, port } = new URL(cluster.url)
  const client = open({ clock }, { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port })
  await expect(nameOf(client)).rejects.toMatchObject({ code: 401 })
  writeFileSync(at('mounted/token'), alice.token)
  expect([await nameOf(client), client.namespace]).toEqual([alice.username, 'team'])
  writeFileSync(at('mounted/token'), bob.token)
  expect(await nameOf(client)).toBe(alice.username)
  await clock.advance(60_000)
  expect(await nameOf(client)).toBe(bob.username)
})

test('an exec plugin runs once per expiry, and may give a token or a certificate', async () => {
  const clock = createManualClock()
  writeFileSync(at('plugin.sh'), '#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" >> "$1/calls"\ncat "$1/$REPLY_FILE"\n', {
    mode: 0o755,
  })
  const reply = (status: object) => writeFileSync(at('reply'), JSON.stringify({ status }))
  const calls = () => readFileSync(at('calls'), 'utf8').trim().split('\n')
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    command: './plugin.sh',
    args: [home],
    provideClusterInfo: true,
  }
  const client = as({ exec: { ...exec, env: [{ name: 'REPLY_FILE', value: 'reply' }] } }, {}, { clock })
  reply({ token: alice.token, expirationTimestamp: new Date(clock.now() + 60_000).toISOString() })
  expect(new Set(await Promise.all(Array.from({ length: 20 }, () => nameOf(client))))).toEqual(
    new Set([alice.username]),
  )
  expect(calls().map((line) => JSON.parse(line).spec.cluster.server)).toEqual([cluster.url])

  reply({
    clientCertificateData: readFileSync(at('carol.crt'), 'utf8'),
    clientKeyData: readFileSync(at('carol.key'), 'utf8'),
  })
  await clock.advance(60_000)
  expect([await nameOf(client), await nameOf(client), calls().length]).toEqual(['carol', 'carol', 2])

  writeFileSync(at('reply'), `oops ${alice.token}`)
  const garbled = await nameOf(as({ exec: { ...exec, env: [{ name: 'REPLY_FILE', value: 'reply' }] } })).catch(
    (error) => error,
  )
  expect(garbled).toBeInstanceOf(CredentialsError)
  expect(inspect(garbled)).not.toContain('oops')
  const absent = as({ exec: { ...exec, command: 'no-such-plugin', installHint: 'brew install\nit' } })
  await expect(nameOf(absent)).rejects.toThrow('"no-such-plugin" was not found: brew install it')
})

test('the certificate must match tls-server-name and a trusted authority', async () => {
  const user = { token: alice.token }
  expect(await nameOf(as(user, { 'tls-server-name': 'kubernetes.default' }))).toBe(alice.username)
  await expect(nameOf(as(user, { 'tls-server-name': 'wrong.invalid' }))).rejects.toThrow(
    /cannot connect.*wrong\.invalid/,
  )
  await expect(nameOf(as(user, { 'certificate-authority': 'carol.crt' }))).rejects.toThrow(
    'check its address and certificate authority',
  )
  expect(await nameOf(as(user, { 'certificate-authority': undefined, 'insecure-skip-tls-verify': true }))).toBe(
    alice.username,
  )
})

test('checkAddress sees the address before it is dialled', async () => {
  const checkAddress = (ip: string) => {
    throw new Error(`${ip} is off limits`)
  }
  await expect(nameOf(as({ token: alice.token }, {}, { checkAddress }))).rejects.toThrow('127.0.0.1 is off limits')
})

async function listen(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return `127.0.0.1:${(server.address() as AddressInfo).port}`
}

/** Whatever was asked for, the test's proxies lead only to the test's server. */
function splice(socket: Socket) {
  const upstream = createConnection(Number(new URL(cluster.url).port), '127.0.0.1')
  socket
    .on('error', () => {})
    .pipe(upstream.on('error', () => {}))
    .pipe(socket)
}

test('proxy-url and HTTPS_PROXY tunnel through CONNECT, with a login', async () => {
  const asked: unknown[] = []
  const proxy = createHttpServer().on('connect', (request, socket: Socket) => {
    asked.push([request.url, request.headers['proxy-authorization']])
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    splice(socket)
  })
  const address = await listen(proxy)
  const user = { token: alice.token }
  expect(await nameOf(as(user, { 'proxy-url': `http://me:p%40ss@${address}` }))).toBe(alice.username)
  const far = { server: 'https://cluster.invalid:6443', 'tls-server-name': 'kubernetes' }
  expect(await nameOf(as(user, far, {}, { HTTPS_PROXY: address }))).toBe(alice.username)
  expect(asked).toEqual([
    [new URL(cluster.url).host, `Basic ${btoa('me:p@ss')}`],
    ['cluster.invalid:6443', undefined],
  ])
})

test('proxy-url may be SOCKS5', async () => {
  const asked: string[] = []
  const proxy = createServer((socket) => {
    const replies = [
      [5, 2],
      [1, 0],
      [5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
    ]
    const answer = (bytes: Buffer) => {
      asked.push(bytes.toString('latin1'))
      socket.write(Buffer.from(replies.shift()!))
      if (replies.length === 0) splice(socket.off('data', answer))
    }
    socket.on('data', answer)
  })
  expect(await nameOf(as({ token: alice.token }, { 'proxy-url': `socks5://me:secret@${await listen(proxy)}` }))).toBe(
    alice.username,
  )
  expect(asked).toEqual(['\x05\x02\x00\x02', '\x01\x02me\x06secret', expect.stringContaining('\x09127.0.0.1')])
})
