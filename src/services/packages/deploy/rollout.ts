import { getOrInsert, hasCode, isBuiltIn, type KubeObject, toError, UnknownKindError } from '../../../index.js'
import { PackageError } from '../errors.js'
import { readinessBy } from '../kapp/wait-rules.js'
import { CRD, fieldAt, forEachObject, groupKind, type ObjectRef, refText } from './objects.js'
import { nextBatch } from './order.js'
import type { Planned } from './plan.js'
import { lingering, type Readiness, readinessOf, READY, waiting } from './readiness.js'
import type { Rollout } from './rollout-state.js'
import { schedule, type Turn } from './schedule.js'
import { differs, type RerunIf } from './target.js'
import { ObjectWriter } from './writer.js'

export interface Progress {
  /** One line for each object that is not ready. Empty when all are. */
  readonly waiting: readonly string[]
  /** Set when there is something to do then that no event will announce. */
  readonly lookAgainMs: number | undefined
  /** How many of the objects that are awaited could not be written. Nothing announces when they can. */
  readonly stalled: number
}

const DISCOVERY_RETRY_MS = 2000
const API_SERVICE = 'APIService.apiregistration.k8s.io'
const untilOf = (readiness: Readiness): number | undefined =>
  readiness.state === 'ready' ? undefined : readiness.until
const ALWAYS: RerunIf = () => true

