// An App prunes only once all that it renders is ready. So when an object moves from something that is about to be pruned
// into an App that is rendered, neither could ever go first. Instead the parent marks what it will prune, and the Apps
// below it may take that, and whatever that has deployed.
import {
  isRefusal,
  keyText,
  type Kind,
  type KubeObject,
  NamespaceNotWatchedError,
  type ObjectKey,
} from '../../../index.js'
import { App, PackageInstall } from '../kinds.js'
import { LIMITS } from '../limits.js'
import { decodeInventory } from './inventory.js'
import { groupKind, idOf, type ObjectRef, refOf } from './objects.js'
import { OWNER_ANNOTATION, type Owner } from './ownership.js'

// These are stored in users' objects, and must never change. Each holds an App's `namespace/name`.
/** That App, and those below it, may take the object. On an App or an install, also the objects of that. */
export const SUCCESSOR_ANNOTATION = 'packages.kube-deputy.dev/successor'
/** The App that the object was taken from, to which a rollback returns it. */
export const TAKEN_FROM_ANNOTATION = 'packages.kube-deputy.dev/taken-from'

/** Reads an App or an install of the controller's own cluster, with the controller's rights. */
export type ReadDeployer = (kind: Kind<KubeObject>, key: ObjectKey) => Promise<KubeObject | undefined>

export const isDeployer = (ref: ObjectRef): boolean => [App, PackageInstall].map(groupKind).includes(groupKind(ref))

const annotationOf = (object: KubeObject | undefined, key: string): string | undefined =>
  object?.metadata.annotations?.[key]

async function readNamed(read: ReadDeployer, kind: Kind<KubeObject>, text: string): Promise<KubeObject | undefined> {
  const [, namespace, name] = /^([a-z\d-]+)\/([a-z\d][a-z\d.-]*)$/.exec(text) ?? []
  if (name === undefined) return undefined
  // The App may be another controller's, in a namespace where this one has no rights.
  return read(kind, { namespace, name }).catch((error: unknown) => {
    if (!isRefusal(error) && !(error instanceof NamespaceNotWatchedError)) throw error
    return undefined
  })
}

/** An App, the App that deployed it or its install, and so on. Each has its successor, if it has one. */
async function lineageOf(start: string, read: ReadDeployer): Promise<Map<string, string | undefined>> {
  const lineage = new Map<string, string | undefined>()
  let name: string | undefined = start
  while (name !== undefined && !lineage.has(name) && lineage.size < LIMITS.indirections) {
    const app = await readNamed(read, App, name)
    const isInstalled = app?.metadata.ownerReferences?.some(({ kind }) => kind === PackageInstall.kind)
    const deployed: KubeObject | undefined = isInstalled ? await readNamed(read, PackageInstall, name) : app
    lineage.set(name, annotationOf(deployed, SUCCESSOR_ANNOTATION))
    name = annotationOf(deployed, OWNER_ANNOTATION)
  }
  return lineage
}

/** Whether an App takes an object that another App has, or has given way to that one. Neither, as a rule. */
export async function successionOf(
  object: KubeObject,
  owner: Owner,
  read: ReadDeployer,
): Promise<'takes' | 'yields' | undefined> {
  const holder = annotationOf(object, OWNER_ANNOTATION)
  if (holder === undefined || holder === owner.name) return undefined
  const [ours, theirs] = [await lineageOf(owner.name, read), await lineageOf(holder, read)]
  const passes = (from: typeof ours, to: typeof ours): boolean =>
    [...from].some(([name, successor]) => successor !== undefined && to.has(successor) && !to.has(name))
  if (passes(ours, theirs)) return 'yields'
  const isOffered = ours.has(annotationOf(object, SUCCESSOR_ANNOTATION) ?? '')
  // A parent that is rolled back reads all its objects before it can roll its child back.
  const isTakenBack = theirs.has(owner.name) && annotationOf(object, TAKEN_FROM_ANNOTATION) === owner.name
  return passes(theirs, ours) || isOffered || isTakenBack ? 'takes' : undefined
}

/** What an App's write of an object says of where it came from. */
export function takenFrom(live: KubeObject | undefined, owner: Owner): string | undefined {
  const holder = annotationOf(live, OWNER_ANNOTATION)
  if (holder === undefined) return undefined
  return holder === owner.name ? annotationOf(live, TAKEN_FROM_ANNOTATION) : holder
}

/** The App that an object was taken from, if that still deploys it. */
export async function formerOwnerOf(object: KubeObject, read: ReadDeployer): Promise<string | undefined> {
  const app = (await readNamed(read, App, annotationOf(object, TAKEN_FROM_ANNOTATION) ?? '')) as App | undefined
  if (!app || app.metadata.deletionTimestamp) return undefined
  const id = idOf(refOf(object))
  return decodeInventory(app.status?.inventory).some((ref) => idOf(ref) === id) ? keyText(app.metadata) : undefined
}
