import { join } from 'node:path'
import { rootCertificates } from 'node:tls'
import { outbound } from '../../../index.js'
import { PackageError, unsupported } from '../errors.js'
import { LIMITS } from '../limits.js'
import { basicAuthorization, type Data, loginIn } from '../references.js'
import type { RunOptions, Sandbox } from '../sandbox.js'
import type { GitSource } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { withEgressProxy } from './egress-proxy.js'
import { isUnverified } from './network.js'

/** Runs git in a bare repository whose `origin` is the source, and resolves to its output. */
export type Git = (args: readonly string[], options?: RunOptions) => Promise<Buffer>

export interface GitAddress {
  readonly url: URL
  /** Set for the form `user@host:path`, whose path is relative to the user's home. */
  readonly shortPath?: string | undefined
}

const PROTOCOLS = ['https:', 'http:', 'ssh:', 'git:']

export function parseGitAddress(text: string): GitAddress {
  const [, authority, shortPath] = /^((?:[^@/:]+@)?(?:[^@/:[\]]+|\[[^\]]+\])):(?!\/\/|:)(.+)$/.exec(text) ?? []
  const full = shortPath === undefined ? text : `ssh://${authority}/${shortPath}`
  const url = URL.canParse(full) ? new URL(full) : undefined
  if (!url || !PROTOCOLS.includes(url.protocol)) {
    throw unsupported('a git url that is not on the network', 'use https://, http://, ssh://, git:// or user@host:path')
  }
  // These end up as arguments of ssh.
  const isPlain = (part: string): boolean => /^(\w[\w.+-]*|\[[\da-f:.]+\])$/i.test(part)
  if (!isPlain(url.hostname) || (url.protocol === 'ssh:' && url.username && !isPlain(url.username))) {
    throw new PackageError('the git url has an invalid host or user name')
  }
  // Git looks for a bracketed host anywhere in these urls, and would dial that one instead.
  if (!url.protocol.startsWith('http') && !/^([\w.~/+-]|%20)+$/.test(shortPath ?? url.pathname)) {
    throw new PackageError('the path of a git or ssh url may hold only letters, digits, %20 and . _ ~ / + -')
  }
  return { url, shortPath }
}

/** Sets git up so that it reaches only checked addresses, with only the tenant's credentials. */
export async function withGitRemote<T>(
  source: GitSource,
  secret: Data | undefined,
  sandbox: Sandbox,
  context: StepContext,
  work: (git: Git) => Promise<T>,
): Promise<T> {
  const { url, shortPath } = parseGitAddress(source.url)
  const start = async (config: Record<string, string>, protocols: string): Promise<T> => {
    const settings = Object.entries({ ...config, 'gc.auto': '0', 'maintenance.auto': 'false' })
    const env = {
      GIT_DIR: join(sandbox.root, 'repository'),
      GIT_ALLOW_PROTOCOL: protocols,
      GIT_CONFIG_NOSYSTEM: '1',
      GIT_TERMINAL_PROMPT: '0',
      GIT_LITERAL_PATHSPECS: '1',
      // Unlike arguments, the environment is hidden from other users.
      GIT_CONFIG_COUNT: String(settings.length),
      ...Object.fromEntries(
        settings.flatMap(([key, value], index) => [
          [`GIT_CONFIG_KEY_${index}`, key],
          [`GIT_CONFIG_VALUE_${index}`, value],
        ]),
      ),
    }
    const git: Git = async (args, options) =>
      (await sandbox.run('git', args, { env, diskBytes: LIMITS.unpackedBytes, ...options })).stdout
    await git(['init', '--quiet', '--bare', '--template='])
    return work(git)
  }

  if (url.protocol === 'http:' || url.protocol === 'https:') {
    const config = await httpConfig(url, source, secret, sandbox, context)
    const protocols = url.protocol === 'http:' ? 'http:https' : 'https'
    return withEgressProxy(context, (proxy) => start({ ...config, 'http.proxy': proxy }, protocols))
  }

  // Neither protocol redirects, so handing git the checked address is enough.
  const addresses = await outbound.resolveAllowed(url.hostname, context.checkAddress)
  const { address, family } = addresses.find((candidate) => candidate.family === 4) ?? addresses[0]
  const host = family === 6 ? `[${address}]` : address
  const port = url.port && `:${url.port}`
  if (url.protocol === 'git:') {
    if (secret) throw new PackageError('git:// takes no credentials; remove secretRef or use https')
    return start({ 'remote.origin.url': `git://${host}${port}${url.pathname}` }, 'git')
  }
  await writeSshFiles(url, secret, sandbox)
  const login = `${url.username || 'git'}@${host}`
  const remote = shortPath === undefined ? `ssh://${login}${port}${url.pathname}` : `${login}:${shortPath}`
  // Git gives this command to a shell, so nothing of the tenant's is in it.
  return start({ 'remote.origin.url': remote, 'core.sshCommand': 'ssh -F "$HOME/ssh/config"' }, 'ssh')
}

