/**
 * What a run holds. Each query, watch, account or cluster is a `Dependency`, and each key has a `DependencySet`.
 *
 * - A hold counts from the moment that it is taken, and the last round's holds count until `commit`. So no change is
 *   missed between two runs.
 * - A dependency is closed when its last dependent lets go.
 * - A filter that throws never drops a change.
 */
import type { AccountKey, Kind, KubeObject } from '../core/object.js'
import type { Change } from './change.js'

export type { Change }

/** A query that a run holds. */
export interface HeldRead {
  /** Absent for the manager's own identity. */
  readonly account: AccountKey | undefined
  /** The kind or informer that was passed. */
  readonly kind: Kind<KubeObject>
  readonly namespace: string | undefined
  /** Absent for a list. */
  readonly name: string | undefined
}

/** How the watch behind a read is doing. */
export interface WatchCondition {
  readonly state: {
    readonly type: 'pending' | 'synced' | 'failed'
    readonly error: Error | undefined
    /** Whether its answer last changed because it was refused, or no longer is. */
    readonly involvesRefusal: boolean
  }
  /** The verb for lack of which it polls, if it does. */
  readonly missingVerb: 'list' | 'watch' | undefined
  /** The same, unless the kind cannot be watched by anyone. */
  readonly missingRight: 'list' | 'watch' | undefined
}

export interface ReadSubject extends HeldRead {
  readonly type: 'read'
  readonly selector: string | undefined
  readonly watch: WatchCondition
}

/** What a dependency stands for, so that a run can be explained. */
export type Subject =
  | ReadSubject
  | { readonly type: 'account' | 'rights'; readonly account: AccountKey }
  | { readonly type: 'task'; readonly task: string; readonly name: string }
  /** A kind that is awaited. */
  | { readonly type: 'kind'; readonly kind: Kind<KubeObject> }
  /** The set of namespaces that a cache covers. */
  | { readonly type: 'namespaces' }
  /** Room in the ledger, or a turn for heavy work, that is awaited. */
  | { readonly type: 'memory' | 'turn' }
  | { readonly type: 'cluster'; readonly name: string }

export type UpdateFilter = (previous: never, current: never) => boolean

export interface Dependent {
  /** Without a change, something else happened: a watch failed or recovered, or rights changed. */
  notify(dependency: Dependency, change?: Change): void
  filterThrew?(error: unknown): void
  /** A watch that it holds has begun to poll, or has stopped doing so. */
  pollingChanged?(): void
}

/** What a read reports its dependencies to. */
export interface Tracker {
  hold(dependency: Dependency, rerunIf?: UpdateFilter, applied?: boolean): void
  /** Set where holds only keep watches open, and nobody waits for changes. */
  readonly passive?: boolean
}

export type Verdict = 'matters' | 'ignored' | { readonly thrown: unknown }

/** A filter that throws must not lose a change, so only `ignored` may drop one. */
export function applyFilter(filter: UpdateFilter, previous: KubeObject, current: KubeObject): Verdict {
  try {
    return filter(previous as never, current as never) ? 'matters' : 'ignored'
  } catch (thrown) {
    return { thrown }
  }
}

/** Anything that can be held: a query, a watch, an account. It is closed when its last dependent lets go. */
export class Dependency {
  readonly dependents = new Map<Dependent, UpdateFilter | undefined>()

  constructor(
    private readonly onUnheld?: () => void,
    private described?: Subject,
  ) {}

  get subject(): Subject | undefined {
    return this.described
  }

  describe(subject: Subject): void {
    this.described = subject
  }

  publish(change?: Change): void {
    // Dependents tend to share one filter, which then runs once.
    let lastFilter: UpdateFilter | undefined
    let verdict: Verdict = 'matters'
    for (const [dependent, filter] of this.dependents) {
      if (filter && change?.previous && change.current) {
        if (filter !== lastFilter) verdict = applyFilter((lastFilter = filter), change.previous, change.current)
        if (verdict === 'ignored') continue
        if (verdict !== 'matters') dependent.filterThrew?.(verdict.thrown)
      }
      dependent.notify(this, change)
    }
  }

  publishPolling(): void {
    for (const dependent of this.dependents.keys()) dependent.pollingChanged?.()
  }

  release(dependent: Dependent): void {
    this.dependents.delete(dependent)
    if (this.dependents.size === 0) this.onUnheld?.()
  }
}

/** What one dependent holds. Holds gather during a round, and `commit` makes them replace the last round's. */
export class DependencySet implements Tracker {
  /** The first so many of `dependencies` were applied, and not only read. */
  appliedCount = 0
  private kept: readonly Dependency[] = []
  /** With whether each was applied. */
  private round: Map<Dependency, boolean> | undefined

  constructor(private readonly dependent: Dependent) {}

  hold(dependency: Dependency, rerunIf?: UpdateFilter, applied = false): void {
    const earlier = dependency.dependents.get(this.dependent)
    let filter = rerunIf
    if (this.heldThisRound(dependency) && earlier !== rerunIf) {
      filter = earlier && rerunIf && ((previous, current) => earlier(previous, current) || rerunIf(previous, current))
    }
    this.round ??= new Map()
    this.round.set(dependency, applied || this.round.get(dependency) === true)
    dependency.dependents.set(this.dependent, filter)
  }

  heldThisRound(dependency: Dependency): boolean {
    return this.round?.has(dependency) ?? false
  }

  get dependencies(): readonly Dependency[] {
    return this.kept
  }

  /** Returns whether it holds anything that it did not hold before. */
  commit(): boolean {
    const { kept, round } = this
    const next = round ? [...round.keys()] : []
    this.appliedCount = 0
    for (const [at, dependency] of next.entries()) {
      if (!round?.get(dependency)) continue
      next[at] = next[this.appliedCount] as Dependency
      next[this.appliedCount++] = dependency
    }
    this.kept = next
    this.round = undefined
    let stillHeld = 0
    for (const dependency of kept) {
      if (round?.has(dependency)) stillHeld++
      else dependency.release(this.dependent)
    }
    return next.length > stillHeld
  }

  releaseAll(): void {
    // The first commit keeps the present round; the second, being empty, lets it go.
    this.commit()
    this.commit()
  }
}
