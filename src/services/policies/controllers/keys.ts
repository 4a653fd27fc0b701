import { type Clock, hasCode, type Manager, type RunContext, type RunResult } from '../../../index.js'
import { Secret } from '../../../kinds/index.js'
import { Policy, rootOf, TRIGGER_ANNOTATION } from '../api.js'
import { decodeKey, KEY_SECRET, LAST_ROTATED, newKeySecret, planKey } from '../encryption.js'
import type { Hub } from './hub.js'
import { isClusterNamespace, warnOf } from './shared.js'

export const ROTATION_TRIGGER = 'rotate-key-'

/** How long a deleted key that replicas rely on is left absent, so that whoever is replacing it is not raced. */
const REPLACEMENT_GRACE_MS = 5_000

/** The cluster's key has just been deleted. */
export class KeyPending extends Error {
  constructor(readonly waitMs: number) {
    super('the encryption key was deleted')
  }
}

/** Gives a cluster's key, creating it if need be. The run holds it. */
export type KeySource = (ctx: RunContext, cluster: string, inUse: boolean) => Promise<Uint8Array>

const KEY_CHANGED = { ignoreOwnWrites: true, rerunIf: (a: Secret, b: Secret): boolean => a.data?.key !== b.data?.key }

export function keySource(hub: Hub, clock: Clock): KeySource {
  const missingSince = new Map<string, number>()

  async function create(ctx: RunContext, cluster: string): Promise<Secret | undefined> {
    try {
      return await ctx.create(Secret, newKeySecret(cluster, clock.now()))
    } catch (error) {
      if (!hasCode(error, 409)) throw error
      return ctx.get(Secret, { namespace: cluster, name: KEY_SECRET }, { live: true })
    }
  }

  return async (ctx, cluster, inUse) => {
    let secret = await ctx.get(hub.keys, { namespace: cluster, name: KEY_SECRET }, KEY_CHANGED)
    if (!secret && inUse) {
      const since = missingSince.get(cluster) ?? clock.monotonic()
      missingSince.set(cluster, since)
      const waitMs = since + REPLACEMENT_GRACE_MS - clock.monotonic()
      if (waitMs > 0) throw new KeyPending(waitMs)
    }
    secret ??= await create(ctx, cluster)
    missingSince.delete(cluster)
    const key = decodeKey(secret?.data?.key)
    if (!key) throw new Error(`the Secret ${cluster}/${KEY_SECRET} has no key of 16, 24 or 32 bytes`)
    return key
  }
}

export interface RotationOptions {
  readonly periodMs: number
  readonly clock: Clock
  readonly concurrency: number
}

export function addKeyRotation(manager: Manager, hub: Hub, { periodMs, clock, concurrency }: RotationOptions): void {
  async function tellRoots(ctx: RunContext, cluster: string, { metadata }: Secret): Promise<void> {
    const value = `${ROTATION_TRIGGER}${cluster}-${metadata.annotations?.[LAST_ROTATED] ?? ''}`
    for (const replica of await manager.cache.list(hub.replicas, { namespace: cluster })) {
      const root = replica.spec.iv === undefined ? undefined : rootOf(replica.metadata.name)
      const current = root && hub.roots.peek(root)
      if (
        !root ||
        !current ||
        hub.roots.refusalOf(root) ||
        current.metadata.annotations?.[TRIGGER_ANNOTATION] === value
      )
        continue
      await ctx.patch(Policy, root, { metadata: { annotations: { [TRIGGER_ANNOTATION]: value } } })
    }
  }

  async function rotate(summary: Secret, ctx: RunContext): Promise<RunResult> {
    const cluster = summary.metadata.namespace ?? ''
    // Elsewhere it is a copy that an agent keeps of another hub's key.
    if (!(await isClusterNamespace(ctx, hub, cluster))) return undefined
    const isDue = 'secret' in planKey(summary, periodMs, clock.now())
    const secret = isDue ? await ctx.get(Secret, summary.metadata, { live: true }) : summary
    if (!secret) return undefined
    const plan = planKey(secret, periodMs, clock.now())
    const current = 'secret' in plan ? await ctx.update(Secret, plan.secret) : secret
    if (plan.action === 'rotate') ctx.log.info({}, 'rotated the encryption key')
    if (plan.action === 'foreign') {
      const advice = `give it the annotation ${LAST_ROTATED} to have it rotated`
      warnOf(
        ctx,
        summary,
        `The Secret ${cluster}/${KEY_SECRET} is kept as it is, because somebody else made it; ${advice}`,
      )
    }
    // Telling the roots can fail, and the key is then no longer due.
    const state = ctx.state(() => ({ mustTellRoots: false }))
    state.mustTellRoots ||= plan.action !== 'wait' && plan.action !== 'repair'
    if (state.mustTellRoots) await tellRoots(ctx, cluster, current)
    state.mustTellRoots = false
    return 'dueInMs' in plan ? { requeueAfterMs: plan.dueInMs } : undefined
  }

  manager.controller(hub.keys, rotate, { name: 'policy-encryption-keys', concurrency })
}
