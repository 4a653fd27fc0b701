import {
  CacheLimitError,
  type Controller,
  type KubeObject,
  type Manager,
  type ReconcileContext,
  type RunContext,
  type RunResult,
  type Task,
} from '../../../index.js'
import { type Compliance, keyOf, type Policy, replicaName } from '../api.js'
import type { Metrics } from '../metrics.js'
import type { PlacementResult, Target } from '../placement/decide.js'
import type { ReplicaSummary } from '../replica.js'
import { listsCluster, refusedStatus, rootStatus } from '../status/root.js'
import type { Removal } from './cleanup.js'
import type { Hub } from './hub.js'
import { planFor } from './plan.js'
import type { StateOf } from './root-state.js'
import { EVENT_REASON, EXISTENCE, referenceTo, classify, statusCooldown, replaceStatus, type Notice } from './shared.js'
import type { Withdrawal, Withdrawals } from './withdrawals.js'

export interface RootStatusOptions {
  readonly remove: Task<Removal>
  readonly notice: Task<Notice>
  readonly stateOf: StateOf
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

function refusalMessage(cause: Error, isWithdrawn = false): string {
  return `The policy is not propagated${isWithdrawn ? '' : ', and its replicas stay as they are'}: ${cause.message}`
}

/** Compares where a root belongs with the replicas that it has: reports their state, and drops the extra ones. */
export function addRootStatus(
  manager: Manager,
  hub: Hub,
  { remove, notice, stateOf, withdrawals, metrics, concurrency }: RootStatusOptions,
): Controller {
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
    stateOf(policy, ctx).waits.clear()
    if (clusters.length === 0) return
    const message = `Policy ${root.namespace}/${root.name} was disabled`
    ctx.keep(notice, `disabled/${root.uid}`, { reason: EVENT_REASON, message, on: referenceTo(root) })
    for (const cluster of clusters) await drop(policy, cluster, { disabledIn: policy.metadata.generation }, ctx)
  }

  /** Holds only the extra ones, or every replica of a rollout would cost a pass over all clusters. */
  async function dropUnplaced(
    policy: Policy,
    placement: PlacementResult,
    withdrawal: Withdrawal,
    ctx: RunContext,
  ): Promise<void> {
    const { waits } = stateOf(policy, ctx)
    const root = { ...keyOf(policy), uid: policy.metadata.uid }
    for (const [cluster, unplacedSince] of withdrawal.due) await drop(policy, cluster, { unplacedSince, waits }, ctx)
    if (withdrawal.kept.length === 0 || (withdrawals.delayMs === 0 && !withdrawal.doubt)) return
    const message = keptMessage(withdrawal, placement, withdrawals.delayMs)
    ctx.keep(notice, `kept/${root.uid}`, { type: 'Warning', reason: EVENT_REASON, message, on: referenceTo(root) })
  }

  /** What each cluster's replica says. For one that is refused, its last report stands. */
  async function reportsOf(root: Policy, ctx: RunContext): Promise<Map<string | undefined, Compliance | undefined>> {
    const name = replicaName(keyOf(root))
    const index = { reported: name }
    const reports = new Map<string | undefined, Compliance | undefined>()
    await ctx.list(hub.replicas, { index, rerunIf: complianceChanged }).catch((error: unknown) => {
      // A refused replica can fail the list for other roots too, and must hold none of them up.
      if (!(error instanceof CacheLimitError)) throw error
      for (const { clustername: namespace, compliant } of root.status?.status ?? [])
        if (hub.replicas.refusalOf({ namespace, name })) reports.set(namespace, compliant)
    })
    for (const { metadata, compliant } of hub.replicas.peekAll(index)) reports.set(metadata.namespace, compliant)
    return reports
  }

  async function review(root: Policy, ctx: ReconcileContext<Policy>): Promise<RunResult> {
    const key = keyOf(root)
    const { uid } = root.metadata
    if ((await classify(ctx, hub, root)) === 'foreign') return undefined
    const state = stateOf(root, ctx)
    const isWithdrawn = root.spec.disabled && !hub.roots.refusalOf(key)
    async function reportRefusal(cause: Error): Promise<void> {
      state.waits.clear()
      const message = refusalMessage(cause, isWithdrawn)
      const on = referenceTo({ ...key, uid })
      ctx.keep(notice, `refused/${uid}`, { type: 'Warning', reason: EVENT_REASON, message, on })
      await replaceStatus(ctx, root, refusedStatus(message))
    }

    // Nothing that is wrong with its placement may hold this up.
    if (isWithdrawn) await dropDisabled(root, ctx)
    const confirmation = await withdrawals.confirm(state.waits, key.namespace, ctx.signal)
    const plan = await planFor(hub, root, state, ctx)
    if (plan instanceof CacheLimitError) return reportRefusal(plan)
    // Until it is known that the new replicas fit, none of the old ones may go.
    state.isAwaited = plan.size > state.charged
    if (state.isAwaited) return state.refusal && reportRefusal(state.refusal)
    const { targets } = plan
    const reports = await reportsOf(root, ctx)
    const withdrawalNow = (): Withdrawal =>
      withdrawals.review(state.waits, root.spec.disabled ? [] : unplacedClusters(root, targets), confirmation)

    let withdrawal = withdrawalNow()
    const kept = withdrawal.kept.filter((cluster) => listsCluster(root.status, cluster))
    try {
      // A replica that comes too late for the second look finds itself missing from the status.
      if (await replaceStatus(ctx, root, rootStatus(plan, reports, kept))) withdrawal = withdrawalNow()
    } finally {
      await (root.spec.disabled ? dropDisabled(root, ctx) : dropUnplaced(root, plan, withdrawal, ctx))
    }
    return { ...statusCooldown(targets.length), requeueAfterMs: withdrawal.requeueAfterMs }
  }

  async function onRefused(root: Policy, ctx: ReconcileContext<Policy>, cause: Error): Promise<void> {
    stateOf(root, ctx).waits.clear()
    if ((await classify(ctx, hub, root)) !== 'foreign')
      await replaceStatus(ctx, root, refusedStatus(refusalMessage(cause)))
  }

  return manager.controller(hub.roots, (policy, ctx) => metrics.countFailure(policy, () => review(policy, ctx)), {
    name: 'root-policy-status',
    concurrency,
    onRefused,
  })
}
