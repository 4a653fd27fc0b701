// Whenever a watch is out of touch with its server, etcd may have been restored meanwhile. The server then accepts the
// watch's version and in time passes it, so no event, bookmark or comparison of versions shows what was lost. Only the
// objects do: a watch that has been out of touch resumes at once, and is audited against a list of metadata soon after.

/** Times are on the monotonic clock. */
export interface Trust {
  /** When the next audit is due. Infinite while the version is trusted. */
  readonly auditAt: number
  readonly auditedAt: number
  /** How long the last watch ran, if it was cut short. */
  readonly cutAfterMs: number
  /** The longest that a watch may last without being cut short, as far as is known. */
  readonly limitMs: number
}

export const FULL_TRUST: Trust = { auditAt: Infinity, auditedAt: -Infinity, cutAfterMs: 0, limitMs: Infinity }

/** Lets a server that has just come back serve the watches first, and one audit cover a run of breaks. */
const AUDIT_DELAY_MS = 10_000
/** Bounds what a bad network or an overloaded server costs, and still notices a restore within a minute. */
const AUDIT_INTERVAL_MS = 40_000
const SHORTEST_WATCH_MS = 1000
const SHORTEST_LIMIT_MS = 10_000

export function isSuspect({ auditAt }: Trust): boolean {
  return auditAt !== Infinity
}

export function doubted(trust: Trust, now: number): Trust {
  if (isSuspect(trust)) return trust
  return { ...trust, auditAt: Math.max(now + AUDIT_DELAY_MS, trust.auditedAt + AUDIT_INTERVAL_MS) }
}

/** After a list or an audit. */
export function confirmed(trust: Trust, now: number): Trust {
  return isSuspect(trust) ? { ...trust, auditAt: Infinity, auditedAt: now } : trust
}

/**
 * Two watches in a row that are cut at about the same age show a proxy's time limit. Later ones end before it, or each
 * would cost an audit.
 */
export function cutShort(trust: Trust, ageMs: number): Trust {
  if (isSuspect(trust)) return trust
  const isLimit = ageMs >= SHORTEST_LIMIT_MS && Math.abs(ageMs - trust.cutAfterMs) <= ageMs / 20
  return { ...trust, cutAfterMs: ageMs, limitMs: isLimit ? 0.8 * ageMs : trust.limitMs }
}

/** The most that the next watch may last. */
export function longestWatchMs({ auditAt, limitMs }: Trust, now: number): number {
  return Math.min(limitMs, Math.max(auditAt - now, SHORTEST_WATCH_MS))
}
