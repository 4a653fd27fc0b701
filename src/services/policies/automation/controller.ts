import { hasCode, isRefusal, toError } from '../../../core/errors.js'
import { jsonEqual } from '../../../core/json.js'
import { type Clock, type Manager, type RunContext, type RunResult, UnknownKindError } from '../../../index.js'
import { orStub, REFUSED_RETRY_MS, RefusedError, type Stub, whole } from '../../shared/tenant-objects.js'
import type { Hub } from '../controllers/hub.js'
import { densityOf } from '../validation.js'
import { PolicyAutomation } from './api.js'
import { Evaluation } from './reconcile.js'

export interface AutomationOptions {
  readonly namespaces: readonly string[] | undefined
  readonly clock: Clock
}

const CONCURRENCY = 4
const PROBE_INTERVAL_MS = 30_000
const BACKOFF = { initialMs: 5, maxMs: 60_000 }

/** An evaluation can set `eventTime` to the present, so a change of the status must not cause another. */
function outsideStatusChanged({ metadata: a }: PolicyAutomation, { metadata: b }: PolicyAutomation): boolean {
  return !jsonEqual([a.generation, a.annotations, a.ownerReferences], [b.generation, b.annotations, b.ownerReferences])
}

function addController(manager: Manager, { roots, objects }: Hub, { namespaces, clock }: AutomationOptions): void {
  async function evaluate(cached: PolicyAutomation | Stub, ctx: RunContext): Promise<RunResult> {
    try {
      const automation = await whole(cached, ctx.signal)
      return await new Evaluation(automation, ctx, { client: manager.client, roots, clock }).run()
    } catch (error) {
      // A conflict only means that somebody else wrote first.
      if (!hasCode(error, 409) && !ctx.signal.aborted) {
        const message = `The automation cannot run yet: ${toError(error).message}`
        ctx.event({ type: 'Warning', reason: 'PolicyAutomation', message }, cached)
      }
      if (error instanceof RefusedError) return { requeueAfterMs: REFUSED_RETRY_MS }
      throw error
    }
  }

  const automations = objects.informer(PolicyAutomation, {
    namespaces,
    problem: ({ spec }, bytes) => densityOf(spec, bytes),
  })
  manager.controller(automations, evaluate, {
    name: 'policy-automation',
    concurrency: CONCURRENCY,
    backoff: BACKOFF,
    rerunIf: orStub(outsideStatusChanged),
  })
}

/** Why no automation can be listed, if none can. */
async function probe({ client }: Manager, namespaces: AutomationOptions['namespaces']): Promise<Error | undefined> {
  let problem: Error | undefined
  for (const namespace of namespaces ?? [undefined]) {
    try {
      for await (const _page of client.pages(PolicyAutomation, { namespace, pageSize: 1, metadataOnly: true })) break
      return undefined
    } catch (error) {
      problem = toError(error)
    }
  }
  return problem
}

function describe(problem: Error): string {
  if (problem instanceof UnknownKindError) return 'their CRD is not installed; "deputy crds policies" prints it'
  return isRefusal(problem)
    ? 'the service needs get, list, watch and update on policyautomations'
    : 'they cannot be listed'
}

/**
 * Runs automations from the moment that they can be listed. An informer that cannot sync would keep the whole service
 * unready, and a hub without their CRD or the rights to them must still propagate.
 */
export async function addAutomation(manager: Manager, hub: Hub, options: AutomationOptions): Promise<void> {
  let stopped = false
  let cancel = (): void => {}
  let reported: string | undefined

  /** Resolves to whether to try again. */
  async function attempt(): Promise<boolean> {
    const problem = await probe(manager, options.namespaces)
    if (stopped) return false
    if (!problem) {
      if (reported) manager.log.info({}, 'PolicyAutomations are now run')
      addController(manager, hub, options)
      return false
    }
    const reason = describe(problem)
    if (reason !== reported) manager.log.warn({ cause: problem.message }, `PolicyAutomations are not run: ${reason}`)
    reported = reason
    return true
  }

  function retryLater(): void {
    cancel = options.clock.after(PROBE_INTERVAL_MS, () => void attempt().then((again) => again && retryLater()))
  }

  function stop(): void {
    stopped = true
    cancel()
  }

  if (await attempt()) manager.add({ start: retryLater, stop })
}
