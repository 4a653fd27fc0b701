import type { Clock } from '../../core/clock.js'
import { type ObjectKey, type ObjectMeta, keyText } from '../../core/object.js'
import { isAtMost, isOlder } from '../../core/version.js'

/** Longer than a watch can lag without being replaced by a list. */
const REMEMBER_DELETIONS_MS = 900_000

export interface Written<Value> {
  readonly key: ObjectKey
  readonly uid: string | undefined
  readonly version: string | undefined
  /** Absent when the write took the object out of the watch's selection, or it has been deleted since. */
  readonly value: Value | undefined
  /** How many lists had begun when it became known. */
  readonly lists: number
}

interface Tombstone {
  readonly lists: number
  readonly forgetAt: number
}

/**
 * What writes and direct reads have shown ahead of a watch. It holds the one rule by which every cache orders what it
 * learns:
 *
 * - A result counts unless the watch is already past its version.
 * - An event or a list that is older than a result does not undo it. A deletion has no version, so it hides its UID.
 * - A list overrides all that was known before it began, whatever the versions say: etcd may have been restored.
 */
export class WriteOverlay<Value> {
  /** The version that the watch has reached. */
  position = ''
  private lists = 0
  // Made on demand, since there is an overlay for every name that is held.
  private written: Map<string, Written<Value>> | undefined
  /** By UID, or by key for an object that has none. */
  private deleted: Map<string, Tombstone> | undefined

  /** Whether this state of an object is known already, or known to be out of date. */
  hides(metadata: ObjectMeta, version: string | undefined): boolean {
    if (this.written && isAtMost(version, this.written.get(keyText(metadata))?.version)) return true
    return Boolean(metadata.uid && this.deleted?.has(metadata.uid))
  }

  noteResult({ namespace, name, uid }: ObjectMeta, version: string | undefined, value: Value | undefined): void {
    const key = { namespace, name }
    this.deleted?.delete(keyText(key))
    // Inserting afresh keeps the map roughly in order of version.
    this.written?.delete(keyText(key))
    ;(this.written ??= new Map()).set(keyText(key), { key, uid, version, value, lists: this.lists })
  }

  noteDeletion(key: ObjectKey, uid: string | undefined, now: number): void {
    const written = this.written?.get(keyText(key))
    if (written && written.uid === uid) this.written?.set(keyText(key), { ...written, value: undefined })
    this.deleted?.delete(uid ?? keyText(key))
    ;(this.deleted ??= new Map()).set(uid ?? keyText(key), { lists: this.lists, forgetAt: now + REMEMBER_DELETIONS_MS })
  }

  /** Forgets what the watch has caught up with. */
  advance(position: string, clock: Clock): void {
    this.position = position
    if (this.written) this.written = dropWhile(this.written, ({ version }) => !isOlder(position, version))
    if (this.deleted) this.deleted = dropWhile(this.deleted, ({ forgetAt }) => forgetAt <= clock.monotonic())
  }

  /** Returns the list's number, for `endList`. */
  beginList(): number {
    return ++this.lists
  }

  /** Forgets what the list reflects, and returns the results that are ahead of it. */
  endList(list: number, version: string): Written<Value>[] {
    this.position = version
    this.written = keep(this.written, (written) => written.lists >= list && !isAtMost(written.version, version))
    this.deleted = keep(this.deleted, ({ lists }) => lists >= list)
    return [...(this.written?.values() ?? [])]
  }

  /** After `endList`: whether a result that is ahead of the list speaks for this key. */
  isAhead(key: ObjectKey): boolean {
    return this.written?.has(keyText(key)) ?? false
  }

  /** After `endList`: whether a listed object has been deleted since the list began. */
  isDeleted(metadata: ObjectMeta): boolean {
    return this.deleted?.has(metadata.uid ?? keyText(metadata)) ?? false
  }

  clear(): void {
    this.position = ''
    this.written = this.deleted = undefined
  }
}

function dropWhile<V>(map: Map<string, V>, test: (value: V) => boolean): Map<string, V> | undefined {
  for (const [key, value] of map) {
    if (!test(value)) return map
    map.delete(key)
  }
  return undefined
}

function keep<V>(map: Map<string, V> | undefined, test: (value: V) => boolean): Map<string, V> | undefined {
  for (const [key, value] of map ?? []) if (!test(value)) map?.delete(key)
  return map?.size ? map : undefined
}
