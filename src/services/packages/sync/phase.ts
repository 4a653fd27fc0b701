import { nextSyncInMs } from './timing.js'

/** What a sync has rendered, with the digest of the spec, Secrets and ConfigMaps that it was rendered from. */
export interface Rendered {
  readonly inputs: string
}

/**
 * Where an App or a repository stands between reconciles. A sync fetches and renders; deploying its result takes as
 * many reconciles as readiness needs. `since` is on the monotonic clock, and the next sync is timed from it.
 */
export type Phase<Sync extends Rendered> =
  /** Nothing can be deployed yet: it is new or paused, or a sync has started and not ended. */
  | { readonly type: 'pending' }
  | { readonly type: 'deploying'; readonly sync: Sync; readonly since: number }
  /** Drift is repaired in this phase too, even if that means waiting again. */
  | { readonly type: 'deployed'; readonly sync: Sync; readonly since: number; readonly random: number }
  /** Without a sync if fetching or rendering failed, so that nothing is repaired from an outdated render. */
  | { readonly type: 'failed'; readonly sync: Sync | undefined; readonly since: number; readonly failures: number }

export const PENDING = { type: 'pending' } as const

export interface Moment {
  readonly now: number
  readonly periodMs: number
}

export type Decision<Sync> =
  | { readonly action: 'deploy'; readonly sync: Sync }
  | { readonly action: 'sync'; readonly reason: 'unrendered' }
  | { readonly action: 'sync'; readonly reason: 'changed' | 'due'; readonly previous: Sync }

/** How a reconcile ended. `failures` is the count that the status holds, and `random` is between 0 and 1. */
export type Outcome<Sync> =
  | { readonly type: 'waiting'; readonly sync: Sync }
  | { readonly type: 'succeeded'; readonly sync: Sync; readonly random: number }
  | { readonly type: 'failed'; readonly failures: number }

export function untilSyncMs(phase: Phase<Rendered>, { now, periodMs }: Moment): number {
  if (phase.type === 'pending') return 0
  const failures = phase.type === 'failed' ? phase.failures : 0
  const random = phase.type === 'deployed' ? phase.random : 0
  return Math.max(phase.since + nextSyncInMs(periodMs, failures, random) - now, 0)
}

/** Whether a reconcile fetches again, or goes on with the last render. */
export function decide<Sync extends Rendered>(phase: Phase<Sync>, inputs: string, moment: Moment): Decision<Sync> {
  const sync = phase.type === 'pending' ? undefined : phase.sync
  if (!sync) return { action: 'sync', reason: 'unrendered' }
  if (sync.inputs !== inputs) return { action: 'sync', reason: 'changed', previous: sync }
  if (untilSyncMs(phase, moment) === 0) return { action: 'sync', reason: 'due', previous: sync }
  return { action: 'deploy', sync }
}

/** The phase after an outcome. It is the same object when the outcome is no news, and must not be counted again. */
export function settle<Sync extends Rendered>(phase: Phase<Sync>, outcome: Outcome<Sync>, moment: Moment): Phase<Sync> {
  const since = moment.now
  switch (outcome.type) {
    case 'waiting':
      return phase.type === 'deploying' || phase.type === 'deployed'
        ? phase
        : { type: 'deploying', sync: outcome.sync, since }
    case 'succeeded':
      return phase.type === 'deployed' ? phase : { type: 'deployed', sync: outcome.sync, since, random: outcome.random }
    case 'failed': {
      if (phase.type === 'failed' && untilSyncMs(phase, moment) > 0) return phase
      const sync = phase.type === 'pending' ? undefined : phase.sync
      return { type: 'failed', sync, since, failures: outcome.failures + 1 }
    }
  }
}

export interface Counters {
  readonly consecutiveReconcileSuccesses?: number | undefined
  readonly consecutiveReconcileFailures?: number | undefined
}

/** The counters that a change of phase moves. They count syncs, and not the reconciles between them. */
export function countersAfter(before: Phase<Rendered>, after: Phase<Rendered>, status: Counters): Counters {
  if (after.type === 'failed') {
    return { consecutiveReconcileFailures: after.failures, consecutiveReconcileSuccesses: undefined }
  }
  if (after.type !== 'deployed' || after === before) return {}
  const consecutiveReconcileSuccesses = (status.consecutiveReconcileSuccesses ?? 0) + 1
  return { consecutiveReconcileSuccesses, consecutiveReconcileFailures: undefined }
}
