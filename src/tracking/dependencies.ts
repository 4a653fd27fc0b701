import type { AccountKey, Kind, KubeObject } from '../core/object.js'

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

/** One object's change. A side is absent where the object did not exist or did not match. */
export interface Change {
  readonly previous: KubeObject | undefined
  readonly current: KubeObject | undefined
}

export type UpdateFilter = (previous: never, current: never) => boolean

export interface Holder {
  /** Without a change, something else happened: a watch failed or recovered, or rights changed. */
  notify(topic: Topic, change?: Change): void
}

/** What a read reports its dependencies to. */
export interface Tracker {
  hold(topic: Topic, rerunIf?: UpdateFilter): void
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

/** Anything that can be held: a query, a watch, an account. It is closed when its last holder lets go. */
export class Topic {
  readonly holders = new Map<Holder, UpdateFilter | undefined>()

  /** The read that it stands for, if it is one. */
  read: HeldRead | undefined

  constructor(private readonly onUnheld?: () => void) {}

  publish(change?: Change): void {
    // Holders tend to share one filter, which then runs once.
    let judged: UpdateFilter | undefined
    let verdict = true
    for (const [holder, filter] of this.holders) {
      if (filter && change?.previous && change.current) {
        if (filter !== judged) verdict = passes((judged = filter), change.previous, change.current)
        if (!verdict) continue
      }
      holder.notify(this, change)
    }
  }

  release(holder: Holder): void {
    this.holders.delete(holder)
    if (this.holders.size === 0) this.onUnheld?.()
  }
}

/** What one holder holds. Holds gather during a round, and `commit` makes them replace the last round's. */
export class Holds implements Tracker {
  private kept: readonly Topic[] = []
  private round: Set<Topic> | undefined

  constructor(private readonly holder: Holder) {}

  hold(topic: Topic, rerunIf?: UpdateFilter): void {
    const earlier = topic.holders.get(this.holder)
    let filter = rerunIf
    if (this.heldThisRound(topic) && earlier !== rerunIf) {
      filter = earlier && rerunIf && ((previous, current) => earlier(previous, current) || rerunIf(previous, current))
    }
    ;(this.round ??= new Set()).add(topic)
    topic.holders.set(this.holder, filter)
  }

  heldThisRound(topic: Topic): boolean {
    return this.round?.has(topic) ?? false
  }

  get topics(): readonly Topic[] {
    return this.kept
  }

  commit(): void {
    const { kept, round } = this
    this.kept = round ? [...round] : []
    this.round = undefined
    for (const topic of kept) if (!round?.has(topic)) topic.release(this.holder)
  }

  releaseAll(): void {
    // The first commit keeps the present round; the second, being empty, lets it go.
    this.commit()
    this.commit()
  }
}
