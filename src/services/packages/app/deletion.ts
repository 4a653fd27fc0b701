import { isRefusal, type KubeObject, type RunResult, toError } from '../../../index.js'
import { Namespace } from '../../../kinds/index.js'
import { CLAIMS, groupKind, type ObjectRef, refText } from '../deploy/objects.js'
import { deleteOptions, type DeployOptions } from '../deploy/options.js'
import { isMember, isOwnedBy, OWNER_LABEL, ownerFor } from '../deploy/ownership.js'
import { deleteRecord, partOfRecord } from '../deploy/record.js'
import { kubeconfigRef } from '../deploy/remote.js'
import { isOwnAccount, type Removal, removeObjects } from '../deploy/removal.js'
import type { Target } from '../deploy/target.js'
import { listed, PackageError, refusalBehind, retryAfterMsBehind } from '../errors.js'
import { OWNED_FOR_DELETION } from '../kapp/labels.js'
import { PackageInstall } from '../kinds.js'
import { report, stateOf, statusFor } from '../status.js'
import { stopSyncing } from '../sync/driver.js'
import { nextSyncInMs, SHORTEST_SYNC_PERIOD_MS } from '../sync/timing.js'
import type { Claim } from './memory.js'
import { deployerReads, reportRemovals, tolerating, warnOfFailingApi } from './removal.js'
import { APP_FINALIZER, type AppRun, openTarget } from './run.js'
import { homeOf, readClaim, readOwnRecord, recordInStatus, sweepPlaces, takeOver, traceOfKapp } from './takeover.js'

/** Cleans up as the App's own identity. Whenever that cannot finish, the status says why and how to get out. */
export async function deleteApp(run: AppRun): Promise<RunResult> {
  const { app, ctx, service } = run
  const { generation, finalizers, deletionTimestamp = '' } = app.metadata
  if (!finalizers?.includes(APP_FINALIZER)) return
  stopSyncing(run)
  if (await leavesObjects(run)) {
    ctx.log.info({ label: labelOf(run) }, 'the objects with this label stay, as was asked')
    return ctx.removeFinalizer(APP_FINALIZER)
  }

  try {
    const awaited = await cleanUp(run)
    if (awaited.length > 0) {
      const leftMs = Date.parse(deletionTimestamp) + deleteOptions(app.spec).waitTimeoutMs - service.clock.now()
      if (leftMs <= 0) throw new PackageError(`still waiting for ${listed(awaited)}`)
      await report(run, statusFor('Deleting', generation, `waiting for ${listed(awaited)}`))
      return { requeueAfterMs: Math.min(leftMs, SHORTEST_SYNC_PERIOD_MS) }
    }
  } catch (error) {
    if (ctx.signal.aborted) throw ctx.signal.reason
    return reportStuck(run, error)
  }
  return ctx.removeFinalizer(APP_FINALIZER)
}

/** The garbage collector may delete an install's App before the install's `noopDelete` has reached it. */
async function leavesObjects({ app, ctx, service }: AppRun): Promise<boolean> {
  const { namespace, finalizers = [], ownerReferences = [] } = app.metadata
  if (app.spec.noopDelete || service.orphaning.has(app.metadata) || finalizers.includes('orphan')) return true
  const owner = ownerReferences.find(({ controller, kind }) => controller && kind === PackageInstall.kind)
  const install = owner && (await ctx.get(PackageInstall, { namespace, name: owner.name }, { live: true }))
  return install?.spec?.noopDelete === true
}

/** After so many failures in a row, a container that cannot be looked into stays, and lets the App go. */
const PATIENCE = 5

/** Resolves to a line for each object that is awaited. */
async function cleanUp(run: AppRun): Promise<string[]> {
  const { app, memory, service, inventory } = run
  const opened = await takeStock(run).catch(async (error: unknown) => {
    // An App that has nothing left to delete needs no account.
    if ((await outlasting(run, await inventory.read())).length > 0 || (await hasKappObjects(run))) throw error
  })
  if (!opened) return []
  const { target, claim, options } = opened
  if (options.dryRun) return []
  const refs = await outlasting(run, await inventory.read())
  if (refs.length > 0 && !stateOf(run.status)?.startsWith('Delet')) {
    await report(run, statusFor('Deleting', app.metadata.generation))
  }
  const record = options.filter ? undefined : claim.record
  const failures = stateOf(run.status) === 'DeleteFailed' ? (run.status.consecutiveReconcileFailures ?? 0) : 0
  const removal: Removal = {
    ...deployerReads(run),
    onChange: reportRemovals(run),
    cause: 'deleted',
    target,
    inventory,
    owner: claim.owner,
    config: memory.kappConfig,
    includes: (object) => options.filter?.(object, service.clock.now()) ?? true,
    wait: options.wait,
    goesLater: record && partOfRecord(homeOf(app), record),
    onUnsure(_, error) {
      const doubt = `what it holds cannot be listed: ${toError(error).message}`
      if (failures < PATIENCE) throw new PackageError(doubt, { cause: error })
      return doubt
    },
  }
  // The record names the objects that still have only kapp's label, so it goes after them, and before the account.
  const awaited = await removeObjects(
    refs.filter((ref) => !isOwnAccount(ref, target)),
    removal,
  )
  if (awaited.length > 0) return awaited
  if (record) await deleteRecord(target, homeOf(app), record)
  return removeObjects(
    refs.filter((ref) => isOwnAccount(ref, target)),
    removal,
  )
}

