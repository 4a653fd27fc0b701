import { randomUUID } from 'node:crypto'
import type { Environment } from '../../cache/index.js'
import { hasCode, toError } from '../../core/errors.js'
import { type Deferred, deferred } from '../../core/signals.js'
import { isOlder } from '../../core/version.js'
import type { Layout } from './assignment.js'
import type { LeaseStore } from './lease-store.js'
import type { Drain, Leadership, Lease, LeaseSettings, ShardedWork } from './lease.js'
import { LEASE, LOST, released, renewed, withTimeLimit } from './lease.js'
import type { Plan, Roster, LastBeat } from './roster.js'
import { ROSTER_ANNOTATION, holderFor, plan, rosterOf, rosterText, lastBeatsAfter } from './roster.js'

export interface MembershipEnvironment extends Pick<Environment, 'clock' | 'logger'> {
  readonly store: LeaseStore
  /** From 0 to 1. */
  readonly random: () => number
}

/** Other keys of the shard wait meanwhile, so this is far shorter than the wait at a stop. */
const REBALANCING: Drain = { reason: 'its shard moves to another replica', drainMs: 5000, graceMs: 10_000 }
const CONFLICT_PAUSE_MS = 20

/**
 * One replica among those that share a Lease. It works on a shard only while the stored roster gives it that shard,
 * and its last accepted write was sent less than `deadlineMs` ago. Others take the shard only after it has left the
 * roster, or after this replica's beat has stood still for `durationMs`. `plan` makes every other decision.
 */
export class Membership implements Leadership {
  private readonly identity: string
  private readonly working = new Set<number>()
  private readonly ending = new Map<number, Promise<boolean>>()
  private readonly stopping = new AbortController()
  private lease: Lease | undefined
  private roster: Roster | undefined
  private lastBeats = new Map<string, LastBeat>()
  private unchangedSince = 0
  /** Whether a watch has spoken since the last write. If not, the Lease is read before the next. */
  private isFollowed = false
  private beat = 0
  private storedBeat = 0
  /** When the last accepted write was sent. */
  private renewedAt = -Infinity
  private renewAt = 0
  /** After the Lease has lost its history, others may be at work without its saying so until then. */
  private quietUntil = 0
  private leaving = false
  private woken: Deferred<void> = deferred()
  private cancelDeadline: (() => void) | undefined
  private running: Promise<void> | undefined
  private lastComplaint = ''

  constructor(
    private readonly settings: LeaseSettings,
    private readonly layout: Layout,
    private readonly environment: MembershipEnvironment,
    private readonly work: ShardedWork,
  ) {
    // A process that restarts under the same name is another member, whose beats begin again.
    this.identity = `${settings.identity}_${randomUUID().slice(0, 8)}`
  }

  start(): void {
    const unfollow = this.environment.store.follow((lease) => {
      this.isFollowed = true
      if (!this.lease || !isOlder(this.lease.metadata.resourceVersion, lease.metadata.resourceVersion)) return
      this.learn(lease)
      this.woken.resolve()
    })
    this.running = this.run().finally(unfollow)
  }

  checkDeadline(): void {
    const sinceMs = this.environment.clock.monotonic() - this.renewedAt
    if (sinceMs >= this.settings.deadlineMs) this.stepDown(this.settings.durationMs - sinceMs)
  }

  holderOf(shard: number): string | undefined {
    if (!this.roster) return this.lease?.spec?.holderIdentity || undefined
    return [...this.roster].find(([, { shards }]) => shards.includes(shard))?.[0]
  }

  async stop(drain: Drain): Promise<boolean> {
    const { clock } = this.environment
    this.leaving = true
    this.give([...this.working], drain)
    this.woken.resolve()
    const ended = !(await Promise.all(this.ending.values())).includes(false)
    // The loop ends by itself once the roster is without this replica.
    const cancel = clock.after(ended ? this.settings.deadlineMs / 2 : 0, () => {
      this.stopping.abort()
      this.woken.resolve()
    })
    if (!ended) this.stopping.abort()
    this.woken.resolve()
    await this.running
    cancel()
    this.cancelDeadline?.()
    return ended
  }

  private async run(): Promise<void> {
    const { clock, random } = this.environment
    const { retryMs, deadlineMs } = this.settings
    const { signal } = this.stopping
    for (let conflicts = 0, mustRead = true; !signal.aborted;) {
      this.woken = deferred()
      let wakeAt: number | 'left'
      try {
        const read = mustRead || (clock.monotonic() >= this.renewAt && !(this.isFollowed && this.roster))
        wakeAt = await withTimeLimit(clock, deadlineMs / 2, signal, (limited) => this.step(read, limited))
        ;[conflicts, mustRead, this.lastComplaint] = [0, false, '']
      } catch (error) {
        mustRead = true
        const isConflict = hasCode(error, 409) || (hasCode(error, 404) && this.lease !== undefined)
        if (!isConflict && !signal.aborted) this.complain(error)
        if (!isConflict && this.leaving && this.ending.size === 0) return
        // Those who conflicted must not all try again at the same moment.
        const pauseMs = isConflict ? Math.min(CONFLICT_PAUSE_MS * (2 ** conflicts++ - 1), retryMs / 4) : retryMs
        wakeAt = clock.monotonic() + pauseMs * (0.5 + random() / 2)
      }
      if (wakeAt === 'left') return
      const waitMs = wakeAt - clock.monotonic()
      if (waitMs <= 0 || signal.aborted) continue
      const cancel = clock.after(waitMs, this.woken.resolve)
      await this.woken.promise
      cancel()
    }
  }

