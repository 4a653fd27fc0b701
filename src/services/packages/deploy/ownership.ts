import { keyText, type Kind, type KubeObject, type ObjectKey, valueAt, withValueAt } from '../../../index.js'
import { PackageError } from '../errors.js'
import type { Manifest } from '../render/manifests.js'
import { sha256 } from '../source/download.js'
import { groupKind, groupOf, type ObjectRef, refOf } from './objects.js'
import { ADOPT, howToPermit } from './permits.js'

// These are stored in users' objects, and must never change.
export const OWNER_LABEL = 'packages.kube-deputy.dev/app'
export const OWNER_ANNOTATION = 'packages.kube-deputy.dev/owner'
export const FIELD_MANAGER = 'deputy-packages'
/** On an object that was there before its App, which therefore never deletes it. */
export const BORROWED_ANNOTATION = 'packages.kube-deputy.dev/borrowed'
/** The App that let an object go, and may take it back. */
export const RELEASED_ANNOTATION = 'packages.kube-deputy.dev/released-by'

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

/** Whether an object has the marks of another. A controller's child has them too, but also an owner. */
export function isCopy(object: KubeObject): boolean {
  const { annotations = {}, ownerReferences = [] } = object.metadata
  const identity = annotations[IDENTITY_ANNOTATION]
  return identity !== undefined && identity.split(';')[1] !== kappKeyOf(refOf(object)) && ownerReferences.length === 0
}

export const isBorrowed = ({ metadata }: KubeObject): boolean => BORROWED_ANNOTATION in (metadata.annotations ?? {})

const wasDeployedHere = (object: KubeObject): boolean => isWrittenBy(object, FIELD_MANAGER)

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
    wasDeployedHere(object) &&
    annotations[OWNER_ANNOTATION] === owner.name &&
    ownerReferences.length === 0 &&
    now - Date.parse(creationTimestamp) < LATE_WRITE_MS
  )
}

/** What an App may do to an object that it renders. It writes one that is `borrowed`, and never deletes it. */
export type Tenure = 'owned' | 'borrowed'

export interface Claimant {
  readonly owner: Owner
  readonly overrideOwnership: boolean
  /** `undefined` unless somebody has said so, either way. */
  readonly adopt: boolean | undefined
  /** Whether the manifest says that the object may exist already. */
  readonly expectsIt: boolean
  /** Whether an object that exists is left as it is. */
  readonly skipsIt: boolean
  /** That of the object which the App last applied under this name. */
  readonly uid: string | undefined
}

/** Throws if the App may not write an existing object. One that is not its own must have its managed fields. */
export function tenureOf(object: KubeObject, claimant: Claimant): Tenure {
  const { owner, overrideOwnership, adopt, expectsIt, skipsIt, uid } = claimant
  const { annotations = {}, deletionTimestamp } = object.metadata
  const asBefore = isBorrowed(object) && !adopt ? 'borrowed' : 'owned'
  if (isOwnedBy(object, owner) || overrideOwnership) return asBefore
  assertUnclaimed(object, owner)
  if (adopt || object.metadata.uid === uid) return 'owned'
  if (adopt === false && !expectsIt) {
    throw new PackageError('it exists already, and --existing-non-labeled-resources-check=false rules out adopting it')
  }
  // Earlier releases did not note which App let an object go.
  const former = annotations[OWNER_ANNOTATION] ?? annotations[RELEASED_ANNOTATION]
  if (former === undefined ? wasDeployedHere(object) : former === owner.name) return asBefore
  const isShared = groupKind(object) === 'Namespace' || isPutByKubernetes(object)
  if (isShared || expectsIt || skipsIt || deletionTimestamp) return 'borrowed'
  throw new PackageError(
    `it exists already, and this App did not create it; to overwrite it, and delete it with the App, ${howToPermit(ADOPT)}`,
  )
}

function assertUnclaimed(object: KubeObject, owner: Owner): void {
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

function isWrittenBy({ metadata }: KubeObject, manager: string): boolean {
  return metadata.managedFields?.some((entry) => valueAt(entry, ['manager']) === manager) ?? false
}

/** Kinds whose objects only report on others, and expire by themselves. */
export const isTransient = (kind: Kind): boolean => ['Event', 'Event.events.k8s.io'].includes(groupKind(kind))

/** Whether Kubernetes itself makes this object, in every namespace or for a Service. Its metadata is enough. */
export function isPutByKubernetes(object: KubeObject): boolean {
  const { name, labels } = object.metadata
  switch (groupKind(object)) {
    case 'ServiceAccount':
      return name === 'default'
    case 'ConfigMap':
      return name === 'kube-root-ca.crt'
    case 'Endpoints':
      // The label came with Kubernetes 1.33.
      return (
        labels?.['endpoints.kubernetes.io/managed-by'] === 'endpoint-controller' ||
        isWrittenBy(object, 'kube-controller-manager')
      )
    default:
      return isTransient(object)
  }
}
