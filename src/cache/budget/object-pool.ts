import type { Clock } from '../../core/clock.js'
import { CacheLimitError } from '../../core/errors.js'
import type { Logger } from '../../core/logger.js'
import { heapBytes, mebibytes } from '../../core/memory.js'
import { type AccountKey, type Kind, type KubeObject, keyText } from '../../core/object.js'
import type { Tracker } from '../../tracking/dependencies.js'
import type { CacheBudget, Evictable, Tenant } from './budget.js'
import { RETRY_MS } from './failed-reads.js'

export interface PoolOptions {
  readonly budget: CacheBudget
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
  readonly payer: Tenant
  users: number
}

/** The objects that one identity keeps outside informers. Overlapping reads share each, and pay for it once. */
export class ObjectPool {
  bytes = 0
  private readonly pooled = new Map<KubeObject, Pooled>()
  private readonly byUid = new Map<string, KubeObject>()

  constructor(readonly options: PoolOptions) {}

  /** The namespace that a read counts for. */
  payerOf(namespace: string | undefined): string {
    return this.options.account?.namespace ?? namespace ?? ''
  }

  /** Call before a read opens a watch. Throws while too many of its namespace's have been closed for lack of room. */
  admit(namespace: string | undefined, tracker: Tracker): void {
    const { budget, clock } = this.options
    if (!budget.failed.isFull(this.payerOf(namespace))) return
    tracker.hold(budget.failed.retry(clock))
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
  retain(object: KubeObject, payer: Tenant, isShareable: boolean): number {
    let entry = this.pooled.get(object)
    if (!entry) {
      const { budget, maxBytes } = this.options
      entry = { bytes: Math.min(maxBytes, budget.maxBytes) < Infinity ? heapBytes(object) : 0, payer, users: 0 }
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

  charge(tenant: Tenant, bytes: number): void {
    this.bytes += bytes
    this.options.budget.charge(tenant, bytes)
  }
}

export interface ChargeOptions {
  readonly namespace: string | undefined
  /** What the watch takes when it is empty. */
  readonly overhead: number
  readonly metadataOnly: boolean | undefined
}

/** One watch's part of a pool. Once closed, it takes nothing more. */
export class Charge implements Evictable {
  bytes: number
  private objects: Set<KubeObject> | undefined = new Set()
  private readonly tenant: Tenant
  private endFailure: (() => void) | undefined

  constructor(
    private readonly pool: ObjectPool,
    private readonly watch: Charged,
    private readonly options: ChargeOptions,
  ) {
    this.tenant = pool.options.budget.join(pool.payerOf(options.namespace), this)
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

  /** Lets go of the rest, such as the part of a list that was cut short. */
  keepOnly(objects: readonly KubeObject[]): void {
    const kept = new Set(objects)
    for (const object of this.objects ?? []) if (!kept.has(object)) this.drop(object)
    for (const object of kept) this.add(object)
  }

  /** Call when the watch is in a state to be stopped, since it may be. */
  enforce(): void {
    const { budget, maxBytes, account } = this.pool.options
    if (!this.objects) return
    if (!account || this.pool.bytes <= maxBytes) return budget.enforce(this, this.tenant)
    this.evict(new CacheLimitError(`the reads of ${keyText(account)} pass its cache limit of ${mebibytes(maxBytes)}`))
  }

  evict(error: Error): void {
    const { budget, clock, logger, account } = this.pool.options
    const fields = {
      kind: this.watch.kind.kind,
      namespace: this.options.namespace,
      account: account && keyText(account),
    }
    logger.warn({ ...fields, error: error.message }, 'closed a watch that does not fit in the cache')
    this.watch.stop(error)
    const forget = budget.failed.count(this.tenant.namespace, this.options.overhead)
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
    this.pool.options.budget.leave(this.tenant, this)
  }
}
