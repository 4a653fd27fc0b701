import { ScopedCache, type ScopedCacheOptions, type WatchedObject } from '../../cache/index.js'
import type { Clock } from '../../core/clock.js'
import { isRefusal } from '../../core/errors.js'
import { jsonEqual } from '../../core/json.js'
import type { AccountKey, Kind, KubeObject } from '../../core/object.js'

export const SERVICE_ACCOUNT: Kind = { apiVersion: 'v1', kind: 'ServiceAccount' }

/** Whose the name is, as far as the watch has told. */
type Occupant =
  { readonly type: 'unknown' } | { readonly type: 'nobody' } | { readonly type: 'account'; readonly uid: string }

const UNKNOWN: Occupant = { type: 'unknown' }
const deletionOnly = ({ metadata: { deletionTimestamp } }: KubeObject): object => ({ metadata: { deletionTimestamp } })
const TRY_AGAIN_MS = 300_000

/** The cache behind account watches. It is apart from the user's, which may be bounded or transformed. */
export function createAccountCache(options: ScopedCacheOptions): ScopedCache {
  const { client, clock, logger, pollIntervalMs, maySpanNamespaces } = options
  return new ScopedCache({ client, clock, logger, pollIntervalMs, maySpanNamespaces, metadataOnly: true })
}

/** Follows which account has a name now. Without the right to read accounts it is blind, and says nothing. */
export class AccountWatch {
  /** Counts the times that the name went to another account, or to none. */
  epoch = 0
  private watch: WatchedObject | undefined
  private refusedAt = -Infinity
  private occupant = UNKNOWN

  constructor(
    readonly key: AccountKey,
    private readonly cache: ScopedCache,
    private readonly clock: Clock,
    private readonly onChange: (replaced: boolean) => void,
  ) {}

  get synced(): boolean {
    return this.watch?.synced ?? false
  }

  get account(): KubeObject | undefined {
    return this.watch?.object
  }

  /** Starts the watch, and waits for its first answer. */
  async look(signal?: AbortSignal): Promise<void> {
    if (this.synced && this.occupant.type !== 'unknown') return
    if (!this.watch && this.clock.monotonic() - this.refusedAt > TRY_AGAIN_MS) {
      this.watch = this.cache.watchObject(SERVICE_ACCOUNT, this.key, deletionOnly, (change) =>
        this.update(change?.current !== undefined || !change),
      )
    }
    await this.watch?.settled(signal)
    this.update(false)
  }

  release(): void {
    const { watch } = this
    this.watch = undefined
    this.refusedAt = Infinity
    watch?.release()
  }

  private update(announce: boolean): void {
    if (isRefusal(this.watch?.error)) {
      // Asking again every few seconds would only fill the audit log.
      this.release()
      this.refusedAt = this.clock.monotonic()
    }
    const { occupant: before, account } = this
    this.occupant = !this.synced
      ? UNKNOWN
      : account
        ? { type: 'account', uid: account.metadata.uid }
        : { type: 'nobody' }
    const changed = this.occupant.type !== 'unknown' && !jsonEqual(before, this.occupant)
    const replaced = changed && (before.type !== 'unknown' || announce)
    if (replaced) this.epoch++
    if (replaced || announce) this.onChange(replaced)
  }
}
