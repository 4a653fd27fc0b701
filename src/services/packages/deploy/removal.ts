import { hasCode } from '../../../core/errors.js'
import type { KubeObject } from '../../../index.js'
import { PackageError } from '../errors.js'
import { directivesOf, isKept } from './directives.js'
import type { Ledger } from './inventory.js'
import { forEachObject, groupKind, groupOf, idOf, type ObjectRef, refText } from './objects.js'
import { nextBatch, type Ordered, type Ordering, rankOf } from './order.js'
import { isOwnedBy, OWNER_ANNOTATION, OWNER_LABEL, type Owner } from './ownership.js'
import { lingering } from './readiness.js'
import type { Target } from './target.js'

export interface Removal {
  readonly owner: Owner
  readonly target: Target
  readonly ledger: Ledger
  /** Whether an object counts as removed only once it has gone. */
  readonly wait: boolean
  readonly onChange: (change: 'deleted' | 'released', ref: ObjectRef) => void
}

interface Doomed extends Ordered {
  readonly ref: ObjectRef
  readonly object: KubeObject
}

/**
 * Deletes objects in the reverse of their order, as far as is possible now, and resolves to a line for each that is
 * awaited. An entry is only a hint: what does not bear the App's label is never touched.
 */
export async function removeObjects(refs: readonly ObjectRef[], removal: Removal): Promise<string[]> {
  const { target, owner, ledger } = removal
  if (refs.length === 0) return []
  const left = new Set<Doomed>()
  const gone: ObjectRef[] = []
  const awaited: string[] = []
  const locate = await createLocator(target)
  const ownAccount = target.account && idOf({ apiVersion: 'v1', kind: 'ServiceAccount', ...target.account })

  async function inspect({ ref: recorded }: { ref: ObjectRef }): Promise<void> {
    const ref = await locate(recorded)
    const object = ref && (await target.read(ref))
    if (!ref || !object || !isOwnedBy(object, owner)) return void gone.push(recorded)
    left.add({ ref, object, rank: idOf(ref) === ownAccount ? Infinity : -rankOf(ref), ...deleteOrdering(ref, object) })
  }

  async function remove(item: Doomed): Promise<void> {
    const { ref, object } = item
    const { uid, annotations, deletionTimestamp } = object.metadata
    if (isKept(annotations)) {
      await target.patch(ref, {
        metadata: { uid, labels: { [OWNER_LABEL]: null }, annotations: { [OWNER_ANNOTATION]: null } },
      })
      removal.onChange('released', ref)
    } else {
      if (!deletionTimestamp) await target.delete(ref, uid).then(() => removal.onChange('deleted', ref))
      // Nothing can be read as an account that has just been deleted.
      const remains = removal.wait && idOf(ref) !== ownAccount && (await target.read(ref)) && (await target.follow(ref))
      if (remains && remains.metadata.uid === uid) return void awaited.push(`${refText(ref)}: ${lingering(remains)}`)
    }
    left.delete(item)
    gone.push(ref)
  }

  try {
    await forEachObject(
      refs.map((ref) => ({ ref })),
      target.signal,
      inspect,
    )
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

function deleteOrdering(ref: ObjectRef, { metadata }: KubeObject): Ordering {
  try {
    return directivesOf(ref, metadata.annotations).deleting
  } catch {
    // Someone else added an annotation that a deploy would have refused.
    return { needs: [], provides: [] }
  }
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
