// The one rule of deletion. Something is deleted only if it is ours, is provably no longer wanted, and takes nothing
// else with it. In doubt it is kept, and whoever keeps it says why.
import { type ObjectMeta, splitApiVersion } from './object.js'

/** `true`, or the doubt, worded to follow "it is kept, because". */
export type Proof = true | string

export interface Evidence {
  /** We made this very object, or were told to adopt it. A name or a label that anybody can copy is not enough. */
  readonly ours: Proof
  /** Not finding something is no proof that it has gone. */
  readonly unwanted: Proof
  /** Nothing goes with it that is not ours to delete too. */
  readonly alone: Proof
}

/** A delete names the object that was examined, so that it cannot land on a successor or on a later change. */
export interface Preconditions {
  readonly uid: string
  readonly resourceVersion?: string
}

export type Verdict =
  | { readonly type: 'delete'; readonly preconditions: Preconditions }
  | { readonly type: 'keep'; readonly reason: string }

interface Typed {
  readonly apiVersion: string
  readonly kind: string
}

/**
 * Allows a deletion only if all three proofs hold. Leave the version out only where no change could alter them.
 *
 * @example
 * const verdict = decideDeletion(object.metadata, { ours: true, unwanted: true, alone: isAloneByKind(object) })
 */
export function decideDeletion(
  { uid, resourceVersion }: Pick<ObjectMeta, 'uid'> & Partial<Pick<ObjectMeta, 'resourceVersion'>>,
  { ours, unwanted, alone }: Evidence,
): Verdict {
  const reason = [ours, unwanted, alone].find((proof) => proof !== true)
  if (reason !== undefined) return { type: 'keep', reason }
  return { type: 'delete', preconditions: { uid, ...(resourceVersion && { resourceVersion }) } }
}

function groupKindOf({ apiVersion, kind }: Typed): string {
  return `${splitApiVersion(apiVersion).group}/${kind}`
}

/** Whether the server deletes other objects with one of this kind, whoever made them. */
export function isContainer(kind: Typed): boolean {
  return ['/Namespace', 'apiextensions.k8s.io/CustomResourceDefinition'].includes(groupKindOf(kind))
}

/** Whether deleting one of this kind can destroy data that no manifest brings back. */
function holdsData(kind: Typed): boolean {
  return ['/PersistentVolumeClaim', '/PersistentVolume'].includes(groupKindOf(kind))
}

/**
 * The `alone` proof for a caller that has not looked inside the object.
 *
 * @example
 * const alone = isAloneByKind(ConfigMap)
 */
export function isAloneByKind(kind: Typed): Proof {
  if (isContainer(kind)) return `everything in the ${kind.kind} would be deleted with it`
  return holdsData(kind) ? 'its data would be deleted with it' : true
}
