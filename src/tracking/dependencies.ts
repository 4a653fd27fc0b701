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

export type UpdateFilter = (previous: never, current: never) => boolean

export interface Dependent {
  /** Without a change, something else happened: a watch failed or recovered, or rights changed. */
  notify(dependency: Dependency, change?: Change): void
}

/** What a read reports its dependencies to. */
export interface Tracker {
  hold(dependency: Dependency, rerunIf?: UpdateFilter): void
  /** Set where holds only keep watches open, and nobody waits for changes. */
  readonly passive?: boolean
}

/** A filter that throws must not lose a change. */
export function passes(filter: UpdateFilter, previous: KubeObject, current: KubeObject): boolean {
  try {
    return filter(previous as never, current as never)
  } catch {
    return true
  }
}

/** Anything that can be held: a query, a watch, an account. It is closed when its last dependent lets go. */
export class Dependency {
  readonly dependents = new Map<Dependent, UpdateFilter | undefined>()

  /** The read that it stands for, if it is one. */
  read: HeldRead | undefined

  constructor(private readonly onUnheld?: () => void) {}

  publish(change?: Change): void {
    // Dependents tend to share one filter, which then runs once.
    let lastFilter: UpdateFilter | undefined
    let passed = true
    for (const [dependent, filter] of this.dependents) {
      if (filter && change?.previous && change.current) {
        if (filter !== lastFilter) passed = passes((lastFilter = filter), change.previous, change.current)
        if (!passed) continue
      }
      dependent.notify(this, change)
    }
  }

  release(dependent: Dependent): void {
    this.dependents.delete(dependent)
    if (this.dependents.size === 0) this.onUnheld?.()
  }
}

/** What one dependent holds. Holds gather during a round, and `commit` makes them replace the last round's. */
export class DependencySet implements Tracker {
  private kept: readonly Dependency[] = []
  private round: Set<Dependency> | undefined

  constructor(private readonly dependent: Dependent) {}

  hold(dependency: Dependency, rerunIf?: UpdateFilter): void {
    const earlier = dependency.dependents.get(this.dependent)
    let filter = rerunIf
    if (this.heldThisRound(dependency) && earlier !== rerunIf) {
      filter = earlier && rerunIf && ((previous, current) => earlier(previous, current) || rerunIf(previous, current))
    }
    ;(this.round ??= new Set()).add(dependency)
    dependency.dependents.set(this.dependent, filter)
  }

  heldThisRound(dependency: Dependency): boolean {
    return this.round?.has(dependency) ?? false
  }

  get dependencies(): readonly Dependency[] {
    return this.kept
  }

  commit(): void {
    const { kept, round } = this
    this.kept = round ? [...round] : []
    this.round = undefined
    for (const dependency of kept) if (!round?.has(dependency)) dependency.release(this.dependent)
  }

  releaseAll(): void {
    // The first commit keeps the present round; the second, being empty, lets it go.
    this.commit()
    this.commit()
  }
}
