// Sharded replicas hold one Lease together, and keep their roster in an annotation of it. Its holder is the name of
// their layout. So a single leader, or a replica with another layout, sees an ordinary Lease that is being renewed,
// and waits for it. Every change is an update of the version that was read, so two changes never cross.
import { isRecord } from '../../core/json.js'
import { type Layout, quotaOf } from './assignment.js'
import type { Lease } from './lease.js'

export const ROSTER_ANNOTATION = 'kube-deputy.dev/shards'

export interface Member {
  /** Rises with each of its writes. */
  readonly beat: number
  /** How long its beat may stand still before others take its shards. */
  readonly durationMs: number
  readonly shards: readonly number[]
  /** It is stopping, and will give up its shards as their runs end. */
  readonly leaving?: true
}

/** By identity. */
export type Roster = ReadonlyMap<string, Member>

export function holderFor({ shards, by }: Layout): string {
  return `${shards} shards by ${by}`
}

export function rosterText(roster: Roster): string {
  return JSON.stringify({ version: 1, members: Object.fromEntries(roster) })
}

function isMember(value: unknown): value is Member {
  if (!isRecord(value) || !Array.isArray(value.shards)) return false
  return [value.beat, value.durationMs, ...(value.shards as unknown[])].every(Number.isFinite)
}

function parseRoster({ metadata }: Pick<Lease, 'metadata'>): Roster | undefined {
  try {
    const { version, members } = JSON.parse(metadata.annotations?.[ROSTER_ANNOTATION] ?? '') as Record<string, unknown>
    const isKnown = version === 1 && isRecord(members) && Object.values(members).every(isMember)
    return isKnown ? new Map(Object.entries(members as Record<string, Member>)) : undefined
  } catch {
    return undefined
  }
}

/**
 * Absent unless replicas with this layout hold the Lease, since another holder may have left an old annotation on it.
 * A Lease whose roster cannot be read is treated as anyone else's, and taken once it has stood still.
 */
export function rosterOf(lease: Lease | undefined, layout: Layout): Roster | undefined {
  return lease?.spec?.holderIdentity === holderFor(layout) ? parseRoster(lease) : undefined
}

/** The identities of the replicas that hold a Lease, alone or together. The one that wrote last comes first. */
export function holdersOf(
  lease: Pick<Lease, 'metadata'> & { readonly spec?: { readonly holderIdentity?: string | undefined } | undefined },
): string[] {
  const holder = lease.spec?.holderIdentity
  if (!holder) return []
  return /^\d+ shards by /.test(holder) ? [...(parseRoster(lease)?.keys() ?? [])].reverse() : [holder]
}

/** What a replica has seen of another's beat, on its own clock. Nobody's clock is compared with another's. */
export interface LastBeat {
  readonly beat: number
  readonly since: number
}

export function lastBeatsAfter(
  before: ReadonlyMap<string, LastBeat>,
  roster: Roster | undefined,
  now: number,
): Map<string, LastBeat> {
  const next = new Map<string, LastBeat>()
  for (const [id, { beat }] of roster ?? []) {
    const known = before.get(id)
    next.set(id, known?.beat === beat ? known : { beat, since: now })
  }
  return next
}

export interface Standpoint {
  readonly identity: string
  readonly shards: number
  readonly durationMs: number
  readonly beat: number
  /** The shards whose keys it starts. */
  readonly working: readonly number[]
  /** The shards that it is giving up, whose runs have yet to end. */
  readonly ending: readonly number[]
  readonly leaving: boolean
  readonly lastBeats: ReadonlyMap<string, LastBeat>
  readonly now: number
}

export interface Plan {
  /** With the next beat. */
  readonly roster: Roster
  /** Whether it should be written now, and not only with the next renewal. */
  readonly urgent: boolean
  /** To start on once the roster is stored. */
  readonly take: readonly number[]
  /** To stop now. They stay in the roster until their runs have ended. */
  readonly give: readonly number[]
  /** When the first of the other members expires, unless it beats again. */
  readonly expiresAt: number
}

/** One replica's next step. It only ever changes its own entry, and removes those that have expired. */
export function plan(roster: Roster, own: Standpoint): Plan {
  const { identity, working, ending, leaving, now, lastBeats } = own
  const expiry = ([id, { durationMs }]: [string, Member]): number => (lastBeats.get(id)?.since ?? now) + durationMs
  const others = [...roster].filter((entry) => entry[0] !== identity && expiry(entry) > now)
  const kept = [...working, ...ending]
  const counts = new Map(others.flatMap(([id, member]) => (member.leaving ? [] : [[id, member.shards.length]])))
  if (!leaving) counts.set(identity, kept.length)
  const quota = quotaOf(identity, counts, own.shards)

  const taken = new Set([...kept, ...others.flatMap(([, member]) => member.shards)])
  const free = Array.from({ length: own.shards }, (_, shard) => shard).filter((shard) => !taken.has(shard))
  const take = free.slice(0, Math.max(quota - working.length, 0))
  // From the highest, since shard 0 also carries what is not sharded.
  const give = ascending(working).slice(quota)

  const shards = ascending([...kept, ...take])
  const next = new Map(others)
  if (!leaving || shards.length)
    next.set(identity, { beat: own.beat + 1, durationMs: own.durationMs, shards, ...(leaving && { leaving }) })
  const [before, after] = [roster.get(identity), next.get(identity)]
  const isSame = before?.shards.join() === after?.shards.join() && before?.leaving === after?.leaving
  const urgent = !isSame || take.length > 0 || next.size !== roster.size
  return { roster: next, urgent, take, give, expiresAt: Math.min(...others.map(expiry)) }
}

const ascending = (shards: readonly number[]): number[] => shards.toSorted((a, b) => a - b)
