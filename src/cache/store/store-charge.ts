import type { KubeObject } from '../../core/object.js'

/** Counts what one store keeps against its tenants. An informer refuses the object, and a read gives up its watch. */
export interface StoreCharge {
  /**
   * Counts a new version, or says why there is no room for it. If this generation `wasRefused` it needs room as a new
   * object does, or a short status that tells of the refusal would let it in, and its usual one turn it out, for ever.
   */
  admit?(object: KubeObject, previous: KubeObject | undefined, wasRefused: boolean): Error | undefined
  /** Counts an object, unless it does already. */
  add(object: KubeObject): void
  drop(object: KubeObject): void
  /** Lets go of the rest, such as the part of a list that was cut short. */
  keepOnly(objects: readonly KubeObject[]): void
  /** Another watch's copy of this very version, if there is one. */
  twinOf?(raw: KubeObject): KubeObject | undefined
  /** Called when the store is in a state to be stopped, since it may be. */
  enforce?(): void
  stopWaiting?(): void
  close(): void
}
