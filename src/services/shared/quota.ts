export interface Charged {
  readonly uid: string
  readonly namespace?: string | undefined
}

/** Which limit an object does not fit in. */
export interface Excess {
  readonly scope: 'this namespace' | 'all namespaces'
  readonly limit: number
}

const NAMESPACE_SHARE = 3 / 4
/** What a namespace may have even when others have used the quota up. */
const ASSURED_SHARE = 1 / 64
/** What is counted already may grow past a limit. Otherwise the service's own status writes could turn it in and out. */
const HEADROOM = 9 / 8

/** Shares an amount between the objects of many namespaces. The newcomer is refused, and nothing is evicted. */
export class Quota {
  readonly #charges = new Map<string, { readonly namespace: string | undefined; readonly amount: number }>()
  readonly #byNamespace = new Map<string | undefined, number>()
  #total = 0

  constructor(readonly limit: number) {}

  /** Why this amount could not replace what the object has now, if it could not. */
  excess({ uid, namespace }: Charged, amount: number): Excess | undefined {
    const before = this.#charges.get(uid)?.amount ?? 0
    if (amount <= before) return undefined
    const own = (this.#byNamespace.get(namespace) ?? 0) + amount - before
    const most = before > 0 ? this.limit * HEADROOM : this.limit
    if (own > most * NAMESPACE_SHARE) return { scope: 'this namespace', limit: this.limit * NAMESPACE_SHARE }
    const fits = this.#total + amount - before <= most || own <= most * ASSURED_SHARE
    return fits ? undefined : { scope: 'all namespaces', limit: this.limit }
  }

  /** Counts the amount in place of the object's last, which stays if there is no room. */
  take(object: Charged, amount: number): Excess | undefined {
    const excess = this.excess(object, amount)
    if (excess) return excess
    this.release(object.uid)
    this.#charges.set(object.uid, { namespace: object.namespace, amount })
    this.#add(object.namespace, amount)
    return undefined
  }

  release(uid: string): void {
    const charge = this.#charges.get(uid)
    if (charge) this.#add(charge.namespace, -charge.amount)
    this.#charges.delete(uid)
  }

  #add(namespace: string | undefined, amount: number): void {
    const own = (this.#byNamespace.get(namespace) ?? 0) + amount
    if (own === 0) this.#byNamespace.delete(namespace)
    else this.#byNamespace.set(namespace, own)
    this.#total += amount
  }
}
