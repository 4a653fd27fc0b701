import {
  ApiError,
  decideDeletion,
  DELETE_CONTENTS,
  type Evidence,
  hasCode,
  heapBytes,
  type KubeObject,
  type Proof,
  retryOnConflict,
  toError,
  type Verdict,
} from '../../../index.js'
import { isWebhookDown } from '../errors.js'
import { carriesConfig, configOf, type KappConfig } from '../kapp/config.js'
import { LIMITS } from '../limits.js'
import { toManifest } from '../render/manifests.js'
import { createFinder } from './absence.js'
import { type Goes, hasContents, proveVacant } from './contents.js'
import { directivesOf, isKept } from './directives.js'
import { exclusivesOf } from './exclusives.js'
import type { Inventory } from './inventory.js'
import { forEachObject, groupKind, idOf, type ObjectRef, refText } from './objects.js'
import { countOf, deletionRankOf, nextBatch, NO_RULES, type Ordered, ordered, type Rules } from './order.js'
import { IDENTITY_ANNOTATION, isBorrowed, isCopy, isOwnedBy, type Owner } from './ownership.js'
import { OWNER_ANNOTATION, OWNER_LABEL, RELEASED_ANNOTATION } from './ownership.js'
import { quotaUsageOf, type Usage } from './quota-usage.js'
import { lingering } from './readiness.js'
import { consents, createDataCheck, type DataSources } from './stored-data.js'
import { formerOwnerOf, isDeployer, SUCCESSOR_ANNOTATION, TAKEN_FROM_ANNOTATION } from './succession.js'
import type { Target } from './target.js'

export interface Removal extends DataSources {
  readonly owner: Owner
  readonly inventory: Inventory
  /** The objects have left the render, or their App is deleted, or they are now only awaited or ignored. */
  readonly cause: 'pruned' | 'deleted' | 'disowned'
  /** Without one, the Configs in the ConfigMaps that are removed give the order. */
  readonly config: KappConfig | undefined
  /** Objects that it refuses stay, in the cluster and in the inventory. */
  readonly includes: (object: KubeObject) => boolean
  /** What the App deletes later, so that it keeps no container. */
  readonly goesLater?: Goes
  /** Whether an object counts as removed only once it has gone. */
  readonly wait: boolean
  /** `doubt` says why an object is kept though nobody asked for that. */
  readonly onChange: (change: 'deleted' | 'released', ref: ObjectRef, doubt?: string) => void
  /** If set, an object is awaited while a webhook for it is down, and this hears of it. */
  readonly onStalled?: () => void
  /** What a container holds cannot be found out just now. Returns a reason to release it, or none to look again later. */
  readonly onUnsure: (ref: ObjectRef, error: unknown) => string | undefined
}

/** An object of the App that is to go, or to be released. */
export interface PruneCandidate {
  readonly ref: ObjectRef
  readonly metadata: Pick<KubeObject['metadata'], 'uid' | 'resourceVersion' | 'deletionTimestamp' | 'ownerReferences'>
  /** Without what it contains, which is looked at when its turn comes. */
  readonly evidence: Evidence
  readonly rank: number
  readonly rules: Rules
  /** What no other object can have until it has gone. */
  readonly exclusives: readonly string[]
  readonly usage: Usage
  /** The App that may take it, if it has been offered to one. */
  readonly successor: string | undefined
  /** The App that it is released to, where that is not the App itself. */
  readonly heir: string | undefined
}

export const willGo = ({ metadata, evidence }: PruneCandidate): boolean =>
  decideDeletion(metadata, evidence).type === 'delete'

const ASKED_TO_KEEP = 'it is to outlive the App'
/** Far more than valid Configs take. */
const CARRIER_BYTES = 8 * 2 ** 20
/** For an object that changes between the look and the delete. */
const TRIES = 8

/** Why an object is kept, unless that was asked for. */
export const doubtIn = ({ reason }: { readonly reason: string }): string | undefined =>
  reason === ASKED_TO_KEEP ? undefined : reason

/** A released object is no longer pruned, so an annotation helps only the next one. */
const advised = (proof: Proof): Proof =>
  proof === true ||
  `${proof}; delete it yourself if it is not needed, or allow that in advance with the annotation ${DELETE_CONTENTS}: "true"`

type Examination = Omit<Removal, 'inventory' | 'wait' | 'onChange' | 'onUnsure'>

/**
 * Reads recorded objects, and keeps none of them whole. An entry is only a hint: what does not bear the App's label, or
 * bears another object's marks, is never touched.
 */
