import { managedEntries } from '../../../core/managed-fields.js'
import { withValueAt } from '../../../core/pointer.js'
import { type KubeObject, keyText, type ObjectKey } from '../../../index.js'
import { PackageError } from '../errors.js'
import type { Manifest } from '../render/manifests.js'
import { sha256 } from '../source/download.js'
import { groupOf, type ObjectRef, refOf } from './objects.js'

// These three are stored in users' objects, and must never change.
export const OWNER_LABEL = 'packages.kube-deputy.dev/app'
export const OWNER_ANNOTATION = 'packages.kube-deputy.dev/owner'
export const FIELD_MANAGER = 'deputy-packages'

export const KAPP_LABEL = 'kapp.k14s.io/app'
/** Names the object that bears it, which tells it from a child that was given a copy of its labels and annotations. */
export const IDENTITY_ANNOTATION = 'kapp.k14s.io/identity'

export interface AppLabel {
  readonly key: string
  readonly value: string
}

export interface Owner {
  /** The App's `namespace/name`. */
  readonly name: string
  readonly label: string
  /** The label under which kapp deployed this App. */
  readonly inherited?: AppLabel | undefined
}

/** By name rather than UID, so that an App restored from a backup takes its objects up again. */
export function ownerFor(app: ObjectKey): Owner {
  return { name: keyText(app), label: sha256(keyText(app)).slice(0, 32) }
}

/** Whether an object has the App's label, or kapp's for this App and no other App's. */
export function isOwnedBy({ metadata: { labels = {} } }: KubeObject, { label, inherited }: Owner): boolean {
  if (labels[OWNER_LABEL]) return labels[OWNER_LABEL] === label
  return inherited !== undefined && labels[inherited.key] === inherited.value
}

export function kappKeyOf(ref: ObjectRef): string {
  return [ref.namespace ?? '', groupOf(ref), ref.kind, ref.name].join('/')
}

export function identityOf(ref: ObjectRef): string {
  return `v1;${kappKeyOf(ref)};${ref.apiVersion}`
}

const LATE_WRITE_MS = 10 * 60_000

/**
 * Whether the App deployed this very object. The first release wrote no identity, and also left its label on objects
 * that it had let go of. So one of those counts only if it is new enough to be a late write. `now` is the time of day.
 */
export function isMember(object: KubeObject, owner: Owner, now: number): boolean {
  if (!isOwnedBy(object, owner)) return false
  const { annotations = {}, ownerReferences = [], creationTimestamp = '' } = object.metadata
  const identity = annotations[IDENTITY_ANNOTATION]
  if (identity !== undefined) return identity.split(';')[1] === kappKeyOf(refOf(object))
  return (
    managedEntries(object).some(({ manager }) => manager === FIELD_MANAGER) &&
    annotations[OWNER_ANNOTATION] === owner.name &&
    ownerReferences.length === 0 &&
    now - Date.parse(creationTimestamp) < LATE_WRITE_MS
  )
}

/** Throws if an existing object is another app's. One that is nobody's can be adopted. */
export function assertClaimable(object: KubeObject, owner: Owner): void {
  if (isOwnedBy(object, owner)) return
  const { labels = {}, annotations = {} } = object.metadata
  const kappLabel = labels[KAPP_LABEL] ?? (owner.inherited && labels[owner.inherited.key])
  const whose = labels[OWNER_LABEL]
    ? `the App ${annotations[OWNER_ANNOTATION] ?? `labelled ${labels[OWNER_LABEL]}`}`
    : kappLabel && `the kapp app ${kappLabel}`
  if (!whose) return
  throw new PackageError(
    `it belongs to ${whose}; to take it over, add the raw option --dangerous-override-ownership-of-existing-resources`,
  )
}

/** The object with the marks of its App. */
export function marked(manifest: Manifest, namespace: string | undefined, owner: Owner): Manifest {
  const { metadata } = manifest
  return withValueAt(manifest, ['metadata'], {
    ...metadata,
    namespace,
    labels: { ...metadata.labels, [OWNER_LABEL]: owner.label },
    annotations: { ...metadata.annotations, [OWNER_ANNOTATION]: owner.name },
  })
}
