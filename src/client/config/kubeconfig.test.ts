import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { systemClock } from '../../core/clock.js'
import { ConfigError } from '../../core/errors.js'
import { findConnection } from './find-connection.js'

const home = mkdtempSync(join(tmpdir(), 'kubeconfig-'))
afterAll(() => rmSync(home, { recursive: true }))

const config = (user = 'token: s3cret', cluster = 'server: https://cluster.invalid/prefix') => `current-context: 007
contexts:
- {name: 007, context: {cluster: c, user: u, namespace: team}}
clusters:
- name: c
  cluster:
    ${cluster}
users:
- name: u
  user:
    ${user}
`
const find = (options: object, env = {}) => findConnection(options, { env, home, accountDirectory: home }, systemClock)

function load(content: string | Buffer) {
  writeFileSync(join(home, 'config'), content)
  return find({ kubeconfig: join(home, 'config') })
}

test.each<[string, string | Buffer]>([
  ['plain', config()],
  ['CRLF and a BOM', `\uFEFF${config().replaceAll('\n', '\r\n')}`],
  ['bare CR', config().replaceAll('\n', '\r')],
  ['UTF-16', Buffer.from(`\uFEFF${config()}`, 'utf16le')],
  ['a Latin-1 comment', Buffer.from(`# é\n${config()}`, 'latin1')],
  ['several documents', `---\n${config().replace('users:', '---\nusers:')}---\n`],
  ['nulls', `${config('{token: s3cret, exec: null}')}preferences: ~\n`],
])('a kubeconfig with %s opens', async (_, content) => {
  const { endpoint, credentials, namespace } = load(content)
  expect([endpoint.url.href, namespace]).toEqual(['https://cluster.invalid/prefix', 'team'])
  expect(await credentials.current()).toEqual({ authorization: 'Bearer s3cret' })
})

test.each([
  [config('token: "s3cret\n'), /not valid YAML or JSON.*fix line \d+/],
  ['s3cret', 'must be a mapping'],
  ['', 'has no current-context'],
  [config().replace('current-context: 007', 'current-context: prod'), 'has no context "prod": choose one of: 007'],
  [config('token: [s3cret]'), 'user "u": "token" must be text'],
  [config('client-key-data: s3cret'), 'must be PEM text in base64'],
  [config('client-key: absent.key'), 'cannot read "client-key"'],
  [config('auth-provider: {name: gcp}'), 'switch to an exec plugin'],
  [config('as-groups: [a]'), 'add "as"'],
  [config(undefined, 'insecure-skip-tls-verify: true'), 'add a "server"'],
  [config(undefined, 'server: ftp://x'), 'an address like https://host:6443'],
])('a broken kubeconfig gets one line that quotes no secret: %#', (content, message) => {
  expect(() => load(content)).toThrow(ConfigError)
  expect(() => load(content)).toThrow(message)
  expect(() => load(content)).not.toThrow(/s3cret|\n/)
})

test.each([
  config('tokenFile: /etc/hostname'),
  config('client-key: key'),
  config('exec: {apiVersion: v1, command: id}'),
  config(undefined, '{server: x, certificate-authority: ca}'),
  config(undefined, '{server: x, proxy-url: y}'),
])('an untrusted kubeconfig may not run programs, read files or name a proxy: %#', (untrustedKubeconfig) => {
  expect(() => find({ untrustedKubeconfig })).toThrow('not allowed here')
})

test('nothing falls back on another identity', () => {
  const env = { KUBERNETES_SERVICE_HOST: 'cluster.invalid' }
  expect(() => find({}, { ...env, KUBECONFIG: join(home, 'typo') })).toThrow('KUBECONFIG names no file that exists')
  expect(() => find({ kubeconfig: join(home, 'typo') }, env)).toThrow('cannot read the kubeconfig')
  expect(() => find({ untrustedKubeconfig: '' }, env)).toThrow('has no current-context')
  expect(() => find({})).toThrow('no cluster is configured')
})