async function httpConfig(
  url: URL,
  { forceHTTPBasicAuth }: GitSource,
  secret: Data | undefined,
  sandbox: Sandbox,
  context: StepContext,
): Promise<Record<string, string>> {
  const { extraCa } = context
  const config: Record<string, string> = { 'remote.origin.url': `${url.origin}${url.pathname}${url.search}` }
  if (extraCa !== undefined) {
    await sandbox.write('', [['ca.pem', [...rootCertificates, extraCa].join('\n')]])
    config['http.sslCAInfo'] = join(sandbox.root, 'ca.pem')
  }
  // The waiver is for this host, and git would carry it over to wherever it is redirected.
  if (isUnverified(url, context)) Object.assign(config, { 'http.sslVerify': 'false', 'http.followRedirects': 'false' })
  if (secret && forceHTTPBasicAuth) {
    // Git would send this header to wherever it is redirected.
    const header = `Authorization: ${basicAuthorization(secret)}`
    return { ...config, 'http.extraHeader': header, 'http.followRedirects': 'false' }
  }
  if (!secret && !url.username) return config
  const { username, password } = secret ? encodedLogin(secret) : url
  await sandbox.write('', [['.git-credentials', `${url.protocol}//${username}:${password}@${url.host}\n`]])
  return { ...config, 'credential.helper': 'store' }
}

function encodedLogin(secret: Data): { username: string; password: string } {
  const { username, password } = loginIn(secret)
  return { username: encodeURIComponent(username), password: encodeURIComponent(password) }
}

async function writeSshFiles({ hostname, port }: URL, secret: Data | undefined, sandbox: Sandbox): Promise<void> {
  const [key, knownHosts] = [secret?.get('ssh-privatekey'), secret?.get('ssh-knownhosts')]
  if (!key || !knownHosts) {
    throw new PackageError('git over ssh needs a secretRef with the keys "ssh-privatekey" and "ssh-knownhosts"')
  }
  const name = hostname.replace(/^\[(.*)\]$/, '$1')
  // ssh rejects a key that has CRLF or lacks its last line break.
  const asLines = (text: Buffer): string => `${text.toString().trim().replaceAll('\r\n', '\n')}\n`
  const config = [
    `HostKeyAlias ${port && port !== '22' ? `[${name}]:${port}` : name}`,
    `IdentityFile "${join(sandbox.root, 'ssh/key')}"`,
    `UserKnownHostsFile "${join(sandbox.root, 'ssh/known_hosts')}"`,
    'GlobalKnownHostsFile /dev/null',
    'StrictHostKeyChecking yes',
    'CheckHostIP no',
    'IdentitiesOnly yes',
    'IdentityAgent none',
    'BatchMode yes',
  ]
  await sandbox.write('ssh', [
    ['key', asLines(key)],
    ['known_hosts', asLines(knownHosts)],
    ['config', `${config.join('\n')}\n`],
  ])
}