export async function findCandidates(
  refs: readonly ObjectRef[],
  examination: Examination,
): Promise<{ candidates: PruneCandidate[]; gone: ObjectRef[] }> {
  const { target, owner, includes, config, cause } = examination
  const candidates: PruneCandidate[] = []
  const gone = new Set<ObjectRef>()
  const find = createFinder(target)
  const checkData = createDataCheck(examination)
  const readEach = (
    some: readonly ObjectRef[],
    visit: (object: KubeObject, ref: ObjectRef) => unknown,
  ): Promise<void> =>
    forEachObject(
      some.map((ref) => ({ ref })),
      target.signal,
      async ({ ref }) => {
        const object = await find(ref)
        gone.delete(ref)
        if (!object || !isOwnedBy(object, owner) || isCopy(object)) gone.add(ref)
        else if (includes(object)) await visit(object, { ...ref, apiVersion: object.apiVersion })
      },
    )

  async function readConfig(): Promise<KappConfig> {
    const carriers: KubeObject[] = []
    let bytes = 0
    await readEach(
      refs.filter((ref) => groupKind(ref) === 'ConfigMap'),
      (object) => carriesConfig(object) && (bytes += heapBytes(object)) <= CARRIER_BYTES && carriers.push(object),
    )
    return orElse(() => configOf(carriers.map((object) => toManifest({ ...object }))), configOf([]))
  }

  const ordering = config ?? (await readConfig())
  let rulesLeft: number = LIMITS.changeRules
  await readEach(refs, async (object, ref) => {
    const { uid, resourceVersion, deletionTimestamp, ownerReferences, annotations } = object.metadata
    const rules =
      rulesLeft > 0 ? orElse(() => directivesOf(toManifest({ ...object }), ordering).deleting, NO_RULES) : NO_RULES
    rulesLeft -= countOf(rules)
    const isWanted = cause === 'disowned' || isKept(ref, annotations)
    // Deleting an App is an order to delete its data. A line that is missing from the render is not.
    const mayLoseData = cause === 'pruned' && !isWanted && !deletionTimestamp
    // A rollback may delete this App before the former owner has taken the object back.
    const heir = isWanted || deletionTimestamp ? undefined : await formerOwnerOf(object, examination.readDeployer)
    candidates.push({
      ref,
      metadata: { uid, resourceVersion, deletionTimestamp, ownerReferences },
      evidence: {
        ours: isWanted || !isBorrowed(object) || 'it was there before the App',
        unwanted: heir ? `it goes back to the App ${heir}` : !isWanted || ASKED_TO_KEEP,
        alone: !mayLoseData || heir !== undefined || advised(await checkData(object)),
      },
      rank: isOwnAccount(ref, target) ? Infinity : deletionRankOf(object),
      rules,
      exclusives: exclusivesOf(object).map(({ what }) => what),
      successor: annotations?.[SUCCESSOR_ANNOTATION],
      heir,
      usage: quotaUsageOf(object, await target.pluralOf(ref)),
    })
  })
  return { candidates, gone: [...gone] }
}

/** Someone may have edited into a live object what a deploy would have refused. That must not block a deletion. */
function orElse<T>(work: () => T, fallback: T): T {
  try {
    return work()
  } catch {
    return fallback
  }
}

export function isOwnAccount(ref: ObjectRef, { account }: Target): boolean {
  return account !== undefined && idOf(ref) === idOf({ apiVersion: 'v1', kind: 'ServiceAccount', ...account })
}

/** Whether an object is one that this removal, or a later one, deletes. */
export function goesAmong(candidates: readonly PruneCandidate[], later?: Goes): Goes {
  const uids = new Set(candidates.filter(willGo).map(({ metadata }) => metadata.uid))
  return (object) => uids.has(object.uid) || (later?.(object) ?? false)
}

/** The last word on an object, for which a container is looked into. There is none while that cannot be done. */
export async function verdictOn(item: PruneCandidate, goes: Goes, removal: Removal): Promise<Verdict | undefined> {
  const { ref, metadata, evidence } = item
  const { target, owner, onUnsure } = removal
  if (!hasContents(ref) || !willGo(item) || metadata.deletionTimestamp) return decideDeletion(metadata, evidence)
  const find = createFinder(target)
  const object = await find(ref)
  const alone =
    !object ||
    consents(object) ||
    (await proveVacant(object, { target, owner, find, goes }).catch((error: unknown) => {
      target.signal.throwIfAborted()
      return onUnsure(ref, error)
    }))
  return alone === undefined ? undefined : decideDeletion(metadata, { ...evidence, alone: advised(alone) })
}

