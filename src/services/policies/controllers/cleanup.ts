// Every delete of the service is here. Cleanup starts from the replicas that exist, so it also covers what happened
// during downtime.
import {
  type Controller,
  decideDeletion,
  type Evidence,
  hasCode,
  isAloneByKind,
  keyText,
  type KubeObject,
  type Manager,
  type Proof,
  type RunContext,
  type Task,
} from '../../../index.js'
import { keyOf, Policy, ROOT_LABEL, rootOf, type PolicyKey } from '../api.js'
import { NOT_A_REPLICA } from '../ownership.js'
import type { ReplicaSummary } from '../replica.js'
import { listsCluster } from '../status/root.js'
import type { Hub } from './hub.js'
import type { OwnReplicas } from './own-replicas.js'
import { EXISTENCE, isClusterNamespace, policyOf, readRoot, warnOf } from './shared.js'
import type { Waits } from './withdrawals.js'

const RECHECK_MS = 30_000

export interface Removal extends PolicyKey {
  readonly uid: string
  readonly rootUid: string
  /** The generation of the root that is disabled, or else when the wait for this withdrawal began. */
  readonly reason:
    { readonly disabledIn: number | undefined } | { readonly unplacedSince: number; readonly waits: Waits }
}

export interface CleanupOptions {
  readonly own: OwnReplicas
  readonly concurrency: number
}

/** Resolves to why it is kept, if it is. */
async function deletePolicy(
  ctx: RunContext,
  key: PolicyKey,
  examined: Parameters<typeof decideDeletion>[0],
  evidence: Omit<Evidence, 'alone'>,
): Promise<string | undefined> {
  const verdict = decideDeletion(examined, { ...evidence, alone: isAloneByKind(Policy) })
  if (verdict.type === 'keep') return verdict.reason
  try {
    await ctx.delete(Policy, key, verdict.preconditions)
  } catch (error) {
    // It has changed, or a namesake has taken its place, and that is examined on its own.
    if (!hasCode(error, 409)) throw error
  }
  return undefined
}

/** For an unlabelled Policy in a cluster namespace that never was a root. Resolves to why it is kept, if it is. */
export function removeForeignPolicy(
  policy: KubeObject,
  deleteStrayPolicies: boolean,
  ctx: RunContext,
): Promise<string | undefined> {
  if (deleteStrayPolicies) ctx.log.info({}, `deleting a policy: ${NOT_A_REPLICA}`)
  const ours = deleteStrayPolicies || 'somebody else made it'
  return deletePolicy(ctx, keyOf(policy), policy.metadata, { ours, unwanted: true })
}

/** `isUnwanted` is asked last, so that its answer is fresh. Resolves to whether that left a doubt. */
async function removeReplica(
  hub: Hub,
  own: OwnReplicas,
  replica: ReplicaSummary,
  isUnwanted: () => Proof | Promise<Proof>,
  ctx: RunContext,
): Promise<boolean> {
  const key = keyOf(replica)
  const ours = await own.mayDelete(replica, ctx)
  // Outside cluster namespaces it is probably another hub's, and no concern of this one.
  if (ours === undefined || (ours !== true && !(await isClusterNamespace(ctx, hub, key.namespace)))) return false
  const unwanted = ours === true ? await isUnwanted() : true
  // No version, since the agent writes the status at any time.
  const reason = await deletePolicy(ctx, key, { uid: replica.metadata.uid }, { ours, unwanted })
  if (reason) warnOf(ctx, replica, `No root places the Policy ${keyText(key)} here, but it is kept, because ${reason}`)
  return unwanted !== true
}

/** Deletes a replica whose root has moved on. */
export function removalTask(manager: Manager, hub: Hub, options: CleanupOptions): Task<Removal> {
  const { own, concurrency } = options

  /** A retry can outlive the decision that it carries out. */
  function stillHolds({ name, namespace, rootUid, reason }: Removal): Proof {
    const key = rootOf(name) ?? { name }
    // For a refused root the cache shows the last version that fitted.
    const root = hub.roots.refusalOf(key) ? undefined : hub.roots.peek(key)?.metadata
    const holds =
      root?.uid === rootUid &&
      ('disabledIn' in reason ? root.generation === reason.disabledIn : reason.waits.get(namespace)?.isDue)
    return holds || 'its root has changed meanwhile'
  }

  async function remove(removal: Removal, ctx: RunContext): Promise<void> {
    const replica = await ctx.get(hub.replicas, removal, EXISTENCE)
    if (replica?.metadata.uid === removal.uid) await removeReplica(hub, own, replica, () => stillHolds(removal), ctx)
  }

  return manager.task('unplaced-policy', remove, { concurrency, groupBy: policyOf })
}

/** Deletes the replicas whose root is gone, and has `rootStatus` examine those that their root does not list. */
export function addOrphanCleanup(manager: Manager, hub: Hub, rootStatus: Controller, options: CleanupOptions): void {
  const { own, concurrency } = options

  /** The cache lacks a root while its watch is behind, and one that has been given the label of a replica. */
  async function isGone(rootKey: PolicyKey | undefined, ctx: RunContext): Promise<Proof> {
    const live = rootKey && (await own.read(rootKey, ctx))
    if (!live) return true
    const isLabelled = live.metadata.labels?.[ROOT_LABEL] !== undefined
    return `its root still exists${isLabelled ? `, with the label ${ROOT_LABEL}` : ''}`
  }

  async function review(replica: ReplicaSummary, ctx: RunContext): Promise<{ requeueAfterMs: number } | undefined> {
    const key = keyOf(replica)
    const rootKey = rootOf(key.name)
    if (rootKey && !hub.covers(rootKey.namespace)) return undefined
    const root = rootKey && (await readRoot(ctx, hub, rootKey, EXISTENCE))
    if (root) {
      if (root !== 'refused' && !listsCluster(root.status, key.namespace)) rootStatus.trigger(rootKey)
      return undefined
    }
    const isInDoubt = await removeReplica(hub, own, replica, () => isGone(rootKey, ctx), ctx)
    return isInDoubt ? { requeueAfterMs: RECHECK_MS } : undefined
  }

  manager.controller(hub.replicas, review, {
    name: 'orphaned-policy',
    concurrency,
    shardWith: ({ name }) => rootOf(name),
    // Deleting a root must make room, even where its replicas are what does not fit.
    onRefused: review,
    ...EXISTENCE,
  })
}
