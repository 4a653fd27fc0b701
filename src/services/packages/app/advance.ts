import { createClaimCheck } from '../deploy/claim.js'
import { planFor, prune } from '../deploy/deploy.js'
import { groupKind, groupOf, type ObjectRef, refText } from '../deploy/objects.js'
import { OWNER_LABEL, ownerFor } from '../deploy/ownership.js'
import { type Progress, rollOut } from '../deploy/rollout.js'
import type { Target } from '../deploy/target.js'
import { listed, PackageError } from '../errors.js'
import type { AppStatus } from '../schemas.js'
import { openLedger } from './ledger.js'
import type { Sync } from './memory.js'
import { APP_FINALIZER, type AppRun } from './run.js'

export interface Advance extends Progress {
  readonly objects: readonly ObjectRef[]
}

const CHANGES_KEPT = 100

/** Takes a sync's deploy as far as it can go now: applies, repairs, and prunes once everything is ready. */
export async function advance({ app, ctx, memory, service }: AppRun, target: Target, sync: Sync): Promise<Advance> {
  const { namespace, name, finalizers } = app.metadata
  const { options, states } = sync
  const home = (!target.account && app.spec.cluster?.namespace) || namespace
  const plan = await planFor(target, sync.manifests, app.spec.defaultNamespace || home, options)
  if (!finalizers?.includes(APP_FINALIZER)) await ctx.addFinalizer(APP_FINALIZER)

  const owner = ownerFor(app.metadata)
  const ledger = openLedger(app, ctx)
  const now = service.clock.monotonic()
  const note = (change: string, ref: ObjectRef): void => {
    if (sync.changes.push(`${change} ${refText(ref)}`) > CHANGES_KEPT) sync.changes.shift()
    ctx.log.debug({ change, target: refText(ref) }, 'changed an object')
    if (change === 'repaired') ctx.event({ reason: 'DriftRepaired', message: `${refText(ref)} had drifted` })
    else sync.waitingSince = undefined
  }
  const checkClaim = createClaimCheck(owner, target, { namespace: home, name })
  const { applied } = memory
  const rendered = new Set(plan.map(({ id }) => id))
  for (const id of applied.keys()) if (!rendered.has(id)) applied.delete(id)

  const onChange = (change: string, { ref }: { ref: ObjectRef }): void => note(change, ref)
  const progress = await rollOut({ plan, options, owner, target, ledger, checkClaim, applied, states, now, onChange })
  let { waiting, lookAgainMs } = progress
  if (waiting.length === 0 && !sync.pruned) {
    waiting = await prune(plan, { owner, target, ledger, wait: options.wait, onChange: note })
    sync.pruned = waiting.length === 0
  }

  sync.waitingSince = waiting.length > 0 ? (sync.waitingSince ?? now) : undefined
  if (sync.waitingSince !== undefined) {
    const leftMs = sync.waitingSince + options.waitTimeoutMs - now
    if (leftMs <= 0)
      throw new PackageError(`timed out after ${options.waitTimeoutMs / 1000} s waiting for ${listed(waiting)}`)
    lookAgainMs = Math.min(lookAgainMs ?? leftMs, leftMs)
  }
  const objects = plan.filter(({ directives }) => directives.mode === 'apply').map(({ ref }) => ref)
  return { ...progress, waiting, lookAgainMs, objects }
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
