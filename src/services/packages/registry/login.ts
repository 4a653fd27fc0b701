import { z } from 'zod'
import { PackageError } from '../errors.js'
import { basicAuthorization, type Data } from '../references.js'
import { decodeText } from '../render/yaml.js'
import { canonicalHost, type RepositoryName } from './reference.js'

export const DOCKER_CONFIG_KEY = '.dockerconfigjson'

const text = z.string().nullish()
const dockerConfig = z.object({
  auths: z.record(z.string(), z.object({ username: text, password: text, auth: text })).nullish(),
})

/** `*` stands for any characters of one label, but never for its port. */
function matchesGlob(pattern: string, label: string): boolean {
  const [first = '', ...rest] = pattern.split('*')
  const last = rest.pop()
  if (last === undefined) return pattern === label
  if (label.includes(':') !== pattern.includes(':') || !label.startsWith(first)) return false
  let from = first.length
  for (const part of rest) {
    const at = label.indexOf(part, from)
    if (at < 0) return false
    from = at + part.length
  }
  return label.length - last.length >= from && label.endsWith(last)
}

/** The most specific of some names that covers a repository. */
export function bestName(names: readonly string[], repository: RepositoryName): string | undefined {
  const specificity = (name: string): number =>
    name.replace(/^https?:\/\//, '').replaceAll('*', '').length - Number(name.includes('*')) / 2
  return names.filter((name) => covers(name, repository)).sort((a, b) => specificity(b) - specificity(a))[0]
}

/** Whether a name such as `https://index.docker.io/v1/`, `*.dkr.ecr.*.amazonaws.com` or `example.com/team` covers a repository. */
function covers(name: string, { host, path }: RepositoryName): boolean {
  const [given = '', ...segments] = name
    .replace(/^https?:\/\//, '')
    .split('/')
    .filter(Boolean)
  const wanted = canonicalHost(given)
  const [patterns, labels] = [wanted.split('.'), host.split('.')]
  const isHost = patterns.length === labels.length && patterns.every((each, at) => matchesGlob(each, labels[at] ?? ''))
  const prefix = segments.join('/').replace(/^v[12]($|\/)/, '')
  return isHost && (prefix === '' || `${path}/`.startsWith(`${prefix}/`))
}

function fromDockerConfig(content: Buffer, repository: RepositoryName): string | undefined {
  let auths
  try {
    auths = dockerConfig.parse(JSON.parse(decodeText(content))).auths ?? {}
  } catch {
    // The parser's own message would quote the Secret.
    throw new PackageError(`the key "${DOCKER_CONFIG_KEY}" of the Secret in secretRef is not JSON with a map "auths"`)
  }
  const name = bestName(Object.keys(auths), repository)
  const { username, password, auth } = (name !== undefined && auths[name]) || {}
  const login = username && password ? Buffer.from(`${username}:${password}`) : Buffer.from(auth ?? '', 'base64')
  return login.length > 0 ? `Basic ${login.toString('base64')}` : undefined
}

/** Whether a Secret says itself which registries it is for. One that does not is for its own source alone. */
export function namesItsHosts(secret: Data): boolean {
  return secret.has(DOCKER_CONFIG_KEY) || secret.has('hostname')
}

/** The `Authorization` header that a Secret holds for a repository, or `undefined` to go anonymously. */
export function loginFor(secret: Data | undefined, repository: RepositoryName): string | undefined {
  if (!secret) return undefined
  const config = secret.get(DOCKER_CONFIG_KEY)
  if (config) return fromDockerConfig(config, repository)
  const [hostname, token] = ['hostname', 'token'].map((key) => secret.get(key)?.toString().trim())
  if (hostname && !covers(hostname, repository)) return undefined
  if (token) return `Bearer ${token}`
  if (secret.has('username')) return basicAuthorization(secret)
  throw new PackageError(
    `the Secret in secretRef needs the keys "username" and "password", or "token", or "${DOCKER_CONFIG_KEY}"`,
  )
}
