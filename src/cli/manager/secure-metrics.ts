import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { createServer, type Server } from 'node:https'
import { join } from 'node:path'
import { createSecureContext, type SecureContextOptions } from 'node:tls'
import type { Client } from '../../client/index.js'
import type { Manager, Runnable } from '../../controller/index.js'
import { ConfigError, toError } from '../../core/errors.js'
import { SubjectAccessReview, TokenReview } from '../../kinds/index.js'
import { selfSignedPair } from '../../webhook/index.js'
import type { Address } from '../flags/flags.js'
import type { TlsSettings } from './tls-profile.js'

export interface SecureMetricsOptions {
  readonly address: Address
  /** Holds `tls.crt` and `tls.key`, which are read again as they are renewed. */
  readonly certDir: string
  readonly tls: () => Promise<TlsSettings>
}

const RELOAD_MS = 10_000
/** How long a caller stays admitted without asking the API server again. */
const ADMITTED_MS = 60_000

async function statusFor(client: Client, token: string): Promise<200 | 401 | 403> {
  const { status } = await client.create(TokenReview, { spec: { token } })
  if (!status?.authenticated) return 401
  const { username: user, uid, groups, extra } = status.user ?? {}
  const access = await client.create(SubjectAccessReview, {
    spec: { user, uid, groups, extra, nonResourceAttributes: { verb: 'get', path: '/metrics' } },
  })
  return access.status?.allowed ? 200 : 403
}

/** Serves `/metrics` over TLS to bearers of a token that may `get` that non-resource URL. */
export function secureMetricsServer({ client, registry, log }: Manager, options: SecureMetricsOptions): Runnable {
  const admitted = new Map<string, number>()
  let server: Server | undefined
  let reloading: NodeJS.Timeout | undefined

  async function check(authorization = ''): Promise<number> {
    const token = /^Bearer +(\S+)$/i.exec(authorization)?.[1]
    if (!token) return 401
    for (const [key, until] of admitted) if (until < performance.now()) admitted.delete(key)
    const digest = createHash('sha256').update(token).digest('base64')
    if (admitted.has(digest)) return 200
    const status = await statusFor(client, token)
    if (status === 200) admitted.set(digest, performance.now() + ADMITTED_MS)
    return status
  }

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      const status = request.url?.split('?')[0] === '/metrics' ? await check(request.headers.authorization) : 404
      const body = status === 200 ? await registry.metrics() : ''
      response.writeHead(status, { 'content-type': registry.contentType }).end(body)
    } catch (err) {
      log.error({ err }, 'cannot serve metrics')
      response.writeHead(500).end()
    }
  }

  const isMounted = (): boolean => existsSync(join(options.certDir, 'tls.crt'))

  async function loadFirst(): Promise<SecureContextOptions> {
    if (isMounted()) return load()
    log.warn({ directory: options.certDir }, 'no metrics certificate; serving a self-signed one until there is')
    // As controller-runtime does.
    return { ...(await options.tls()), ...(await selfSignedPair(Date.now())) }
  }

  async function load(): Promise<SecureContextOptions> {
    const tls = await options.tls()
    try {
      const [cert, key] = await Promise.all(['tls.crt', 'tls.key'].map((name) => readFile(join(options.certDir, name))))
      createSecureContext({ cert, key })
      return { ...tls, cert, key }
    } catch (cause) {
      const reason = toError(cause).message
      throw new ConfigError(`--secure-metrics needs tls.crt and tls.key in ${options.certDir}: ${reason}`, { cause })
    }
  }

  return {
    async start() {
      const started = createServer(await loadFirst(), (request, response) => void answer(request, response))
      server = started
      await once(started.listen(options.address), 'listening').catch((cause: unknown) => {
        throw new ConfigError(`cannot serve metrics: ${toError(cause).message}`, { cause })
      })
      reloading = setInterval(() => {
        if (!isMounted()) return
        load().then(
          (context) => started.setSecureContext(context),
          (err: unknown) => log.warn({ err }, 'keeping the previous metrics certificate'),
        )
      }, RELOAD_MS)
    },
    stop() {
      clearInterval(reloading)
      server?.close()
      server?.closeAllConnections()
    },
  }
}