  /** Resolves to when the next step is due, if nothing happens sooner. */
  private async step(read: boolean, signal: AbortSignal): Promise<number | 'left'> {
    const { clock, store, random } = this.environment
    const { retryMs } = this.settings
    if (read) this.learn(await store.read(signal))
    this.checkDeadline()
    const now = clock.monotonic()
    const isDue = now >= this.renewAt
    const next = this.nextPlan(now)
    if (this.leaving && this.ending.size === 0 && !(next && this.roster?.has(this.identity))) return 'left'
    if (next) this.give(next.give, REBALANCING)
    if (next && (next.urgent || isDue)) {
      await this.write(next, signal)
      // Spread out, so that replicas which started together do not conflict at every renewal.
      this.renewAt = now + retryMs * (0.9 + 0.1 * random())
      return now
    }
    if (isDue) this.renewAt = now + retryMs
    return Math.min(this.renewAt, next?.expiresAt ?? Infinity)
  }

  /** Absent while the Lease is somebody else's, or what this replica still runs is not in it. */
  private nextPlan(now: number): Plan | undefined {
    const { identity, leaving, beat, lastBeats, roster } = this
    const { holderIdentity, leaseDurationSeconds = 0 } = this.lease?.spec ?? {}
    const isOpen = roster || !holderIdentity || now - this.unchangedSince >= leaseDurationSeconds * 1000
    const [working, ending] = [[...this.working], [...this.ending.keys()]]
    if (!isOpen || now < this.quietUntil || !this.isRecorded(ending)) return undefined
    const { shards } = this.layout
    const { durationMs } = this.settings
    return plan(roster ?? new Map(), { identity, shards, durationMs, beat, working, ending, leaving, lastBeats, now })
  }

  private async write({ roster, take }: Plan, signal: AbortSignal): Promise<void> {
    const { clock, store, logger } = this.environment
    const { key, deadlineMs, annotations } = this.settings
    const { lease } = this
    const longestMs = Math.max(...[...roster.values()].map(({ durationMs }) => durationMs))
    const spec =
      lease && !roster.size ? released(lease) : renewed(lease, holderFor(this.layout), longestMs, clock.now())
    const notes = { ...lease?.metadata.annotations, ...annotations(), [ROSTER_ANNOTATION]: rosterText(roster) }
    const sentAt = clock.monotonic()
    const beat = ++this.beat
    this.isFollowed = false
    const stored = await store.write(
      { ...LEASE, metadata: { ...key, ...lease?.metadata, annotations: notes }, spec } as Lease,
      signal,
    )
    this.checkDeadline()
    this.storedBeat = beat
    // The watch may have told of this write, and of later ones, before its reply came.
    if (this.lease === lease) this.learn(stored)
    const leftMs = sentAt + deadlineMs - clock.monotonic()
    if (leftMs <= 0) return
    this.renewedAt = sentAt
    this.cancelDeadline?.()
    this.cancelDeadline = clock.after(leftMs, () => this.stepDown(this.settings.durationMs - deadlineMs))
    if (!take.length || this.leaving || !this.isRecorded(take) || clock.monotonic() < this.quietUntil) return
    for (const shard of take) this.working.add(shard)
    logger.info({ lease: key.name, identity: this.identity, shards: take }, 'taking shards')
    this.work.take(take, true)
  }

  private learn(lease: Lease | undefined): void {
    const now = this.environment.clock.monotonic()
    const before = this.lease
    if (lease?.metadata.resourceVersion !== before?.metadata.resourceVersion) this.unchangedSince = now
    this.lease = lease
    this.roster = rosterOf(lease, this.layout)
    this.lastBeats = lastBeatsAfter(this.lastBeats, this.roster, now)
    const own = this.roster?.get(this.identity)
    // It was deleted, or etcd was restored.
    const lostHistory = (before && before.metadata.uid !== lease?.metadata.uid) || (own && own.beat < this.storedBeat)
    if (lostHistory) {
      this.quietUntil = now + this.settings.durationMs
      this.storedBeat = 0
    }
    if (lostHistory || !this.isRecorded([...this.working, ...this.ending.keys()])) this.stepDown(0)
  }

  private isRecorded(shards: readonly number[]): boolean {
    const recorded = this.roster?.get(this.identity)?.shards ?? []
    return shards.every((shard) => recorded.includes(shard))
  }

  private stepDown(graceMs: number): void {
    // Runs that are draining must be aborted too.
    const shards = [...this.working, ...this.ending.keys()]
    if (this.renewedAt === -Infinity) return
    this.renewedAt = -Infinity
    this.cancelDeadline?.()
    if (shards.length)
      this.environment.logger.warn({ lease: this.settings.key.name, shards }, 'lost the lease; stopping work')
    this.give(shards, { reason: LOST, drainMs: 0, graceMs })
  }

  /** One by one, so that a long run holds back only its own shard. */
  private give(shards: readonly number[], drain: Drain): void {
    if (shards.length && drain.reason !== LOST)
      this.environment.logger.info({ lease: this.settings.key.name, shards }, 'giving up shards')
    for (const shard of shards) {
      this.working.delete(shard)
      const ending = this.work.give([shard], drain).then((ended) => {
        if (ended && this.ending.get(shard) === ending) this.ending.delete(shard)
        this.woken.resolve()
        return ended
      })
      this.ending.set(shard, ending)
    }
  }

  private complain(thrown: unknown): void {
    const error = toError(thrown).message
    if (error !== this.lastComplaint)
      this.environment.logger.warn({ lease: this.settings.key.name, error }, 'cannot update the lease')
    this.lastComplaint = error
  }
}
