import { randomUUID } from 'node:crypto'
import { hostname } from 'node:os'
import type { Environment } from '../../cache/index.js'
import { jitter } from '../../core/backoff.js'
import { sleep } from '../../core/clock.js'
import { ConfigError, TimeoutError, hasCode, toError } from '../../core/errors.js'
import type { Kind, KubeObject } from '../../core/object.js'
import { onAbort } from '../../core/signals.js'
import type { LeaderElectionOptions } from '../types.js'

interface LeaseSpec {
  readonly holderIdentity?: string
  readonly leaseDurationSeconds?: number
  readonly acquireTime?: string
  readonly renewTime?: string
  readonly leaseTransitions?: number
}

interface Lease extends KubeObject {
  readonly spec?: LeaseSpec
}

export interface ElectionHooks {
  onElected(): void
  /** Work must have stopped within `graceMs`, when another replica may take over. */
  onDeposed(graceMs: number): Promise<void>
}

const LEASE: Kind<Lease> = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' }

/** The server takes exactly six fractional digits. */
function microTime(now: number): string {
  return new Date(now).toISOString().replace('Z', '000Z')
}

/** Campaigns for a Lease until stopped. A deposed leader becomes a candidate again. */
export class Election {
  readonly key: { readonly namespace: string; readonly name: string }
  private readonly identity: string
  private readonly durationMs: number
  private readonly deadlineMs: number
  private readonly retryMs: number
  private readonly stopping = new AbortController()
  private campaign: Promise<void> | undefined
  private lease: Lease | undefined
  private unchangedSince = 0
  /** When the last successful write was sent, while leading. */
  private renewedAt: number | undefined
  private cancelDeadline: (() => void) | undefined
  private steppingDown: Promise<void> | undefined
  private lastComplaint = ''

  constructor(
    name: string,
    options: LeaderElectionOptions,
    private readonly environment: Environment,
    private readonly hooks: ElectionHooks,
  ) {
    this.key = { namespace: options.namespace ?? environment.client.namespace, name: options.name ?? name }
    this.identity = options.identity ?? `${hostname()}_${randomUUID()}`
    this.durationMs = options.leaseDurationMs ?? 15_000
    this.deadlineMs = options.renewDeadlineMs ?? 10_000
    this.retryMs = options.retryMs ?? 2000
    if (!(this.durationMs > this.deadlineMs && this.deadlineMs > 1.2 * this.retryMs && this.retryMs > 0)) {
      throw new ConfigError('leader election needs leaseDurationMs > renewDeadlineMs > 1.2 × retryMs > 0')
    }
  }

  start(): void {
    this.campaign = this.run()
  }

  /** Steps down now if the deadline has passed. After a pause of the process, its timer may not be the first to fire. */
  checkDeadline(): void {
    if (this.renewedAt !== undefined && this.environment.clock.monotonic() - this.renewedAt >= this.deadlineMs)
      this.stepDown()
  }

  /** `release` lets a standby take over at once, so work must have stopped. */
  async stop(release: boolean): Promise<void> {
    this.stopping.abort()
    await this.campaign
    this.cancelDeadline?.()
    const wasLeading = this.renewedAt !== undefined
    this.renewedAt = undefined
    if (!wasLeading || !release) return
    await this.withTimeLimit(undefined, async (signal) => {
      const lease = await this.environment.client.get(LEASE, this.key, { signal })
      if (lease?.spec?.holderIdentity !== this.identity) return
      await this.environment.client.update(
        LEASE,
        { ...lease, spec: { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1 } },
        { signal },
      )
    }).catch((error: unknown) => this.complain(error))
  }

