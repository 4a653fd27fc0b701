import { CacheLimitError } from '../core/errors.js'
import { ensure } from '../core/maps.js'
import { mebibytes } from '../core/memory.js'
import { Dependency } from '../tracking/dependencies.js'

/** A read's watch, which can be closed to make room. */
export interface Evictable {
  /** Shared objects count for each of their watches. */
  readonly bytes: number
  evict(error: Error): void
}

interface Account {
  bytes: number
  /** The part of `bytes` that can be evicted. */
  readBytes: number
  readonly reads: Set<Evictable>
}

export interface LedgerLimits {
  readonly bytes?: number | undefined
  /** A further limit on all reads together. */
  readonly readBytes?: number | undefined
}

/**
 * `new` is an object or state that the tenant adds. `upkeep` is what the objects that it has already need: their next
 * versions, reads and accounts. That may pass the limit a little, or a status write could turn an object in and out,
 * and a tenant at its limit could not be cleaned up after.
 */
export type Claim = 'new' | 'upkeep'

const UPKEEP_HEADROOM = 9 / 8
/** The most for one tenant. */
const TENANT_SHARE = 3 / 4
/** What a tenant may have even when others have filled the ledger, until the total reaches the overdraft. */
const ASSURED_SHARE = 1 / 64
const OVERDRAFT = 5 / 4
/** Others' reads are closed down to this share, so that the next object does not need another search. */
const AFTER_EVICTION = 0.9
/** Memory is released all the time, so waiters are looked at in batches. */
const WAKE_AFTER_MS = 100

const NOTHING: Account = { bytes: 0, readBytes: 0, reads: new Set() }

/** An amount that a tenant has until its holders let go, or `release` is called by its only one. */
export class Reservation extends Dependency {
  private bytes = 0

  constructor(
    private readonly ledger: Ledger,
    readonly tenant: string,
  ) {
    super(() => this.end())
  }

  /** Throws `CacheLimitError`, and keeps the last amount, if there is no room for the new one. */
  resize(bytes: number, claim: Claim): void {
    const refusal = bytes > this.bytes && this.ledger.refusalOf(this.tenant, bytes - this.bytes, claim)
    if (refusal) throw refusal
    this.ledger.charge(this.tenant, bytes - this.bytes)
    this.bytes = bytes
  }

  /** Publishes once there may be room for this amount. The caller must hold it at once. */
  roomFor(bytes: number, claim: Claim): Dependency {
    return this.ledger.roomFor(this.tenant, bytes - this.bytes, claim)
  }

  end(): void {
    this.resize(0, 'upkeep')
  }
}

/** Divides memory between tenants. Sizes are estimates of the heap. */
export class Ledger {
  readonly limit: number
  private readonly readLimit: number
  private readonly accounts = new Map<string, Account>()
  private readonly total: Omit<Account, 'reads'> = { bytes: 0, readBytes: 0 }
  private readonly waiters = new Map<Dependency, () => boolean>()
  private waking: NodeJS.Timeout | undefined

  constructor({ bytes = Infinity, readBytes = Infinity }: LedgerLimits = {}) {
    this.limit = bytes
    this.readLimit = readBytes
  }

  /** Without a limit, nothing need be measured. */
  get isBounded(): boolean {
    return Math.min(this.limit, this.readLimit) < Infinity
  }

  get bytes(): number {
    return this.total.bytes
  }

  /** Counts an amount whatever the room. A negative one gives it back. */
  charge(tenant: string, bytes: number, isRead = false): void {
    const account = this.accountOf(tenant)
    for (const sum of [account, this.total]) {
      sum.bytes += bytes
      if (isRead) sum.readBytes += bytes
    }
    this.forgetIfEmpty(tenant, account)
    if (bytes < 0 && this.waiters.size > 0 && !this.waking)
      this.waking = setTimeout(() => this.wake(), WAKE_AFTER_MS).unref()
  }

  /** Throws `CacheLimitError` if there is no room. */
  reserve(tenant: string, bytes: number, claim: Claim = 'new'): Reservation {
    const reservation = new Reservation(this, tenant)
    reservation.resize(bytes, claim)
    return reservation
  }

