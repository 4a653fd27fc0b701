import { hasCode } from '../../../core/errors.js'
import { heapBytes } from '../../../core/memory.js'
import type { KubeObject } from '../../../index.js'
import { PackageError } from '../errors.js'
import { carriesConfig, configOf, type KappConfig } from '../kapp/config.js'
import { toManifest } from '../render/manifests.js'
import { directivesOf, isKept } from './directives.js'
import { exclusivesOf } from './exclusives.js'
import type { Ledger } from './inventory.js'
import { forEachObject, groupKind, groupOf, idOf, type ObjectRef, refText } from './objects.js'
import { countOf, deletionRankOf, nextBatch, NO_RULES, type Ordered, ordered, type Rules } from './order.js'
import { LIMITS } from '../limits.js'
import { IDENTITY_ANNOTATION, isOwnedBy, OWNER_ANNOTATION, OWNER_LABEL, type Owner } from './ownership.js'
import { lingering } from './readiness.js'
import type { Target } from './target.js'

export interface Removal {
  readonly owner: Owner
  readonly target: Target
  readonly ledger: Ledger
  /** Without one, the Configs in the ConfigMaps that are removed give the order. */
  readonly config: KappConfig | undefined
  /** Objects that it refuses stay, in the cluster and in the inventory. */
  readonly includes: (object: KubeObject) => boolean
  /** Whether the objects only lose the App's label, whatever their annotations say. */
  readonly keepsAll?: boolean
  /** Whether an object counts as removed only once it has gone. */
  readonly wait: boolean
  readonly onChange: (change: 'deleted' | 'released', ref: ObjectRef) => void
}

/** An object of the App that is to go. */
export interface Doomed {
  readonly ref: ObjectRef
  readonly metadata: Pick<KubeObject['metadata'], 'uid' | 'deletionTimestamp'>
  readonly isKept: boolean
  readonly rank: number
  readonly rules: Rules
  /** What no other object can have until it has gone. */
  readonly exclusives: readonly string[]
}

/** Far more than valid Configs take. */
const CARRIER_BYTES = 8 * 2 ** 20

/**
 * Reads recorded objects, and keeps none of them whole. An entry is only a hint: what does not bear the App's label is
 * never touched.
 */
export async function findDoomed(
  refs: readonly ObjectRef[],
  { target, owner, includes, config }: Omit<Removal, 'ledger' | 'wait' | 'onChange'>,
): Promise<{ doomed: Doomed[]; gone: ObjectRef[] }> {
  const doomed: Doomed[] = []
  const gone = new Set<ObjectRef>()
  if (refs.length === 0) return { doomed, gone: [] }
  const locate = await createLocator(target)
  const readEach = (some: readonly ObjectRef[], visit: (object: KubeObject, ref: ObjectRef) => void): Promise<void> =>
    forEachObject(
      some.map((ref) => ({ ref })),
      target.signal,
      async ({ ref: recorded }) => {
        const ref = await locate(recorded)
        const object = ref && (await target.read(ref))
        gone.delete(recorded)
        if (!ref || !object || !isOwnedBy(object, owner)) gone.add(recorded)
        else if (includes(object)) visit(object, ref)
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
  await readEach(refs, (object, ref) => {
    const { uid, deletionTimestamp, annotations } = object.metadata
    const rules =
      rulesLeft > 0 ? orElse(() => directivesOf(toManifest({ ...object }), ordering).deleting, NO_RULES) : NO_RULES
    rulesLeft -= countOf(rules)
    doomed.push({
      ref,
      metadata: { uid, deletionTimestamp },
      isKept: isKept(ref, annotations),
      rank: isOwnAccount(ref, target) ? Infinity : deletionRankOf(object),
      rules,
      exclusives: exclusivesOf(object),
    })
  })
  return { doomed, gone: [...gone] }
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

/** Removes objects in order, as far as is possible now, and resolves to a line for each that is awaited. */
export async function removeObjects(refs: readonly ObjectRef[], removal: Removal): Promise<string[]> {
  const { target, ledger } = removal
  const { doomed, gone } = await findDoomed(refs, removal)
  const unruled = (): (Doomed & Ordered)[] => doomed.map((item) => ({ ...item, ...NO_RULES }))
  const left = new Set(orElse(() => ordered(doomed), unruled()))
  const awaited: string[] = []

  async function remove(item: Doomed & Ordered): Promise<void> {
    const { ref, metadata } = item
    if (item.isKept || removal.keepsAll) {
      await release(item, removal)
    } else {
      if (!metadata.deletionTimestamp)
        await target.delete(ref, metadata.uid).then(() => removal.onChange('deleted', ref))
      // Nothing can be read as an account that has just been deleted.
      const remains =
        removal.wait && !isOwnAccount(ref, target) && (await target.read(ref)) && (await target.follow(ref))
      if (remains && remains.metadata.uid === metadata.uid)
        return void awaited.push(`${refText(ref)}: ${lingering(remains)}`)
    }
    left.delete(item)
    gone.push(ref)
  }

  try {
    while (left.size > 0 && awaited.length === 0) {
      const batch = nextBatch(left, left)
      // Rules edited into a cycle must not block a deletion for ever.
      await forEachObject(batch.length > 0 ? batch : nextBatch(left, []), target.signal, remove)
    }
  } finally {
    if (!target.signal.aborted) await ledger.drop(gone)
  }
  return awaited.sort()
}

async function release({ ref, metadata: { uid } }: Doomed, { target, owner, onChange }: Removal): Promise<void> {
  const labels = { [OWNER_LABEL]: null, ...(owner.inherited && { [owner.inherited.key]: null }) }
  const annotations = { [OWNER_ANNOTATION]: null, [IDENTITY_ANNOTATION]: null }
  await target.patch(ref, { metadata: { uid, labels, annotations } })
  onChange('released', ref)
}

/** Finds the version under which an object is served now. `undefined` means that its kind, and so it, has gone. */
async function createLocator({
  discovery,
  signal,
}: Target): Promise<(ref: ObjectRef) => Promise<ObjectRef | undefined>> {
  const served = await discovery.resources({ signal })
  return async (ref) => {
    const versions = served.filter((resource) => resource.kind === ref.kind && groupKind(resource) === groupKind(ref))
    const { apiVersion } = versions.find((version) => version.apiVersion === ref.apiVersion) ?? versions[0] ?? {}
    if (apiVersion) return { ...ref, apiVersion }
    // An aggregated API that is down is missing from discovery too, but answers 503 here.
    const path = `/${groupOf(ref) ? 'apis' : 'api'}/${ref.apiVersion.split('/').map(encodeURIComponent).join('/')}`
    await discovery.request({ path, signal }).catch((error: unknown) => {
      if (!hasCode(error, 404)) throw new PackageError(`its API, ${ref.apiVersion}, is unavailable`, { cause: error })
    })
    return undefined
  }
}
