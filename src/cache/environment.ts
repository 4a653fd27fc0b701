import { type ApiClient, internals } from '../client/index.js'
import { type Clock, systemClock } from '../core/clock.js'
import type { Logger } from '../core/logger.js'
import type { AccountKey, Kind } from '../core/object.js'
import { createLogger, levelFromEnv } from '../support/logger.js'
import type { ObjectPool } from './charges/object-pool.js'
import type { CacheOptions } from './types.js'

/** What all background work against one server needs. */
export interface Environment {
  readonly client: ApiClient
  readonly clock: Clock
  readonly logger: Logger
  readonly pollIntervalMs: number
}

export function environmentOf(options: Pick<CacheOptions, keyof Environment>): Environment {
  const {
    client,
    clock = systemClock,
    logger = createLogger(levelFromEnv() ?? 'warn'),
    pollIntervalMs = 30_000,
  } = options
  return { client: internals(client), clock, logger, pollIntervalMs }
}

/** One watch's share of a kind. The selectors are canonical text. */
export interface WatchRequest {
  readonly kind: Kind
  readonly namespace: string | undefined
  readonly labels?: string | undefined
  readonly fields?: string | undefined
  readonly metadataOnly?: boolean | undefined
  readonly keepManagedFields?: boolean | undefined
  /** Stores each object under its `shortName`. For a watch that no limit of bytes covers, and that serves no read. */
  readonly shortNames?: boolean | undefined
  /** Set where whole objects are kept, which an apply can be compared with. */
  readonly whole?: boolean | undefined
  /** Set when the fields select one name, which can then be read with `get` rights alone. */
  readonly name?: string | undefined
}

export interface OpenWatch {
  readonly request: WatchRequest
  /** Asks the server again now, which makes it check the identity's rights again. */
  reconnect(): void
  /** Lists again, and has reads wait for that list. */
  relist(): void
  /** Compares what is cached with a fresh list. For tests, since it costs that list. */
  isBehind(signal: AbortSignal): Promise<boolean>
}

/** What all watches of one identity share. */
export interface WatchEnvironment extends Environment {
  /** How long the next watch request may last. The server checks rights only when one starts. */
  readonly watchTimeoutMs: () => number
  readonly watches: Set<OpenWatch>
  readonly pool: ObjectPool
  /** Whom it reads as, if not as the manager. */
  readonly account?: AccountKey | undefined
  /** Whose applied fields to keep beside each object. */
  readonly fieldManagers: ReadonlySet<string>
  /** How many names of each kind are held, by this identity and the others of its manager together. */
  readonly heldNames: Map<string, number>
}

/** False for an aggregated API such as metrics, whose objects are computed: their versions, if any, prove nothing. */
export function isWatchable({ client }: WatchEnvironment, kind: Kind): boolean {
  return client.knownResource(kind)?.verbs.includes('watch') ?? true
}
