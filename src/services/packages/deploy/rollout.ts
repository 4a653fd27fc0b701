import { type KubeObject, UnknownKindError } from '../../../index.js'
import { PackageError } from '../errors.js'
import type { Manifest } from '../render/manifests.js'
import { sha256 } from '../source/download.js'
import type { ClaimCheck } from './claim.js'
import type { Ledger } from './inventory.js'
import { CRD, fieldAt, forEachObject, groupKind, refText } from './objects.js'
import type { DeployOptions } from './options.js'
import { nextBatch } from './order.js'
import { fingerprintOf, marked, type Owner } from './ownership.js'
import type { Planned } from './plan.js'
import { lingering, type Readiness, readinessOf, READY, waiting } from './readiness.js'
import type { Target } from './target.js'
import { writeObject } from './write.js'

/** What was last applied to an object and what came of it, so that an unchanged one costs no request. */
export interface Applied {
  readonly digest: string
  readonly fingerprint: string
  readonly repairedAt: readonly number[]
}

export interface Rollout {
  readonly plan: readonly Planned[]
  readonly options: DeployOptions
  readonly owner: Owner
  readonly target: Target
  readonly ledger: Ledger
  readonly checkClaim: ClaimCheck
  /** By object id. Kept between syncs, and updated here. */
  readonly applied: Map<string, Applied>
  /** By object id. Kept within one sync, and updated here. */
  readonly states: Map<string, Readiness['state']>
  readonly now: number
  readonly onChange: (change: 'created' | 'updated' | 'repaired', item: Planned) => void
}

export interface Progress {
  /** One line for each object that is not ready. Empty when all are. */
  readonly waiting: readonly string[]
  /** Objects that someone else keeps changing back. */
  readonly contested: readonly string[]
  /** Set when there is something to do then that no event will announce. */
  readonly lookAgainMs: number | undefined
}

const REPAIR_WINDOW_MS = 60_000
const REPAIRS_PER_WINDOW = 5
const DISCOVERY_RETRY_MS = 2000

const digests = new WeakMap<Manifest, string>()

function digestOf(manifest: Manifest): string {
  const digest = digests.get(manifest) ?? sha256(JSON.stringify(manifest))
  digests.set(manifest, digest)
  return digest
}

/** Takes every object as far as it can go now, without waiting. Call it again when something has changed. */
export async function rollOut(rollout: Rollout): Promise<Progress> {
  const { target, options, ledger, applied, states, now } = rollout
  const plan = rollout.plan.filter(({ directives }) => directives.mode !== 'noop')
  const found = new Map<Planned, KubeObject | undefined>()
  const pending = new Map<Planned, string>()
  const contested: string[] = []
  let lookAgainMs: number | undefined
  const lookAgainIn = (ms: number): void => void (lookAgainMs = Math.min(lookAgainMs ?? ms, ms))

  async function inspect(item: Planned): Promise<void> {
    const current = await target.follow(item.ref)
    if (current && item.directives.mode === 'apply' && !options.overrideOwnership) await rollout.checkClaim(current)
    found.set(item, current)
  }

  /** A kind that was unknown when the plan was made may have come with an earlier batch. */
  async function inspectLate(item: Planned): Promise<void> {
    try {
      if ((await target.isNamespaced(item.manifest)) === Boolean(item.ref.namespace)) return await inspect(item)
    } catch (error) {
      if (!(error instanceof UnknownKindError)) throw error
    }
    lookAgainIn(DISCOVERY_RETRY_MS)
  }

  function isAsApplied(item: Planned): boolean {
    const [before, current] = [applied.get(item.id), found.get(item)]
    if (before?.digest !== digestOf(item.manifest)) return false
    if (current) return fingerprintOf(current) === before.fingerprint
    // A Job that cleans up after itself has not drifted.
    const state = states.get(item.id)
    return (
      fieldAt(item.manifest, 'spec.ttlSecondsAfterFinished') !== undefined && (state === 'ready' || state === 'waiting')
    )
  }

  const needsWrite = (item: Planned): boolean =>
    item.directives.mode === 'apply' &&
    found.has(item) &&
    !found.get(item)?.metadata.deletionTimestamp &&
    !isAsApplied(item)

  async function write(item: Planned): Promise<void> {
    const { id, ref, manifest, directives } = item
    const [before, current, digest] = [applied.get(id), found.get(item), digestOf(manifest)]
    const isRepair = before?.digest === digest
    const repairedAt = isRepair ? before.repairedAt.filter((time) => time > now - REPAIR_WINDOW_MS) : []
    if (repairedAt.length >= REPAIRS_PER_WINDOW) {
      contested.push(refText(ref))
      return lookAgainIn(Math.min(...repairedAt) + REPAIR_WINDOW_MS - now)
    }
    const strategy = directives.updateStrategy ?? options.updateStrategy
    const result = await writeObject(
      target,
      ref,
      marked(manifest, ref.namespace, rollout.owner, current),
      current,
      strategy,
    )
    found.set(item, result)
    if (result.metadata.deletionTimestamp) return
    const fingerprint = fingerprintOf(result)
    const changed = !current || fingerprint !== fingerprintOf(current)
    applied.set(id, { digest, fingerprint, repairedAt: isRepair && changed ? [...repairedAt, now] : repairedAt })
    if (!changed) return
    states.delete(id)
    rollout.onChange(isRepair ? 'repaired' : current ? 'updated' : 'created', item)
  }

  function judge(item: Planned): Readiness {
    if (!found.has(item)) return waiting('the cluster does not serve its kind yet')
    const current = found.get(item)
    if (!current) return isAsApplied(item) ? READY : waiting('it does not exist')
    if (current.metadata.deletionTimestamp) return waiting(lingering(current))
    // A pod that restarts later is not this deploy's concern; the next sync looks again.
    if (states.get(item.id) === 'ready') return READY
    const isAwaited = (options.wait && item.directives.wait) || groupKind(item.ref) === CRD
    return isAwaited ? readinessOf(current) : READY
  }

  // Everything is read before anything is written, so that a foreign or unreadable object stops it all.
  await forEachObject(
    plan.filter(({ served }) => served),
    target.signal,
    inspect,
  )
  const unvisited = new Set(plan)
  const unfinished = new Set(plan)
  for (let batch = nextBatch(unvisited, unfinished); batch.length > 0; batch = nextBatch(unvisited, unfinished)) {
    await forEachObject(
      batch.filter(({ served }) => !served),
      target.signal,
      inspectLate,
    )
    const writes = batch.filter(needsWrite)
    if (writes.length > 0) {
      // Only what could be read is recorded, or the cleanup would fail on an object that never existed.
      await ledger.add([...found.keys()].filter(({ directives }) => directives.mode === 'apply').map(({ ref }) => ref))
      await forEachObject(writes, target.signal, write)
    }
    await forEachObject(batch, target.signal, async (item) => {
      const readiness = judge(item)
      unvisited.delete(item)
      states.set(item.id, readiness.state)
      if (readiness.state === 'ready') unfinished.delete(item)
      else if (readiness.state === 'waiting') pending.set(item, readiness.why)
      else throw new PackageError(readiness.why)
    })
  }
  return { waiting: [...pending].map(([{ ref }, why]) => `${refText(ref)}: ${why}`), contested, lookAgainMs }
}
