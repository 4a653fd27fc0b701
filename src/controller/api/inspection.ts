import type { AccountKey, ObjectKey } from '../../core/object.js'

/** One reason for a run. It names fields, and never holds their values. */
export interface Cause {
  readonly type:
    'start' | 'added' | 'changed' | 'deleted' | 'account' | 'rights' | 'requeue' | 'retry' | 'resync' | 'trigger'
  /** What was added, changed or deleted, or whose rights or account it was. */
  readonly kind?: string
  readonly key?: ObjectKey
  /** For `changed`: JSON pointers to the first 32 fields that differ. */
  readonly fields?: readonly string[]
}

/** One thing that runs a key again when it changes. */
export interface Hold {
  readonly type:
    'read' | 'applied' | 'account' | 'rights' | 'task' | 'kind' | 'namespaces' | 'cluster' | 'memory' | 'turn'
  readonly kind?: string
  readonly namespace?: string
  /** Absent for a list. For a task it is the key. */
  readonly name?: string
  /** A list's selectors. */
  readonly selector?: string
  readonly task?: string
  /** The address of the cluster that it is in, if that is not the manager's. */
  readonly cluster?: string
  /** The account that reads it. Absent for the manager itself. */
  readonly account?: AccountKey
  /** `failed` is any other error, and `starting` a watch that has yet to answer. */
  readonly how?: 'watched' | 'polled' | 'refused' | 'failed' | 'starting'
  readonly error?: string
}

export interface RunWrite {
  readonly verb: 'create' | 'update' | 'apply' | 'patch' | 'delete'
  readonly kind: string
  readonly key: ObjectKey
  readonly subresource?: string
}

export interface RunRecord {
  readonly causes: readonly Cause[]
  readonly startedAt: Date
  readonly durationMs: number
  /** The first 20 that the server accepted. One that was skipped is not among them. */
  readonly writes: readonly RunWrite[]
  /** A run that caught a refusal is `refused` too. */
  readonly outcome: 'running' | 'success' | 'requeue' | 'error' | 'refused' | 'timeout' | 'interrupted'
  readonly error?: string
  /** While it runs: its latest call on `ctx`. */
  readonly doing?: string
}

export interface Inspection {
  /** The controller's or task's name. */
  readonly controller: string
  /** `waiting` is for a timer, and `idle` for a change. */
  readonly state: 'idle' | 'queued' | 'running' | 'waiting' | 'skipped'
  /** Why it is skipped. */
  readonly reason?: string
  /** The identity of the replica that runs it instead, if that is known. */
  readonly replica?: string
  readonly shard?: number
  readonly nextRunAt?: Date
  /** Those of the last run that ended. */
  readonly holds: readonly Hold[]
  /** The newest first. The manager keeps 10 for a key, and 1,000 in all. */
  readonly runs: readonly RunRecord[]
}
