import type { KubeObject } from '../../../index.js'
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

/** An object's readiness by a kapp Config's rule, which replaces the built-in one for its kind. */
export async function readinessBy(rule: WaitRule, object: KubeObject, starlark: Starlark): Promise<Readiness> {
  const { generation = 0 } = object.metadata
  if (rule.supportsObservedGeneration && (fieldAt(object, 'status.observedGeneration') ?? 0) !== generation) {
    return UNOBSERVED
  }
  if (rule.ytt) {
    const verdict = await starlark(rule.ytt.funcContractV1['resource.star'], object)
    const why = verdict.message || 'its wait rule says so'
    if (verdict.done) return verdict.successful ? READY : failed(why)
    return { state: verdict.unblockChanges ? 'unblocking' : 'waiting', why }
  }

  const matches = rule.conditionMatchers.flatMap((matcher) =>
    conditionsOf(object)
      .filter(({ type, status }) => type === matcher.type && status === matcher.status)
      .map((condition) => ({ ...matcher, condition })),
  )
  const current = matches.filter(
    (match) => !match.supportsObservedGeneration || (match.condition.observedGeneration ?? 0) === generation,
  )
  const failure = current.find((match) => match.failure)
  if (failure) return failed(explain(failure.condition))
  if (current.some((match) => match.success)) return READY
  if (current.length < matches.length) return UNOBSERVED
  const wanted = rule.conditionMatchers.filter(({ success }) => success).map(({ type, status }) => `${type}=${status}`)
  const why = `it does not have the condition ${wanted.join(' or ') || 'that its wait rule calls a success'}`
  return current.some((match) => match.unblockChanges) ? { state: 'unblocking', why } : waiting(why)
}
