import type { ScopedCache } from '../../cache/index.js'
import type { Kind, KubeObject, ObjectKey } from '../../core/object.js'
import type { Dependency } from '../../tracking/dependencies.js'

export interface Write {
  readonly verb: 'create' | 'update' | 'apply' | 'patch' | 'delete'
  readonly subresource?: string | undefined
  readonly kind: Kind
  readonly key: ObjectKey
  /** Set in another cluster than the manager's. */
  readonly server?: string | undefined
  readonly uid: string | undefined
  /** The version that the server answered with. Absent when the object is gone. */
  readonly version: string | undefined
  /** What was sent, which bounds what the write can have changed. */
  readonly sent: unknown
  /** The cache of the identity that wrote it. */
  readonly cache: ScopedCache
  /** The caches that already show it. */
  readonly seenBy: Set<object>
  /** Whether its run had read this before, so that what the run made of that may be out of date. */
  readonly followsRead: (dependency: Dependency) => boolean
}

export const NO_WRITES: readonly Write[] = []

export const NOTHING_READ: Write['followsRead'] = () => false

/** A function of its own, so that a write which outlasts its run does not keep the run. */
function readWithin(reads: ReadonlyMap<Dependency, number>, writes: number): Write['followsRead'] {
  return (dependency) => (reads.get(dependency) ?? Infinity) <= writes
}

/** What one run has written, and what it meant to. */
export class WriteLog {
  readonly writes: Write[] = []
  /** The `objectId` of everything that was applied or ensured, even if that failed. */
  readonly wanted = new Set<string>()
  /** By kind: the earlier field managers whose children an apply has claimed. */
  takenOver: Map<string, Set<string>> | undefined
  /** Why `prune` has kept a child, by the child's UID. Absent if the run did not prune. */
  kept: Map<string, string> | undefined
  /** The cluster that each object came from which was read in another than the manager's, by UID. */
  origins: Map<string, object> | undefined
  /** The caches that the run reads from, each with its server if that is not the manager's. */
  private readonly caches = new Map<ScopedCache, string | undefined>()
  /** What the program has read, each with the number of writes before it first did. */
  private reads: Map<Dependency, number> | undefined

  constructor(
    /** Those of the last run that another identity's watch has yet to echo. */
    readonly earlier: readonly Write[] = NO_WRITES,
    private readonly onWrite: (write: Write) => void = () => {},
  ) {}

  record(write: Write): void {
    this.writes.push(write)
    this.onWrite(write)
  }

  noteRead(dependency: Dependency): void {
    this.reads ??= new Map()
    if (!this.reads.has(dependency)) this.reads.set(dependency, this.writes.length)
  }

  /** For the next write: whether something has been read by now. */
  readSoFar(): Write['followsRead'] {
    return this.reads ? readWithin(this.reads, this.writes.length) : NOTHING_READ
  }

  readsFrom(cache: ScopedCache, server: string | undefined): void {
    this.caches.set(cache, server)
  }

  /** Brings a cache up to the writes that were made through other identities. */
  catchUp(
    cache: ScopedCache,
    { apiVersion, kind }: Kind<KubeObject>,
    signal: AbortSignal,
    server: string | undefined,
  ): Promise<void> | undefined {
    if (this.caches.size <= 1 && this.earlier.length === 0) return undefined
    const unseen = [...this.earlier, ...this.writes].filter(
      (write) =>
        write.server === server &&
        write.kind.kind === kind &&
        write.kind.apiVersion === apiVersion &&
        !write.seenBy.has(cache),
    )
    const catching = unseen.map(async (write) => {
      if (cache.mayContain(write.kind, write.key)) await cache.catchUp(write, signal)
      write.seenBy.add(cache)
    })
    return catching.length ? Promise.all(catching).then(() => {}) : undefined
  }

  /** Those of this run that another identity's cache has yet to echo. */
  unechoed(): readonly Write[] {
    const unechoed = this.writes.filter((write) =>
      [...this.caches].some(
        ([cache, server]) =>
          server === write.server && !write.seenBy.has(cache) && cache.mayContain(write.kind, write.key),
      ),
    )
    return unechoed.length ? unechoed : NO_WRITES
  }
}