/** Takes every object as far as it can go now, without waiting. Call it again when something has changed. */
export async function rollOut(rollout: Rollout): Promise<Progress> {
  const { target, options, inventory, scripts, candidates, clock } = rollout
  const { applied, observed, obstacles, timings } = rollout.state
  const items = rollout.plan.items.filter(({ directives }) => directives.mode !== 'noop')
  const writer = new ObjectWriter(rollout)
  const found = new Map<Planned, KubeObject | undefined>()
  const unreadable = new Map<Planned, unknown>()
  const stalled = new Map<Planned, string>()
  const pending: string[] = []
  const knownObstacles = obstacles.size
  let lookAgainMs: number | undefined

  const lookAgainIn = (ms: number): void => void (lookAgainMs = Math.min(lookAgainMs ?? ms, ms))
  const stateOf = ({ id }: Planned): Readiness['state'] | undefined => observed.get(id)?.readiness.state
  /** A wait rule may look at any part of the status. */
  const rerunIf = (item: Planned): RerunIf | undefined =>
    item.waitRule && stateOf(item) !== 'ready' ? ALWAYS : undefined

  async function inspect(item: Planned): Promise<void> {
    found.set(item, await writer.claim(item, await target.follow(item.ref, rerunIf(item))))
  }

  /** Its conversion webhook or aggregated API may be down, and an earlier object may be what mends that. */
  async function inspectAhead(item: Planned): Promise<void> {
    await inspect(item).catch((error: unknown) => {
      if (isBuiltIn(item.ref) || !hasCode(error, 429, 500, 502, 503, 504)) throw error
      unreadable.set(item, error)
    })
  }

  /** A kind that was unknown when the plan was made may have come with an earlier batch. */
  async function inspectLate(item: Planned): Promise<void> {
    if (unreadable.has(item)) {
      if (pending.length === 0) throw unreadable.get(item)
      return void stalled.set(item, toError(unreadable.get(item)).message)
    }
    try {
      if ((await target.isNamespaced(item.manifest)) === Boolean(item.ref.namespace)) return await inspect(item)
    } catch (error) {
      if (!(error instanceof UnknownKindError)) throw error
    }
    lookAgainIn(DISCOVERY_RETRY_MS)
  }

  /** A Job that cleans up after itself has not drifted. */
  const hasExpired = (item: Planned): boolean =>
    applied.has(item.id) &&
    fieldAt(item.manifest, 'spec.ttlSecondsAfterFinished') !== undefined &&
    (stateOf(item) === 'ready' || stateOf(item) === 'waiting')

  function needsWrite(item: Planned): boolean {
    if (item.directives.mode !== 'apply' || !found.has(item) || writer.hasYielded(item)) return false
    const current = found.get(item)
    if (!current) return !hasExpired(item)
    const { deletionTimestamp, resourceVersion } = current.metadata
    const isSkipped = writer.strategyOf(item) === 'skip'
    return !isSkipped && !deletionTimestamp && applied.get(item.id) !== resourceVersion
  }

  async function write(item: Planned): Promise<void> {
    const { id, ref } = item
    let outcome = await writer.write(item, found.get(item), rerunIf(item))
    // Rebase rules act on an object that exists. Left to the next sync, that would write though nothing has changed.
    if (outcome.type === 'written' && !outcome.before && writer.isRebased(item)) {
      const again = await writer.write(item, outcome.after, rerunIf(item))
      if (again.type === 'written') outcome = { ...outcome, after: again.after }
    }
    if (outcome.type === 'obstructed') return
    if (outcome.type === 'stalled') return void stalled.set(item, outcome.why)
    const { before, after } = outcome
    found.set(item, after)
    if (after.metadata.deletionTimestamp) return
    const change = applied.has(id) ? 'repaired' : before ? 'updated' : 'created'
    applied.set(id, after.metadata.resourceVersion)
    if (before && !differs(before, after)) return
    observed.delete(id)
    rollout.onChange(change, ref)
  }

  async function readinessNow(item: Planned): Promise<Readiness> {
    const why = stalled.get(item)
    if (why) return waiting(why)
    if (!found.has(item)) return waiting('the cluster does not serve its kind yet')
    if (writer.hasYielded(item)) return READY
    const current = found.get(item)
    if (!current) return hasExpired(item) ? READY : waiting('it does not exist')
    if (current.metadata.deletionTimestamp) return waiting(lingering(current))
    const before = observed.get(item.id)
    // A pod that restarts later is not this deploy's concern; the next sync looks again.
    if (before?.readiness.state === 'ready') return before.readiness
    const isCurrent = before?.version === current.metadata.resourceVersion
    if (isCurrent && clock.monotonic() < (untilOf(before.readiness) ?? Infinity)) return before.readiness
    const isAwaited = options.wait && item.directives.wait
    if (isAwaited && item.waitRule) {
      const since = getOrInsert(timings, item.id, () => new Map())
      return readinessBy(item.waitRule, current, scripts.starlark, { clock, since })
    }
    if (options.ignoreFailingApis && groupKind(item.ref) === API_SERVICE) return READY
    return isAwaited || groupKind(item.ref) === CRD ? readinessOf(current) : READY
  }

  const plurals = new Map<string, Promise<string>>()
  const pluralOf = (ref: ObjectRef): Promise<string> => getOrInsert(plurals, groupKind(ref), () => target.pluralOf(ref))

  async function takeTurns(batch: readonly Turn[]): Promise<void> {
    const removals = batch.filter(({ item }) => !item)
    const awaited = removals.length > 0 ? await rollout.prune(removals.map(({ ref }) => ref)) : []
    pending.push(...awaited)
    if (awaited.length === 0) for (const turn of removals) unfinished.delete(turn)

    const upserts = batch.flatMap(({ item }) => item ?? [])
    await forEachObject(
      upserts.filter((item) => !item.served || unreadable.has(item)),
      target.signal,
      inspectLate,
    )
    const writes = upserts.filter(needsWrite)
    if (writes.length > 0) {
      // Only what could be read is recorded, or the cleanup would fail on an object that never existed.
      const refs: ObjectRef[] = []
      for (const { ref, directives } of found.keys()) {
        if (directives.mode === 'apply') refs.push({ ...ref, plural: await pluralOf(ref) })
      }
      await inventory.add(refs)
      await forEachObject(writes, target.signal, write)
      if (obstacles.size > knownObstacles) return
    }
    await forEachObject(batch, target.signal, async (turn) => {
      if (!turn.item) return
      const readiness = await readinessNow(turn.item)
      const version = stalled.has(turn.item) ? undefined : found.get(turn.item)?.metadata.resourceVersion
      observed.set(turn.item.id, { readiness, version })
      const until = untilOf(readiness)
      if (until !== undefined) lookAgainIn(Math.max(until - clock.monotonic(), 0))
      if (readiness.state === 'failed') throw new PackageError(readiness.why)
      if (readiness.state !== 'waiting') unfinished.delete(turn)
      if (readiness.state !== 'ready') reasons.set(turn, `${refText(turn.ref)}: ${readiness.why}`)
    })
  }

  // Everything is read before anything is written, so that a foreign, unreadable or misspelt object stops it all.
  await forEachObject(
    items.filter(({ served }) => served),
    target.signal,
    inspectAhead,
  )
  const unwritten = items.filter((item) => needsWrite(item) || (item.directives.mode === 'apply' && !item.served))
  await forEachObject(unwritten, target.signal, (item) => writer.checkFieldsAhead(item, found.get(item)))
  const turns = schedule(items, candidates, obstacles)
  const [unvisited, unfinished] = [new Set(turns), new Set(turns)]
  const reasons = new Map<Turn, string>()
  for (let batch = nextBatch(unvisited, unfinished); batch.length > 0; batch = nextBatch(unvisited, unfinished)) {
    for (const turn of batch) unvisited.delete(turn)
    await takeTurns(batch)
    if (obstacles.size > knownObstacles) return rollOut(rollout)
    pending.push(...batch.flatMap((turn) => reasons.get(turn) ?? []))
  }
  return { waiting: pending, lookAgainMs, stalled: stalled.size }
}
