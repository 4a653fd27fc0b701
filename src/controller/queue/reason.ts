import type { Change, Dependency } from '../../tracking/dependencies.js'

/** Something that a key holds has changed. Without a dependency it is the key's own object. */
export interface Notification {
  readonly dependency: Dependency | undefined
  /** Absent when no object changed: a watch failed or recovered, an account was replaced, or rights changed. */
  readonly change: Change | undefined
}

/** Why a key was queued. `added` and `changed` are about the input of a task's key. */
export type Reason = Notification | 'start' | 'added' | 'changed' | 'requeue' | 'retry' | 'resync' | 'trigger'
