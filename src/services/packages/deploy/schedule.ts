import { getOrInsert } from '../../../index.js'
import { idOf, type ObjectRef } from './objects.js'
import { assertAcyclic, type Ordered, ordered, type Rules } from './order.js'
import type { Planned } from './plan.js'
import type { PruneCandidate } from './removal.js'

/** One turn of a rollout: an object to bring about, or one to prune ahead of the rest. */
export type Turn = Ordered & { readonly ref: ObjectRef; readonly item?: Planned | undefined }

const roomOf = (ref: ObjectRef): string => `room of ${idOf(ref)}`

/**
 * Pruning waits until everything is ready. The exceptions go among the rendered objects: what a change rule puts before
 * one of them, and the `obstacles` that are known to stand in the way of each, by its id.
 */
export function schedule(
  items: readonly Planned[],
  candidates: readonly PruneCandidate[],
  obstacles: ReadonlyMap<string, readonly ObjectRef[]>,
): Turn[] {
  const asTurns = (): Turn[] => items.map((item) => ({ ...item, item }))
  if (candidates.length === 0) return asTurns()

  const upserts = items.map((item) => {
    const { ref, rank, rules } = item
    const needs = [...rules.optional.needs, ...(obstacles.get(item.id) ?? []).map(roomOf)]
    return { ref, rank, item, rules: { ...rules, optional: { ...rules.optional, needs } } }
  })
  const providers = new Map<string, { ref: ObjectRef; rules: Rules }[]>()
  for (const { ref, rules } of candidates) {
    const removal = { ref, rules: { ...rules, provides: [...rules.provides, roomOf(ref)] } }
    for (const moment of [...removal.rules.provides, ...rules.optional.provides]) {
      getOrInsert(providers, moment, () => []).push(removal)
    }
  }

  // Each goes just before the first object that needs it gone, so that the gap is short.
  const early = new Map<ObjectRef, { ref: ObjectRef; rules: Rules; rank: number }>()
  for (const upsert of upserts.toSorted((a, b) => a.rank - b.rank)) {
    const askers: { rules: Rules }[] = [upsert]
    for (const { rules } of askers) {
      for (const moment of [...rules.needs, ...rules.optional.needs]) {
        for (const removal of providers.get(moment) ?? []) {
          if (early.has(removal.ref)) continue
          early.set(removal.ref, { ...removal, rank: upsert.rank - 0.5 })
          askers.push(removal)
        }
        providers.delete(moment)
      }
    }
  }
  if (early.size === 0) return asTurns()
  const turns = ordered([...upserts, ...early.values()])
  assertAcyclic(turns)
  return turns
}
