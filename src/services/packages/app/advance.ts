import { ApiError, backoffMs } from '../../../index.js'
import { groupKind, groupOf, idOf, type ObjectRef, refText } from '../deploy/objects.js'
import type { DeployOptions } from '../deploy/options.js'
import { OWNER_LABEL, ownerFor } from '../deploy/ownership.js'
import { previewPruning, previewWrites } from '../deploy/preview.js'
import { saveRecord } from '../deploy/record.js'
import { findCandidates, goesAmong, offerToSuccessors, type Removal, removeObjects } from '../deploy/removal.js'
import { type Progress, rollOut } from '../deploy/rollout.js'
import type { Rollout } from '../deploy/rollout-state.js'
import type { Target } from '../deploy/target.js'
import { listed, PackageError } from '../errors.js'
import type { AppStatus } from '../schemas.js'
import type { Sync } from './memory.js'
import { LINES_KEPT, prepare, type Prepared } from './prepare.js'
import { reportRemovals } from './removal.js'
import { APP_FINALIZER, type AppRun } from './run.js'
import { homeOf } from './takeover.js'

export interface Advance extends Omit<Progress, 'stalled'> {
  readonly objects: readonly ObjectRef[]
}

/** For a write that a webhook or a quota is not ready for. */
const RETRY = { initialMs: 1000, maxMs: 10_000 }

const changeLine = (change: string, ref: ObjectRef, doubt?: string): string =>
  `${change} ${refText(ref)}${doubt ? `, because ${doubt}` : ''}`

/** Takes a sync's deploy as far as it can go now: applies, repairs, and prunes once everything is ready. */
export async function advance(run: AppRun, target: Target, sync: Sync): Promise<Advance> {
  const { app, ctx, inventory } = run
  const prepared = await prepare(run, target, sync)
  const { stale } = prepared
  const { plan, options, owner, onWarning } = prepared.rollout
  const objects = plan.items.filter(({ directives }) => directives.mode === 'apply').map(({ ref }) => ref)
  if (options.dryRun) {
    if (!sync.pruned) await preview(sync, prepared)
    return { waiting: [], lookAgainMs: undefined, objects }
  }
  if (!app.metadata.finalizers?.includes(APP_FINALIZER)) await ctx.addFinalizer(APP_FINALIZER)

  const note = (change: string, ref: ObjectRef, doubt?: string): void => {
    if (sync.changes.push(changeLine(change, ref, doubt)) > LINES_KEPT) sync.changes.shift()
    if (change !== 'repaired') sync.waiting = undefined
  }
  const onChange: Rollout['onChange'] = (change, ref) => {
    note(change, ref)
    ctx.log.debug({ change, target: refText(ref) }, 'changed an object')
    if (change === 'repaired') ctx.event({ reason: 'DriftRepaired', message: `${refText(ref)} had drifted` })
  }
  let stalledRemovals = 0
  const removal: Removal = {
    ...prepared.removal,
    onChange(...change) {
      note(...change)
      reportRemovals(run)(...change)
    },
    onStalled: () => stalledRemovals++,
  }

  if (!sync.candidates) {
    // What cannot be read must not hold up the rest. Pruning it will say what is wrong.
    const found = await findCandidates(stale, removal).catch(() => undefined)
    await offerToSuccessors(found?.candidates ?? [], objects, removal)
    sync.candidates = found?.candidates
  }
  const staleIds = new Set(stale.map(idOf))
  const candidates = sync.candidates?.filter(({ ref }) => staleIds.has(idOf(ref))) ?? []
  // What makes way must be gone, whatever the options say of waiting.
  const prune = (refs: readonly ObjectRef[]): Promise<string[]> =>
    removeObjects(refs, { ...removal, wait: true, goesLater: goesAmong(candidates) })
  const progress = await rollOut({ ...prepared.rollout, onChange, candidates, prune })
  let { waiting } = progress
  if (!sync.recorded) {
    const wanted = { owner, refs: [...(await inventory.read()), ...objects], labels: options.labels }
    await saveRecord(target, homeOf(app), sync.claim.record, wanted).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error
      onWarning(`kapp's record of the App was not written: ${error.message}`)
    })
    sync.recorded = true
  }
  if (waiting.length === 0 && !sync.pruned) {
    // An object that is now only awaited or ignored is no longer the App's.
    const disowned = new Set(plan.items.filter(({ directives }) => directives.mode !== 'apply').map(({ id }) => id))
    const released = (await inventory.read()).filter((ref) => disowned.has(idOf(ref)))
    waiting = [
      ...(await removeObjects(released, { ...removal, cause: 'disowned' })),
      ...(await removeObjects(stale, removal)),
    ]
    sync.pruned = waiting.length === 0
  }
  const stalled = progress.stalled + stalledRemovals
  const lookAgainMs = timeWait(sync, { ...progress, waiting, stalled }, options, run.service.clock.monotonic())
  return { waiting, lookAgainMs, objects }
}

/** When to look again. Throws once the deploy has waited for too long since it last changed something. */
function timeWait(sync: Sync, progress: Progress, options: DeployOptions, now: number): number | undefined {
  const { waiting, stalled, lookAgainMs } = progress
  if (waiting.length === 0) {
    sync.waiting = undefined
    return lookAgainMs
  }
  const { since = now, stalls = 0 } = sync.waiting ?? {}
  sync.waiting = { since, stalls: stalled > 0 ? stalls + 1 : 0 }
  const timeoutMs = Math.min(
    stalled > 0 ? options.applyTimeoutMs : Infinity,
    waiting.length > stalled ? options.waitTimeoutMs : Infinity,
  )
  const leftMs = since + timeoutMs - now
  if (leftMs <= 0) throw new PackageError(`timed out after ${timeoutMs / 1000} s waiting for ${listed(waiting)}`)
  return Math.min(lookAgainMs ?? leftMs, leftMs, stalled > 0 ? backoffMs(RETRY, stalls + 1) : leftMs)
}

async function preview(sync: Sync, { rollout, removal, stale }: Prepared): Promise<void> {
  const writes = new Map<string, string>()
  await previewWrites(rollout, (ref, foreseen) => {
    if (foreseen.action === 'fail') throw foreseen.error
    if (['create', 'update'].includes(foreseen.action))
      writes.set(idOf(ref), changeLine(`would ${foreseen.action}`, ref))
  })
  const removals: string[] = []
  await previewPruning(stale, removal, (ref, foreseen) => {
    removals.push(changeLine(`would ${foreseen.action}`, ref, 'doubt' in foreseen ? foreseen.doubt : undefined))
  })
  const lines = [...rollout.plan.items.flatMap(({ id }) => writes.get(id) ?? []), ...removals.sort()]
  sync.changes.push(...lines.slice(0, LINES_KEPT))
  sync.pruned = true
}

/** How to find an App's objects with kubectl. */
export function associatedResources(
  { app }: AppRun,
  objects: readonly ObjectRef[],
): NonNullable<AppStatus['deploy']>['kapp'] {
  const kinds = new Map(objects.map((ref) => [groupKind(ref), { group: groupOf(ref), kind: ref.kind }]))
  return {
    associatedResources: {
      label: `${OWNER_LABEL}=${ownerFor(app.metadata).label}`,
      namespaces: [...new Set(objects.map(({ namespace }) => namespace ?? '(cluster)'))].sort(),
      groupKinds: [...kinds.values()],
    },
  }
}
