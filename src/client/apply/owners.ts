// An apply must never undo what the garbage collector has done, so these ask the server about the owner.
import { OwnerDeletedError, UnknownKindError, isRefusal } from '../../core/errors.js'
import { managedEntries } from '../../core/managed-fields.js'
import type { KubeObject, OwnerReference } from '../../core/object.js'
import {
  APPLIED_BY,
  controllerOf,
  isCollecting,
  ownershipError,
  referencesOf,
  withReferences,
} from '../../core/owner.js'
import type { ApplyOptions } from '../types.js'
import type { Body } from './draft.js'
import { interimManager } from './handover.js'
import type { ApplyRequests } from './requests.js'
import type { Present } from './stored.js'

interface OwnerSettings extends Pick<ApplyOptions, 'owner' | 'subresource'> {
  readonly justDeleted?: boolean | undefined
}

/**
 * Whether the writer of this draft has applied the object, or is the only one that ever wrote it. Having patched
 * somebody else's object does not make it ours.
 */
export function wasWrittenBy(body: Body, { object, entries = [] }: Present, fieldManager: string): boolean {
  const [author, earlier] = [body, object].map(({ metadata }) => metadata?.annotations?.[APPLIED_BY])
  if (author !== undefined && earlier !== undefined && author !== earlier) return false
  const writers = entries.filter(({ subresource }) => !subresource)
  const own = writers.filter(({ manager }) => manager === fieldManager || manager === interimManager(fieldManager))
  return own.some(({ operation }) => operation === 'Apply') || (own.length > 0 && own.length === writers.length)
}

/** The garbage collector removes a reference to release an object. Putting it back would get the object deleted. */
export async function withoutDepartedOwners(
  body: Body,
  object: KubeObject,
  settings: OwnerSettings,
  requests: ApplyRequests,
): Promise<Body> {
  const wanted = referencesOf(body)
  let kept = wanted
  for (const reference of wanted) {
    if (referencesOf(object).some(({ uid }) => uid === reference.uid)) continue
    const owner = await liveOwner(reference, settings.owner, requests)
    if (owner !== 'gone' && !owner?.metadata.deletionTimestamp) continue
    kept = kept.filter((other) => other !== reference)
    // Whoever has the name now keeps the object.
    const refusal = reference.controller && controllerOf(object) && ownershipError(object, reference, false)
    if (refusal) throw refusal
  }
  return kept === wanted ? body : withReferences(body, kept)
}

/** A child that has just been released may bear no trace of its writer. That is no conflict with anybody. */
export async function refusalOrDeparture(
  refusal: Error,
  body: Body,
  object: KubeObject,
  settings: OwnerSettings,
  requests: ApplyRequests,
): Promise<Error> {
  const reference = controllerOf(body)
  if (!reference || controllerOf(object) || managedEntries(object).length > 0) return refusal
  const owner = await liveOwner(reference, settings.owner, requests)
  return owner === 'gone' || owner?.metadata.deletionTimestamp ? new OwnerDeletedError(reference) : refusal
}

/** A child that the garbage collector has deleted must not come back, or its owner could never go. */
export async function assertOwnerStays(
  body: Body,
  { owner: given, justDeleted, subresource }: OwnerSettings,
  requests: ApplyRequests,
): Promise<void> {
  const reference = controllerOf(body)
  if (!reference || subresource) return
  const owner = justDeleted ? await liveOwner(reference, given, requests) : given
  if (owner === 'gone' || (owner && isCollecting(owner))) throw new OwnerDeletedError(reference)
}

/** Where the owner may not be read, this is what the caller said of it. */
async function liveOwner(
  reference: Partial<OwnerReference>,
  given: KubeObject | undefined,
  requests: ApplyRequests,
): Promise<KubeObject | 'gone' | undefined> {
  try {
    const owner = await requests.readOwner(reference as OwnerReference)
    return owner && owner.metadata.uid === reference.uid ? owner : 'gone'
  } catch (error) {
    if (!isRefusal(error) && !(error instanceof UnknownKindError)) throw error
    return given?.metadata.uid === reference.uid ? given : undefined
  }
}
