import { AlreadyOwnedError, ConfigError, hasCode } from './errors.js'
import { type Draft, type KubeObject, type OwnerReference, keyText, splitApiVersion } from './object.js'
import { withValueAt } from './pointer.js'

type Reference = Partial<OwnerReference>

/** Says which controller or task applied a child, where several of them share a field manager. */
export const APPLIED_BY = 'kube-deputy.dev/applied-by'

/** A copy of the draft with `owner` as its controlling owner. `namespace` is absent for a cluster-scoped kind. */
export function withOwner<D extends Draft<KubeObject>>(draft: D, namespace: string | undefined, owner: KubeObject): D {
  const { apiVersion, kind, metadata } = owner
  const who = `${kind} ${keyText(metadata)}`
  // The garbage collector would look for the owner beside the object, find none, and delete the object.
  if (metadata.namespace && metadata.namespace !== namespace) {
    throw new ConfigError(`${who} cannot own an object outside its namespace; use a finalizer to clean that up`)
  }
  const others = referencesOf(draft).filter(({ uid }) => uid !== metadata.uid)
  const rival = others.find(({ controller }) => controller)
  if (rival) throw new ConfigError(`${who} cannot own an object that ${rival.kind} ${rival.name} already controls`)
  const { name, uid } = metadata
  return withReferences(draft, [...others, { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }])
}

export function referencesOf({ metadata }: Draft<KubeObject>): readonly Reference[] {
  return metadata?.ownerReferences ?? []
}

export function withReferences<D>(draft: D, references: readonly Reference[]): D {
  return withValueAt(draft, ['metadata', 'ownerReferences'], references.length ? references : undefined)
}

export function controllerOf(object: Draft<KubeObject>): Reference | undefined {
  return referencesOf(object).find(({ controller }) => controller)
}

/** Some clusters let only those who may finalize an owner block its deletion. Without that, the write is still good. */
export function withoutBlocking<D extends Draft<KubeObject>>(
  draft: D,
  owner: KubeObject | undefined,
  error: unknown,
): D | undefined {
  if (!hasCode(error, 403) || !/cannot set (blockOwnerDeletion|an ownerRef)/.test(error.message)) return undefined
  const at = referencesOf(draft).findIndex(
    ({ uid, blockOwnerDeletion }) => uid === owner?.metadata.uid && blockOwnerDeletion,
  )
  return at === -1
    ? undefined
    : withValueAt(draft, ['metadata', 'ownerReferences', at, 'blockOwnerDeletion'], undefined)
}

/** Whether two references have one name, and so at most one of them is to an object that still exists. */
export function isSameName(left: Reference, right: Reference): boolean {
  const groupOf = ({ apiVersion = '' }: Reference): string => splitApiVersion(apiVersion).group
  return left.kind === right.kind && left.name === right.name && groupOf(left) === groupOf(right)
}

/** The references of an object once `wanted` controls it. */
export function referencesWith(object: KubeObject, wanted: Reference): Reference[] {
  return [...referencesOf(object).filter(({ controller, uid }) => !controller && uid !== wanted.uid), wanted]
}

/** Why `wanted` may not control a stored object, if it may not. An owner may succeed a deleted one of its own name. */
export function ownershipError(
  stored: KubeObject,
  wanted: Reference | undefined,
  adopt: boolean,
): AlreadyOwnedError | undefined {
  const present = controllerOf(stored)
  if (!wanted || present?.uid === wanted.uid) return undefined
  const isFree = adopt && (!present || isSameName(present, wanted))
  return isFree ? undefined : new AlreadyOwnedError(stored, present as OwnerReference | undefined)
}

/** Whether the garbage collector is removing or releasing this object's children, so that no new one should appear. */
export function isCollecting({ metadata: { deletionTimestamp, finalizers = [] } }: KubeObject): boolean {
  return deletionTimestamp !== undefined && (finalizers.includes('foregroundDeletion') || finalizers.includes('orphan'))
}
