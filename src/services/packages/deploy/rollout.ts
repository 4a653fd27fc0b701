import { hasCode } from '../../../core/errors.js'
import { jsonPointer, valueAt } from '../../../core/pointer.js'
import { type KubeObject, UnknownKindError } from '../../../index.js'
import { PackageError } from '../errors.js'
import type { Scripts } from '../kapp/scripts.js'
import { readinessBy } from '../kapp/wait-rules.js'
import { type Draft, draftFor } from './draft.js'
import type { Ledger } from './inventory.js'
import { CRD, fieldAt, forEachObject, groupKind, type ObjectRef, refText } from './objects.js'
import type { DeployOptions } from './options.js'
import { nextBatch } from './order.js'
import { assertClaimable, isOwnedBy, type Owner } from './ownership.js'
import type { Plan, Planned } from './plan.js'
import { lingering, type Readiness, readinessOf, READY, waiting } from './readiness.js'
import type { Doomed } from './removal.js'
import { schedule, type Turn } from './schedule.js'
import { differs, type RerunIf, type Target } from './target.js'

/** How far one sync has got with its objects, each by its id. */
export class Headway {
  /** The version that an object had after it was last applied. */
  readonly applied = new Map<string, string>()
  readonly judged = new Map<string, { readonly readiness: Readiness; readonly version: string | undefined }>()
  readonly overQuota = new Set<string>()
}

export interface Rollout {
  readonly plan: Plan
  readonly options: DeployOptions
  readonly owner: Owner
  readonly target: Target
  readonly ledger: Ledger
  readonly scripts: Scripts
  readonly headway: Headway
  /** What will be pruned. */
  readonly doomed: readonly Doomed[]
  /** Prunes some of that now, and resolves to a line for each object that is awaited. */
  readonly prune: (refs: readonly ObjectRef[]) => Promise<string[]>
  readonly onChange: (change: 'created' | 'updated' | 'repaired', ref: ObjectRef) => void
  readonly onWarning: (line: string) => void
}

export interface Progress {
  /** One line for each object that is not ready. Empty when all are. */
  readonly waiting: readonly string[]
  /** Set when there is something to do then that no event will announce. */
  readonly lookAgainMs: number | undefined
}

const DISCOVERY_RETRY_MS = 2000
const ALWAYS: RerunIf = () => true

