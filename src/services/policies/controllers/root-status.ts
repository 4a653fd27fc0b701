import type { Controller, KubeObject, Manager, RunContext, RunResult, Task } from '../../../index.js'
import { isStub, REFUSED_RETRY_MS, RefusedError } from '../../shared/tenant-objects.js'
import { keyOf, Policy, replicaName } from '../api.js'
import type { Metrics } from '../metrics.js'
import type { PlacementResult, Target } from '../placement/decide.js'
import type { ReplicaSummary } from '../replica.js'
import { isSameStatus, listsCluster, refusalOf, refusedStatus, rootStatus } from '../status/root.js'
import type { Removal } from './cleanup.js'
import type { CachedPolicy, Hub } from './hub.js'
import type { Plan, Planner } from './plan.js'
import { EVENT_REASON, EXISTENCE, referenceTo, standingOf, statusCooldown, writeStatus, type Notice } from './shared.js'
import type { Withdrawal, Withdrawals } from './withdrawals.js'

export interface RootStatusOptions {
  readonly remove: Task<Removal>
  readonly notice: Task<Notice>
  readonly plan: Planner
  readonly withdrawals: Withdrawals
  readonly metrics: Metrics
  readonly concurrency: number
}

const complianceChanged = (a: ReplicaSummary, b: ReplicaSummary): boolean => a.compliant !== b.compliant

const CLUSTERS_NAMED = 10

function keptMessage({ kept, doubt }: Withdrawal, { placement }: PlacementResult, delayMs: number): string {
  const more = kept.length > CLUSTERS_NAMED ? ` and ${kept.length - CLUSTERS_NAMED} more` : ''
  const broken = placement.find((entry) => !entry.placement && !entry.placementRule)?.placementBinding
  let why = 'no binding selects them any more'
  if (placement.length === 0) why = 'no binding covers the policy any more'
  else if (broken) why = `the placement of the binding ${broken} is missing`
  const until = doubt ? `for now, because ${doubt}` : `until that has lasted ${delayMs / 1000} s`
  return `The policy is not placed on ${kept.slice(0, CLUSTERS_NAMED).join(', ')}${more}: ${why}. Its replicas there are kept ${until}`
}

/** Compares where a root belongs with the replicas that it has: reports their state, and drops the extra ones. */
export function addRootStatus(
  manager: Manager,
  hub: Hub,
  { remove, notice, plan, withdrawals, metrics, concurrency }: RootStatusOptions,
): Controller {
  hub.roots.on(({ type, object }) => type === 'delete' && withdrawals.forget(object.metadata.uid))

  function unplacedClusters(root: KubeObject, targets: readonly Target[]): string[] {
    const placed = new Set(targets.map(({ cluster }) => cluster))
    const clusters = hub.replicas.peekAll({ name: replicaName(keyOf(root)) }).map((each) => keyOf(each).namespace)
    return clusters.filter((cluster) => !placed.has(cluster))
  }

  async function drop(root: KubeObject, namespace: string, reason: Removal['reason'], ctx: RunContext): Promise<void> {
    const name = replicaName(keyOf(root))
    const replica = await ctx.get(hub.replicas, { namespace, name }, EXISTENCE)
    if (!replica) return
    ctx.keep(remove, `${name}/${namespace}`, {
      namespace,
      name,
      uid: replica.metadata.uid,
      rootUid: root.metadata.uid,
      reason,
    })
  }

  async function dropDisabled(policy: Policy, ctx: RunContext): Promise<void> {
    const root = { ...keyOf(policy), uid: policy.metadata.uid }
    const clusters = unplacedClusters(policy, [])
    withdrawals.forget(root.uid)
    if (clusters.length === 0) return
    const message = `Policy ${root.namespace}/${root.name} was disabled`
    ctx.keep(notice, `disabled/${root.uid}`, { reason: EVENT_REASON, message, on: referenceTo(root) })
    for (const cluster of clusters) await drop(policy, cluster, { disabledIn: policy.metadata.generation }, ctx)
  }

  /** Holds only the extra ones, or every replica of a rollout would cost a pass over all clusters. */
  async function dropUnplaced(placement: Plan, withdrawal: Withdrawal, ctx: RunContext): Promise<void> {
    const { policy } = placement
    const root = { ...keyOf(policy), uid: policy.metadata.uid }
    for (const [cluster, unplacedSince] of withdrawal.due) await drop(policy, cluster, { unplacedSince }, ctx)
    if (withdrawal.kept.length === 0 || (withdrawals.delayMs === 0 && !withdrawal.doubt)) return
    const message = keptMessage(withdrawal, placement, withdrawals.delayMs)
    ctx.keep(notice, `kept/${root.uid}`, { type: 'Warning', reason: EVENT_REASON, message, on: referenceTo(root) })
  }

  async function reportRefusal(
    root: CachedPolicy,
    { message: cause }: RefusedError,
    ctx: RunContext,
  ): Promise<RunResult> {
    const key = keyOf(root)
    const { uid } = root.metadata
    const isWithdrawn = !isStub(root) && root.spec.disabled
    const message = `The policy is not propagated${isWithdrawn ? '' : ', and its replicas stay as they are'}: ${cause}`
    ctx.keep(notice, `refused/${uid}`, {
      type: 'Warning',
      reason: EVENT_REASON,
      message,
      on: referenceTo({ ...key, uid }),
    })
    if (message !== (isStub(root) ? root.excerpt : refusalOf(root.status)))
      await writeStatus(ctx, Policy, key, refusedStatus(message))
    return { requeueAfterMs: REFUSED_RETRY_MS }
  }

  async function review(root: CachedPolicy, ctx: RunContext): Promise<RunResult> {
    const key = keyOf(root)
    const { uid } = root.metadata
    if ((await standingOf(ctx, hub, root)) === 'stray') return undefined
    // While another process had this root, it may have been placed again.
    if (ctx.causes.some(({ type }) => type === 'start')) withdrawals.forget(uid)
    // Nothing that is wrong with its placement may hold this up.
    if (!isStub(root) && root.spec.disabled) await dropDisabled(root, ctx)
    const confirmation = await withdrawals.confirm(root, ctx.signal)
    const placement = await plan(root, ctx)
    if (placement instanceof RefusedError) return reportRefusal(root, placement, ctx)
    const { policy, targets } = placement
    const reported = await ctx.list(hub.replicas, { index: { reported: replicaName(key) }, rerunIf: complianceChanged })
    const withdrawalNow = (): Withdrawal =>
      withdrawals.review(uid, policy.spec.disabled ? [] : unplacedClusters(policy, targets), confirmation)

    let withdrawal = withdrawalNow()
    const status = rootStatus(
      placement,
      new Map(reported.map(({ metadata, compliant }) => [metadata.namespace, compliant])),
      withdrawal.kept.filter((cluster) => listsCluster(policy.status, cluster)),
    )
    try {
      if (!isSameStatus(status, policy.status ?? {})) {
        await writeStatus(ctx, Policy, key, status)
        // A replica that comes too late for this look finds itself missing from the status.
        withdrawal = withdrawalNow()
      }
    } finally {
      await (policy.spec.disabled ? dropDisabled(policy, ctx) : dropUnplaced(placement, withdrawal, ctx))
    }
    return { ...statusCooldown(targets.length), requeueAfterMs: withdrawal.requeueAfterMs }
  }

  return manager.controller(hub.roots, (policy, ctx) => metrics.countFailure(policy, () => review(policy, ctx)), {
    name: 'root-policy-status',
    concurrency,
  })
}
