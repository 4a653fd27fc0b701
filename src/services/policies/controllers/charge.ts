import { CacheLimitError, type RunContext, toError } from '../../../index.js'
import type { RootState } from './root-state.js'

/** What a replica's task holds, or one dependency or route. With what the library counts, a replica comes to 4.5 KiB. */
const BYTES_PER_ENTRY = 512
/** What the library counts as soon as a replica is placed: its task's key, and its line in the root's status. */
const BYTES_ONCE_PLACED = 1280
/**
 * What it counts for the cluster's namespace once the replica exists. Until then the root pays, or one tenant could
 * have more replicas admitted than the whole process has room for.
 */
const BYTES_ONCE_CREATED = 2816

export const RECOUNT_MS = 30_000

/** Charges for a plan of this size, or notes the refusal. The run then hears when there is room. */
export function chargeFor(state: RootState, size: number, missingReplicas: number, ctx: RunContext): void {
  const added = Math.max(size - state.charged, 0)
  // A replica that somebody has deleted is put back whatever the room.
  const uncreated = Math.min(missingReplicas, state.uncreated + added)
  const bytes = size * BYTES_PER_ENTRY + uncreated * BYTES_ONCE_CREATED
  try {
    ctx.charge(bytes + added * BYTES_ONCE_PLACED)
  } catch (error) {
    state.refusal = new CacheLimitError(`its replicas do not fit: ${toError(error).message}`)
    return
  }
  ctx.charge(bytes)
  state.charged = size
  state.uncreated = uncreated
  state.refusal = undefined
}
