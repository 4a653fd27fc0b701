import type { Environment, ScopedCache } from '../../cache/index.js'
import { Transport } from '../../client/index.js'
import { jitter } from '../../core/backoff.js'
import { ConfigError, DeputyError } from '../../core/errors.js'
import { ensure } from '../../core/maps.js'
import { checkByteLimit } from '../../core/memory.js'
import { type AccountKey, keyText } from '../../core/object.js'
import type { Ledger } from '../../tenancy/index.js'
import type { Dependency } from '../../tracking/dependencies.js'
import { createAccountCache } from './account-watch.js'
import { Account, type AccountHost } from './account.js'
import { includesAccount } from '../rbac/grants.js'
import { RbacWatch } from '../rbac/rbac-watch.js'
import { checkAccountKey } from '../tokens/token-manager.js'
import { checkLifetime } from '../tokens/token-request.js'

export interface AccountOptions {
  /** `impersonate` needs the right to impersonate accounts rather than to mint their tokens. Default `token`. */
  readonly mode?: 'token' | 'impersonate' | undefined
  /** The lifetime asked for each token. Default 3,600,000; at least 600,000. */
  readonly tokenLifetimeMs?: number | undefined
  /** The longest that a revoked right goes on serving data, whatever the manager can see of RBAC. Default 45,000. */
  readonly recheckMs?: number | undefined
  /** The most that one account's reads may keep. A read past it fails with `CacheLimitError`. Default: no limit. */
  readonly maxCachedBytes?: number | undefined
}

export interface AccountsEnvironment extends Environment {
  readonly fieldManagers: ReadonlySet<string>
  readonly heldNames: Map<string, number>
  readonly ledger: Ledger
  /** Who pays for every account. Default: its own namespace. */
  readonly tenant: string | undefined
  /** Whether one watch of accounts may span all namespaces. */
  readonly maySpanNamespaces: () => boolean
}

/** The accounts that are held now. Nothing is watched for them before the first, or after the last. */
export class Accounts {
  private readonly held = new Map<string, Account>()
  private readonly host: AccountHost
  private rbac: RbacWatch | undefined
  private stopped = false

  constructor(
    private readonly environment: AccountsEnvironment,
    { mode = 'token', tokenLifetimeMs, recheckMs = 45_000, maxCachedBytes }: AccountOptions,
    onRequest: (succeeded: boolean) => void,
  ) {
    checkLifetime(tokenLifetimeMs)
    if (!['token', 'impersonate'].includes(mode)) throw new ConfigError('accounts.mode must be token or impersonate')
    const { client, clock, logger, pollIntervalMs } = environment
    const { transport, headers } = client.parts.requester.options
    const { endpoint, liveness } = transport
    // Only one user can be impersonated, so the kubeconfig's own limit would be lost.
    if (mode === 'impersonate' && 'impersonate-user' in headers) {
      throw new ConfigError('accounts cannot be impersonated through a kubeconfig that impersonates: remove its "as"')
    }
    const shared = { client, clock, logger, pollIntervalMs }
    this.host = {
      ...shared,
      onRequest,
      ledger: environment.ledger,
      tenant: environment.tenant,
      maxAccountBytes: checkByteLimit('accounts.maxCachedBytes', maxCachedBytes),
      fieldManagers: environment.fieldManagers,
      heldNames: environment.heldNames,
      lifetimeMs: tokenLifetimeMs,
      accountCache: createAccountCache({ ...shared, maySpanNamespaces: environment.maySpanNamespaces }),
      // The manager's connections may carry its certificate, which the server would prefer to any token.
      tokenTransport: mode === 'token' ? new Transport(endpoint, liveness) : undefined,
      // Even a watch that starts after a revocation may be let in, by an API server that has yet to hear of it or by
      // another authorizer. So every watch is short, and leaves the rest of the bound for that server's lag.
      watchTimeoutMs: () => jitter(recheckMs, 0.55, 0.75),
    }
  }

  get size(): number {
    return this.held.size
  }

  /** The cache of each account that is held. */
  get caches(): ScopedCache[] {
    return [...this.held.values()].map(({ cache }) => cache)
  }

  /** The caches with which the manager follows the accounts themselves and their rights. */
  get ownCaches(): ScopedCache[] {
    return this.rbac ? [this.host.accountCache, this.rbac.cache] : [this.host.accountCache]
  }

  get isRecheckDue(): boolean {
    return [...this.held.values()].some(({ rechecks }) => rechecks.isDue)
  }

  /** The caller must hold the result at once. Throws `CacheLimitError` if its namespace has no room for it. */
  open(given: Partial<AccountKey>): Account {
    if (this.stopped) throw new DeputyError('the manager is stopped')
    const key = checkAccountKey(given)
    // A proxy such as kubectl's would replace the token with its own credentials.
    if (this.host.tokenTransport?.endpoint.url.protocol === 'http:') {
      throw new ConfigError("an account's token is never sent unencrypted: connect to the API server over https")
    }
    return ensure(this.held, keyText(key), () => {
      const account: Account = new Account(key, this.host, () => this.close(account))
      this.rbac ??= new RbacWatch(this.environment, (audiences, namespace) => this.rightsChanged(audiences, namespace))
      return account
    })
  }

  /** What to hold while an account is used in a namespace, so that changes of rights there are seen. */
  rightsIn(namespace: string, { tenant }: Account): Dependency | undefined {
    return this.rbac?.consider(namespace, tenant)
  }

  stop(): void {
    this.stopped = true
    for (const account of this.held.values()) this.close(account)
    this.host.accountCache.stop()
    this.host.tokenTransport?.close()
  }

  private close(account: Account): void {
    if (this.held.get(keyText(account.key)) !== account) return
    this.held.delete(keyText(account.key))
    account.close()
    if (this.held.size > 0) return
    this.rbac?.stop()
    this.rbac = undefined
  }

  private rightsChanged(audiences: readonly string[], namespace: string | undefined): void {
    for (const account of this.held.values()) {
      const { key, mintRefused } = account
      // The right to mint belongs to the manager, whose own user name and groups are not known here.
      const mayMintNow = mintRefused && (namespace === undefined || namespace === key.namespace)
      if (mayMintNow || audiences.some((audience) => includesAccount(audience, key)))
        account.rechecks.request(namespace)
    }
  }
}
