import type { Cache } from '../../cache/index.js'
import type { Abortable } from '../../client/index.js'
import type { Clock } from '../../core/clock.js'
import type { AccountKey, DeepReadonly, ObjectMeta } from '../../core/object.js'

/**
 * `strict` reflects every write completed before the call, for one shared read. `cached` makes no request on a hit,
 * which may be as stale as the watch is late; a miss waits for the watch or a direct read.
 */
export type Consistency = 'strict' | 'cached'

/** An account that exists. */
export interface AccountEntry<Value> extends AccountKey {
  readonly uid: string
  /** What `derive` gave, so `undefined` for an account without the annotation or label in question. */
  readonly value: DeepReadonly<Value> | undefined
}

export interface AccountLookupOptions extends Abortable {
  /** Default `strict`. */
  readonly consistency?: Consistency | undefined
  /** How long to wait for an account that the server does not have yet. Default 0. */
  readonly graceMs?: number | undefined
  /** How long a lookup may take before it throws `TimeoutError`. It also caps the grace. Default 5,000. */
  readonly timeoutMs?: number | undefined
}

export interface AccountDirectoryOptions<Value> extends Omit<AccountLookupOptions, 'signal'> {
  /** The directory covers its namespaces, where it needs get, list and watch on service accounts. */
  readonly cache: Cache
  /** What to remember of an account. Nothing else is kept, so return little. */
  readonly derive: (metadata: ObjectMeta) => Value | undefined
  /** Default true. Without the index, which costs memory, `getByUid` needs a `username`. */
  readonly indexByUid?: boolean | undefined
  /** Direct reads in flight at once; others queue until their lookups time out. Default 64. */
  readonly maxConcurrentReads?: number | undefined
  readonly clock?: Clock | undefined
}

/** Service accounts by name and by UID, each reduced to one value. `undefined` means that there is no such account. */
export interface AccountDirectory<Value> {
  /**
   * Throws when the read that it needs fails. Let that refuse the request: `peek` may show an account's predecessor.
   *
   * @example
   * const team = (await teams.get({ namespace: 'shop', name: 'cart' }))?.value
   */
  get(key: AccountKey, options?: AccountLookupOptions): Promise<AccountEntry<Value> | undefined>
  /**
   * Pass a request's `userInfo.username` too. Without it, a lookup of a UID that the watch has not delivered
   * lists every account. A username that is not a service account's gives `undefined` at once.
   *
   * @example
   * const author = await teams.getByUid(userInfo.uid ?? '', { username: userInfo.username })
   */
  getByUid(
    uid: string,
    options?: AccountLookupOptions & { readonly username?: string | undefined },
  ): Promise<AccountEntry<Value> | undefined>
  /**
   * What is cached right now. It cannot tell absent from not yet known.
   *
   * @example
   * console.log('last seen in the team', teams.peek(key)?.value)
   */
  peek(key: AccountKey): AccountEntry<Value> | undefined
  /** Every account that is cached right now. */
  peekAll(): AccountEntry<Value>[]
  /** Whether the first list of every namespace has arrived. Lookups work before that, by direct reads. */
  isSynced(): boolean
  /**
   * Resolves once `isSynced` is true.
   *
   * @example
   * await teams.synced({ signal: AbortSignal.timeout(30_000) })
   */
  synced(options?: Abortable): Promise<void>
  /** Closes its watches, and fails the lookups in progress. */
  stop(): void
}
