import { jsonEqual } from '../../core/json.js'
import {
  type FieldSet,
  type ManagedEntry,
  applyEntry,
  membersOf,
  membersTo,
  setOf,
  stepsTo,
  subset,
  union,
  without,
} from '../../core/managed-fields.js'
import { referencesOf } from '../../core/owner.js'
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
  const all =
    exactly ?? withSecretKeysAsData(union([owned, claim, ...earlier.map((from) => transferable(from, body))]), body)
  const givenUp = createOnly.flatMap((steps) => {
    const members = membersTo(all, body, steps)
    return members.length === steps.length ? [members] : []
  })
  const fields = without(all, givenUp)
  if (earlier.length === 0 && jsonEqual(fields, owned)) return undefined
  const kept = earlier.flatMap((from) =>
    from.manager === interimManager(fieldManager) ? [] : (remainderOf(from, body) ?? []),
  )
  const next = [
    ...entries.filter((each) => each !== own && !earlier.includes(each)),
    ...kept,
    { ...emptyEntry(fieldManager, body), ...own, fieldsV1: fields },
  ]
  const isSame =
    jsonEqual(fields, owned) && kept.length === earlier.length && kept.every((each, at) => jsonEqual(each, earlier[at]))
  return isSame ? undefined : next
}

function emptyEntry(manager: string, { apiVersion }: Body): ManagedEntry {
  return { manager, operation: 'Apply', apiVersion, fieldsType: 'FieldsV1' }
}

/** `managedFields` in which these parts are ours alone, or `undefined` if nobody else has any of them. */
export function withSoleOwner(
  entries: readonly ManagedEntry[],
  parts: readonly (readonly string[])[],
  body: Body,
  fieldManager: string,
): ManagedEntry[] | undefined {
  const own = applyEntry(entries, fieldManager)
  const others = entries.filter((entry) => entry !== own)
  if (!others.some(({ fieldsV1 }) => parts.some((members) => subset(fieldsV1, members)))) return undefined
  const fieldsV1 = union([own?.fieldsV1, ...parts.map((members) => setOf(members, undefined))])
  return [
    ...others.map((entry) => ({ ...entry, fieldsV1: without(entry.fieldsV1 ?? {}, parts) })),
    { ...emptyEntry(fieldManager, body), ...own, fieldsV1 },
  ]
}

const FINALIZERS = ['f:metadata', 'f:finalizers']
const OWNERS = ['f:metadata', 'f:ownerReferences']

/**
 * Dropping a finalizer would let an object go before its cleanup, and dropping an owner would let it outlive that. An
 * owner that the draft names too does pass to us, or the child would never be ours alone to prune.
 */
function neverTaken({ fieldsV1 }: ManagedEntry, body: Body): string[][] {
  const owners = membersOf(subset(fieldsV1, OWNERS) ?? {})
  const drafted = stepsTo(owners, referencesOf(body))
  if (drafted.size === 0) return [FINALIZERS, OWNERS]
  return [FINALIZERS, ...owners.filter((member) => !drafted.has(member)).map((member) => [...OWNERS, member])]
}

function transferable(entry: ManagedEntry, body: Body): FieldSet {
  const { fieldsV1 = {}, manager } = entry
  return manager.endsWith('-interim') ? fieldsV1 : without(fieldsV1, neverTaken(entry, body))
}

function remainderOf(entry: ManagedEntry, body: Body): ManagedEntry | undefined {
  const sets = neverTaken(entry, body).flatMap((members) => {
    const set = subset(entry.fieldsV1, members)
    return set ? members.reduceRight<FieldSet>((inner, member) => ({ [member]: inner }), set) : []
  })
  return sets.length ? { ...entry, fieldsV1: union(sets) } : undefined
}

/** A plain server-side apply of `stringData` is recorded under that name, which the stored Secret does not have. */
function withSecretKeysAsData(fields: FieldSet, { apiVersion, kind }: Body): FieldSet {
  const { 'f:stringData': keys, ...rest } = fields
  return keys && apiVersion === 'v1' && kind === 'Secret' ? union([rest, { 'f:data': keys }]) : fields
}
