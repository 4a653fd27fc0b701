import { createSecureContext } from 'node:tls'
import type { Clock } from '../../core/clock.js'
import { ConfigError, toError } from '../../core/errors.js'
import {
  type ClientCertificate,
  type Credential,
  type Credentials,
  bearer,
  readBearer,
  rereadCredentials,
} from './credentials.js'
import type { Endpoint } from '../../support/dial.js'
import { type ExecPlugin, execCredentials } from './exec-plugin.js'
import { type Section, findEntry } from './kubeconfig-file.js'
import { parseProxyUrl } from '../../support/proxy.js'
import { rereadAuthorities } from '../../support/authorities.js'

/** Where to connect, and as whom. */
export interface Connection {
  readonly endpoint: Endpoint
  readonly credentials: Credentials
  /** Impersonation headers. */
  readonly headers: Readonly<Record<string, string | string[]>>
  readonly namespace: string
}

export function parseServer(text: string, where: string): URL {
  const address = text.includes('://') ? text : `https://${text}`
  const url = URL.canParse(address) ? new URL(address) : undefined
  if (url?.protocol === 'https:' || url?.protocol === 'http:') return url
  throw new ConfigError(`${where}: the server must be an address like https://host:6443`)
}

function endpointOf(cluster: Section): Endpoint {
  const server = cluster.text('server')
  if (!server) throw cluster.error('add a "server" address')
  const proxy = cluster.text('proxy-url')
  if (proxy && cluster.directory === undefined) throw cluster.error('"proxy-url" is not allowed here')
  const authorities = rereadAuthorities(() => cluster.pem('certificate-authority'))
  const insecure = cluster.flag('insecure-skip-tls-verify')
  if (authorities && insecure)
    throw cluster.error('remove either the certificate authority or "insecure-skip-tls-verify"')
  return {
    url: parseServer(server, cluster.where),
    authorities,
    insecure,
    serverName: cluster.text('tls-server-name'),
    proxy: proxy ? parseProxyUrl(proxy, `${cluster.where}: "proxy-url"`) : undefined,
  }
}

function execPluginOf(user: Section, cluster: Section, { authorities, insecure, serverName }: Endpoint): ExecPlugin {
  if (user.directory === undefined) throw user.error('exec plugins are not allowed here; use a token or a certificate')
  const exec = user.child('exec')
  const command = exec.text('command')
  const apiVersion = exec.text('apiVersion')
  if (!command || !apiVersion) throw exec.error('add both "command" and "apiVersion"')
  const variables = exec.list('env').map((item) => exec.child('env', item))
  const extensions = cluster.list('extensions').map((item) => cluster.child('extensions', item))
  const ca = authorities?.()
  const info = {
    server: cluster.text('server'),
    'tls-server-name': serverName,
    'insecure-skip-tls-verify': insecure,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster.text('proxy-url'),
    config: extensions.find((item) => item.text('name') === 'client.authentication.k8s.io/exec')?.fields.extension,
  }
  return {
    apiVersion,
    // A bare name is looked up on PATH.
    command: /[\\/]/.test(command) ? (exec.path('command') ?? command) : command,
    args: exec.list('args').map(String),
    env: Object.fromEntries(variables.map((item) => [item.text('name') ?? '', item.text('value') ?? ''])),
    installHint: exec.text('installHint'),
    interactiveMode: exec.text('interactiveMode'),
    cluster: exec.flag('provideClusterInfo') ? info : undefined,
  }
}

function certificateOf(user: Section): ClientCertificate | undefined {
  const cert = user.pem('client-certificate')
  const key = user.pem('client-key')
  if (!cert && !key) return undefined
  if (!cert || !key) throw user.error('give both the client certificate and its key')
  try {
    createSecureContext({ cert, key })
  } catch (error) {
    throw user.error(`the client certificate and key are not a usable pair (${toError(error).message})`)
  }
  return { cert, key }
}

function authorizationOf(user: Section): string | undefined {
  const token = user.text('token')?.trim()
  if (token) return bearer(token)
  const username = user.text('username')
  return username && `Basic ${Buffer.from(`${username}:${user.text('password') ?? ''}`).toString('base64')}`
}

function credentialsOf(user: Section, cluster: Section, endpoint: Endpoint, clock: Clock): Credentials {
  if (user.fields['auth-provider']) throw user.error('"auth-provider" is not supported: switch to an exec plugin')
  const plugin = user.fields.exec ? execPluginOf(user, cluster, endpoint) : undefined
  const tokenFile = user.path('tokenFile')
  const fixed: Credential = { authorization: authorizationOf(user), certificate: certificateOf(user) }
  if (tokenFile || user.path('client-certificate')) {
    return rereadCredentials(
      async () => ({
        authorization: tokenFile ? await readBearer(tokenFile) : fixed.authorization,
        certificate: certificateOf(user),
      }),
      clock,
    )
  }
  if (plugin && !fixed.authorization && !fixed.certificate) return execCredentials(plugin, clock)
  return { current: () => fixed }
}

function impersonationOf(user: Section): Connection['headers'] {
  const headers: Record<string, string | string[]> = {}
  const [name, uid, groups, extra] = [
    user.text('as'),
    user.text('as-uid'),
    user.list('as-groups'),
    user.child('as-user-extra'),
  ]
  if (uid) headers['impersonate-uid'] = uid
  if (groups.length) headers['impersonate-group'] = groups.map(String)
  for (const key of Object.keys(extra.fields)) {
    headers[`impersonate-extra-${encodeURIComponent(key).toLowerCase()}`] = extra.list(key).map(String)
  }
  if (name) headers['impersonate-user'] = name
  else if (Object.keys(headers).length) throw user.error('add "as" to name the user to impersonate')
  return headers
}

/** Resolves one context of the merged kubeconfig files. */
export function connectionOf(files: readonly Section[], contextName: string | undefined, clock: Clock): Connection {
  const name = contextName ?? files.map((file) => file.text('current-context')).find(Boolean)
  if (!name) {
    throw new ConfigError(`${files[0]?.where ?? 'the kubeconfig'} has no current-context: set one, or name a context`)
  }
  const context = findEntry(files, 'context', name)
  const cluster = findEntry(files, 'cluster', context.text('cluster') ?? '')
  const userName = context.text('user')
  const user = userName ? findEntry(files, 'user', userName) : context.child('user', {})
  const endpoint = endpointOf(cluster)
  return {
    endpoint,
    credentials: credentialsOf(user, cluster, endpoint, clock),
    headers: impersonationOf(user),
    namespace: context.text('namespace') ?? 'default',
  }
}
