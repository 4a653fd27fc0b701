import type { ScopedCache } from '../../cache/index.js'
import type { Kind, KubeObject, ObjectKey } from '../../core/object.js'
import type { Account } from '../../identity/index.js'
import type { Dependency, Tracker } from '../../tracking/dependencies.js'
import type { Write } from '../writes/own-writes.js'
import type { Cluster } from './cluster.js'

/** Who a write is from, as far as pruning needs to tell writers apart. */
export interface Author {
  readonly fieldManager: string
  /** The name of the controller or task. */
  readonly name: string
  /** Whether another controller or task has the same field manager, so that children must be marked with the name. */
  readonly sharesFieldManager: boolean
  /** Its earlier field managers and names. */
  readonly takeOver: readonly string[]
  /** Whether this manager has a writer of that name. */
  hasSibling(name: string): boolean
}

/** The server of each dependency that is in another cluster than the manager's. */
export const remoteServers = new WeakMap<Dependency, string>()

export function serverOf(dependency: Dependency | undefined): string | undefined {
  return dependency && remoteServers.get(dependency)
}

/** One call of a verb. */
export interface Call {
  readonly verb: string
  readonly kind?: Kind<KubeObject> | undefined
  readonly key?: Partial<ObjectKey> | undefined
  /** Set once it has returned or thrown. */
  isOver?: boolean
}

/** What an actor works for: one run, or one handle. A handle keeps no record, and so lacks the optional members. */
export interface ActorScope extends Tracker {
  readonly cluster: Cluster
  readonly signal: AbortSignal
  /** Aborts with `signal`, and also when the scope ends in good order. Default: `signal`. */
  readonly lifetime?: AbortSignal
  /** Set in another cluster than the manager's. */
  readonly server?: string
  /** Where each object came from that was read in another cluster. */
  readonly remoteUids?: Map<string, Cluster> | undefined
  readonly author: Author
  /** The object being reconciled. */
  readonly object?: KubeObject | undefined
  /** Throws once the scope may no longer act. */
  assertActive(): void
  /** Brings a cache up to this scope's writes through other identities. */
  catchUp?(cache: ScopedCache, kind: Kind<KubeObject>, signal: AbortSignal): Promise<void> | undefined
  /** Notes the latest call, for when the run hangs. */
  calling?(call: Call): void
  /** Notes a request that may change something, so that a handover waits for it or aborts it. */
  sent?(request: Promise<unknown>): void
  wrote?(write: Write): void
  /** `watched` says that a watch will tell when the refusal ends. */
  refused?(error: Error, account: Account | undefined, watched: boolean): void
  /** Whether the object's deletion is among the reasons for this run. */
  wasDeleted?(kind: Kind<KubeObject>, key: ObjectKey): boolean
  /** The `objectId` of everything that was applied or ensured, even if that failed. */
  readonly wanted?: Set<string>
  /** Notes that an apply has claimed the children of a kind from earlier field managers. */
  tookOver?(kind: Kind<KubeObject>, managers: readonly string[]): void
  takenOver?(kind: Kind<KubeObject>): readonly string[]
  /** Why `prune` has kept a child, by the child's UID. */
  kept?: Map<string, string> | undefined
  /** What was read, while the process knows of long integers that a write may have copied from there. */
  readonly sources?: unknown[]
}
