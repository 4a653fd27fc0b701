import { CacheLimitError, ConfigError } from '../../core/errors.js'
import { ensure } from '../../core/maps.js'
import { mebibytes } from '../../core/memory.js'
import { FailedReads } from './failed-reads.js'

/** A watch that can be closed to make room. */
export interface Evictable {
  /** Shared objects count for each of their watches. */
  readonly bytes: number
  evict(error: Error): void
}

/** What one namespace has had cached: through its accounts, and by the manager's own reads there. */
export interface Tenant {
  readonly namespace: string
  bytes: number
  readonly watches: Set<Evictable>
}

/** Others' watches are closed down to this share, so that the next object does not need another search. */
const AFTER_EVICTION = 0.9

export function checkByteLimit(option: string, bytes = Infinity): number {
  if (typeof bytes === 'number' && bytes > 0) return bytes
  throw new ConfigError(`${option} must be a number of bytes above 0`)
}

/** Bounds what all identities together keep outside informers. The namespace that has the most gives way. */
export class CacheBudget {
  readonly maxBytes: number
  readonly failed = new FailedReads()
  private bytes = 0
  private readonly tenants = new Map<string, Tenant>()

  constructor(maxBytes?: number) {
    this.maxBytes = checkByteLimit('maxCachedBytes', maxBytes)
  }

  join(namespace: string, watch: Evictable): Tenant {
    const tenant = ensure(this.tenants, namespace, () => ({ namespace, bytes: 0, watches: new Set<Evictable>() }))
    tenant.watches.add(watch)
    return tenant
  }

  leave(tenant: Tenant, watch: Evictable): void {
    tenant.watches.delete(watch)
    if (tenant.watches.size === 0) this.tenants.delete(tenant.namespace)
  }

  charge(tenant: Tenant, bytes: number): void {
    tenant.bytes += bytes
    this.bytes += bytes
  }

  /** Makes room after a watch has grown. Within one namespace the newcomer fails, so that reads do not oust each other. */
  enforce(grown: Evictable, own: Tenant): void {
    while (this.bytes > this.maxBytes && own.watches.has(grown)) {
      let largest = own
      for (const tenant of this.tenants.values()) if (tenant.bytes > largest.bytes) largest = tenant
      const error = new CacheLimitError(
        `the cache is at its limit of ${mebibytes(this.maxBytes)}, and this namespace's reads take the most of it`,
      )
      if (largest === own) return grown.evict(error)
      for (const watch of [...largest.watches].sort((left, right) => right.bytes - left.bytes)) {
        watch.evict(error)
        if (this.bytes <= this.maxBytes * AFTER_EVICTION || largest.bytes <= own.bytes) break
      }
    }
  }
}
