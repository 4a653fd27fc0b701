import {
  CacheLimitError,
  type Clock,
  hasCode,
  jsonEqual,
  type Manager,
  type RunContext,
  type RunResult,
  toError,
} from '../../../index.js'
import { type Hub, refuseIfDense } from '../controllers/hub.js'
import { BACKOFF } from '../controllers/shared.js'
import { PolicyAutomation } from './api.js'
import { Evaluation } from './reconcile.js'

export interface AutomationOptions {
  readonly namespaces: readonly string[] | undefined
  readonly clock: Clock
}

const CONCURRENCY = 4

/** An evaluation can set `eventTime` to the present, so a change of the status must not cause another. */
function outsideStatusChanged({ metadata: a }: PolicyAutomation, { metadata: b }: PolicyAutomation): boolean {
  return !jsonEqual([a.generation, a.annotations, a.ownerReferences], [b.generation, b.annotations, b.ownerReferences])
}

export function addAutomation(manager: Manager, { roots }: Hub, { namespaces, clock }: AutomationOptions): void {
  async function evaluate(automation: PolicyAutomation, ctx: RunContext): Promise<RunResult> {
    try {
      return await new Evaluation(automation, ctx, { client: manager.client, roots, clock }).run()
    } catch (error) {
      // A conflict only means that somebody else wrote first.
      if (!hasCode(error, 409) && !ctx.signal.aborted) {
        const message = `The automation cannot run yet: ${toError(error).message}`
        ctx.event({ type: 'Warning', reason: 'PolicyAutomation', message }, automation)
      }
      // The run holds its policy, and hears when that is no longer refused.
      if (!(error instanceof CacheLimitError)) throw error
    }
  }

  manager.controller(manager.cache.informer(PolicyAutomation, { namespaces, weigh: refuseIfDense }), evaluate, {
    name: 'policy-automation',
    concurrency: CONCURRENCY,
    backoff: BACKOFF,
    rerunIf: outsideStatusChanged,
  })
}
