import { isDeepStrictEqual } from 'node:util'
import { ApiError, type KubeObject, toError } from '../../../index.js'
import { readHistories, readScopes, staleAmong, versionKindOf } from '../deploy/deploy.js'
import type { Inventory } from '../deploy/inventory.js'
import { groupKind, groupOf, idOf, type ObjectRef, refOf, refText } from '../deploy/objects.js'
import { isMember, OWNER_LABEL, ownerFor } from '../deploy/ownership.js'
import { ADOPT, DROP_UNKNOWN_FIELDS, permits } from '../deploy/permits.js'
import { placeOutput, type Plan, planDeployment } from '../deploy/plan.js'
import { previewChanges } from '../deploy/preview.js'
import { saveRecord } from '../deploy/record.js'
import { doubtIn, findCandidates, goesAmong, type Removal, removeObjects, verdictOn } from '../deploy/removal.js'
import { type Progress, rollOut } from '../deploy/rollout.js'
import type { Rollout } from '../deploy/rollout-state.js'
import type { Target } from '../deploy/target.js'
import { listed, PackageError } from '../errors.js'
import { createScripts } from '../kapp/scripts.js'
import type { AppStatus } from '../schemas.js'
import { stepContextOf } from '../sync/driver.js'
import { openInventory } from './inventory.js'
import type { Sync } from './memory.js'
import { removalBasics } from './removal.js'
import { APP_FINALIZER, type AppRun } from './run.js'
import { homeOf, sweepPlaces } from './takeover.js'

export interface Advance extends Progress {
  readonly objects: readonly ObjectRef[]
}

const LINES_KEPT = 100
/** A render outlasts its sync, and the server need not be asked about the same fields every time. */
const checkedByRender = new WeakMap<object, Set<string>>()

const changeLine = (change: string, ref: ObjectRef, doubt?: string): string =>
  `${change} ${refText(ref)}${doubt ? `, because ${doubt}` : ''}`

/** Takes a sync's deploy as far as it can go now: applies, repairs, and prunes once everything is ready. */
export async function advance(run: AppRun, target: Target, sync: Sync): Promise<Advance> {
  const { app, ctx, service, memory } = run
  const { state, claim } = sync
  const options = { ...sync.options, adopt: permits(app, ADOPT) || sync.options.adopt }
  const inventory = openInventory(app, ctx)
  const plan = await planFor(run, target, inventory, sync)
  const objects = plan.items.filter(({ directives }) => directives.mode === 'apply').map(({ ref }) => ref)
  const scripts = createScripts(stepContextOf(sync.config, ctx))
  const basics = removalBasics(run)
  const note = (change: string, ref: ObjectRef, doubt?: string): void => {
    if (sync.changes.push(changeLine(change, ref, doubt)) > LINES_KEPT) sync.changes.shift()
    if (change !== 'repaired') sync.waitingSince = undefined
  }
  const onChange: Rollout['onChange'] = (change, ref) => {
    note(change, ref)
    ctx.log.debug({ change, target: refText(ref) }, 'changed an object')
    if (change === 'repaired') ctx.event({ reason: 'DriftRepaired', message: `${refText(ref)} had drifted` })
  }
  const onWarning = (line: string): void => {
    if (sync.warnings.size < LINES_KEPT) sync.warnings.add(line)
  }
  const includes = (object: KubeObject): boolean => options.filter?.(object, service.clock.now()) ?? true
  const removal: Removal = {
    ...basics,
    owner: claim.owner,
    target,
    inventory,
    cause: 'pruned',
    config: plan.config,
    includes,
    wait: options.wait,
    onChange(...change) {
      note(...change)
      basics.onChange(...change)
    },
    onUnsure(ref, error) {
      onWarning(`${refText(ref)} is kept until what it holds can be listed: ${toError(error).message}`)
      return undefined
    },
  }
  const dropsUnknownFields = permits(app, DROP_UNKNOWN_FIELDS)
  const uids = (memory.uids ??= new Map())
  const checked = checkedByRender.get(sync.manifests) ?? new Set<string>()
  checkedByRender.set(sync.manifests, checked)
  const rollout = {
    ...removal,
    plan,
    options,
    scripts,
    state,
    dropsUnknownFields,
    checked,
    uids,
    onChange,
    onWarning,
  }
  const stale = sync.pruned || !options.prune ? [] : await staleAmong(await inventory.read(), plan, target)
  if (options.dryRun) {
    if (!sync.pruned) await preview(sync, rollout, stale, removal)
    return { waiting: [], lookAgainMs: undefined, objects }
  }
  if (!app.metadata.finalizers?.includes(APP_FINALIZER)) await ctx.addFinalizer(APP_FINALIZER)

  // What cannot be read must not hold up the rest. Pruning it will say what is wrong.
  sync.candidates ??= await findCandidates(stale, removal).then(
    ({ candidates }) => candidates,
    () => undefined,
  )
  const staleIds = new Set(stale.map(idOf))
  const candidates = sync.candidates?.filter(({ ref }) => staleIds.has(idOf(ref))) ?? []
  // What makes way must be gone, whatever the options say of waiting.
  const prune = (refs: readonly ObjectRef[]): Promise<string[]> =>
    removeObjects(refs, { ...removal, wait: true, goesLater: goesAmong(candidates) })
  let { waiting, lookAgainMs } = await rollOut({ ...rollout, candidates, prune })
  if (!sync.recorded) {
    const wanted = { owner: claim.owner, refs: [...(await inventory.read()), ...objects], labels: options.labels }
    await saveRecord(target, homeOf(app), claim.record, wanted).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error
      onWarning(`kapp's record of the App was not written: ${error.message}`)
    })
    sync.recorded = true
  }
  if (waiting.length === 0 && !sync.pruned) {
    // An object that is now only awaited or ignored is no longer the App's.
    const disowned = new Set(plan.items.filter(({ directives }) => directives.mode !== 'apply').map(({ id }) => id))
    const released = (await inventory.read()).filter((ref) => disowned.has(idOf(ref)))
    await removeObjects(released, { ...removal, cause: 'disowned' })
    waiting = await removeObjects(stale, removal)
    sync.pruned = waiting.length === 0
  }

  const now = service.clock.monotonic()
  sync.waitingSince = waiting.length > 0 ? (sync.waitingSince ?? now) : undefined
  if (sync.waitingSince !== undefined) {
    const leftMs = sync.waitingSince + options.waitTimeoutMs - now
    if (leftMs <= 0)
      throw new PackageError(`timed out after ${options.waitTimeoutMs / 1000} s waiting for ${listed(waiting)}`)
    lookAgainMs = Math.min(lookAgainMs ?? leftMs, leftMs)
  }
  return { waiting, lookAgainMs, objects }
}

