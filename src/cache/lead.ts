import type { Clock } from '../core/clock.js'
import { type KubeObject, type ObjectKey, keyText } from '../core/object.js'
import { isAtMost } from '../core/version.js'

// Longer than a watch can lag without being replaced by a list.
const REMEMBER_DELETIONS_MS = 900_000

/** What a feed has learnt from writes and direct reads ahead of its watch, whose older news must not undo it. */
export class Lead {
  private readonly versions = new Map<string, string>()
  /** A deletion has no version, but a UID is never used again. */
  private readonly deletedUids = new Map<string, number>()

  constructor(private readonly clock: Clock) {}

  noteVersion(key: ObjectKey, version: string): void {
    // Inserting afresh keeps the map roughly in order of version.
    this.versions.delete(keyText(key))
    this.versions.set(keyText(key), version)
  }

  noteDeletion(uid: string): void {
    this.deletedUids.set(uid, this.clock.monotonic() + REMEMBER_DELETIONS_MS)
  }

  /** Whether the state of a key at a version is already known, or known to be out of date. */
  covers(key: ObjectKey, version: string): boolean {
    const known = this.versions.size ? this.versions.get(keyText(key)) : undefined
    return known !== undefined && isAtMost(version, known)
  }

  knowsDeleted({ metadata }: KubeObject): boolean {
    return this.deletedUids.size > 0 && this.deletedUids.has(metadata.uid)
  }

  /** Forgets what the watch has caught up with. */
  caughtUp(position: string): void {
    for (const [key, version] of this.versions) {
      if (!isAtMost(version, position)) break
      this.versions.delete(key)
    }
    for (const [uid, forgetAt] of this.deletedUids) {
      if (forgetAt > this.clock.monotonic()) break
      this.deletedUids.delete(uid)
    }
  }

  /** A list that starts now reflects every write so far. */
  listStarted(): void {
    this.versions.clear()
  }
}
