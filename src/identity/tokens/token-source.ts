import type { Client } from '../../client/index.js'
import { backoffMs, jitter } from '../../core/backoff.js'
import type { Clock } from '../../core/clock.js'
import { AccountNotFoundError, DeputyError, toError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import { keyText } from '../../core/object.js'
import type { AccountWatch } from '../accounts/account-watch.js'
import { type AccountToken, type TokenOptions, requestToken } from './token-request.js'

export interface TokenEnvironment {
  readonly client: Client
  readonly clock: Clock
  readonly logger: Logger
  readonly onRequest?: ((succeeded: boolean) => void) | undefined
}

const RENEWAL_BACKOFF = { initialMs: 1000, maxMs: 60_000 }
const LONGEST_KEPT_MS = 86_400_000
// A token about to expire would be dead by the time that it is used.
const EXPIRY_MARGIN_MS = 10_000

/** One account's token for one purpose, renewed ahead of its expiry and dropped with the account's UID. */
export class TokenSource {
  private token: AccountToken | undefined
  private minting: Promise<AccountToken> | undefined
  private cancelRenewal: (() => void) | undefined
  private readonly closing = new AbortController()

  constructor(
    private readonly watch: AccountWatch,
    private readonly options: TokenOptions,
    private readonly environment: TokenEnvironment,
  ) {}

  /** The token in hand, if it is still good. */
  peek(): AccountToken | undefined {
    return this.token && this.environment.clock.now() < this.token.expiresAt - EXPIRY_MARGIN_MS ? this.token : undefined
  }

  get(): AccountToken | Promise<AccountToken> {
    return this.peek() ?? this.mint()
  }

  /** The server refused this token. A later one is kept. */
  invalidate(token: AccountToken): void {
    if (this.token === token) this.forget()
  }

  /** The name now means another account, or none. The server would honour the old token for ten more seconds. */
  accountReplaced(): void {
    if (this.token?.uid !== this.watch.account?.metadata.uid) this.forget()
  }

  close(): void {
    this.closing.abort(new DeputyError(`the account ${keyText(this.watch.key)} has been released`))
    this.forget()
  }

  private forget(): void {
    this.token = undefined
    this.cancelRenewal?.()
  }

  private mint(): Promise<AccountToken> {
    return (this.minting ??= this.mintCurrent().finally(() => (this.minting = undefined)))
  }

  private async mintCurrent(): Promise<AccountToken> {
    const { watch, environment } = this
    const { signal } = this.closing
    await watch.look(signal)
    for (;;) {
      signal.throwIfAborted()
      const { epoch } = watch
      const token = await requestToken({ ...environment, signal }, watch.key, this.options).catch(toError)
      signal.throwIfAborted()
      environment.onRequest?.(!(token instanceof Error))
      if (token instanceof AccountNotFoundError) this.forget()
      if (token instanceof Error) throw token
      // The account may have been replaced while the request was under way.
      if (watch.epoch !== epoch && token.uid !== watch.account?.metadata.uid) continue
      const lifetimeMs = Math.min(token.expiresAt - environment.clock.now(), LONGEST_KEPT_MS)
      this.renewIn(jitter(lifetimeMs, 0.75, 0.85), 0)
      return (this.token = token)
    }
  }

  private renewIn(ms: number, failures: number): void {
    this.cancelRenewal?.()
    this.cancelRenewal = this.environment.clock.after(Math.max(ms, 1000), () => {
      this.mint().catch((error: unknown) => {
        if (!this.peek()) return
        const fields = { account: keyText(this.watch.key), error: toError(error).message }
        this.environment.logger.warn(fields, 'cannot renew a token yet; the present one is still valid')
        this.renewIn(jitter(backoffMs(RENEWAL_BACKOFF, failures + 1), 0.5, 1), failures + 1)
      })
    })
  }
}
