// What an apply does next after the server has refused one of its requests. It may read, and leaves writing to `Apply`.
import type { ApiError } from '../../core/errors.js'
import { type ManagedEntry, managedEntries, withoutVersions } from '../../core/managed-fields.js'
import { type KubeObject, isBuiltIn } from '../../core/object.js'
import { withoutBlocking } from '../../core/owner.js'
import type { Steps } from '../../core/pointer.js'
import type { ApplyOptions } from '../types.js'
import { withDisplacedItems } from './displaced-items.js'
import type { Body } from './draft.js'
import { withDroppedParents } from './dropped-parents.js'
import { type Duplicate, duplicatesIn } from './duplicates.js'
import { type Handover, handOver } from './handover.js'
import { breaksEquality, isImmutableChange } from './immutable.js'
import { withNullsAgain, withoutNullKeys } from './nulls.js'
import { fieldsToEmpty, retiredVersion, staleDefaults, withoutRefusedNulls, withoutUnknownFields } from './remedies.js'
import type { ApplyRequests } from './requests.js'

/** The apply that was refused. */
export interface Refused extends Handover {
  /** The caller's draft, from which `body` was made. */
  readonly given: Body
  readonly duplicates: readonly Duplicate[]
  readonly options: ApplyOptions
}

export type Remedy =
  | { readonly type: 'redraft'; readonly body: Body; readonly duplicates: Duplicate[]; readonly dropped: string[] }
  /** Changes who owns which field, and no value. */
  | { readonly type: 'reassign'; readonly object: KubeObject; readonly managedFields: readonly object[] }
  | { readonly type: 'remove'; readonly object: KubeObject; readonly fields: readonly Steps[] }
  | { readonly type: 'recreate'; readonly object: KubeObject }

/** Throws the error again if nothing can be done. */
export async function recover(
  error: ApiError,
  refused: Refused,
  requests: Pick<ApplyRequests, 'read' | 'schemas'>,
): Promise<Remedy> {
  const redraft = redrafted(error, refused)
  if (redraft) return redraft

  const { body, given, fieldManager, options } = refused
  const { subresource, dryRun, recreate } = options
  const retired = retiredVersion(error)
  const mayMend = retired ? !dryRun : error.code === 422 && !(dryRun && subresource)
  const object = mayMend ? await requests.read().catch(() => undefined) : undefined
  if (!object) throw error
  if (retired) {
    const managedFields = withoutVersions(object, (apiVersion) => apiVersion === retired)
    if (!managedFields) throw error
    return { type: 'reassign', object, managedFields }
  }

  const fields = dryRun ? [] : fieldsToEmpty(object, error, fieldManager, subresource)
  if (fields.length) return { type: 'remove', object, fields }
  if (recreate && !subresource && !dryRun && (await isImmutable(error, body, requests)))
    return { type: 'recreate', object }
  if (isImmutableChange(error)) throw error
  const managedFields = subresource ? undefined : withFieldsInTheWay(error, refused, object)
  if (managedFields) return { type: 'reassign', object, managedFields }

  // A `null` still clears another's field where the object is invalid with that field, as with one of two alternatives.
  const clearing = withNullsAgain(body, given)
  if (clearing === body) throw error
  return { type: 'redraft', body: clearing, duplicates: [], dropped: [] }
}

function redrafted(error: ApiError, { body, duplicates, options }: Refused): Remedy | undefined {
  const { owner, onUnknownField, subresource } = options
  const known = onUnknownField ? withoutUnknownFields(body, error) : { body, dropped: [] }
  const next =
    withoutBlocking(known.body, owner, error) ??
    withoutNullKeys(withoutRefusedNulls(known.body, error, subresource), error)
  const seen = new Set(duplicates.map((duplicate) => JSON.stringify(duplicate)))
  const more = duplicatesIn(error.message).filter((found) => !seen.has(JSON.stringify(found)))
  if (next === body && more.length === 0) return undefined
  return { type: 'redraft', body: next, duplicates: more, dropped: known.dropped }
}

async function isImmutable(error: ApiError, body: Body, requests: Pick<ApplyRequests, 'schemas'>): Promise<boolean> {
  return isImmutableChange(error) || (!isBuiltIn(body) && breaksEquality(await requests.schemas(), body, error))
}

/** `managedFields` in which what makes the object invalid is ours alone, so that the next apply removes it. */
function withFieldsInTheWay(error: ApiError, refused: Refused, object: KubeObject): ManagedEntry[] | undefined {
  const { body, fieldManager, options } = refused
  const claim = staleDefaults(body, object, error, fieldManager)
  return (
    (claim && handOver(managedEntries(object), { ...refused, claim })) ??
    withDroppedParents(body, object, error, fieldManager) ??
    (options.force ? withDisplacedItems(body, object, error, fieldManager) : undefined)
  )
}
