import type { Client } from '../../client/index.js'
import type { Clock } from '../../core/clock.js'
import { AccountNotFoundError, ConfigError, CredentialsError, hasCode, toError } from '../../core/errors.js'
import { type AccountKey, keyText } from '../../core/object.js'
import { SERVICE_ACCOUNT } from '../accounts/account-watch.js'

export interface TokenOptions {
  /** Who the token is for. Default: the API server, which refuses tokens meant for others. */
  readonly audiences?: readonly string[] | undefined
  /** The lifetime to ask for; the server may grant less. Default 3,600,000; at least 600,000. */
  readonly lifetimeMs?: number | undefined
}

export interface AccountToken {
  /** Not enumerable, so that logging or serialising this object does not reveal it. */
  readonly token: string
  /** The account that the token stands for. */
  readonly uid: string
  /** Milliseconds since the epoch, by the local clock. */
  readonly expiresAt: number
}

interface Claims {
  readonly iat?: number
  readonly 'kubernetes.io'?: { readonly serviceaccount?: { readonly uid?: string } }
}

export interface TokenReply {
  readonly spec: { readonly expirationSeconds?: number }
  readonly status: { readonly token: string; readonly expirationTimestamp: string }
}

export function checkLifetime(lifetimeMs: number | undefined): void {
  if (lifetimeMs === undefined || lifetimeMs >= 600_000) return
  throw new ConfigError(`a token's lifetime must be at least 600,000 ms, not ${lifetimeMs}`)
}

function claimsOf(token: string): Claims {
  try {
    return JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()) as Claims
  } catch {
    return {}
  }
}

export function readTokenReply({ spec, status }: TokenReply, askedAt: number): AccountToken {
  const claims = claimsOf(status.token)
  // The reply's own `metadata.uid` is not used: servers before 1.34 echo whatever was sent.
  const uid = claims['kubernetes.io']?.serviceaccount?.uid
  if (!uid) throw new Error('the token names no account UID')
  // A span, rather than the server's date, so that a skewed clock does not matter.
  const grantedMs = Date.parse(status.expirationTimestamp) - (claims.iat === undefined ? askedAt : claims.iat * 1000)
  const expiresAt = askedAt + Math.min(grantedMs || Infinity, (spec.expirationSeconds ?? Infinity) * 1000)
  return Object.freeze(Object.defineProperty({ token: status.token, uid, expiresAt }, 'token', { enumerable: false }))
}

export async function requestToken(
  { client, clock, signal }: { readonly client: Client; readonly clock: Clock; readonly signal: AbortSignal },
  account: AccountKey,
  { audiences, lifetimeMs = 3_600_000 }: TokenOptions,
): Promise<AccountToken> {
  const askedAt = clock.now()
  const spec = { audiences, expirationSeconds: Math.ceil(lifetimeMs / 1000) }
  try {
    const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec }
    const reply: unknown = await client.createSubresource(SERVICE_ACCOUNT, account, 'token', body, { signal })
    return readTokenReply(reply as TokenReply, askedAt)
  } catch (cause) {
    if (hasCode(cause, 404)) throw new AccountNotFoundError(account)
    throw new CredentialsError(`cannot get a token for ${keyText(account)}: ${toError(cause).message}`, { cause })
  }
}
