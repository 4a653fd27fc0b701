import type { ApiClient } from '../client/index.js'
import type { Clock } from '../core/clock.js'
import type { Logger } from '../core/logger.js'
import type { Kind } from '../core/object.js'

/** One watch's share of a kind. The selectors are canonical text. */
export interface WatchTarget {
  readonly kind: Kind
  readonly namespace: string | undefined
  readonly labels?: string | undefined
  readonly fields?: string | undefined
  readonly metadataOnly?: boolean | undefined
  readonly keepManagedFields?: boolean | undefined
  /** Set when the fields select one name, which can then be read with `get` rights alone. */
  readonly name?: string | undefined
}

export interface OpenWatch {
  readonly target: WatchTarget
  /** Asks the server again now, which makes it check the identity's rights again. */
  recheck(): void
}

/** What all watches of one identity share. */
export interface WatchEnvironment {
  readonly client: ApiClient
  readonly clock: Clock
  readonly logger: Logger
  readonly pollIntervalMs: number
  /** How long the next watch request may last. The server checks rights only when one starts. */
  readonly watchTimeoutMs: () => number
  readonly watches: Set<OpenWatch>
}
