import { randomUUID } from 'node:crypto'
import { hostname } from 'node:os'
import type { Clock } from '../../core/clock.js'
import { ConfigError, TimeoutError } from '../../core/errors.js'
import type { Kind, KubeObject } from '../../core/object.js'
import { onAbort } from '../../core/signals.js'
import type { LeaderElectionOptions } from '../api/index.js'

export interface LeaseSpec {
  readonly holderIdentity?: string
  readonly leaseDurationSeconds?: number
  readonly acquireTime?: string
  readonly renewTime?: string
  readonly leaseTransitions?: number
}

export interface Lease extends KubeObject {
  readonly spec?: LeaseSpec
}

export const LEASE: Kind<Lease> = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' }

export interface LeaseSettings {
  readonly key: { readonly namespace: string; readonly name: string }
  readonly identity: string
  readonly durationMs: number
  readonly deadlineMs: number
  readonly retryMs: number
  /** Written with every renewal. `undefined` removes one. */
  readonly annotations: () => Readonly<Record<string, string | undefined>>
}

/** How work is to end. */
export interface Drain {
  readonly reason: string
  /** How long runs may go on before they are aborted. */
  readonly drainMs: number
  /** How long they then have to return. */
  readonly graceMs: number
}

/** The controllers of a replica, as its Lease sees them. A single leader holds the one shard 0. */
export interface ShardedWork {
  /** `inherited` says that another replica may have just worked on them. */
  take(shards: readonly number[], inherited: boolean): void
  /** Starts no more runs of these shards. Resolves to whether all had ended in time. */
  give(shards: readonly number[], drain: Drain): Promise<boolean>
}

/** Decides, through one Lease, which shards this replica works on. */
export interface Leadership {
  start(): void
  /** Gives up all work now if the Lease has run out. After a pause of the process, its timer may not be the first to fire. */
  checkDeadline(): void
  /** The identity of the replica that holds a shard, as last seen. */
  holderOf(shard: number): string | undefined
  /** Ends the work, and lets others have what has ended. Resolves to whether all has. */
  stop(drain: Drain): Promise<boolean>
}

export const LOST = 'the lease was lost'

export function leaseSettings(
  options: LeaderElectionOptions,
  defaults: LeaseSettings['key'],
  annotations: LeaseSettings['annotations'],
): LeaseSettings {
  const { namespace = defaults.namespace, name = defaults.name, identity = `${hostname()}_${randomUUID()}` } = options
  const { leaseDurationMs: durationMs = 15_000, renewDeadlineMs: deadlineMs = 10_000, retryMs = 2000 } = options
  if (!(durationMs > deadlineMs && deadlineMs > 1.2 * retryMs && retryMs > 0)) {
    throw new ConfigError('leader election needs leaseDurationMs > renewDeadlineMs > 1.2 × retryMs > 0')
  }
  return { key: { namespace, name }, identity, durationMs, deadlineMs, retryMs, annotations }
}

/** The spec of a Lease that is renewed or taken now. The server takes times with exactly six fractional digits. */
export function renewed(lease: Lease | undefined, holderIdentity: string, durationMs: number, now: number): LeaseSpec {
  const renewTime = new Date(now).toISOString().replace('Z', '000Z')
  const spec = lease?.spec ?? {}
  const takeover = { acquireTime: renewTime, leaseTransitions: lease ? (spec.leaseTransitions ?? 0) + 1 : 0 }
  return {
    ...spec,
    ...(spec.holderIdentity !== holderIdentity && takeover),
    holderIdentity,
    leaseDurationSeconds: Math.ceil(durationMs / 1000),
    renewTime,
  }
}

export function released({ spec }: Lease): LeaseSpec {
  return { ...spec, holderIdentity: '', leaseDurationSeconds: 1 }
}

export async function withTimeLimit<T>(
  clock: Clock,
  ms: number,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const limit = new AbortController()
  const cancel = clock.after(ms, () => limit.abort(new TimeoutError('the request timed out')))
  const unlisten = onAbort(outer, () => limit.abort())
  try {
    return await work(limit.signal)
  } finally {
    cancel()
    unlisten()
  }
}