/** A sync is planned once, and again if the kinds that the target serves change. */
async function planFor(run: AppRun, target: Target, inventory: Inventory, sync: Sync): Promise<Plan> {
  const { app, service, memory } = run
  const { manifests, options, claim, nonce } = sync
  const scopes = await readScopes(target, manifests)
  if (sync.planned && isDeepStrictEqual(sync.planned.scopes, scopes)) return sync.planned.plan
  const now = service.clock.now()
  const defaultNamespace = app.spec.defaultNamespace || homeOf(app).namespace
  const output = placeOutput(manifests, {
    defaultNamespace,
    options,
    now,
    isNamespaced: (each) => scopes.get(versionKindOf(each)),
  })
  if (!sync.planned) {
    const places = output.manifests.filter(output.isServed).map(refOf)
    await sweepPlaces(run, target, inventory, places, (object) => isMember(object, claim.owner, now))
  }
  const plan = planDeployment(output, {
    histories: await readHistories(target, output, await inventory.read()),
    nonce,
    now,
  })
  sync.planned = { scopes, plan }
  memory.kappConfig = plan.config
  const ids = new Set(plan.items.map(({ id }) => id))
  for (const id of memory.uids?.keys() ?? []) if (!ids.has(id)) memory.uids?.delete(id)
  return plan
}

async function preview(
  sync: Sync,
  rollout: Omit<Rollout, 'candidates' | 'prune'>,
  stale: readonly ObjectRef[],
  removal: Removal,
): Promise<void> {
  const changes = await previewChanges(rollout)
  const { candidates } = await findCandidates(stale, removal)
  const goes = goesAmong(candidates)
  const removals: string[] = []
  for (const item of candidates) {
    const verdict = await verdictOn(item, goes, removal)
    if (verdict?.type === 'delete') removals.push(changeLine('would delete', item.ref))
    else if (verdict) removals.push(changeLine('would release', item.ref, doubtIn(verdict)))
  }
  const lines = [
    ...rollout.plan.items.flatMap(({ id, ref }) => (changes.has(id) ? `would ${changes.get(id)} ${refText(ref)}` : [])),
    ...removals.sort(),
  ]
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
