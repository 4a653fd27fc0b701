import {
  type Clock,
  hasCode,
  jsonEqual,
  type KubeObject,
  type Manager,
  type RunContext,
  type RunResult,
  type Task,
} from '../../../index.js'
import { ManagedCluster, Policy, PolicySet, replicaName, ROOT_LABEL } from '../api.js'
import { FIELD_MANAGER, NOT_MARKED, writtenByPropagator } from '../ownership.js'
import { renderReplica, type RenderResult, type RenderWorld } from '../render.js'
import { digestOf, type Replica, type ReplicaSummary, type Root } from '../replica.js'
import type { Compiler } from '../templates/compiler.js'
import { type Allowance, FULL, LIGHT } from '../templates/cost.js'
import type { Hub } from './hub.js'
import { KeyPending, type KeySource } from './keys.js'
import type { OwnReplicas } from './own-replicas.js'
import { BACKOFF, EVENT_REASON, EXISTENCE, readRoot, referenceTo, policyOf } from './shared.js'

export interface ReplicaInput {
  readonly root: Root
  readonly cluster: string
  readonly override: string | undefined
}

export interface ReplicateOptions {
  readonly compile: Compiler
  readonly keyFor: KeySource
  readonly own: OwnReplicas
  readonly withdrawalDelayMs: number
  readonly concurrency: number
  readonly clock: Clock
}

const NEEDS_MORE = Symbol('needs more')
const RENDER_TIMEOUT_MS = 60_000
const OCCUPIED_RETRY_MS = 30_000
/** A template can give another result each time, so the task's own write must not render it again. */
const CONTENT = {
  ignoreOwnWrites: true,
  rerunIf: (a: ReplicaSummary, b: ReplicaSummary): boolean => a.spec.digest !== b.spec.digest,
}
const LABELS = {
  rerunIf: (a: KubeObject, b: KubeObject): boolean => !jsonEqual(a.metadata.labels, b.metadata.labels),
}

/** Somebody else's Policy has the replica's name. */
class Occupied extends Error {}

async function overwrite(ctx: RunContext, replica: Replica, uid: string): Promise<void> {
  // Unlike an update, a patch cannot conflict with the agent's status writes, and it spares others' finalizers.
  await ctx.patch(
    Policy,
    replica.metadata,
    [
      // The server refuses another UID, so the patch cannot land on a namesake.
      { op: 'replace', path: '/metadata/uid', value: uid },
      { op: 'add', path: '/metadata/labels', value: replica.metadata.labels },
      { op: 'add', path: '/metadata/annotations', value: replica.metadata.annotations },
      { op: 'add', path: '/spec', value: replica.spec },
    ],
    { fieldManager: FIELD_MANAGER },
  )
}

/** Resolves to what happened, in the words of the Event. */
async function write(
  ctx: RunContext,
  hub: Hub,
  own: OwnReplicas,
  replica: Replica,
  existing: ReplicaSummary | undefined,
): Promise<string | undefined> {
  if (existing) {
    const ours = await own.mayOverwrite(existing, ctx)
    if (ours !== true) throw new Occupied(ours)
    own.adopt(existing)
    if (existing.spec.digest === digestOf(replica)) return undefined
    await overwrite(ctx, replica, existing.metadata.uid)
    return 'was updated for'
  }
  try {
    own.adopt(await ctx.create(Policy, replica, { fieldManager: FIELD_MANAGER }))
    return 'was propagated to'
  } catch (error) {
    if (!hasCode(error, 409)) throw error
    // The occupant is held before it is read, so that its deletion cannot fall between the two.
    const { namespace, name } = replica.metadata
    if (hub.covers(namespace)) await readRoot(ctx, hub, { namespace, name }, EXISTENCE)
    const live = await own.read(replica.metadata, ctx)
    // A labelled one is on its way to the cache.
    if (!live || live.metadata.labels?.[ROOT_LABEL] !== undefined) throw error
    if (writtenByPropagator(live) !== true) throw new Occupied(NOT_MARKED)
    await overwrite(ctx, replica, live.metadata.uid)
    return 'was updated for'
  }
}

/** What is missing, if that would make the agent stop applying a part of the replica, and may only be a gap. */
function gapIn({ replica: { spec }, failures }: RenderResult): string | undefined {
  if (failures.some(({ isUnknownKind }) => isUnknownKind)) return 'a kind that its templates read is not served'
  const extra = spec['policy-templates']?.flatMap(({ extraDependencies = [] }) => extraDependencies) ?? []
  const set = [...(spec.dependencies ?? []), ...extra].find(
    ({ apiVersion, kind }) => apiVersion === PolicySet.apiVersion && kind === PolicySet.kind,
  )
  return set && `the PolicySet ${set.name} that it depends on is missing`
}

