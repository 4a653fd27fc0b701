/**
 * Reads, for one identity at a time. Whatever serves a read (an informer, a watch by selector or by name, a metadata
 * watch, or polling), these hold, and test/cache/conformance.test.ts checks each over every path:
 *
 * - After a write through the cache, no read is older than it. `WriteOverlay` is the only place that orders what is
 *   learnt, and `SyncedStore` the only one that stores it.
 * - A read takes its hold before it looks, so no change is lost between the two.
 * - What cannot be read is an error, never "absent" or "empty".
 * - A read watches no more than it asked for, and nothing is shared between identities.
 * - Outside informers, an identity keeps one copy of each version.
 * - A store charges the ledger for what it keeps. A read that does not fit fails, and so do reads of an informer's
 *   object that does not.
 * - Objects are frozen.
 */
export { type Environment, environmentOf } from './environment.js'
export { type DeclaredInformer, isInformer } from './informer/informer.js'
export { type Child } from './on-demand/children.js'
export { DEFAULT_IDLE_MS, PublicCache, createCache } from './public-cache.js'
export type { Read } from './reads.js'
export { isDefinitive, retryDelayMs } from './reflector/retry.js'
export {
  ScopedCache,
  type ScopedCacheOptions,
  type WatchedObject,
  type WriteOutcome,
  type WrittenObject,
} from './scoped-cache.js'
export type * from './types.js'
