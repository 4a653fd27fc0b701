// What would go with a Namespace, a CRD or a volume.
import {
  type ApiResource,
  hasCode,
  isAloneByKind,
  isRecord,
  type KubeObject,
  type OwnerReference,
  type Proof,
  UnknownKindError,
} from '../../../index.js'
import { PackageError } from '../errors.js'
import { LIMITS } from '../limits.js'
import { apiPath, type Finder } from './absence.js'
import { CRD, fieldAt, forEachObject, groupKind, groupOf, type ObjectRef, refOf, refText } from './objects.js'
import { isPutByKubernetes, isTransient, OWNER_LABEL, type Owner } from './ownership.js'
import type { Place, Target } from './target.js'

export type Goes = (object: Pick<KubeObject['metadata'], 'name' | 'uid' | 'namespace' | 'labels'>) => boolean

export interface Inspection {
  readonly target: Target
  readonly owner: Owner
  readonly find: Finder
  /** Whether the App deletes this object anyway. */
  readonly goes: Goes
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
  if (claim && !goes(claim.metadata) && !claim.metadata.deletionTimestamp)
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

type Reference = Pick<OwnerReference, 'apiVersion' | 'kind' | 'name' | 'uid'>

const isEnding = ({ metadata: { deletionTimestamp, finalizers = [] } }: KubeObject): boolean =>
  deletionTimestamp !== undefined && !finalizers.includes('orphan')

/** Tells whether the garbage collector takes what an owner owns. It takes nothing from a circle, or an unknown kind. */
function createOwnerCheck({ target, goes }: Inspection): (owner: Reference, namespace?: string) => Promise<boolean> {
  const known = new Map<string, boolean>()
  async function look({ apiVersion, kind, name, uid }: Reference, namespace?: string): Promise<boolean> {
    if (kind === 'Namespace') return false
    if (goes({ name, uid })) return true
    let found: KubeObject | undefined
    try {
      found = await target.read({ apiVersion, kind, namespace, name })
    } catch (error) {
      if (!(error instanceof UnknownKindError) && !hasCode(error, 404)) throw error
      return false
    }
    if (found?.metadata.uid !== uid || isEnding(found)) return true
    const { ownerReferences = [] } = found.metadata
    for (const owner of ownerReferences) if (!(await leaves(owner, namespace))) return false
    return ownerReferences.length > 0
  }
  async function leaves(owner: Reference, namespace?: string): Promise<boolean> {
    if (!known.has(owner.uid) && known.size < LIMITS.searchLists) {
      known.set(owner.uid, false)
      known.set(owner.uid, await look(owner, namespace))
    }
    return known.get(owner.uid) ?? false
  }
  return leaves
}

async function assertEmpty(places: readonly Place[], inspection: Inspection): Promise<void> {
  const { target, owner, goes } = inspection
  /** The owners to look up, each with one of its dependents. */
  const owners = new Map<string, { readonly reference: Reference; readonly dependent: ObjectRef }>()
  let count = 0

  function visit(object: KubeObject): void {
    const { labels = {}, ownerReferences = [] } = object.metadata
    count += 1 + ownerReferences.length
    if (count > 2 * LIMITS.searchObjects) throw new Occupied('it holds too many objects to look at')
    if (goes(object.metadata) || isEnding(object)) return
    if (isPutByKubernetes(object) && (labels[OWNER_LABEL] ?? owner.label) === owner.label) return
    if (ownerReferences.length === 0) throw holding(refOf(object))
    for (const reference of ownerReferences) owners.set(reference.uid, { reference, dependent: refOf(object) })
  }

  // A reason to keep it settles the matter, whatever else has failed.
  const failures: unknown[] = []
  const isSettled = (error: unknown): boolean => error instanceof Occupied || hasCode(error, 403)
  let settled: unknown
  const named = places.map((place) => ({ place, ref: { ...place, name: '*' } }))
  await forEachObject(named, target.signal, async ({ place }) => {
    if (settled) return
    await target
      .scan(place, undefined, visit)
      .catch((error: unknown) => (isSettled(error) ? (settled ??= error) : failures.push(error)))
  })
  if (settled) throw settled
  const leaves = createOwnerCheck(inspection)
  for (const { reference, dependent } of owners.values()) {
    if (!(await leaves(reference, dependent.namespace))) throw holding(dependent)
  }
  if (failures.length > 0) throw failures[0]
}
