import type { CacheLimitError } from '../../core/errors.js'
import { ensure } from '../../core/maps.js'
import { heapBytes } from '../../core/memory.js'
import type { KubeObject } from '../../core/object.js'
import { Footprint, type Ledger } from '../../tenancy/index.js'
import type { Dependency, Dependent } from '../../tracking/dependencies.js'
import type { StoreCharge } from '../store/store-charge.js'

/** Its entries in the store and in an index or two. */
const ENTRY_BYTES = 160

interface Share {
  readonly footprint: Footprint
  readonly objects: Set<KubeObject>
  /** The one that was added last, with which the next has most in common. */
  latest: KubeObject | undefined
}

export interface InformerChargeOptions {
  /** What is kept because of an object, beside the object. */
  readonly weigh: ((object: never) => number) | undefined
  /** Something that was refused would fit now. */
  readonly onRoom: () => void
}

/** What one watch of an informer keeps. Each object counts for its own namespace, and the newcomer is refused. */
export class InformerCharge implements StoreCharge {
  private readonly shares = new Map<string, Share>()
  /** For each namespace, the wait for room for its smallest refused object. */
  private readonly waits = new Map<string, { readonly room: Dependency; readonly bytes: number }>()
  private readonly waiter: Dependent = { notify: () => this.options.onRoom() }

  constructor(
    private readonly ledger: Ledger,
    private readonly options: InformerChargeOptions,
  ) {}

  admit(object: KubeObject, previous: KubeObject | undefined, wasRefused: boolean): CacheLimitError | undefined {
    const { namespace } = object.metadata
    const bytes = this.measure(object, previous)
    const admitted = wasRefused ? undefined : previous
    // Cluster-scoped objects are the administrator's, and shrinking is how a tenant makes room.
    const refusal = namespace && this.ledger.refusalOf(namespace, bytes, admitted ? 'upkeep' : 'new')
    this.ledger.charge(namespace ?? '', bytes)
    if (!refusal || (admitted && this.wholeBytes(object) <= this.wholeBytes(admitted))) return undefined
    this.drop(object)
    this.awaitRoom(namespace, bytes)
    return refusal
  }

  add(object: KubeObject): void {
    this.ledger.charge(object.metadata.namespace ?? '', this.measure(object, undefined))
  }

  drop(object: KubeObject): void {
    const { namespace = '' } = object.metadata
    const share = this.shares.get(namespace)
    if (!share?.objects.delete(object)) return
    if (share.latest === object) share.latest = undefined
    if (share.objects.size === 0) this.shares.delete(namespace)
    this.ledger.charge(namespace, -share.footprint.remove(object) - this.extraBytes(object))
  }

  keepOnly(objects: readonly KubeObject[]): void {
    const kept = new Set(objects)
    for (const share of this.shares.values())
      for (const object of share.objects) if (!kept.has(object)) this.drop(object)
  }

  /** A list is about to offer every object again. */
  stopWaiting(): void {
    for (const { room } of this.waits.values()) room.release(this.waiter)
    this.waits.clear()
  }

  close(): void {
    this.stopWaiting()
    this.keepOnly([])
  }

  /** Takes an object in, and returns what that adds. */
  private measure(object: KubeObject, previous: KubeObject | undefined): number {
    const { namespace = '' } = object.metadata
    if (this.shares.get(namespace)?.objects.has(object)) return 0
    // First, since it may throw.
    const extra = this.extraBytes(object)
    const share = ensure(this.shares, namespace, newShare)
    const like = previous && share.objects.has(previous) ? previous : share.latest
    share.objects.add((share.latest = object))
    return share.footprint.add(object, like) + extra
  }

  private extraBytes(object: KubeObject): number {
    return ENTRY_BYTES + Math.ceil(this.options.weigh?.(object as never) ?? 0)
  }

  private wholeBytes(object: KubeObject): number {
    return heapBytes(object) + this.extraBytes(object)
  }

  private awaitRoom(namespace: string, bytes: number): void {
    const known = this.waits.get(namespace)
    if (known && known.bytes <= bytes) return
    known?.room.release(this.waiter)
    const room = this.ledger.roomFor(namespace, bytes, 'new')
    room.dependents.set(this.waiter, undefined)
    this.waits.set(namespace, { room, bytes })
  }
}

function newShare(): Share {
  return { footprint: new Footprint(), objects: new Set(), latest: undefined }
}
