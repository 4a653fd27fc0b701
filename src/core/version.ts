import type { ObjectMeta } from './object.js'

const NUMERIC = /^[1-9]\d*$/

/**
 * Whether one resource version is known to be no later than another. An aggregated server may give versions that are
 * not numbers, which compare only as equal, or none, which compare with nothing.
 */
export function isAtMost(version: string | undefined, other: string | undefined): boolean {
  if (!version || !other) return false
  if (version === other) return true
  if (!NUMERIC.test(version) || !NUMERIC.test(other)) return false
  return version.length === other.length ? version < other : version.length < other.length
}

/** Whether both are known to be the same object at the same version. */
export function isSameRevision(left: ObjectMeta, right: ObjectMeta): boolean {
  return Boolean(left.resourceVersion) && left.resourceVersion === right.resourceVersion && left.uid === right.uid
}

/** Whether one resource version is known to be earlier than another. */
export function isOlder(version: string | undefined, other: string | undefined): boolean {
  return version !== other && isAtMost(version, other)
}
