import { type CacheOptions, DEFAULT_IDLE_MS, type Environment, ScopedCache, environmentOf } from '../../cache/index.js'
import type { ApiClient } from '../../client/index.js'
import type { Clock } from '../../core/clock.js'
import type { Logger } from '../../core/logger.js'
import { type AccountOptions, Accounts } from '../../identity/index.js'
import type { Ledger } from '../../tenancy/index.js'
import { EventRecorder } from './events.js'

export interface ClusterOptions extends CacheOptions {
  /** The field manager, and the source of Events. */
  readonly name: string
  readonly accounts?: AccountOptions | undefined
  readonly ledger: Ledger
  /** Who pays for all that is kept of it. Default: each namespace for its own. */
  readonly tenant?: string | undefined
  readonly onTokenRequest: (succeeded: boolean) => void
}

/** Somebody that reads and writes: a cluster's own user, or a service account there. */
export interface Identity {
  readonly client: ApiClient
  readonly cache: ScopedCache
}

/** Everything that is kept for one API server. It knows nothing of controllers, leadership or ports. */
export class Cluster implements Identity, Environment {
  readonly name: string
  readonly client: ApiClient
  readonly clock: Clock
  readonly logger: Logger
  readonly pollIntervalMs: number
  readonly idleMs: number
  /** Every field manager that has applied anything here, or will. */
  readonly fieldManagers = new Set<string>()
  readonly ledger: Ledger
  readonly cache: ScopedCache
  readonly accounts: Accounts
  readonly events: EventRecorder

  constructor(options: ClusterOptions) {
    const environment = environmentOf(options)
    this.name = options.name
    this.client = environment.client
    this.clock = environment.clock
    this.logger = environment.logger
    this.pollIntervalMs = environment.pollIntervalMs
    this.idleMs = options.idleMs ?? DEFAULT_IDLE_MS
    const fieldManagers = this.fieldManagers.add(options.name)
    const { ledger, tenant } = options
    this.ledger = ledger
    const heldNames = new Map<string, number>()
    this.cache = new ScopedCache({ ...options, fieldManagers, heldNames })
    const maySpanNamespaces = (): boolean => this.cache.namespaces.coversAll
    this.accounts = new Accounts(
      { ...environment, fieldManagers, ledger, tenant, heldNames, maySpanNamespaces },
      options.accounts ?? {},
      options.onTokenRequest,
    )
    this.events = new EventRecorder(options.name, environment)
  }

  /** The caches that runs read from, for every identity. */
  get readCaches(): ScopedCache[] {
    return [this.cache, ...this.accounts.caches]
  }

  /** Those, and the ones that follow accounts and rights. */
  get caches(): ScopedCache[] {
    return [...this.readCaches, ...this.accounts.ownCaches]
  }

  get watches(): number {
    return this.caches.reduce((sum, cache) => sum + cache.status().watches, 0)
  }

  /** Closes every watch and timer. The client belongs to whoever made it. */
  stop(): void {
    this.events.stop()
    this.accounts.stop()
    this.cache.stop()
  }
}
