import { type Clock, getOrInsert, type KubeObject } from '../../../index.js'
import { fieldAt } from '../deploy/objects.js'
import { conditionsOf, explain, failed, type Readiness, READY, UNOBSERVED, waiting } from '../deploy/readiness.js'
import type { WaitRule } from './config.js'

/** What a wait rule's Starlark function answers. */
export interface Verdict {
  readonly done?: boolean | undefined
  readonly successful?: boolean | undefined
  readonly unblockChanges?: boolean | undefined
  readonly message?: string | undefined
}

export type Starlark = (program: string, object: KubeObject) => Promise<Verdict>

/** One object's wait within one sync. */
export interface Wait {
  readonly clock: Clock
  /** When each thing that is timed was first seen. */
  readonly since: Map<unknown, number>
}

/** For a function that reads the time. */
const ASK_AGAIN_MS = 5000

async function readinessByProgram(
  program: string,
  object: KubeObject,
  starlark: Starlark,
  wait: Wait,
): Promise<Readiness> {
  const { clock, since } = wait
  const start = getOrInsert(since, 'start', () => clock.monotonic())
  const startTime = getOrInsert(since, 'startTime', () => Math.floor(clock.now() / 1000))
  const times = {
    startTime: String(startTime),
    currentTime: String(startTime + Math.floor((clock.monotonic() - start) / 1000)),
  }
  const verdict = await starlark(program, { ...object, ...times })
  const why = verdict.message || 'its wait rule says so'
  if (verdict.done) return verdict.successful ? READY : failed(why)
  const until = program.includes('currentTime') ? clock.monotonic() + ASK_AGAIN_MS : undefined
  return { state: verdict.unblockChanges ? 'unblocking' : 'waiting', why, until }
}

/** An object's readiness by a kapp Config's rule, which replaces the built-in one for its kind. */
export async function readinessBy(
  rule: WaitRule,
  object: KubeObject,
  starlark: Starlark,
  wait: Wait,
): Promise<Readiness> {
  const { generation = 0 } = object.metadata
  if (rule.supportsObservedGeneration && (fieldAt(object, 'status.observedGeneration') ?? 0) !== generation) {
    return UNOBSERVED
  }
  if (rule.ytt) return readinessByProgram(rule.ytt.funcContractV1['resource.star'], object, starlark, wait)

  const matches = rule.conditionMatchers.flatMap((matcher) =>
    conditionsOf(object)
      .filter(({ type, status }) => type === matcher.type && status === matcher.status)
      .map((condition) => ({ ...matcher, matcher, condition })),
  )
  const current = matches.filter(
    (match) => !match.supportsObservedGeneration || (match.condition.observedGeneration ?? 0) === generation,
  )
  const failure = current.find((match) => match.failure && !match.timeout)
  if (failure) return failed(explain(failure.condition))

  // A condition with a timeout fails once it has held for so long without a break. Until then it holds up a success.
  const now = wait.clock.monotonic()
  const held = new Set(current.map(({ matcher }) => matcher))
  for (const matcher of rule.conditionMatchers) if (!held.has(matcher)) wait.since.delete(matcher)
  const [timed] = current
    .flatMap(({ matcher, condition, timeout }) =>
      timeout ? { condition, timeout, until: getOrInsert(wait.since, matcher, () => now) + timeout.ms } : [],
    )
    .sort((a, b) => a.until - b.until)
  if (timed) {
    const { condition, timeout, until } = timed
    const what = `it has had the condition ${condition.type}=${condition.status}`
    if (until <= now) return failed(`${what} for ${timeout.text}: ${explain(condition)}`)
    return { state: 'waiting', why: explain(condition), until }
  }
  if (current.some((match) => match.success)) return READY
  if (current.length < matches.length) return UNOBSERVED
  const wanted = rule.conditionMatchers.filter(({ success }) => success).map(({ type, status }) => `${type}=${status}`)
  const why = `it does not have the condition ${wanted.join(' or ') || 'that its wait rule calls a success'}`
  return current.some((match) => match.unblockChanges) ? { state: 'unblocking', why } : waiting(why)
}