  private async run(): Promise<void> {
    const { clock } = this.environment
    const { signal } = this.stopping
    while (!signal.aborted) {
      const sentAt = clock.monotonic()
      try {
        if (await this.withTimeLimit(signal, (limited) => this.claim(limited))) this.hold(sentAt)
        else this.stepDown(0)
        this.lastComplaint = ''
      } catch (error) {
        if (!signal.aborted && !hasCode(error, 409)) this.complain(error)
      }
      await this.steppingDown
      await sleep(clock, this.renewedAt === undefined ? jitter(this.retryMs, 1, 2.2) : this.retryMs, signal).catch(
        () => {},
      )
    }
  }

  /** Resolves to false when another replica holds the Lease. */
  private async claim(signal: AbortSignal): Promise<boolean> {
    const { client, clock } = this.environment
    const write = async (lease: Lease | undefined): Promise<true> => {
      const now = microTime(clock.now())
      const spec = lease?.spec ?? {}
      const takeover = { acquireTime: now, leaseTransitions: lease ? (spec.leaseTransitions ?? 0) + 1 : 0 }
      const next = {
        ...spec,
        ...(spec.holderIdentity !== this.identity && takeover),
        holderIdentity: this.identity,
        leaseDurationSeconds: Math.ceil(this.durationMs / 1000),
        renewTime: now,
      }
      this.lease = await (lease
        ? client.update(LEASE, { ...lease, spec: next }, { signal })
        : client.create(LEASE, { metadata: this.key, spec: next }, { signal }))
      return true
    }
    if (
      this.renewedAt !== undefined &&
      (await write(this.lease).catch((error: unknown) => (hasCode(error, 404, 409) ? false : Promise.reject(error))))
    )
      return true
    const lease = await client.get(LEASE, this.key, { signal })
    // A Lease that was deleted still has a holder at work, until that one's next renewal.
    const known = lease ?? this.lease
    // Another machine's `renewTime` means nothing on this clock; only how long the record has stood still does.
    if (known?.metadata.resourceVersion !== this.lease?.metadata.resourceVersion)
      this.unchangedSince = clock.monotonic()
    this.lease = known
    const { holderIdentity, leaseDurationSeconds = 0 } = known?.spec ?? {}
    const expired = clock.monotonic() - this.unchangedSince >= leaseDurationSeconds * 1000
    return !holderIdentity || holderIdentity === this.identity || expired ? write(lease) : false
  }

  private hold(sentAt: number): void {
    const { clock, logger } = this.environment
    const leftMs = sentAt + this.deadlineMs - clock.monotonic()
    if (this.steppingDown || leftMs <= 0) return
    const elected = this.renewedAt === undefined
    this.renewedAt = sentAt
    this.cancelDeadline?.()
    this.cancelDeadline = clock.after(leftMs, () => this.stepDown())
    if (!elected || this.stopping.signal.aborted) return
    logger.info({ lease: this.key.name, identity: this.identity }, 'leading')
    this.hooks.onElected()
  }

  private stepDown(graceMs?: number): void {
    const { renewedAt, environment } = this
    if (renewedAt === undefined) return
    this.renewedAt = undefined
    this.cancelDeadline?.()
    environment.logger.warn({ lease: this.key.name }, 'lost the lease; stopping work')
    const leftMs = graceMs ?? renewedAt + this.durationMs - environment.clock.monotonic()
    this.steppingDown = this.hooks.onDeposed(leftMs).finally(() => (this.steppingDown = undefined))
  }

  private async withTimeLimit<T>(
    outer: AbortSignal | undefined,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const limit = new AbortController()
    const cancel = this.environment.clock.after(this.deadlineMs / 2, () =>
      limit.abort(new TimeoutError('the request timed out')),
    )
    const unlisten = onAbort(outer, () => limit.abort())
    try {
      return await work(limit.signal)
    } finally {
      cancel()
      unlisten()
    }
  }

  private complain(thrown: unknown): void {
    const error = toError(thrown).message
    if (error !== this.lastComplaint)
      this.environment.logger.warn({ lease: this.key.name, error }, 'cannot update the lease')
    this.lastComplaint = error
  }
}
