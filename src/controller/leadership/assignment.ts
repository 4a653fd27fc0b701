import { ConfigError } from '../../core/errors.js'
import { type ObjectKey, keyText } from '../../core/object.js'
import type { LeaderElectionOptions } from '../api/index.js'

/** How keys are divided. Replicas share work only if they agree on it. */
export interface Layout {
  readonly shards: number
  readonly by: 'key' | 'namespace'
}

export const ONE_SHARD: Layout = { shards: 1, by: 'key' }

const MAX_SHARDS = 1024

/** Absent for a single leader. */
export function layoutOf({ shards, shardBy: by = 'key' }: LeaderElectionOptions): Layout | undefined {
  if (by !== 'key' && by !== 'namespace') throw new ConfigError('shardBy must be key or namespace')
  if (shards === undefined) return undefined
  if (!Number.isInteger(shards) || shards < 1 || shards > MAX_SHARDS)
    throw new ConfigError(`shards must be a whole number from 1 to ${MAX_SHARDS}, not ${shards}`)
  return { shards, by }
}

/** Replicas of different releases must agree on this, so it can never change: FNV-1a, then MurmurHash3's last step. */
export function shardOf({ shards, by }: Layout, key: ObjectKey): number {
  if (shards === 1) return 0
  const text = by === 'key' ? keyText(key) : key.namespace || key.name
  let hash = 0x811c9dc5
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193)
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b)
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35)
  return ((hash ^ (hash >>> 16)) >>> 0) % shards
}

/**
 * How many shards one member should have, given how many each has. Where they do not divide evenly, those who have the
 * most keep the odd ones, so that as few move as possible.
 */
export function quotaOf(member: string, counts: ReadonlyMap<string, number>, shards: number): number {
  if (!counts.has(member)) return 0
  const least = Math.floor(shards / counts.size)
  // Capped, so that the order stays the same while those with too many let go.
  const capped = (id: string): number => Math.min(counts.get(id) ?? 0, least + 1)
  const ahead = [...counts.keys()].filter((id) => (capped(id) - capped(member) || (id < member ? 1 : 0)) > 0)
  return ahead.length < shards % counts.size ? least + 1 : least
}
