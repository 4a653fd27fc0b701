import { jsonEqual } from '../../core/json.js'
import {
  type FieldSet,
  type ManagedEntry,
  applyEntry,
  membersTo,
  subset,
  union,
  without,
} from '../../core/managed-fields.js'
import type { Steps } from '../../core/pointer.js'
import type { Body } from './draft.js'

export interface Handover {
  readonly body: Body
  readonly fieldManager: string
  /** Managers whose fields become ours. */
  readonly takeOver: readonly string[]
  /** Fields of the draft that we give up, and leave as they are. */
  readonly createOnly: readonly Steps[]
  /** Fields without an owner that become ours, so that the next apply removes them. */
  readonly claim?: FieldSet | undefined
  /** Replaces what we own. */
  readonly exactly?: FieldSet | undefined
}

/** Writes what an apply cannot. Its fields pass to the real manager at once, or at the next apply after a crash. */
export function interimManager(fieldManager: string): string {
  return `${fieldManager.slice(0, 120)}-interim`
}

/** `managedFields` after the change of owners, or `undefined` if there is none to make. No value changes. */
export function handOver(entries: readonly ManagedEntry[], handover: Handover): ManagedEntry[] | undefined {
  const { body, fieldManager, takeOver, createOnly, claim, exactly } = handover
  const own = applyEntry(entries, fieldManager)
  const earlier = entries.filter(
    (entry) =>
      entry !== own &&
      !entry.subresource &&
      (takeOver.includes(entry.manager) || entry.manager === interimManager(fieldManager)),
  )
  if (!earlier.length && !claim && !exactly && !createOnly.length && !own?.fieldsV1?.['f:stringData']) return undefined
  const owned = own?.fieldsV1 ?? {}
  let fields = exactly ?? withSecretKeysAsData(union([owned, claim, ...earlier.map(transferable)]), body)
  for (const steps of createOnly) {
    const members = membersTo(fields, body, steps)
    if (members.length === steps.length) fields = without(fields, members)
  }
  if (earlier.length === 0 && jsonEqual(fields, owned)) return undefined
  const entry = {
    manager: fieldManager,
    operation: 'Apply',
    apiVersion: body.apiVersion,
    fieldsType: 'FieldsV1',
  } as const
  const kept = earlier.flatMap((from) =>
    from.manager === interimManager(fieldManager) ? [] : (remainderOf(from) ?? []),
  )
  const next = [
    ...entries.filter((each) => each !== own && !earlier.includes(each)),
    ...kept,
    { ...entry, ...own, fieldsV1: fields },
  ]
  const isSame =
    jsonEqual(fields, owned) && kept.length === earlier.length && kept.every((each, at) => jsonEqual(each, earlier[at]))
  return isSame ? undefined : next
}

/** Dropping one of these would let an object go before its cleanup, or outlive its owner. */
const NEVER_TAKEN = [
  ['f:metadata', 'f:finalizers'],
  ['f:metadata', 'f:ownerReferences'],
]

function transferable({ fieldsV1 = {}, manager }: ManagedEntry): FieldSet {
  return manager.endsWith('-interim') ? fieldsV1 : NEVER_TAKEN.reduce(without, fieldsV1)
}

function remainderOf(entry: ManagedEntry): ManagedEntry | undefined {
  const metadata = NEVER_TAKEN.flatMap((members) => {
    const set = subset(entry.fieldsV1, members)
    return set ? [[members[1], set]] : []
  })
  return metadata.length
    ? { ...entry, fieldsV1: { 'f:metadata': Object.fromEntries(metadata) as FieldSet } }
    : undefined
}

/** A plain server-side apply of `stringData` is recorded under that name, which the stored Secret does not have. */
function withSecretKeysAsData(fields: FieldSet, { apiVersion, kind }: Body): FieldSet {
  const { 'f:stringData': keys, ...rest } = fields
  return keys && apiVersion === 'v1' && kind === 'Secret' ? union([rest, { 'f:data': keys }]) : fields
}
