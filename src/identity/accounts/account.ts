import { Dependency } from '../../tracking/dependencies.js'
import type { Ledger, Reservation } from '../../tenancy/index.js'
import { ScopedCache } from '../../cache/index.js'
import {
  ApiClient,
  type Credential,
  type Credentials,
  Requester,
  type RequesterOptions,
  TENANT_RETRY_WAIT_MS,
  type Transport,
  bearer,
} from '../../client/index.js'
import { AccountNotFoundError, DeputyError, isRefusal } from '../../core/errors.js'
import { type AccountKey, keyText, usernameOf } from '../../core/object.js'
import { abortable } from '../../core/signals.js'
import { AccountWatch } from './account-watch.js'
import { confirmedCredentials } from './confirm-identity.js'
import { Rechecks } from '../rbac/rechecks.js'
import type { AccountToken } from '../tokens/token-request.js'
import { type TokenEnvironment, TokenSource } from '../tokens/token-source.js'

export interface AccountHost extends TokenEnvironment {
  readonly client: ApiClient
  readonly accountCache: ScopedCache
  readonly ledger: Ledger
  readonly tenant: string | undefined
  readonly maxAccountBytes: number
  readonly pollIntervalMs: number
  readonly fieldManagers: ReadonlySet<string>
  readonly heldNames: Map<string, number>
  readonly lifetimeMs: number | undefined
  /** Connections that carry no certificate. Absent when accounts are impersonated. */
  readonly tokenTransport: Transport | undefined
  readonly watchTimeoutMs: () => number
}

/** Its client, cache, token and watch. */
const ACCOUNT_BYTES = 20 << 10
// The server honours a deleted account that a finalizer holds for 60 s, and remembers that for 10 s more.
const DELETION_GRACE_MS = 72_000

/** One service account's client and cache, shared by all who hold it. It publishes when the account is replaced. */
export class Account extends Dependency {
  readonly client: ApiClient
  readonly cache: ScopedCache
  readonly tenant: string
  /** Held by whoever was refused, and published when rights may have changed. */
  readonly rights: Dependency
  readonly rechecks: Rechecks
  /** For dependents that have timers of their own to end when the manager stops. */
  readonly onClose = new Set<() => void>()
  /** For streams, which the server does not end when the account is deleted or recreated. */
  readonly onReplace = new Set<(reason: Error) => void>()
  /** Whether the manager itself was last refused a token for it. */
  mintRefused = false
  private readonly memory: Reservation
  private readonly watch: AccountWatch
  private readonly tokens: TokenSource | undefined
  private cancelGrace: (() => void) | undefined

  constructor(
    readonly key: AccountKey,
    private readonly host: AccountHost,
    onUnheld: () => void,
  ) {
    super(onUnheld, { type: 'account', account: key })
    this.tenant = host.tenant ?? key.namespace
    this.memory = host.ledger.reserve(this.tenant, ACCOUNT_BYTES + 8 * keyText(key).length, 'upkeep')
    this.rights = new Dependency(undefined, { type: 'rights', account: key })
    const { clock, logger, pollIntervalMs, tokenTransport, fieldManagers } = host
    this.watch = new AccountWatch(key, host.accountCache, clock, (replaced) => this.accountChanged(replaced))
    this.tokens = tokenTransport && new TokenSource(this.watch, { lifetimeMs: host.lifetimeMs }, host)
    const { requester, discovery, fieldManager } = host.client.parts
    const unconfirmed = new Requester({
      ...requester.options,
      ...this.identity(requester.options),
      maxRetryWaitMs: TENANT_RETRY_WAIT_MS,
    })
    const own = new Requester({ ...unconfirmed.options, credentials: confirmedCredentials(unconfirmed, key) })
    const onClose = (): void => unconfirmed.close()
    this.client = new ApiClient({ requester: own, discovery, fieldManager, namespace: key.namespace, onClose })
    this.cache = new ScopedCache({
      client: this.client,
      account: key,
      ledger: host.ledger,
      tenant: this.tenant,
      heldNames: host.heldNames,
      maxAccountBytes: host.maxAccountBytes,
      clock,
      logger,
      pollIntervalMs,
      watchTimeoutMs: host.watchTimeoutMs,
      fieldManagers,
    })
    this.rechecks = new Rechecks(clock, (namespace) => {
      this.cache.reconnect(this.mintRefused ? undefined : namespace)
      this.rights.publish()
    })
  }

  /** Whether the account is known to be missing, by a watch that will also tell when it appears. */
  get awaited(): boolean {
    return this.watch.synced && !this.watch.account
  }

  async assertExists(signal: AbortSignal | undefined): Promise<void> {
    await this.watch.look(signal)
    this.noteDeletion()
    if (this.awaited) throw new AccountNotFoundError(this.key)
  }

  async assertCredentials(signal: AbortSignal | undefined): Promise<void> {
    await abortable(Promise.resolve(this.client.parts.requester.options.credentials.current()), signal)
  }

  close(): void {
    for (const callback of this.onClose) callback()
    this.cancelGrace?.()
    this.rechecks.stop()
    this.cache.stop()
    this.client.close()
    this.tokens?.close()
    this.watch.release()
    this.memory.end()
  }

  private identity(manager: RequesterOptions): Partial<RequesterOptions> {
    const headers = { 'user-agent': manager.headers['user-agent'] ?? '' }
    const { tokens, key } = this
    if (tokens) return { headers, transport: this.host.tokenTransport, credentials: this.credentialsFrom(tokens) }
    return { headers: { ...headers, 'impersonate-user': usernameOf(key) } }
  }

  private credentialsFrom(tokens: TokenSource): Credentials {
    const credentialOf = (token: AccountToken): Credential & { token: AccountToken } => ({
      authorization: bearer(token.token),
      token,
    })
    return {
      current: () => {
        const token = tokens.peek()
        return token ? credentialOf(token) : this.mint(tokens).then(credentialOf)
      },
      rejected: ({ token }: ReturnType<typeof credentialOf>) => tokens.invalidate(token),
    }
  }

  private async mint(tokens: TokenSource): Promise<AccountToken> {
    try {
      const token = await tokens.get()
      this.mintRefused = false
      return token
    } catch (error) {
      this.mintRefused = isRefusal(error) && !(error instanceof AccountNotFoundError)
      throw error
    }
  }

  private accountChanged(replaced: boolean): void {
    if (replaced) {
      this.cancelGrace?.()
      this.cancelGrace = undefined
      this.tokens?.accountReplaced()
      const reason = this.awaited
        ? new AccountNotFoundError(this.key)
        : new DeputyError(`the account ${keyText(this.key)} was recreated`)
      this.cache.reset(reason)
      for (const callback of this.onReplace) callback(reason)
      this.publish()
    } else if (!this.watch.synced) {
      // It may be replaced unseen from now on, and whoever awaits it must poll.
      this.rechecks.request(undefined)
      this.publish()
    }
    this.noteDeletion()
  }

  private noteDeletion(): void {
    if (this.dependents.size && this.watch.account?.metadata.deletionTimestamp) {
      this.cancelGrace ??= this.host.clock.after(DELETION_GRACE_MS, () => this.rechecks.request(undefined))
    }
  }
}
