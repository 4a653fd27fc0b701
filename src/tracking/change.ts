import type { KubeObject } from '../core/object.js'
import { type Steps, differences } from '../core/pointer.js'

/** One object's change. A side is absent where the object did not exist or did not match. */
export interface Change {
  readonly previous: KubeObject | undefined
  readonly current: KubeObject | undefined
}

const BOOKKEEPING = { resourceVersion: '', generation: 0, managedFields: 0 }

export function objectOf({ previous, current }: Change): KubeObject {
  return (current ?? previous) as KubeObject
}

/** What an update changed, without the fields that the server moves on every write. */
export function changedFields({ previous, current }: Change): Steps[] {
  if (!previous || !current) return []
  const [before, after] = [
    { ...previous.metadata, ...BOOKKEEPING },
    { ...current.metadata, ...BOOKKEEPING },
  ]
  return differences({ ...previous, metadata: before }, { ...current, metadata: after })
}
