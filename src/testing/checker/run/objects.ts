import { type ApiResource, type Client } from '../../../client/index.js'
import { UnknownKindError, hasCode } from '../../../core/errors.js'
import type { KubeObject, OwnerReference } from '../../../core/object.js'
import { Namespace } from '../../../kinds/index.js'

/** The finalizers that kube-controller-manager would remove. */
const BUILT_IN_FINALIZERS = new Set(['foregroundDeletion', 'orphan', 'kubernetes.io/pvc-protection'])
/** What it puts in every namespace, in its own time. */
const BUILT_IN_OBJECTS = new Set(['ConfigMap kube-root-ca.crt', 'ServiceAccount default'])

/** An object belongs to a schedule if its namespace or its name holds the name of that schedule's namespace. */
function belongsTo(own: string, { metadata: { namespace, name } }: KubeObject): boolean {
  return namespace?.includes(own) || name.includes(own)
}

/** Where things have been written: `true` for a kind that was also written outside the schedule's namespace. */
export type Written = Map<ApiResource, boolean>

export async function readObjects(client: Client, written: Written, namespace: string): Promise<KubeObject[]> {
  const lists = [...written].map(([kind, elsewhere]) => client.list(kind, elsewhere ? {} : { namespace }))
  return (await Promise.all(lists))
    .flat()
    .filter((object) => belongsTo(namespace, object) && !BUILT_IN_OBJECTS.has(`${object.kind} ${object.metadata.name}`))
}

/** A write that another has overtaken is decided afresh in the next round. */
async function unlessOvertaken(write: Promise<unknown>): Promise<void> {
  await write.catch((error: unknown) => (hasCode(error, 404, 409) ? undefined : Promise.reject(error)))
}

function setMetadata(client: Client, object: KubeObject, fields: object): Promise<void> {
  const { resourceVersion } = object.metadata
  return unlessOvertaken(client.patch(object, object.metadata, { metadata: { ...fields, resourceVersion } }))
}

/**
 * Does one round of what the garbage collector would, since a test cluster seldom runs it and a real one takes its
 * time. Resolves to whether there was anything to do.
 */
export async function collectGarbage(client: Client, objects: readonly KubeObject[]): Promise<boolean> {
  const byUid = new Map(objects.map((object) => [object.metadata.uid, object]))
  const isLeaving = (owner: KubeObject | undefined, finalizer: string): boolean =>
    owner?.metadata.deletionTimestamp !== undefined && (owner.metadata.finalizers?.includes(finalizer) ?? false)

  async function ownerOf({ metadata }: KubeObject, reference: OwnerReference): Promise<KubeObject | undefined> {
    const { apiVersion, kind, name, uid } = reference
    try {
      const owner = byUid.get(uid) ?? (await client.get({ apiVersion, kind }, { namespace: metadata.namespace, name }))
      return owner?.metadata.uid === uid ? owner : undefined
    } catch (error) {
      // As in Kubernetes, an owner that cannot be looked up keeps its dependents.
      if (error instanceof UnknownKindError) return { apiVersion, kind, metadata: { name, uid, resourceVersion: '' } }
      throw error
    }
  }

  function isAwaited({ metadata: { uid } }: KubeObject, finalizer: string): boolean {
    const blocks = (reference: OwnerReference): boolean =>
      reference.uid === uid &&
      (finalizer === 'orphan' || (finalizer === 'foregroundDeletion' && !!reference.blockOwnerDeletion))
    return objects.some(({ metadata }) => metadata.ownerReferences?.some(blocks))
  }

  async function tend(object: KubeObject): Promise<boolean> {
    const { ownerReferences = [], finalizers = [], deletionTimestamp, uid } = object.metadata
    const owners = await Promise.all(ownerReferences.map((reference) => ownerOf(object, reference)))
    const isGone = (owner: KubeObject | undefined): boolean => !owner || isLeaving(owner, 'foregroundDeletion')
    const kept = ownerReferences.filter((_, at) => !isGone(owners[at]) && !isLeaving(owners[at], 'orphan'))
    const left = finalizers.filter((name) => !BUILT_IN_FINALIZERS.has(name) || isAwaited(object, name))
    const isGarbage = owners.length > 0 && owners.every(isGone)
    if (deletionTimestamp && left.length < finalizers.length) await setMetadata(client, object, { finalizers: left })
    else if (isGarbage && !deletionTimestamp)
      await unlessOvertaken(client.delete(object, object.metadata, { uid, propagationPolicy: 'Background' }))
    else if (!isGarbage && kept.length < ownerReferences.length)
      await setMetadata(client, object, { ownerReferences: kept })
    else return false
    return true
  }

  return (await Promise.all(objects.map(tend))).includes(true)
}

/** Deletes objects whatever their finalizers, once no controller is left to remove those. */
export async function purge(client: Client, objects: readonly KubeObject[]): Promise<void> {
  const remove = async (object: KubeObject): Promise<void> => {
    const { metadata } = object
    await client.delete(object, metadata, { gracePeriodSeconds: 0, propagationPolicy: 'Background' })
    if (metadata.finalizers?.length)
      await unlessOvertaken(client.patch(object, metadata, { metadata: { finalizers: null } }))
  }
  await Promise.all(objects.filter(({ kind }) => kind !== Namespace.kind).map(remove))
}

/** Does what the namespace controller would, for all that carries one of these names. */
export async function removeNamespaces(
  client: Client,
  kinds: readonly ApiResource[],
  names: readonly string[],
): Promise<void> {
  const ours = async (kind: ApiResource | typeof Namespace): Promise<KubeObject[]> => {
    // An aggregated API that is down holds nothing that could be deleted.
    const all = await client
      .list<KubeObject>(kind, { metadataOnly: true })
      .catch((error: unknown) => (hasCode(error, 404, 503) ? [] : Promise.reject(error)))
    return all.filter((object) => names.some((name) => belongsTo(name, object)))
  }
  const deletable = kinds.filter(({ verbs }) => verbs.includes('list') && verbs.includes('delete'))
  const namespaces = await ours(Namespace)
  await Promise.all(namespaces.map(({ metadata }) => client.delete(Namespace, metadata)))
  await purge(client, (await Promise.all(deletable.map(ours))).flat())
  const finalize = ({ metadata: { name } }: KubeObject): Promise<void> => unlessOvertaken(finish(client, name))
  await Promise.all(namespaces.map(finalize))
}

async function finish(client: Client, name: string): Promise<void> {
  const stored = await client.get(Namespace, { name })
  if (!stored) return
  const body = { ...stored, metadata: { ...stored.metadata, finalizers: [] }, spec: { finalizers: [] } }
  await client.request({ method: 'PUT', path: `/api/v1/namespaces/${name}/finalize`, body })
}