/** Takes every object as far as it can go now, without waiting. Call it again when something has changed. */
export async function rollOut(rollout: Rollout): Promise<Progress> {
  const { target, options, ledger, owner, scripts, doomed } = rollout
  const { applied, judged, overQuota } = rollout.headway
  const items = rollout.plan.items.filter(({ directives }) => directives.mode !== 'noop')
  const found = new Map<Planned, KubeObject | undefined>()
  const pending: string[] = []
  let lookAgainMs: number | undefined

  const stateOf = ({ id }: Planned): Readiness['state'] | undefined => judged.get(id)?.readiness.state
  /** A wait rule may look at any part of the status. */
  const rerunIf = (item: Planned): RerunIf | undefined =>
    item.waitRule && stateOf(item) !== 'ready' ? ALWAYS : undefined

  async function inspect(item: Planned): Promise<void> {
    const current = await target.follow(item.ref, rerunIf(item))
    if (current && item.directives.mode === 'apply') {
      if (!options.overrideOwnership) assertClaimable(current, owner)
      if (!options.adopt && !item.directives.adopts && !isOwnedBy(current, owner)) {
        throw new PackageError(
          'it exists already, and --existing-non-labeled-resources-check=false rules out adopting it',
        )
      }
    }
    found.set(item, current)
  }

  /** A kind that was unknown when the plan was made may have come with an earlier batch. */
  async function inspectLate(item: Planned): Promise<void> {
    try {
      if ((await target.isNamespaced(item.manifest)) === Boolean(item.ref.namespace)) return await inspect(item)
    } catch (error) {
      if (!(error instanceof UnknownKindError)) throw error
    }
    lookAgainMs ??= DISCOVERY_RETRY_MS
  }

  /** A Job that cleans up after itself has not drifted. */
  const hasExpired = (item: Planned): boolean =>
    applied.has(item.id) &&
    fieldAt(item.manifest, 'spec.ttlSecondsAfterFinished') !== undefined &&
    (stateOf(item) === 'ready' || stateOf(item) === 'waiting')

  function needsWrite(item: Planned): boolean {
    if (item.directives.mode !== 'apply' || !found.has(item)) return false
    const current = found.get(item)
    if (!current) return !hasExpired(item)
    const { deletionTimestamp, resourceVersion } = current.metadata
    const isSkipped = (item.directives.updateStrategy ?? options.updateStrategy) === 'skip'
    return !isSkipped && !deletionTimestamp && applied.get(item.id) !== resourceVersion
  }

  async function write(item: Planned): Promise<void> {
    const { id, ref, directives } = item
    const current = found.get(item)
    const context = { owner, scripts, config: rollout.plan.config, deletesChildren: options.deleteChildren }
    const draft = await draftFor(item, current, directives.updateStrategy ?? options.updateStrategy, context)
    let result: KubeObject
    try {
      result = await send(item, draft, current)
    } catch (error) {
      const hasRival = doomed.some(
        (old) => groupKind(old.ref) === groupKind(ref) && old.ref.namespace === ref.namespace,
      )
      if (!hasRival || overQuota.has(id) || !hasCode(error, 403) || !/exceeded quota/.test(error.message)) throw error
      overQuota.add(id)
      lookAgainMs = 0
      return
    }
    found.set(item, result)
    if (result.metadata.deletionTimestamp) return
    const change = applied.has(id) ? 'repaired' : current ? 'updated' : 'created'
    applied.set(id, result.metadata.resourceVersion)
    if (current && !differs(current, result)) return
    judged.delete(id)
    rollout.onChange(change, ref)
  }

  /** What a rule removes goes only as part of an update, or its owner would be fought without end. */
  async function send(
    item: Planned,
    { body, options: given, removed }: Draft,
    current?: KubeObject,
  ): Promise<KubeObject> {
    const onUnknownField = (path: string): void =>
      rollout.onWarning(`${refText(item.ref)}: unknown field "${path}" was dropped`)
    const apply = (): Promise<KubeObject> => target.apply(body, { ...given, onUnknownField, rerunIf: rerunIf(item) })
    const leftIn = (object: KubeObject): object[] =>
      removed
        .filter((steps) => valueAt(object, steps) !== undefined)
        .map((steps) => ({ op: 'remove', path: jsonPointer(...steps) }))
    if (!current || applied.has(item.id) || leftIn(current).length === 0) return apply()
    try {
      const result = await apply()
      return differs(current, result) && leftIn(result).length > 0
        ? await target.patch(item.ref, leftIn(result))
        : result
    } catch (error) {
      if (!hasCode(error, 422)) throw error
      await target.patch(item.ref, leftIn(current)).catch(() => Promise.reject(error))
      return apply()
    }
  }

  async function judge(item: Planned): Promise<Readiness> {
    if (!found.has(item)) return waiting('the cluster does not serve its kind yet')
    const current = found.get(item)
    if (!current) return hasExpired(item) ? READY : waiting('it does not exist')
    if (current.metadata.deletionTimestamp) return waiting(lingering(current))
    const before = judged.get(item.id)
    // A pod that restarts later is not this deploy's concern; the next sync looks again.
    if (before?.readiness.state === 'ready' || before?.version === current.metadata.resourceVersion)
      return before.readiness
    const isAwaited = options.wait && item.directives.wait
    if (isAwaited && item.waitRule) return readinessBy(item.waitRule, current, scripts.starlark)
    return isAwaited || groupKind(item.ref) === CRD ? readinessOf(current) : READY
  }

  async function takeTurns(batch: readonly Turn[]): Promise<void> {
    const removals = batch.filter(({ item }) => !item)
    const awaited = removals.length > 0 ? await rollout.prune(removals.map(({ ref }) => ref)) : []
    pending.push(...awaited)
    if (awaited.length === 0) for (const turn of removals) unfinished.delete(turn)

    const upserts = batch.flatMap(({ item }) => item ?? [])
    await forEachObject(
      upserts.filter(({ served }) => !served),
      target.signal,
      inspectLate,
    )
    const writes = upserts.filter(needsWrite)
    if (writes.length > 0) {
      // Only what could be read is recorded, or the cleanup would fail on an object that never existed.
      await ledger.add([...found.keys()].filter(({ directives }) => directives.mode === 'apply').map(({ ref }) => ref))
      await forEachObject(writes, target.signal, write)
    }
    await forEachObject(batch, target.signal, async (turn) => {
      if (!turn.item) return
      const readiness = await judge(turn.item)
      judged.set(turn.item.id, { readiness, version: found.get(turn.item)?.metadata.resourceVersion })
      if (readiness.state === 'failed') throw new PackageError(readiness.why)
      if (readiness.state !== 'waiting') unfinished.delete(turn)
      if (readiness.state !== 'ready') reasons.set(turn, `${refText(turn.ref)}: ${readiness.why}`)
    })
  }

  // Everything is read before anything is written, so that a foreign or unreadable object stops it all.
  await forEachObject(
    items.filter(({ served }) => served),
    target.signal,
    inspect,
  )
  const turns = schedule(items, doomed, overQuota)
  const [unvisited, unfinished] = [new Set(turns), new Set(turns)]
  const reasons = new Map<Turn, string>()
  for (let batch = nextBatch(unvisited, unfinished); batch.length > 0; batch = nextBatch(unvisited, unfinished)) {
    for (const turn of batch) unvisited.delete(turn)
    await takeTurns(batch)
    pending.push(...batch.flatMap((turn) => reasons.get(turn) ?? []))
  }
  return { waiting: pending, lookAgainMs }
}
