import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { createSecureContext, type SecureContextOptions } from 'node:tls'
import type { Client } from '../../client/index.js'
import type { ListenOptions, Manager, Runnable } from '../../controller/index.js'
import { ConfigError, toError } from '../../core/errors.js'
import { SubjectAccessReview, TokenReview } from '../../kinds/index.js'
import { type HttpServer, metricsReply, type Route, serveHttp, textReply } from '../../support/http-server.js'
import type { TlsSettings } from '../../support/tls-settings.js'
import { selfSignedPair } from '../../webhook/index.js'

export interface SecureMetricsOptions {
  readonly address: ListenOptions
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
  let server: HttpServer | undefined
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

  const metrics: Route = async ({ headers }) => {
    const status = await check(headers.authorization)
    return status === 200 ? metricsReply(registry) : textReply(status, '')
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
      const routes = { '/metrics': metrics }
      server = await serveHttp({ ...options.address, purpose: 'metrics', routes, tls: await loadFirst(), log })
      reloading = setInterval(() => {
        if (!isMounted()) return
        load().then(
          (context) => server?.setTls(context),
          (err: unknown) => log.warn({ err }, 'keeping the previous metrics certificate'),
        )
      }, RELOAD_MS)
    },
    async stop() {
      clearInterval(reloading)
      await server?.close()
    },
  }
}
