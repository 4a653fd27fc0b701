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

/** Whether a name such as `https://index.docker.io/v1/`, `*.example.com` or `example.com/team` covers a repository. */
function covers(name: string, { host, path }: RepositoryName): boolean {
  const [given = '', ...segments] = name
    .replace(/^https?:\/\//, '')
    .split('/')
    .filter(Boolean)
  const wanted = canonicalHost(given)
  const isHost = wanted === host || wanted === host.replace(/^[^.]+/, '*')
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
  const specificity = (name: string): number => name.replace(/^https?:\/\//, '').length - Number(name.includes('*'))
  const [name] = Object.keys(auths)
    .filter((candidate) => covers(candidate, repository))
    .sort((a, b) => specificity(b) - specificity(a))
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
