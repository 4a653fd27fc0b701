import type { Environment } from '../../cache/index.js'
import { jitter } from '../../core/backoff.js'
import { sleep } from '../../core/clock.js'
import { hasCode, toError } from '../../core/errors.js'
import type { Drain, Leadership, Lease, LeaseSettings, ShardedWork } from './lease.js'
import { LEASE, LOST, released, renewed, withTimeLimit } from './lease.js'

const ALL = [0]

/** Campaigns for a Lease until stopped. A deposed leader becomes a candidate again. */
export class Election implements Leadership {
  private readonly stopping = new AbortController()
  private campaign: Promise<void> | undefined
  private lease: Lease | undefined
  private unchangedSince = 0
  /** When the last successful write was sent, while leading. */
  private renewedAt: number | undefined
  private cancelDeadline: (() => void) | undefined
  private steppingDown: Promise<unknown> | undefined
  private hasStoodBy = false
  private isLeaving = false
  private lastComplaint = ''

  constructor(
    private readonly settings: LeaseSettings,
    private readonly environment: Environment,
    private readonly work: ShardedWork,
  ) {}

  start(): void {
    this.campaign = this.run()
  }

  checkDeadline(): void {
    if (this.renewedAt !== undefined && this.environment.clock.monotonic() - this.renewedAt >= this.settings.deadlineMs)
      this.stepDown()
  }

  holderOf(): string | undefined {
    return this.lease?.spec?.holderIdentity || undefined
  }

  async stop(drain: Drain): Promise<boolean> {
    const { client } = this.environment
    const { key, identity } = this.settings
    // The Lease is renewed while runs drain.
    this.isLeaving = true
    const ended = await this.work.give(ALL, drain)
    this.stopping.abort()
    await this.campaign
    this.cancelDeadline?.()
    const wasLeading = this.renewedAt !== undefined
    this.renewedAt = undefined
    if (!wasLeading || !ended) return ended
    await this.limited(undefined, async (signal) => {
      const lease = await client.get(LEASE, key, { signal })
      if (lease?.spec?.holderIdentity === identity)
        await client.update(LEASE, { ...lease, spec: released(lease) }, { signal })
    }).catch((error: unknown) => this.complain(error))
    return ended
  }

  private async run(): Promise<void> {
    const { clock } = this.environment
    const { retryMs } = this.settings
    const { signal } = this.stopping
    while (!signal.aborted) {
      const sentAt = clock.monotonic()
      try {
        if (await this.limited(signal, (limited) => this.claim(limited))) this.hold(sentAt)
        else this.stepDown(0)
        this.lastComplaint = ''
      } catch (error) {
        if (!signal.aborted && !hasCode(error, 409)) this.complain(error)
      }
      this.hasStoodBy = true
      await this.steppingDown
      await sleep(clock, this.renewedAt === undefined ? jitter(retryMs, 1, 2.2) : retryMs, signal).catch(() => {})
    }
  }

  /** Resolves to false when another replica holds the Lease. */
  private async claim(signal: AbortSignal): Promise<boolean> {
    const { client, clock } = this.environment
    const { key, identity, durationMs, annotations } = this.settings
    const write = async (lease: Lease | undefined): Promise<true> => {
      const metadata = { ...key, ...lease?.metadata, annotations: { ...lease?.metadata.annotations, ...annotations() } }
      const next = { metadata, spec: renewed(lease, identity, durationMs, clock.now()) } as Lease
      this.lease = await (lease ? client.update(LEASE, next, { signal }) : client.create(LEASE, next, { signal }))
      return true
    }
    if (
      this.renewedAt !== undefined &&
      (await write(this.lease).catch((error: unknown) => (hasCode(error, 404, 409) ? false : Promise.reject(error))))
    )
      return true
    const lease = await client.get(LEASE, key, { signal })
    // A Lease that was deleted still has a holder at work, until that one's next renewal.
    const known = lease ?? this.lease
    // Another machine's `renewTime` means nothing on this clock; only how long the record has stood still does.
    if (known?.metadata.resourceVersion !== this.lease?.metadata.resourceVersion)
      this.unchangedSince = clock.monotonic()
    this.lease = known
    const { holderIdentity, leaseDurationSeconds = 0 } = known?.spec ?? {}
    const expired = clock.monotonic() - this.unchangedSince >= leaseDurationSeconds * 1000
    return !holderIdentity || holderIdentity === identity || expired ? write(lease) : false
  }

  private hold(sentAt: number): void {
    const { clock, logger } = this.environment
    const { key, identity, deadlineMs } = this.settings
    const leftMs = sentAt + deadlineMs - clock.monotonic()
    if (this.steppingDown || leftMs <= 0) return
    const elected = this.renewedAt === undefined
    this.renewedAt = sentAt
    this.cancelDeadline?.()
    this.cancelDeadline = clock.after(leftMs, () => this.stepDown())
    if (!elected || this.isLeaving) return
    logger.info({ lease: key.name, identity }, 'leading')
    this.work.take(ALL, this.hasStoodBy)
  }

  private stepDown(graceMs?: number): void {
    const { renewedAt, environment, settings } = this
    if (renewedAt === undefined) return
    this.renewedAt = undefined
    this.cancelDeadline?.()
    environment.logger.warn({ lease: settings.key.name }, 'lost the lease; stopping work')
    const leftMs = graceMs ?? renewedAt + settings.durationMs - environment.clock.monotonic()
    const drain = { reason: LOST, drainMs: 0, graceMs: leftMs }
    this.steppingDown = this.work.give(ALL, drain).finally(() => (this.steppingDown = undefined))
  }

  private limited<T>(outer: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return withTimeLimit(this.environment.clock, this.settings.deadlineMs / 2, outer, work)
  }

  private complain(thrown: unknown): void {
    const error = toError(thrown).message
    if (error !== this.lastComplaint)
      this.environment.logger.warn({ lease: this.settings.key.name, error }, 'cannot update the lease')
    this.lastComplaint = error
  }
}
