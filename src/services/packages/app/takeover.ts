import { hasCode, type KubeObject, type ObjectKey } from '../../../index.js'
import { ConfigMap } from '../../../kinds/index.js'
import { UncertainKindError } from '../deploy/absence.js'
import { idOf, type ObjectRef } from '../deploy/objects.js'
import { isMember, OWNER_LABEL, ownerFor } from '../deploy/ownership.js'
import { type AppRecord, inheriting, readRecord, recordNamesOf } from '../deploy/record.js'
import { kubeconfigRef } from '../deploy/remote.js'
import { placeId, placeOf, searchesFor, sweep } from '../deploy/sweep.js'
import type { Place, Target } from '../deploy/target.js'
import { about } from '../errors.js'
import { formerRecordName, recordIn, type RecordSpec } from '../kapp/record.js'
import { type App, PackageRepository } from '../kinds.js'
import type { Claim } from './memory.js'
import { type AppView } from './run.js'

/** The App's name, in the namespace of the target where its record lies and its objects go by default. */
export function homeOf({ metadata: { namespace, name }, spec }: App): ObjectKey & { readonly namespace: string } {
  return { namespace: (kubeconfigRef(spec) && spec.cluster?.namespace) || namespace, name }
}

/** What kapp-controller last wrote in the status, which outlasts the record in a namespace that is being deleted. */
export function recordInStatus({ status }: App): RecordSpec | undefined {
  const { label = '', groupKinds, namespaces } = status?.deploy?.kapp?.associatedResources ?? {}
  const [, labelKey, labelValue] = /^([\w./-]+)=([\w.-]+)$/.exec(label) ?? []
  if (!labelKey || !labelValue || labelKey === OWNER_LABEL) return undefined
  const usedGKs = groupKinds?.map(({ group = '', kind = '' }) => ({ Group: group, Kind: kind }))
  return { labelKey, labelValue, usedGKs, lastChange: { namespaces: namespaces && [...namespaces] } }
}

/** What shows that kapp deployed an App, without its account. The controller may read ConfigMaps beside the App. */
export async function traceOfKapp({ app, ctx }: AppView): Promise<RecordSpec | undefined> {
  let trace = recordInStatus(app)
  for (const name of kubeconfigRef(app.spec) ? [] : recordNamesOf(app.metadata.name)) {
    trace ??= recordIn(await ctx.get(ConfigMap, { namespace: app.metadata.namespace, name }, { live: true }))
  }
  return trace?.labelKey === OWNER_LABEL ? undefined : trace
}

/** Under the older name, a record may just as well be that of a repository. */
export async function readOwnRecord({ app, ctx }: AppView, target: Target): Promise<AppRecord | undefined> {
  const record = await readRecord(target, homeOf(app), ownerFor(app.metadata))
  if (record?.object.metadata.name !== formerRecordName(app.metadata.name) || !target.account) return record
  // Wrapped, so that a right which the controller lacks does not pass for one that the account lacks.
  const repository = await about('the controller', () => ctx.get(PackageRepository, app.metadata, { live: true }))
  return repository ? undefined : record
}

/** An account that may not read the record goes without. */
export async function readClaim(run: AppView, target: Target): Promise<Claim> {
  const { app } = run
  const record = await readOwnRecord(run, target).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error
    return undefined
  })
  return { record, owner: inheriting(ownerFor(app.metadata), record?.spec ?? recordInStatus(app)) }
}

/** Puts what the record knows of into the inventory, so that it is pruned and deleted even if it is never rendered. */
export async function takeOver(
  run: AppView,
  target: Target,
  { owner, record }: Claim,
  wanted = (object: KubeObject): boolean => isMember(object, owner, run.service.clock.now()),
): Promise<void> {
  const { app, memory } = run
  const spec = record?.spec ?? recordInStatus(app)
  if (!spec) return
  const namespaces = [homeOf(app).namespace, app.spec.defaultNamespace ?? '']
  const label = { key: spec.labelKey, value: spec.labelValue }
  const { found, failure } = await searchesFor(target, spec, {
    everywhere: owner.inherited !== undefined,
    namespaces,
  }).then(
    (searches) => sweep(target, searches, label, wanted),
    (error: unknown) => {
      if (!(error instanceof UncertainKindError)) throw error
      return { found: [], failure: error }
    },
  )
  // Going on without them would start versioned objects anew, or let a deletion miss them.
  if (failure && (!app.status?.inventory || (owner.inherited && app.metadata.deletionTimestamp))) throw failure
  await remember(run, found)
  if (!failure) memory.takenOver = markOf(spec)
}

const markOf = ({ labelKey, labelValue, lastChangeName }: RecordSpec): string =>
  `${labelKey}=${labelValue} ${lastChangeName}`

/** Once is enough, unless kapp has deployed again since. */
export function isTakenOver({ app, memory }: AppView, { record }: Claim): boolean {
  const spec = record?.spec ?? recordInStatus(app)
  return !spec || memory.takenOver === markOf(spec)
}

/** Records the objects with the App's label, wherever this process has known it to have any, and in `more` places. */
export async function sweepPlaces(
  run: AppView,
  target: Target,
  more: readonly Place[],
  wanted: (object: KubeObject) => boolean,
): Promise<void> {
  const {
    inventory,
    memory: { places },
  } = run
  for (const place of [...(await inventory.read()), ...more]) {
    places.delete(placeId(place))
    places.set(placeId(place), placeOf(place))
  }
  const inUse = new Set([...(await inventory.read()), ...more].map(placeId)).size
  for (const id of places.keys()) if (places.size > inUse + FORMER_PLACES) places.delete(id)
  const label = { key: OWNER_LABEL, value: ownerFor(run.app.metadata).label }
  await remember(run, (await sweep(target, [...places.values()], label, wanted)).found)
}

/** How many places that an App has left are still swept. */
const FORMER_PLACES = 100

async function remember({ inventory }: AppView, found: readonly ObjectRef[]): Promise<void> {
  const known = new Set((await inventory.read()).map(idOf))
  const fresh = found.filter((ref) => !known.has(idOf(ref)))
  if (fresh.length > 0) await inventory.add(fresh)
}
