import type { Informer, ObjectKey, ObjectMeta } from '../../../index.js'
import type { App } from '../kinds.js'

/** The Apps that were deleted with `--cascade=orphan`. The garbage collector removes the sign of that before any run. */
export class Orphaning {
  readonly #byUid = new Map<string, ObjectKey>()

  constructor(private readonly apps: Informer<App>) {
    apps.on(({ type, object }) => type === 'delete' && this.#byUid.delete(object.metadata.uid))
  }

  /** Must see every version of every App. */
  observe({ namespace, name, uid, deletionTimestamp, finalizers }: ObjectMeta): void {
    if (deletionTimestamp && finalizers?.includes('orphan')) this.#byUid.set(uid, { namespace, name })
  }

  has({ uid }: ObjectMeta): boolean {
    const isNoted = this.#byUid.has(uid)
    // No event tells of the end of an App that never fitted in memory.
    for (const [other, key] of this.#byUid) {
      if (!this.apps.peek(key) && !this.apps.refusalOf(key)) this.#byUid.delete(other)
    }
    return isNoted
  }
}