/** Marks what will be pruned, where an App among the `rendered` might need it first. */
export async function offerToSuccessors(
  candidates: readonly PruneCandidate[],
  rendered: readonly ObjectRef[],
  { target, owner }: Pick<Removal, 'target' | 'owner'>,
): Promise<void> {
  const hasChildren = rendered.some(isDeployer)
  const offered = candidates.filter(
    ({ ref, evidence, successor }) =>
      (hasChildren || isDeployer(ref)) && evidence.unwanted === true && successor !== owner.name,
  )
  await forEachObject(offered, target.signal, async ({ ref, metadata: { uid } }) => {
    const annotations = { [SUCCESSOR_ANNOTATION]: owner.name }
    // A mark that cannot be set holds up only an App that needs the object, and that says so.
    await target.patch(ref, { metadata: { uid, annotations } }).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error
    })
  })
}

/** Removes objects in order, as far as is possible now, and resolves to a line for each that is awaited. */
export async function removeObjects(refs: readonly ObjectRef[], removal: Removal): Promise<string[]> {
  const { target, inventory, onChange } = removal
  const { candidates, gone } = await findCandidates(refs, removal)
  const going = candidates.filter(willGo)
  const unruled = (): (PruneCandidate & Ordered)[] => going.map((item) => ({ ...item, ...NO_RULES }))
  const left = new Set<PruneCandidate & Ordered>(orElse(() => ordered(going), unruled()))
  const awaited: string[] = []
  const spared = new Set<string>()
  const wasToGo = goesAmong(candidates, removal.goesLater)
  const goes: Goes = (object) => wasToGo(object) && !spared.has(object.uid)

  async function removeAsSeen(item: PruneCandidate): Promise<void> {
    const { ref, metadata } = item
    const verdict = await verdictOn(item, goes, removal)
    if (verdict?.type !== 'delete') spared.add(metadata.uid)
    if (!verdict) return
    if (verdict.type === 'keep') {
      await release(item, goes, removal)
      onChange('released', ref, doubtIn(verdict))
    } else if (!metadata.deletionTimestamp) {
      await target.delete(ref, verdict.preconditions)
      onChange('deleted', ref)
    }
    // Nothing can be read as an account that has just been deleted.
    const isAwaited = verdict.type === 'delete' && removal.wait && !isOwnAccount(ref, target)
    const remains = isAwaited && (await target.read(ref)) && (await target.follow(ref))
    if (remains && remains.metadata.uid === metadata.uid) awaited.push(`${refText(ref)}: ${lingering(remains)}`)
    else gone.push(ref)
  }

  async function remove(first: PruneCandidate): Promise<void> {
    const lookAgain = async (): Promise<void> => {
      const again = await findCandidates([first.ref], removal)
      gone.push(...again.gone)
      return again.candidates[0] ? removeAsSeen(again.candidates[0]) : void spared.add(first.metadata.uid)
    }
    await removeAsSeen(first)
      .catch((error: unknown) => (hasCode(error, 404, 409) ? retryOnConflict(lookAgain, TRIES) : Promise.reject(error)))
      .catch((error: unknown) => {
        if (!removal.onStalled || !isWebhookDown(error)) throw error
        removal.onStalled()
        awaited.push(`${refText(first.ref)}: ${toError(error).message}`)
      })
  }

  try {
    // What stays comes first, before the garbage collector can take it along with an owner.
    await forEachObject(
      candidates.filter((item) => !willGo(item)),
      target.signal,
      remove,
    )
    while (left.size > 0 && awaited.length === 0) {
      // Rules edited into a cycle must not block a deletion for ever.
      const free = nextBatch(left, left)
      const batch = free.length > 0 ? free : nextBatch(left, [])
      await forEachObject(batch, target.signal, remove)
      for (const item of batch) left.delete(item)
    }
  } finally {
    if (!target.signal.aborted) await inventory.drop(gone)
  }
  return awaited.sort()
}

/** Takes the App's marks off an object, and its references to owners that the App deletes. */
async function release({ ref, metadata, heir }: PruneCandidate, goes: Goes, { target, owner }: Removal): Promise<void> {
  const { resourceVersion, ownerReferences: owners = [] } = metadata
  const labels = { [OWNER_LABEL]: null, ...(owner.inherited && { [owner.inherited.key]: null }) }
  const annotations = {
    [OWNER_ANNOTATION]: null,
    [IDENTITY_ANNOTATION]: null,
    [TAKEN_FROM_ANNOTATION]: null,
    // An App that stays must go on leaving alone what it has passed on.
    ...(!isDeployer(ref) && { [SUCCESSOR_ANNOTATION]: null }),
    [RELEASED_ANNOTATION]: heir ?? owner.name,
  }
  const staying = owners.filter((reference) => !goes(reference))
  const ownerReferences = staying.length < owners.length ? staying : undefined
  await target.patch(ref, { metadata: { resourceVersion, labels, annotations, ownerReferences } })
}
