import type { Change, Holder } from '../../tracking/dependencies.js'
import type { NamedWatch } from '../../cache/named-watch.js'
import { CacheState, type InternalCacheOptions } from '../../cache/state.js'
import { isRefusal } from '../../core/errors.js'
import type { AccountKey, Kind, KubeObject } from '../../core/object.js'

export const SERVICE_ACCOUNT: Kind = { apiVersion: 'v1', kind: 'ServiceAccount' }

const SHAPE = {
  metadataOnly: true,
  transform: ({ metadata: { deletionTimestamp } }: KubeObject) => ({ metadata: { deletionTimestamp } }),
}
const TRY_AGAIN_MS = 300_000

/** The cache behind account watches. It is apart from the user's, which may be bounded or transformed. */
export function createAccountCache(options: InternalCacheOptions): CacheState {
  const { client, clock, logger, pollIntervalMs, maySpanNamespaces } = options
  return new CacheState({ client, clock, logger, pollIntervalMs, maySpanNamespaces, metadataOnly: true })
}

/** Follows which account has a name now. Without the right to read accounts it is blind, and says nothing. */
export class AccountWatch implements Holder {
  /** Counts the times that the name went to another account, or to none. */
  epoch = 0
  private watch: NamedWatch | undefined
  private refusedAt = -Infinity
  private lastUid: string | undefined | null = null

  constructor(
    readonly key: AccountKey,
    private readonly cache: CacheState,
    private readonly onChange: (replaced: boolean) => void,
  ) {}

  get sighted(): boolean {
    return this.watch?.availability.synced ?? false
  }

  get account(): KubeObject | undefined {
    return this.watch?.object
  }

  /** Starts the watch, and waits for its first answer. */
  async look(signal?: AbortSignal): Promise<void> {
    if (this.sighted && this.lastUid !== null) return
    if (!this.watch && this.cache.environment.clock.monotonic() - this.refusedAt > TRY_AGAIN_MS) {
      this.watch = this.cache.kindCache(SERVICE_ACCOUNT).names.open(this.key, SHAPE)
      this.watch.holders.set(this, undefined)
    }
    await this.watch?.availability.settle(signal)
    this.update(false)
  }

  notify(_: unknown, change?: Change): void {
    this.update(change?.current !== undefined || !change)
  }

  release(): void {
    const { watch } = this
    this.watch = undefined
    this.refusedAt = Infinity
    watch?.release(this)
  }

  private update(announce: boolean): void {
    const wasKnown = this.lastUid !== null
    if (isRefusal(this.watch?.availability.error)) {
      // Asking again every few seconds would only fill the audit log.
      this.release()
      this.refusedAt = this.cache.environment.clock.monotonic()
    }
    const uid = this.sighted ? this.account?.metadata.uid : null
    const changed = uid !== this.lastUid
    this.lastUid = uid
    const replaced = changed && uid !== null && (wasKnown || announce)
    if (replaced) this.epoch++
    if (replaced || announce) this.onChange(replaced)
  }
}
