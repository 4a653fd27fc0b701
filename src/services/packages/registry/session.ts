import { BlockList, isIPv4 } from 'node:net'
import { z } from 'zod'
import { PackageError } from '../errors.js'
import { LIMITS } from '../limits.js'
import { parseJson } from '../render/yaml.js'
import type { StepContext } from '../settings.js'
import { type DownloadOptions, HttpStatusError, parseUrl, type Reply, send, urlText } from '../source/download.js'
import { allowsPlain, assertMayGetLogin, mayGetLogin } from '../source/network.js'
import { helperLogin } from './credential-helper.js'
import { DOCKER_HUB, referenceText, type RepositoryName } from './reference.js'

/** Sends a request to a path below the repository, or to a URL of the same registry, and logs in when asked to. */
export type Session = (path: string, options: Omit<DownloadOptions, 'authorization' | 'isAnonymous'>) => Promise<Reply>

const tokenReply = z.object({ token: z.string().nullish(), access_token: z.string().nullish() })

export function parseReply<T>(schema: z.ZodType<T>, body: Buffer, what: string): T {
  try {
    return schema.parse(parseJson(body.toString(), LIMITS.replyValues))
  } catch (error) {
    const why = error instanceof PackageError ? `: ${error.message}` : ''
    throw new PackageError(`the registry did not answer with ${what}${why}`)
  }
}

const LOCAL_NETWORKS = new BlockList()
LOCAL_NETWORKS.addSubnet('127.0.0.0', 8)
LOCAL_NETWORKS.addSubnet('10.0.0.0', 8)
LOCAL_NETWORKS.addSubnet('172.16.0.0', 12)
LOCAL_NETWORKS.addSubnet('192.168.0.0', 16)

/** The hosts that Carvel's tools reach without TLS too, such as a registry within the cluster. */
function isLocal({ hostname }: URL): boolean {
  return isIPv4(hostname) ? LOCAL_NETWORKS.check(hostname) : /(^|\.)localhost$|\.local$|^\[::1\]$/.test(hostname)
}

/** Never true of a bad certificate: a server that offers TLS is held to it. */
function offersNoTls(error: unknown, url: URL): boolean {
  if (!(error instanceof Error)) return false
  const { code = '' } = error as NodeJS.ErrnoException
  if (/^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/.test(code)) return true
  return (code === 'ECONNREFUSED' && url.port === '') || offersNoTls(error.cause, url)
}

/** The parameters of the Bearer challenge, wherever it stands among those of a `WWW-Authenticate` header. */
function bearerChallenge(header: string): Map<string, string> | undefined {
  let found: Map<string, string> | undefined
  for (const [, word = '', quoted, plain] of header.matchAll(
    /([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^",\s]*)))?/g,
  )) {
    const value = quoted ?? plain
    if (value !== undefined) found?.set(word.toLowerCase(), value)
    else if (found) break
    else if (word.toLowerCase() === 'bearer') found = new Map()
  }
  return found
}

export function openSession(repository: RepositoryName, given: string | undefined, context: StepContext): Session {
  let login = given
  const host = repository.host === DOCKER_HUB ? 'registry-1.docker.io' : repository.host
  let base = parseUrl(`https://${host}/v2/${repository.path}/`)
  let mayStepDown = isLocal(base) || allowsPlain(base, context) || allowsPlain(parseUrl(`http://${host}`), context)
  // A password is kept back until the registry says where it wants it.
  let authorization = login?.startsWith('Bearer ') ? login : undefined

  async function answer(challenge: string): Promise<string | undefined> {
    // A tenant's own login comes first.
    login ??= await helperLogin(repository, context)
    // Whoever can alter a challenge chooses the token service, and can read the token on its way back.
    if (login) assertMayGetLogin(base, context)
    const bearer = bearerChallenge(challenge)
    if (!bearer || login?.startsWith('Bearer ')) return login
    const realm = parseUrl(bearer.get('realm') ?? '')
    const isAsPlain = base.protocol === 'http:' && (isLocal(realm) || realm.host === base.host)
    if (!mayGetLogin(realm, context) && !isAsPlain) {
      throw new PackageError(`the registry asks for a login at ${urlText(realm)}, which is not encrypted`)
    }
    const service = bearer.get('service')
    if (service) realm.searchParams.set('service', service)
    realm.searchParams.set('scope', bearer.get('scope') ?? `repository:${repository.path}:pull`)
    const { body } = await send(realm, context, { authorization: login, maxBytes: LIMITS.registryReplyBytes })
    const reply = parseReply(tokenReply, body, 'a token')
    const token = reply.token || reply.access_token
    if (!token) throw new PackageError('the registry did not answer with a token')
    return `Bearer ${token}`
  }

  const attempt: Session = async (path, options) => {
    const url = parseUrl(path, base)
    if (url.origin !== base.origin) throw new PackageError(`the registry refers to ${urlText(url)}, another origin`)
    try {
      return await send(url, context, { ...options, authorization, isAnonymous: !login })
    } catch (error) {
      if (!mayStepDown || !offersNoTls(error, base)) throw error
      base = parseUrl(`http://${host}${base.pathname}`)
      mayStepDown = false
      // What is public can still be pulled.
      if (!mayGetLogin(base, context)) authorization = undefined
      return await attempt(path, options)
    } finally {
      mayStepDown = false
    }
  }

  const withLogin: Session = async (path, options) => {
    try {
      return await attempt(path, options)
    } catch (error) {
      // A store that the registry redirects to has no say in where the login goes.
      if (!(error instanceof HttpStatusError) || error.status !== 401 || error.origin !== base.origin) throw error
      const answered = await answer(error.headers['www-authenticate'] ?? '')
      if (answered === authorization) throw error
      authorization = answered
      return attempt(path, options)
    }
  }

  return (path, options) =>
    withLogin(path, options).catch((error: unknown) => {
      if (!(error instanceof HttpStatusError) || (error.status !== 401 && error.status !== 403)) throw error
      const name = referenceText(repository)
      const problem = login
        ? `the login ${given ? 'in secretRef' : 'from the credential helper'} was refused for ${name}`
        : `${name} does not exist, or needs a login that no secretRef holds for ${repository.host}`
      throw new PackageError(`${problem}: ${error.message}`, { cause: error })
    })
}
