import { AlreadyOwnedError } from '../../core/errors.js'
import { ensure } from '../../core/maps.js'
import { type AccountKey, type Kind, type KubeObject, type ObjectKey, objectId } from '../../core/object.js'
import type { Account } from '../../identity/index.js'
import type { Change, Dependency, DependencySet, Tracker, UpdateFilter } from '../../tracking/dependencies.js'
import type { Lifetime } from './lifetime.js'
import type { Refusal } from './next-run.js'
import { type Notification, type Reason, changesIn, noteServer } from './reason.js'

export interface Holds extends Tracker {
  /** `watched` says that a watch will tell when the refusal ends. */
  refused(error: Error, account: Account | undefined, watched: boolean): void
  /** Whether the object's deletion is among the reasons for this run. */
  wasDeleted(kind: Kind<KubeObject>, key: ObjectKey): boolean
}

/** What one run holds, and what has changed among that while it ran. */
export class RunHolds implements Holds {
  refusal: Refusal = 'none'
  /** The first refusal, whether or not the program caught it. Its account is left out in another cluster. */
  firstRefusal: { readonly error: Error; readonly account: AccountKey | undefined } | undefined
  /** `undefined` stands for a notification without a change of an object. */
  private readonly changes = new Map<Dependency, (Change | undefined)[]>()

  constructor(
    private readonly set: DependencySet,
    private readonly lifetime: Lifetime,
    private readonly reasons: readonly Reason[],
  ) {}

  hold(dependency: Dependency, rerunIf?: UpdateFilter, applied?: boolean): void {
    if (this.lifetime.hasEnded) {
      if (dependency.dependents.size === 0) dependency.release({ notify() {} })
      this.lifetime.assertActive()
    }
    // What changed before this run's first look is no reason to run again.
    if (this.changes.size && !this.set.heldThisRound(dependency)) this.forget(dependency)
    this.set.hold(dependency, rerunIf, applied)
  }

  refused(error: Error, account: Account | undefined, watched: boolean, server?: string): void {
    if (this.lifetime.hasEnded) return
    this.firstRefusal ??= { error, account: server === undefined ? account?.key : undefined }
    if (account && !watched) this.hold(account.rights)
    if (!watched && (account || error instanceof AlreadyOwnedError)) this.refusal = 'unwatched'
    else if (this.refusal === 'none') this.refusal = 'watched'
  }

  wasDeleted(kind: Kind<KubeObject>, key: ObjectKey, server?: string): boolean {
    return changesIn(this.reasons, server).some(
      ({ previous, current }) => previous && !current && objectId(previous, previous.metadata) === objectId(kind, key),
    )
  }

  /** The same holds, marked with another cluster, so that an object there is never taken for its namesake here. */
  at(server: string): Holds {
    return {
      hold: (dependency, rerunIf, applied) => this.hold(noteServer(dependency, server), rerunIf, applied),
      refused: (error, account, watched) => this.refused(error, account, watched, server),
      wasDeleted: (kind, key) => this.wasDeleted(kind, key, server),
    }
  }

  note(dependency: Dependency, change: Change | undefined): void {
    ensure(this.changes, dependency, () => []).push(change)
  }

  /** The run has dealt with what this has published so far. */
  forget(dependency: Dependency): void {
    this.changes.delete(dependency)
  }

  seenChanges(): Change[] {
    return [...this.changes.values()].flat().filter((change) => change !== undefined)
  }

  /** What changed under the run among the things that it still holds. `own` stands for the key's own object. */
  notifications(own: Dependency): Notification[] {
    const found: Notification[] = []
    for (const [dependency, changes] of this.changes)
      if (dependency === own || this.set.heldThisRound(dependency))
        for (const change of changes) found.push({ dependency, change })
    return found
  }
}