/** Adds to the inventory whatever else is to go: what kapp deployed, and the children that are meant to go along. */
async function takeStock(run: AppRun): Promise<{ target: Target; claim: Claim; options: DeployOptions }> {
  const options = deleteOptions(run.app.spec)
  const target = tolerating(await openTarget(run), options, warnOfFailingApi(run))
  let claim = await readClaim(run, target)
  if (!claim.record && (await hasKappObjects(run))) {
    // Without its rights, the account would seem to have deployed nothing.
    claim = { ...claim, record: await readOwnRecord(run, target) }
  }
  const { owner, record } = claim
  const goes = (object: KubeObject): boolean =>
    isMember(object, owner, run.service.clock.now()) ||
    (isOwnedBy(object, owner) && (options.deleteChildren || OWNED_FOR_DELETION in (object.metadata.annotations ?? {})))
  // A StatefulSet's claims are of a kind that the App itself need never have deployed.
  const usedGKs = record?.spec.usedGKs && [...record.spec.usedGKs, { Group: '', Kind: CLAIMS.kind }]
  await takeOver(run, target, { owner, record: record && { ...record, spec: { ...record.spec, usedGKs } } }, goes)
  const sets = (await run.inventory.read()).filter((ref) => groupKind(ref) === 'StatefulSet.apps')
  await sweepPlaces(
    run,
    target,
    sets.map(({ namespace }) => ({ ...CLAIMS, namespace })),
    goes,
  )
  return { target, claim, options }
}

/** Whether kapp deployed objects that were never put in the inventory, and that Kubernetes will not delete anyway. */
async function hasKappObjects(run: AppRun): Promise<boolean> {
  const trace = run.app.status?.inventory ? undefined : await traceOfKapp(run)
  if (!trace) return false
  const namespaces = trace.lastChange?.namespaces ?? [run.app.metadata.namespace]
  const somewhere = namespaces.map((name) => ({ ...CLAIMS, name, namespace: name === '(cluster)' ? undefined : name }))
  return (await outlasting(run, somewhere)).length > 0
}

function labelOf({ app }: AppRun): string {
  const { labelKey = OWNER_LABEL, labelValue = ownerFor(app.metadata).label } = recordInStatus(app) ?? {}
  return `${labelKey}=${labelValue}`
}

async function isEnding({ ctx }: AppRun, name: string): Promise<boolean> {
  try {
    const namespace = (await ctx.get(Namespace, { name })) ?? (await ctx.get(Namespace, { name }, { live: true }))
    return !namespace || namespace.metadata.deletionTimestamp !== undefined
  } catch (error) {
    if (isRefusal(error)) return false
    throw error
  }
}

/**
 * In a namespace that is being deleted the account is about to go, and gets no new token. Whatever lies in such
 * namespaces is left to Kubernetes, which deletes it anyway.
 */
async function outlasting(run: AppRun, refs: readonly ObjectRef[]): Promise<readonly ObjectRef[]> {
  const { spec, metadata } = run.app
  if (refs.length === 0 || kubeconfigRef(spec) || !(await isEnding(run, metadata.namespace))) return refs
  const namespaceOf = (ref: ObjectRef): string | undefined =>
    groupKind(ref) === 'Namespace' ? ref.name : ref.namespace
  const ending = new Set<string | undefined>()
  for (const name of new Set(refs.map(namespaceOf))) if (name && (await isEnding(run, name))) ending.add(name)
  return refs.filter((ref) => !ending.has(namespaceOf(ref)))
}

async function reportStuck(run: AppRun, error: unknown): Promise<RunResult> {
  const { app, ctx } = run
  const { namespace, name, generation, ownerReferences } = app.metadata
  const refusal = refusalBehind(error)
  const left = await run.inventory
    .read()
    .then((refs) => outlasting(run, refs))
    .catch(() => [])
  const resource = ownerReferences?.some(({ kind }) => kind === 'PackageInstall') ? 'packageinstall' : 'app'
  const remedy = (await isEnding(run, namespace))
    ? `The namespace ${namespace} is being deleted, so no account or Secret can be restored in it.`
    : `The deletion goes on by itself once ${refusal ? 'the account and its rights are back' : 'that is resolved'}.`
  const detail = [
    toError(error).message,
    remedy,
    'To give up, and leave the remaining objects in place:',
    `  kubectl patch ${resource} ${name} -n ${namespace} --type=merge -p '{"spec":{"noopDelete":true}}'`,
    `They have the label ${labelOf(run)}:`,
    listed(left.map(refText)),
  ].join('\n')
  const isNew = stateOf(run.status) !== 'DeleteFailed'
  const failures = isNew ? 1 : (run.status.consecutiveReconcileFailures ?? 0) + 1
  await report(run, {
    ...statusFor('DeleteFailed', generation, toError(error).message),
    usefulErrorMessage: statusFor('DeleteFailed', generation, detail).usefulErrorMessage,
    consecutiveReconcileFailures: failures,
    consecutiveReconcileSuccesses: undefined,
  })
  if (isNew) ctx.log.warn({}, 'the App cannot be cleaned up; its status says why')
  if (refusal) throw refusal
  return { requeueAfterMs: Math.max(nextSyncInMs(SHORTEST_SYNC_PERIOD_MS, failures, 0), retryAfterMsBehind(error)) }
}
