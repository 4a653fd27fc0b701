// People end an export and then change its Secret, and the two watches can tell of that in the other order. So a version
// of a Secret is handed out only if the server has confirmed the offer since that version appeared.
import type { KubeObject } from '../../../index.js'
import { findGrounds, type Offer } from './offer.js'

/** Both are by cached version, and count in `ticks`. They spare a thousand copies two requests each. */
const seenAt = new WeakMap<KubeObject, number>()
const confirmedAt = new WeakMap<KubeObject, number>()
let ticks = 0

export function noteSeen(secret: KubeObject): number {
  const at = seenAt.get(secret) ?? ++ticks
  seenAt.set(secret, at)
  return at
}

/** If it is not, the watch that is late will run the reconcile again. */
export async function isStillOffered({ route, grounds, secret }: Offer): Promise<boolean> {
  const since = noteSeen(secret)
  if (grounds.every((object) => (confirmedAt.get(object) ?? 0) > since)) return true
  const askedAt = ++ticks
  const live = await findGrounds(route, true)
  for (const [index, object] of grounds.entries())
    if (live?.[index]?.metadata.resourceVersion === object.metadata.resourceVersion) confirmedAt.set(object, askedAt)
  return live !== undefined
}
