import { isRefusal, type RunResult } from '../../../index.js'
import { Namespace } from '../../../kinds/index.js'
import type { Ledger } from '../deploy/inventory.js'
import { groupKind, type ObjectRef, refText } from '../deploy/objects.js'
import { deleteOptions } from '../deploy/options.js'
import { OWNER_LABEL, ownerFor } from '../deploy/ownership.js'
import { kubeconfigRef } from '../deploy/remote.js'
import { removeObjects } from '../deploy/removal.js'
import { listed, messageOf, PackageError, refusalBehind } from '../errors.js'
import { stateOf, statusFor } from '../status.js'
import { nextSyncInMs, SHORTEST_SYNC_PERIOD_MS } from '../sync/timing.js'
import { openLedger } from './ledger.js'
import { stopSyncing } from './memory.js'
import { APP_FINALIZER, type AppRun, openTarget, report } from './run.js'

/** Cleans up as the App's own identity. Whenever that cannot finish, the status says why and how to get out. */
export async function deleteApp(run: AppRun): Promise<RunResult> {
  const { app, ctx, memory, service } = run
  const { generation, finalizers, deletionTimestamp = '' } = app.metadata
  if (!finalizers?.includes(APP_FINALIZER)) return
  stopSyncing(memory)
  if (app.spec.noopDelete) {
    ctx.log.info({ label: labelOf(run) }, 'noopDelete is set, so the objects with this label stay')
    return ctx.removeFinalizer(APP_FINALIZER)
  }

  const ledger = openLedger(app, ctx)
  try {
    const refs = await outlasting(run, await ledger.read())
    if (refs.length > 0) {
      if (!stateOf(memory.status)?.startsWith('Delet')) await report(run, statusFor('Deleting', generation))
      const { wait, waitTimeoutMs } = deleteOptions(app.spec)
      const onChange = (change: string, ref: ObjectRef): void =>
        ctx.log.debug({ change, target: refText(ref) }, 'changed an object')
      const target = await openTarget(run)
      const awaited = await removeObjects(refs, { target, ledger, wait, onChange, owner: ownerFor(app.metadata) })
      if (awaited.length > 0) {
        const leftMs = Date.parse(deletionTimestamp) + waitTimeoutMs - service.clock.now()
        if (leftMs <= 0) throw new PackageError(`still waiting for ${listed(awaited)}`)
        await report(run, statusFor('Deleting', generation, `waiting for ${listed(awaited)}`))
        return { requeueAfterMs: Math.min(leftMs, SHORTEST_SYNC_PERIOD_MS) }
      }
    }
  } catch (error) {
    if (ctx.signal.aborted) throw ctx.signal.reason
    return reportStuck(run, ledger, error)
  }
  return ctx.removeFinalizer(APP_FINALIZER)
}

function labelOf({ app }: AppRun): string {
  return `${OWNER_LABEL}=${ownerFor(app.metadata).label}`
}

async function isEnding({ ctx }: AppRun, name: string): Promise<boolean> {
  try {
    const namespace = await ctx.get(Namespace, { name })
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
  const homeOf = (ref: ObjectRef): string | undefined => (groupKind(ref) === 'Namespace' ? ref.name : ref.namespace)
  const ending = new Set<string | undefined>()
  for (const name of new Set(refs.map(homeOf))) if (name && (await isEnding(run, name))) ending.add(name)
  return refs.filter((ref) => !ending.has(homeOf(ref)))
}

async function reportStuck(run: AppRun, ledger: Ledger, error: unknown): Promise<RunResult> {
  const { app, ctx, memory } = run
  const { namespace, name, generation, ownerReferences } = app.metadata
  const refusal = refusalBehind(error)
  const left = await ledger
    .read()
    .then((refs) => outlasting(run, refs))
    .catch(() => [])
  const resource = ownerReferences?.some(({ kind }) => kind === 'PackageInstall') ? 'packageinstall' : 'app'
  const remedy = (await isEnding(run, namespace))
    ? `The namespace ${namespace} is being deleted, so no account or Secret can be restored in it.`
    : `The deletion goes on by itself once ${refusal ? 'the account and its rights are back' : 'that is resolved'}.`
  const detail = [
    messageOf(error),
    remedy,
    'To give up, and leave the remaining objects in place:',
    `  kubectl patch ${resource} ${name} -n ${namespace} --type=merge -p '{"spec":{"noopDelete":true}}'`,
    `They have the label ${labelOf(run)}:`,
    listed(left.map(refText)),
  ].join('\n')
  const isNew = stateOf(memory.status) !== 'DeleteFailed'
  const failures = isNew ? 1 : (memory.status.consecutiveReconcileFailures ?? 0) + 1
  await report(run, {
    ...statusFor('DeleteFailed', generation, messageOf(error)),
    usefulErrorMessage: statusFor('DeleteFailed', generation, detail).usefulErrorMessage,
    consecutiveReconcileFailures: failures,
    consecutiveReconcileSuccesses: undefined,
  })
  if (isNew) ctx.log.warn({}, 'the App cannot be cleaned up; its status says why')
  if (refusal) throw refusal
  return { requeueAfterMs: nextSyncInMs(SHORTEST_SYNC_PERIOD_MS, failures, 0) }
}
