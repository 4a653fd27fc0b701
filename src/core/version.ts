const NUMERIC = /^[1-9]\d*$/

/** Whether one resource version is known to be no later than another. Non-numeric ones compare only as equal. */
export function isAtMost(version: string, other: string): boolean {
  if (version === other) return true
  if (!NUMERIC.test(version) || !NUMERIC.test(other)) return false
  return version.length === other.length ? version < other : version.length < other.length
}
