import { hasCode } from '../../../core/errors.js'
import {
  type EventInput,
  type Kind,
  type KubeObject,
  type ObjectKey,
  type Manager,
  type RunContext,
  type Task,
} from '../../../index.js'
import { keyOf, Policy, replicaName } from '../api.js'
import { wasRoot } from '../ownership.js'
import { never } from '../placement/read.js'
import type { Root } from '../replica.js'
import type { Hub } from './hub.js'

export const EVENT_REASON = 'PolicyPropagation'

/** For reads that only ask whether an object exists. */
export const EXISTENCE = { rerunIf: never }

/** Task keys are `<replica name>/<cluster>`, and policies take turns. */
export function policyOf(key: string): string {
  return key.slice(0, key.indexOf('/'))
}

/** A status grows with its clusters, so the pause that gathers their reports into one write does too. */
export function statusCooldown(clusters: number): { cooldownMs: number } {
  return { cooldownMs: Math.min(50 + clusters, 3000) }
}

export async function isClusterNamespace(ctx: RunContext, hub: Hub, namespace: string): Promise<boolean> {
  return (await ctx.get(hub.clusters, { name: namespace }, EXISTENCE)) !== undefined
}

/** For a Policy without the root label. A root is `overlapped` once its namespace has become a cluster's. */
export async function standingOf(
  ctx: RunContext,
  hub: Hub,
  policy: KubeObject,
): Promise<'root' | 'overlapped' | 'stray'> {
  const key = keyOf(policy)
  const cluster = await ctx.get(hub.clusters, { name: key.namespace }, EXISTENCE)
  if (!cluster) return 'root'
  const replicas = await ctx.list(hub.replicas, { index: { name: replicaName(key) }, ...EXISTENCE })
  return wasRoot(policy, cluster, replicas) ? 'overlapped' : 'stray'
}

/** Logs it too, since the service may lack the right to record Events in a cluster's namespace. */
export function warnOf(ctx: RunContext, object: KubeObject, message: string): void {
  ctx.log.warn({}, message)
  ctx.event({ type: 'Warning', reason: EVENT_REASON, message }, object)
}

/** Enough of a root policy to record an Event on it, and the same from one version to the next. */
export function referenceTo({ namespace, name, uid }: Pick<Root, 'namespace' | 'name' | 'uid'>): KubeObject {
  return { apiVersion: Policy.apiVersion, kind: Policy.kind, metadata: { namespace, name, uid, resourceVersion: '' } }
}

export interface Notice extends EventInput {
  readonly on: KubeObject
}

/** Records an Event once for as long as runs keep it, rather than once a run. */
export function noticeTask(manager: Manager): Task<Notice> {
  return manager.task<Notice>('policy-notice', ({ on, ...event }, ctx) => {
    if (event.type === 'Warning')
      ctx.log.warn({ namespace: on.metadata.namespace, name: on.metadata.name }, event.message)
    ctx.event(event, on)
  })
}

/** Replaces a status. Unlike an update, it does not conflict with an edit of the spec. */
export async function writeStatus(
  ctx: RunContext,
  kind: Kind<KubeObject>,
  key: ObjectKey,
  status: object,
): Promise<void> {
  try {
    await ctx.patch(kind, key, [{ op: 'add', path: '/status', value: status }], { subresource: 'status' })
  } catch (error) {
    // It has just been deleted.
    if (!hasCode(error, 404)) throw error
  }
}
