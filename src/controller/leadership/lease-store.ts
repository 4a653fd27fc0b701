import { type Environment, ScopedCache } from '../../cache/index.js'
import type { ObjectKey } from '../../core/object.js'
import { LEASE, type Lease } from './lease.js'

/** One Lease on a server. Tests put a simulation in its place. */
export interface LeaseStore {
  read(signal: AbortSignal): Promise<Lease | undefined>
  /** Creates it if it has no version. Fails with 409 or 404 if the stored one is another. */
  write(lease: Lease, signal: AbortSignal): Promise<Lease>
  /** Tells of changes if it can, perhaps late. Returns the function that stops that. */
  follow(onChange: (lease: Lease) => void): () => void
}

export function leaseStore({ client, clock, logger }: Environment, key: ObjectKey): LeaseStore {
  return {
    read: (signal) => client.get(LEASE, key, { signal }),
    write: (lease, signal) =>
      lease.metadata.resourceVersion
        ? client.update(LEASE, lease, { signal })
        : client.create(LEASE, lease, { signal }),
    follow(onChange) {
      // A cache of its own, since the manager's may not cover the Lease's namespace.
      const cache = new ScopedCache({ client, clock, logger })
      cache.watchObject(
        LEASE,
        key,
        (lease: Lease) => lease,
        (change) => change?.current && onChange(change.current),
      )
      return () => cache.stop()
    },
  }
}
