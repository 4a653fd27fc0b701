import { DELETE_CONTENTS } from '../../core/consent.js'
import { managedEntries, membersTo, subset } from '../../core/managed-fields.js'
import type { DeepPartial, KubeObject } from '../../core/object.js'
import { APPLIED_BY } from '../../core/owner.js'
import { EVERYTHING } from '../store/selection.js'
import type { WatchSpec } from '../store/watch-cache.js'

/** All that is kept of an object in order to find it as a child. */
export interface Child extends KubeObject {
  /** The UID of its controlling owner. */
  readonly owner?: string
  /** The field managers that applied its reference to that owner. */
  readonly appliers?: readonly string[]
  readonly appliedBy?: string | undefined
  readonly deleting?: boolean
}

function toChild(object: KubeObject): DeepPartial<Child> {
  const { ownerReferences = [], annotations, deletionTimestamp } = object.metadata
  const at = ownerReferences.findIndex(({ controller }) => controller)
  if (at === -1) return {}
  const steps = ['metadata', 'ownerReferences', at]
  const appliers = managedEntries(object).flatMap(({ manager, operation, fieldsV1 }) => {
    const members = operation === 'Apply' ? membersTo(fieldsV1, object, steps) : []
    return members.length === steps.length && subset(fieldsV1, members) ? [manager] : []
  })
  const consent = annotations?.[DELETE_CONTENTS]
  return {
    ...(consent === 'true' && { metadata: { annotations: { [DELETE_CONTENTS]: consent } } }),
    owner: ownerReferences[at]?.uid,
    appliers,
    appliedBy: annotations?.[APPLIED_BY],
    deleting: !!deletionTimestamp,
  }
}

/** Owners cannot be selected on the server, so this watches the metadata of the kind, and keeps next to none of it. */
export const CHILDREN: Omit<WatchSpec, 'kind' | 'namespace' | 'except'> = {
  selection: EVERYTHING,
  metadataOnly: true,
  keepManagedFields: true,
  transform: toChild,
  indexers: new Map([['owner', ({ owner }: Child) => (owner ? [owner] : [])]]),
}
