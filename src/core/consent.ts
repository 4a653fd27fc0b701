import { type Proof, isAloneByKind } from './deletion.js'
import type { KubeObject } from './object.js'
import { valueAt } from './pointer.js'

/** With the value `true`, lets `prune` and `recreate` delete an object along with whatever is in it. */
export const DELETE_CONTENTS = 'kube-deputy.dev/delete-contents'

const CLAIM_POLICY = ['spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted']

/**
 * The library does not look inside what it deletes, so only the object's kind or its author can vouch for that.
 *
 * @example
 * const alone = isAloneOrConsents(claim)
 */
export function isAloneOrConsents(object: KubeObject): Proof {
  if (object.metadata.annotations?.[DELETE_CONTENTS] === 'true') return true
  const takesClaims = object.kind === 'StatefulSet' && valueAt(object, CLAIM_POLICY) === 'Delete'
  const proof = takesClaims ? 'its claims would be deleted with it' : isAloneByKind(object)
  return proof === true || `${proof}; to allow that, give it the annotation ${DELETE_CONTENTS}: "true"`
}
