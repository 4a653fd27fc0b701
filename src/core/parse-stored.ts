import type { Kind, KubeObject } from './object.js'

/** The object as its reconcile function gets it. Throws if its spec does not fit the schema. */
export function parseForRun<T extends KubeObject>(kind: Kind<T>, stored: KubeObject & { status?: unknown }): T {
  try {
    return kind.parse?.(stored) ?? (stored as T)
  } catch (error) {
    // It must still be possible to delete it, so its cleanup gets it as it is stored.
    if (stored.metadata.deletionTimestamp && stored.metadata.finalizers?.length) return stored as T
    const { status, ...rest } = stored
    if (status === undefined) throw error
    // Only a run can mend a status, so one that does not fit is passed on as it is.
    return Object.freeze({ ...parseForRun(kind, rest), status })
  }
}
