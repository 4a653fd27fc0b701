import { hash, randomBytes } from 'node:crypto'
import { hostname } from 'node:os'
import type { Environment } from '../../cache/index.js'
import { hasCode, toError } from '../../core/errors.js'
import { createLimiter } from '../../core/limiter.js'
import { type Kind, type KubeObject, type ObjectKey, keyText } from '../../core/object.js'
import { shorten, timestamp } from '../../core/text.js'
import type { EventInput } from '../api/context.js'

/** Thousands are remembered, so it holds nothing that a repeat brings with it. */
interface Series {
  readonly suffix: string
  readonly firstAt: number
  count: number
  stored: boolean
  /** Whether a write is waiting or under way, which will pick up a later count. */
  writing: boolean
}

const EVENT: Kind = { apiVersion: 'v1', kind: 'Event' }
const MESSAGE_BYTES = 1024
const REMEMBERED = 4096
const PENDING_LIMIT = 1000
const ASK_AGAIN_MS = 300_000
// As in client-go: per object and type, 25 at once and then one every five minutes.
const BURST = 25
const REFILL_MS = 300_000

function remember<V>(recent: Map<string, V>, key: string, value: V): void {
  recent.delete(key)
  recent.set(key, value)
  if (recent.size > REMEMBERED) recent.delete(recent.keys().next().value ?? '')
}

/** Writes Events in the background. Repeats raise a count, and floods are dropped. */
export class EventRecorder {
  private readonly series = new Map<string, Series>()
  private readonly bookedUntil = new Map<string, number>()
  private readonly rights = new Map<string, { readonly allowed: Promise<boolean>; readonly askedAt: number }>()
  private readonly pending = new Set<Promise<void>>()
  private readonly limit = createLimiter(2)
  private readonly stopping = new AbortController()
  /** A missing right is logged once, not for each Event. */
  private wasRefused = false

  constructor(
    private readonly component: string,
    private readonly environment: Environment,
  ) {}

  /** For an Event that the program did not ask for. Asking first keeps refused requests out of the audit log. */
  recordIfAllowed(event: EventInput, object: KubeObject): void {
    if (this.pending.size >= PENDING_LIMIT) return
    const recording = this.mayRecordIn(object.metadata.namespace ?? 'default').then((allowed) => {
      this.pending.delete(recording)
      if (allowed) this.record(event, object)
    })
    this.pending.add(recording)
  }

  record({ type = 'Normal', reason, message: whole }: EventInput, object: KubeObject): void {
    const { apiVersion, kind } = object
    const { namespace, name, uid, resourceVersion } = object.metadata
    const message = shorten(whole, MESSAGE_BYTES)
    const about = uid || `${kind} ${keyText(object.metadata)}`
    const id = hash('sha256', `${about} ${type} ${reason} ${message}`, 'base64')
    const known = this.series.get(id)
    if (known) known.count++
    if (known?.writing || this.pending.size >= PENDING_LIMIT || !this.allow(`${about} ${type}`)) return
    const series = known ?? {
      suffix: randomBytes(8).toString('hex'),
      firstAt: this.environment.clock.now(),
      count: 1,
      stored: false,
      writing: false,
    }
    const event = {
      metadata: { namespace: namespace ?? 'default', name: `${name.slice(0, 200)}.${series.suffix}` },
      involvedObject: { apiVersion, kind, namespace, name, uid, resourceVersion },
      source: { component: this.component },
      reportingComponent: this.component,
      reportingInstance: hostname(),
      firstTimestamp: timestamp(series.firstAt),
      type,
      reason,
      message,
    }
    remember(this.series, id, series)
    series.writing = true
    const written = this.limit(() => this.write(series, event))
      .catch((error: unknown) => {
        if (this.stopping.signal.aborted || (this.wasRefused && hasCode(error, 403))) return
        this.wasRefused = hasCode(error, 403)
        this.environment.logger.warn(
          { kind, object: keyText(object.metadata), error: toError(error).message },
          'cannot record an event',
        )
      })
      .finally(() => {
        series.writing = false
        this.pending.delete(written)
      })
    this.pending.add(written)
  }

  async flush(): Promise<void> {
    while (this.pending.size) await Promise.all(this.pending)
  }

  stop(): void {
    this.stopping.abort()
  }

  private mayRecordIn(namespace: string): Promise<boolean> {
    const { client, clock, logger } = this.environment
    const known = this.rights.get(namespace)
    if (known && clock.monotonic() - known.askedAt < ASK_AGAIN_MS) return known.allowed
    const allowed = client.can({ verb: 'create', kind: EVENT, namespace, signal: this.stopping.signal }).then(
      (answer) => {
        if (!answer && !known)
          logger.info({ namespace }, 'refusals are not recorded, for lack of the right to create Events')
        return answer
      },
      () => {
        this.rights.delete(namespace)
        return false
      },
    )
    remember(this.rights, namespace, { allowed, askedAt: clock.monotonic() })
    return allowed
  }

  private allow(bucket: string): boolean {
    const now = this.environment.clock.monotonic()
    const until = Math.max(this.bookedUntil.get(bucket) ?? now, now) + REFILL_MS
    if (until - now > BURST * REFILL_MS) return false
    remember(this.bookedUntil, bucket, until)
    return true
  }

  private async write(series: Series, event: { readonly metadata: ObjectKey }): Promise<void> {
    const { client, clock } = this.environment
    const { signal } = this.stopping
    const { count } = series
    const latest = { count, lastTimestamp: timestamp(clock.now()) }
    const create = (): Promise<unknown> => client.create(EVENT, { ...event, ...latest }, { signal })
    if (!series.stored) await create()
    // Events expire after an hour.
    else
      await client
        .patch(EVENT, event.metadata, latest, { signal })
        .catch((error: unknown) => (hasCode(error, 404) ? create() : Promise.reject(error)))
    series.stored = true
    this.wasRefused = false
    if (series.count !== count) return this.write(series, event)
  }
}
