import {
  CacheLimitError,
  type EventInput,
  type HoldOptions,
  type Informer,
  jsonEqual,
  type KubeObject,
  type Manager,
  type ObjectKey,
  type ReconcileContext,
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

/** Nothing announces the end of an outage or a namespace's arrival, so the wait stays short. */
export const BACKOFF = { initialMs: 5, maxMs: 60_000 }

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

/** A root that does not fit in memory exists all the same. The run hears when that changes. */
export function readRoot(
  ctx: RunContext,
  hub: Hub,
  key: ObjectKey,
  options?: HoldOptions<Policy>,
): Promise<Policy | 'refused' | undefined> {
  return ctx.get(hub.roots, key, options).catch((error: unknown) => {
    if (error instanceof CacheLimitError) return 'refused'
    throw error
  })
}

/** Throws for a refused object. One that is being deleted is reconciled as usual, and a finalizer can make that last. */
export async function assertAdmitted(
  informer: Informer<KubeObject>,
  { metadata }: KubeObject,
  ctx: RunContext,
): Promise<void> {
  if (informer.refusalOf(metadata)) await ctx.get(informer, metadata, EXISTENCE)
}

/** For a Policy without the root label. A root is `overlapped` once its namespace has become a cluster's. */
export async function classify(
  ctx: RunContext,
  hub: Hub,
  policy: KubeObject,
): Promise<'root' | 'overlapped' | 'foreign'> {
  const key = keyOf(policy)
  const cluster = await ctx.get(hub.clusters, { name: key.namespace }, EXISTENCE)
  if (!cluster) return 'root'
  const index = { name: replicaName(key) }
  const isRoot = (): boolean => wasRoot(policy, cluster, hub.replicas.peekAll(index))
  // A refused replica, in any namespace, can fail the list. Only a "no" needs all of them.
  await ctx.list(hub.replicas, { index, ...EXISTENCE }).catch((error: unknown) => {
    if (!(error instanceof CacheLimitError && isRoot())) throw error
  })
  return isRoot() ? 'overlapped' : 'foreign'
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

type WithStatus = KubeObject & { readonly status?: object }

/** Resolves to whether it differed. The original's statuses have no conditions, and its fields must go too. */
export async function replaceStatus<T extends WithStatus>(
  ctx: ReconcileContext<T>,
  { status: stored = {} }: T,
  status: NonNullable<T['status']>,
): Promise<boolean> {
  if (jsonEqual(status, stored)) return false
  const removed = Object.fromEntries(Object.keys(stored).map((field) => [field, null]))
  await ctx.patchStatus({ ...removed, ...status } as Parameters<typeof ctx.patchStatus>[0])
  return true
}
