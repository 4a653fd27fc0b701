import { environmentOf } from '../../cache/index.js'
import { Dependency } from '../../tracking/dependencies.js'
import { IdleHolds } from '../../tracking/idle-holds.js'
import { type Abortable, type Client, segment } from '../../client/index.js'
import type { Clock } from '../../core/clock.js'
import { DeputyError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import { ensure } from '../../core/maps.js'
import type { AccountKey } from '../../core/object.js'
import { abortable } from '../../core/signals.js'
import { AccountWatch, createAccountCache } from '../accounts/account-watch.js'
import { type AccountToken, type TokenOptions, checkLifetime } from './token-request.js'
import { TokenSource } from './token-source.js'

export interface TokenManagerOptions extends TokenOptions {
  /** Needs `create` on `serviceaccounts/token`. With list and watch on accounts, a recreation is noticed at once. */
  readonly client: Client
  /** How long an unused token goes on being renewed. Default 3,600,000. */
  readonly idleMs?: number | undefined
  /** Default: warnings and errors as JSON lines on standard error. */
  readonly logger?: Logger | undefined
  readonly clock?: Clock | undefined
}

export interface TokenManager {
  /**
   * A valid token for the account that has this name now. Throws `AccountNotFoundError` or `CredentialsError`.
   *
   * @example
   * const granted = await tokens.get({ namespace: 'team-a', name: 'deployer' }, { audiences: ['vault'] })
   */
  get(account: AccountKey, options?: TokenOptions & Abortable): Promise<AccountToken>
  /**
   * Reports that a token was refused, so that the next `get` mints afresh.
   *
   * @example
   * if (reply.status === 401) tokens.invalidate(granted)
   */
  invalidate(token: AccountToken): void
  /** Forgets every token, and closes every watch and timer. */
  stop(): void
}

export function checkAccountKey({ namespace, name }: Partial<AccountKey>): AccountKey {
  segment(namespace, 'namespace of the service account')
  segment(name, 'name of the service account')
  return { namespace, name } as AccountKey
}

/**
 * Mints, caches and renews service-account tokens, in memory only. A token is tied to the account's UID, so a
 * recreated account never gets its predecessor's.
 *
 * @example
 * const tokens = createTokenManager({ client: connect() })
 * const { token } = await tokens.get({ namespace: 'team-a', name: 'deployer' }, { audiences: ['vault'] })
 */
export function createTokenManager(options: TokenManagerOptions): TokenManager {
  checkLifetime(options.lifetimeMs)
  const environment = environmentOf(options)
  const cache = createAccountCache(environment)
  const idle = new IdleHolds(environment.clock, options.idleMs ?? 3_600_000)
  const entries = new Map<string, { readonly source: TokenSource; readonly dependency: Dependency }>()
  const issuers = new WeakMap<AccountToken, TokenSource>()
  let stopped = false
  return {
    async get(account, { audiences = options.audiences, lifetimeMs = options.lifetimeMs, signal } = {}) {
      if (stopped) throw new DeputyError('the token manager is stopped')
      checkLifetime(lifetimeMs)
      const key = checkAccountKey(account)
      const id = JSON.stringify([key, lifetimeMs, audiences?.toSorted()])
      const { source, dependency } = ensure(entries, id, () => {
        const watch = new AccountWatch(
          key,
          cache,
          environment.clock,
          (replaced) => replaced && source.accountReplaced(),
        )
        const source: TokenSource = new TokenSource(watch, { audiences, lifetimeMs }, environment)
        const close = (): void => {
          entries.delete(id)
          source.close()
          watch.release()
        }
        return { source, dependency: new Dependency(close) }
      })
      idle.hold(dependency)
      const token = source.peek() ?? (await abortable(Promise.resolve(source.get()), signal))
      issuers.set(token, source)
      return token
    },
    invalidate: (token) => issuers.get(token)?.invalidate(token),
    stop() {
      stopped = true
      idle.releaseAll()
      cache.stop()
    },
  }
}
