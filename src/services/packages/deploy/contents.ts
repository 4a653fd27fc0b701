// What would go with a Namespace, a CRD or a volume.
import { isAloneByKind, isPutByKubernetes, isTransient, type Proof } from '../../../core/deletion.js'
import { hasCode } from '../../../core/errors.js'
import { isRecord } from '../../../core/json.js'
import type { ApiResource, KubeObject, OwnerReference } from '../../../index.js'
import { PackageError } from '../errors.js'
import { LIMITS } from '../limits.js'
import { apiPath, type Finder } from './absence.js'
import { CRD, fieldAt, forEachObject, groupKind, groupOf, type ObjectRef, refOf, refText } from './objects.js'
import { OWNER_LABEL, type Owner } from './ownership.js'
import type { Place, Target } from './target.js'

export interface Inspection {
  readonly target: Target
  readonly owner: Owner
  readonly find: Finder
  /** Whether the App deletes this object anyway. */
  readonly goes: (object: KubeObject) => boolean
}

const DEFINITIONS = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' }
const API_SERVICES = { apiVersion: 'apiregistration.k8s.io/v1', kind: 'APIService' }

/** Ends a search with the reason for keeping the object. */
class Occupied extends PackageError {}

const holding = (ref: ObjectRef): Occupied => new Occupied(`${refText(ref)} would be deleted with it`)

export const hasContents = (ref: ObjectRef): boolean => ['Namespace', CRD, 'PersistentVolume'].includes(groupKind(ref))

/** Whether all that is left in an object goes anyway. Throws if that may be known later, though it is not now. */
export async function proveVacant(object: KubeObject, inspection: Inspection): Promise<Proof> {
  try {
    if (groupKind(object) === 'PersistentVolume') await assertUnclaimed(object, inspection)
    else if (groupKind(object) === CRD) await assertEmpty(placesOfDefinition(object), inspection)
    else await assertEmpty(await placesOfNamespace(object.metadata.name, inspection.target), inspection)
    return true
  } catch (error) {
    if (error instanceof Occupied) return error.message
    if (!hasCode(error, 403)) throw error
    return `${String(isAloneByKind(object))}, and the account cannot tell what that is (${error.message})`
  }
}

async function assertUnclaimed(volume: KubeObject, { find, goes }: Inspection): Promise<void> {
  const { namespace, name } = (fieldAt(volume, 'spec.claimRef') ?? {}) as Partial<ObjectRef>
  const claim = namespace && name && (await find({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name }))
  if (claim && !goes(claim) && !claim.metadata.deletionTimestamp)
    throw new Occupied(`it holds the data of ${refText(refOf(claim))}`)
}

function listAt(object: KubeObject, path: string): Record<string, unknown>[] {
  const list = fieldAt(object, path)
  return Array.isArray(list) ? list.filter(isRecord) : []
}

/** Where a CRD's objects are listed. The storage version needs no conversion webhook. */
function placesOfDefinition(definition: KubeObject): Place[] {
  const isEstablished = listAt(definition, 'status.conditions').some(
    ({ type, status }) => type === 'Established' && status === 'True',
  )
  if (!isEstablished) return []
  const served = listAt(definition, 'spec.versions').filter((version) => version.served)
  const version = served.find(({ storage }) => storage) ?? served[0]
  if (!version) throw new Occupied(`${definition.metadata.name} is not served, so its objects cannot be listed`)
  const apiVersion = `${String(fieldAt(definition, 'spec.group'))}/${String(version.name)}`
  return [{ apiVersion, kind: String(fieldAt(definition, 'status.acceptedNames.kind')) }]
}

async function namesOf(target: Target, kind: Place): Promise<string[]> {
  const names: string[] = []
  await target.scan(kind, undefined, ({ metadata }) => {
    if (names.push(metadata.name) > LIMITS.searchLists) throw new Occupied('the cluster has too many kinds to list')
  })
  return names
}

/** Discovery may leave kinds out. The stored CRDs and APIServices cannot. */
async function placesOfNamespace(namespace: string, target: Target): Promise<Place[]> {
  const kinds = [...(await target.discovery.resources({ signal: target.signal }))]
  const versions = new Set(kinds.map(({ apiVersion }) => apiVersion))
  for (const name of await namesOf(target, API_SERVICES)) {
    const [version = '', ...group] = name.split('.')
    const apiVersion = [group.join('.'), version].filter(Boolean).join('/')
    if (versions.has(apiVersion)) continue
    const { resources = [] } = (await target.request({ path: apiPath(apiVersion) })) as {
      resources?: (ApiResource & { name: string })[]
    }
    for (const kind of resources) if (!kind.name.includes('/')) kinds.push({ ...kind, apiVersion, plural: kind.name })
  }

  const wanted = kinds.filter((kind) => kind.namespaced && kind.verbs.includes('delete') && !isTransient(kind))
  // The preferred version of a kind comes first.
  const places: Place[] = [...new Map(wanted.toReversed().map((kind) => [groupKind(kind), kind])).values()]
  const known = new Set(kinds.map((kind) => `${kind.plural}.${groupOf(kind)}`))
  for (const name of await namesOf(target, DEFINITIONS)) {
    const definition = known.has(name) ? undefined : await target.read({ ...DEFINITIONS, name })
    if (definition && fieldAt(definition, 'spec.scope') === 'Namespaced') places.push(...placesOfDefinition(definition))
  }
  return places.map(({ apiVersion, kind }) => ({ apiVersion, kind, namespace }))
}

async function assertEmpty(places: readonly Place[], inspection: Inspection): Promise<void> {
  const { target, owner, find, goes } = inspection
  /** The owners to look up, each with one object that goes if they all do. */
  const owners = new Map<string, { readonly ref: ObjectRef; readonly dependent: ObjectRef }>()
  let count = 0

  function visit(object: KubeObject, dependent = refOf(object)): void {
    const { namespace, labels = {}, deletionTimestamp, finalizers = [], ownerReferences = [] } = object.metadata
    if (++count > LIMITS.searchObjects) throw new Occupied(`it holds more than ${LIMITS.searchObjects} objects`)
    if (goes(object) || (deletionTimestamp && !finalizers.includes('orphan'))) return
    if (isPutByKubernetes(object) && (labels[OWNER_LABEL] ?? owner.label) === owner.label) return
    if (ownerReferences.length === 0) throw holding(dependent)
    for (const { apiVersion, kind, name, uid } of ownerReferences as readonly OwnerReference[]) {
      if (!owners.has(uid)) owners.set(uid, { ref: { apiVersion, kind, namespace, name }, dependent })
    }
  }

  // A reason to keep it settles the matter, whatever else has failed.
  const failures: unknown[] = []
  const isSettled = (error: unknown): boolean => error instanceof Occupied || hasCode(error, 403)
  let settled: unknown
  const named = places.map((place) => ({ place, ref: { ...place, name: '*' } }))
  await forEachObject(named, target.signal, async ({ place }) => {
    if (settled) return
    await target
      .scan(place, undefined, (object) => visit(object))
      .catch((error: unknown) => (isSettled(error) ? (settled ??= error) : failures.push(error)))
  })
  if (settled) throw settled
  // The garbage collector takes what has lost all its owners.
  for (const [uid, { ref, dependent }] of owners) {
    const found = await find(ref)
    if (found?.metadata.uid !== uid) continue
    if (groupKind(found) === 'Namespace' || isPutByKubernetes(found)) throw holding(dependent)
    visit(found, dependent)
  }
  if (failures.length > 0) throw failures[0]
}
