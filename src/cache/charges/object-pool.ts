import type { Clock } from '../../core/clock.js'
import { CacheLimitError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import { heapBytes, mebibytes } from '../../core/memory.js'
import { type AccountKey, type Kind, type KubeObject, keyText } from '../../core/object.js'
import type { Evictable, Ledger } from '../../tenancy/index.js'
import type { Tracker } from '../../tracking/dependencies.js'
import type { StoreCharge } from '../store/store-charge.js'
import { type FailedReads, RETRY_MS, failedReadsOf } from './failed-reads.js'

export interface PoolOptions {
  readonly ledger: Ledger
  /** Who pays for every read. Default: the namespace that is read. */
  readonly tenant: string | undefined
  /** For this identity alone. */
  readonly maxBytes: number
  readonly account: AccountKey | undefined
  readonly clock: Clock
  readonly logger: Logger
}

/** A watch, as its charge sees it. */
export interface Charged {
  readonly kind: Kind
  /** Drops its objects and fails its reads. */
  stop(error: Error): void
  /** Makes way for a new watch, and tells its readers to try again. */
  expire(error: Error): void
}

interface Pooled {
  readonly bytes: number
  /** Whoever read it first. */
  readonly payer: string
  users: number
}

/** The objects that one identity keeps outside informers. Overlapping reads share each, and pay for it once. */
export class ObjectPool {
  bytes = 0
  private readonly pooled = new Map<KubeObject, Pooled>()
  private readonly byUid = new Map<string, KubeObject>()

  readonly failed: FailedReads

  constructor(readonly options: PoolOptions) {
    this.failed = failedReadsOf(options.ledger)
  }

  /** The namespace that a read counts for. */
  payerOf(namespace: string | undefined): string {
    return this.options.tenant ?? namespace ?? ''
  }

  /** Call before a read opens a watch. Throws while too many of its namespace's have been closed for lack of room. */
  admit(namespace: string | undefined, tracker: Tracker): void {
    if (!this.failed.isFull(this.payerOf(namespace))) return
    tracker.hold(this.failed.retry(this.options.clock))
    throw new CacheLimitError(
      "too many of this namespace's reads did not fit in the cache, so new ones fail for a minute",
    )
  }

  /** Another watch's copy of this very version, if there is one. */
  twinOf({ metadata }: KubeObject): KubeObject | undefined {
    const twin = this.byUid.get(metadata.uid)
    return twin?.metadata.resourceVersion === metadata.resourceVersion ? twin : undefined
  }

  /** Returns the object's size, which is not measured where there is no limit. */
  retain(object: KubeObject, payer: string, isShareable: boolean): number {
    let entry = this.pooled.get(object)
    if (!entry) {
      const { ledger, maxBytes } = this.options
      entry = { bytes: ledger.isBounded || maxBytes < Infinity ? heapBytes(object) : 0, payer, users: 0 }
      this.pooled.set(object, entry)
      if (isShareable && object.metadata.uid) this.byUid.set(object.metadata.uid, object)
      this.charge(payer, entry.bytes)
    }
    entry.users++
    return entry.bytes
  }

  release(object: KubeObject): number {
    const entry = this.pooled.get(object) as Pooled
    if (--entry.users > 0) return entry.bytes
    this.pooled.delete(object)
    if (this.byUid.get(object.metadata.uid) === object) this.byUid.delete(object.metadata.uid)
    this.charge(entry.payer, -entry.bytes)
    return entry.bytes
  }

  charge(tenant: string, bytes: number): void {
    this.bytes += bytes
    this.options.ledger.charge(tenant, bytes, true)
  }
}

export interface ChargeOptions {
  readonly namespace: string | undefined
  /** What the watch takes when it is empty. */
  readonly overhead: number
  readonly metadataOnly: boolean | undefined
}

/** One watch's part of a pool. Once closed, it takes nothing more. */
export class ReadCharge implements StoreCharge, Evictable {
  bytes: number
  private objects: Set<KubeObject> | undefined = new Set()
  private readonly tenant: string
  private endFailure: (() => void) | undefined

  constructor(
    private readonly pool: ObjectPool,
    private readonly watch: Charged,
    private readonly options: ChargeOptions,
  ) {
    this.tenant = pool.payerOf(options.namespace)
    pool.options.ledger.addRead(this.tenant, this)
    pool.charge(this.tenant, (this.bytes = options.overhead))
  }

  twinOf(raw: KubeObject): KubeObject | undefined {
    return this.options.metadataOnly ? undefined : this.pool.twinOf(raw)
  }

  add(object: KubeObject): void {
    if (!this.objects || this.objects.has(object)) return
    this.objects.add(object)
    this.bytes += this.pool.retain(object, this.tenant, !this.options.metadataOnly)
  }

  drop(object: KubeObject): void {
    if (this.objects?.delete(object)) this.bytes -= this.pool.release(object)
  }

  keepOnly(objects: readonly KubeObject[]): void {
    const kept = new Set(objects)
    for (const object of this.objects ?? []) if (!kept.has(object)) this.drop(object)
    for (const object of kept) this.add(object)
  }

  enforce(): void {
    const { ledger, maxBytes, account } = this.pool.options
    if (!this.objects) return
    if (!account || this.pool.bytes <= maxBytes) return ledger.enforce(this.tenant, this)
    this.evict(new CacheLimitError(`the reads of ${keyText(account)} pass its cache limit of ${mebibytes(maxBytes)}`))
  }

  evict(error: Error): void {
    const { clock, logger, account } = this.pool.options
    const fields = {
      kind: this.watch.kind.kind,
      namespace: this.options.namespace,
      account: account && keyText(account),
    }
    logger.warn({ ...fields, error: error.message }, 'closed a watch that does not fit in the cache')
    this.watch.stop(error)
    const forget = this.pool.failed.count(this.tenant, this.options.overhead)
    const cancel = clock.after(RETRY_MS, () => this.watch.expire(error))
    this.endFailure = () => {
      cancel()
      forget()
    }
  }

  close(): void {
    this.endFailure?.()
    this.endFailure = undefined
    if (!this.objects) return
    this.keepOnly([])
    this.objects = undefined
    this.pool.charge(this.tenant, -this.options.overhead)
    this.pool.options.ledger.removeRead(this.tenant, this)
  }
}