/** Renders and writes one replica. It runs again when the replica is edited, or anything that it read changes. */
export function replicaTask(
  manager: Manager,
  hub: Hub,
  { compile, keyFor, own, withdrawalDelayMs, concurrency, clock }: ReplicateOptions,
): Task<ReplicaInput> {
  /** How much longer a gap must last before it may show in the replica. */
  function graceLeft({ metadata: { uid } }: ReplicaSummary, hasGap: boolean, ctx: RunContext): number {
    const state = ctx.state<{ gap?: { readonly uid: string; readonly since: number } | undefined }>(() => ({}))
    if (!hasGap || state.gap?.uid !== uid) state.gap = hasGap ? { uid, since: clock.monotonic() } : undefined
    return state.gap ? state.gap.since + withdrawalDelayMs - clock.monotonic() : 0
  }

  function worldOf(ctx: RunContext, cluster: string, existing: ReplicaSummary | undefined): RenderWorld {
    return {
      compile,
      signal: ctx.signal,
      async identity(account) {
        if (!account) return ctx
        const actor = ctx.as(account)
        await actor.ready()
        return actor
      },
      async clusterLabels(source, account) {
        const found = await source.get(account ? ManagedCluster : hub.clusters, { name: cluster }, LABELS)
        return found && (found.metadata.labels ?? {})
      },
      encryptionKey: () => keyFor(ctx, cluster, existing?.spec.iv !== undefined),
    }
  }

  /** Only a few replicas at a time may use all of their limits, which bounds the memory of the whole process. */
  async function replicate(input: ReplicaInput, ctx: RunContext): Promise<RunResult> {
    const { root } = input
    // The input is then that of the last version that fitted, whose account may no longer be the root's.
    if (hub.roots.refusalOf(root) && (await readRoot(ctx, hub, root, EXISTENCE)) === 'refused') return undefined
    const light = await attempt(input, ctx, LIGHT)
    if (light !== NEEDS_MORE) return light
    await ctx.heavy()
    return (await attempt(input, ctx, FULL)) as RunResult
  }

  async function attempt(
    input: ReplicaInput,
    ctx: RunContext,
    allowance: Allowance,
  ): Promise<RunResult | typeof NEEDS_MORE> {
    const { root, cluster } = input
    const report = (type: 'Normal' | 'Warning', message: string): void =>
      ctx.event({ type, reason: EVENT_REASON, message }, referenceTo(root))
    const warn = (cause: string): void =>
      report('Warning', `Failed to resolve templates for cluster ${cluster}: ${cause}`)

    const existing = await ctx.get(hub.replicas, { namespace: cluster, name: replicaName(root) }, CONTENT)
    let result: RenderResult
    try {
      result = await renderReplica({ ...input, iv: existing?.spec.iv, allowance }, worldOf(ctx, cluster, existing))
      if (allowance !== FULL && result.failures.some(({ isLimit }) => isLimit)) return NEEDS_MORE
      // A passing fault in getting a token is no reason to break a replica that works.
      if (result.retry && existing) throw result.retry
    } catch (error) {
      if (error instanceof KeyPending) return { requeueAfterMs: error.waitMs }
      warn((error as Error).message)
      throw error
    }

    const gap = gapIn(result)
    const waitMs = existing ? graceLeft(existing, gap !== undefined, ctx) : 0
    if (waitMs > 0 && existing?.spec.digest !== digestOf(result.replica)) {
      const until = `until that has lasted ${withdrawalDelayMs / 1000} s`
      report('Warning', `For cluster ${cluster}, ${gap}. The replica is kept as it is ${until}`)
      return { requeueAfterMs: waitMs }
    }

    try {
      const outcome = await write(ctx, hub, own, result.replica, existing)
      if (outcome) {
        report('Normal', `Policy ${root.namespace}/${root.name} ${outcome} cluster ${cluster}`)
        for (const message of new Set(result.failures.map((failure) => failure.message))) warn(message)
      }
    } catch (error) {
      if (error instanceof Occupied) {
        report(
          'Warning',
          `Cluster ${cluster} gets no replica: the Policy ${cluster}/${replicaName(root)} is kept, because ${error.message}`,
        )
        return { requeueAfterMs: OCCUPIED_RETRY_MS }
      }
      // After 404 or 409 the cache has yet to catch up, or the namespace to appear.
      if (!hasCode(error, 404, 409)) {
        report('Warning', `Failed to write the replica for cluster ${cluster}: ${(error as Error).message}`)
      }
      throw error
    }
    if (result.retry) throw result.retry
    return undefined
  }

  return manager.task('replicated-policy', replicate, {
    concurrency,
    maxPerNamespace: Math.max(concurrency - 1, 1),
    timeoutMs: RENDER_TIMEOUT_MS,
    backoff: BACKOFF,
    groupBy: policyOf,
  })
}
