import type { KubeObject } from '../core/object.js'
import { type Steps, differences } from '../core/pointer.js'

/** One object's change. A side is absent where the object did not exist or did not match. */
export interface Change {
  readonly previous: KubeObject | undefined
  readonly current: KubeObject | undefined
}

const BOOKKEEPING = new Set<unknown>(['resourceVersion', 'generation', 'managedFields'])

export function objectOf({ previous, current }: Change): KubeObject {
  return (current ?? previous) as KubeObject
}

/** What an update changed, without the fields that the server moves on every write. */
export function changedFields({ previous, current }: Change): Steps[] {
  if (!previous || !current) return []
  return differences(previous, current).filter(([first, second]) => first !== 'metadata' || !BOOKKEEPING.has(second))
}
