import type { Change, Dependency } from '../../tracking/dependencies.js'

/** Something that a key holds has changed. Without a dependency it is the key's own object. */
export interface Notification {
  readonly dependency: Dependency | undefined
  /** Absent when no object changed: a watch failed or recovered, an account was replaced, or rights changed. */
  readonly change: Change | undefined
}

/** Why a key was queued. `added` and `changed` are about the input of a task's key. */
export type Reason = Notification | 'start' | 'added' | 'changed' | 'requeue' | 'retry' | 'resync' | 'trigger'

const servers = new WeakMap<Dependency, string>()

/** Marks a dependency as being in another cluster than the manager's. */
export function noteServer(dependency: Dependency, server: string): Dependency {
  servers.set(dependency, server)
  return dependency
}

export function serverOf(dependency: Dependency | undefined): string | undefined {
  return dependency && servers.get(dependency)
}

/** The changes of objects in one cluster. */
export function changesIn(reasons: readonly Reason[], server: string | undefined): Change[] {
  return reasons.flatMap(
    (reason) => (typeof reason === 'object' && serverOf(reason.dependency) === server && reason.change) || [],
  )
}