  /** Why a tenant may not have this much more, if it may not. The reads of larger tenants are closed first. */
  refusalOf(tenant: string, bytes: number, claim: Claim): CacheLimitError | undefined {
    let excess = this.excessOf(tenant, bytes, claim)
    if (excess === 'all') this.evictLarger('bytes', tenant, bytes, this.limit)
    excess &&= this.excessOf(tenant, bytes, claim)
    if (!excess) return undefined
    const [whose, limit] = excess === 'all' ? ['all namespaces', this.limit] : [nameOf(tenant), this.shareOf(tenant)]
    const advice = "delete or shrink some objects, or raise the controller's memory limit"
    return new CacheLimitError(`${whose} would take more than the limit of ${mebibytes(limit)}; ${advice}`)
  }

  /** Publishes once, when that much would fit. The caller must hold it at once. */
  roomFor(tenant: string, bytes: number, claim: Claim): Dependency {
    const room: Dependency = new Dependency(() => this.waiters.delete(room), { type: 'memory' })
    this.waiters.set(room, () => !this.excessOf(tenant, bytes, claim))
    return room
  }

  addRead(tenant: string, read: Evictable): void {
    this.accountOf(tenant).reads.add(read)
  }

  removeRead(tenant: string, read: Evictable): void {
    const account = this.accountOf(tenant)
    account.reads.delete(read)
    this.forgetIfEmpty(tenant, account)
  }

  /** Call after a read has grown. Within one tenant the newcomer fails, so that its reads do not oust each other. */
  enforce(tenant: string, grown: Evictable): void {
    if (this.total.readBytes > this.readLimit) this.evictLarger('readBytes', tenant, 0, this.readLimit)
    const refusal =
      this.total.readBytes > this.readLimit ? crowded(this.readLimit) : this.refusalOf(tenant, 0, 'upkeep')
    if (refusal) grown.evict(refusal)
  }

  private shareOf(tenant: string): number {
    return tenant ? this.limit * TENANT_SHARE : this.limit
  }

  private excessOf(tenant: string, bytes: number, claim: Claim): 'own' | 'all' | undefined {
    const headroom = claim === 'upkeep' ? UPKEEP_HEADROOM : 1
    const own = (this.accounts.get(tenant) ?? NOTHING).bytes + bytes
    const total = this.total.bytes + bytes
    if (own > this.shareOf(tenant) * headroom) return 'own'
    // What the program reads for everybody must not fail because tenants have filled the ledger.
    if (!tenant || total <= this.limit * headroom) return undefined
    return own <= this.limit * ASSURED_SHARE && total <= this.limit * OVERDRAFT ? undefined : 'all'
  }

  /** Closes the largest reads of those who have more than the claimant would, until there is room or none has. */
  private evictLarger(measure: 'bytes' | 'readBytes', claimant: string, more: number, limit: number): void {
    const own = (this.accounts.get(claimant) ?? NOTHING)[measure] + more
    const larger = [...this.accounts]
      .filter(
        ([tenant, account]) => account[measure] > own && account.reads.size && (tenant || measure === 'readBytes'),
      )
      .sort(([, left], [, right]) => right[measure] - left[measure])
    for (const [, account] of larger) {
      for (const read of [...account.reads].sort((left, right) => right.bytes - left.bytes)) {
        if (this.total[measure] + more <= limit * AFTER_EVICTION) return
        if (account[measure] > own) read.evict(crowded(limit))
      }
    }
  }

  private wake(): void {
    this.waking = undefined
    for (const [room, fits] of this.waiters) {
      if (!fits()) continue
      this.waiters.delete(room)
      room.publish()
    }
  }

  private accountOf(tenant: string): Account {
    return ensure(this.accounts, tenant, () => ({ bytes: 0, readBytes: 0, reads: new Set() }))
  }

  private forgetIfEmpty(tenant: string, { bytes, reads }: Account): void {
    if (bytes === 0 && reads.size === 0) this.accounts.delete(tenant)
  }
}

function nameOf(tenant: string): string {
  return tenant ? `the namespace ${tenant}` : 'what is kept for the whole cluster'
}

function crowded(limit: number): CacheLimitError {
  return new CacheLimitError(
    `the cache is at its limit of ${mebibytes(limit)}, and this namespace's reads take the most of it`,
  )
}
