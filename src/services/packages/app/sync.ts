import { randomUUID } from 'node:crypto'
import { type ApiResource, timestamp } from '../../../index.js'
import type { Config } from '../config.js'
import { servedKinds } from '../deploy/absence.js'
import { deployOptions } from '../deploy/options.js'
import { RolloutState } from '../deploy/rollout-state.js'
import { factsOf } from '../deploy/target.js'
import { isSecret, valuesOf } from '../secrets/values.js'
import { stepContextOf } from '../sync/driver.js'
import { type Inputs, readInputs } from '../sync/inputs.js'
import { fetchAndRender } from '../sync/render.js'
import type { Steps } from '../sync/steps.js'
import { objectsOf, renderApp } from './helm.js'
import type { Sync } from './memory.js'
import type { AppView, AppTarget } from './run.js'
import { isTakenOver, readClaim, takeOver } from './takeover.js'

export interface SyncInput {
  readonly target: AppTarget
  readonly inputs: Inputs
  readonly config: Config
  /** How fetching and templating went is put here. */
  readonly steps: Steps
}

function concealRendered({ memory: { render }, conceal }: AppView): void {
  if (render) conceal([...render.concealed, ...render.manifests.filter(isSecret).flatMap(valuesOf)])
}

/** The server may quote what was deployed, also in a reconcile that renders nothing. */
export async function concealKnown(run: AppView): Promise<void> {
  const { app, ctx } = run
  concealRendered(run)
  // Reading them is enough. A Secret that has gone must not hold up the deletion.
  if (app.metadata.deletionTimestamp) await readInputs(app, ctx).catch(() => ctx.signal.throwIfAborted())
}

/** Fetches and renders, without changing the target. */
export async function startSync(run: AppView, input: SyncInput): Promise<Sync> {
  const { inputs, config, steps } = input
  const target = withEveryKind(run, input.target)
  const { app, ctx, memory, service } = run
  const options = deployOptions(app.spec, config.deployRawOptions)
  // Before fetching, so that what kapp deployed is deleted with the App even if no fetch ever succeeds.
  const claim = await readClaim(run, target)
  if (!isTakenOver(run, claim)) await takeOver(run, target, claim)
  memory.render = await fetchAndRender(
    {
      owner: app.metadata,
      fetch: app.spec.fetch ?? [],
      template: (input, context) => renderApp(run, target, claim.owner, input, context),
      inputs,
      cluster: { ...factsOf(target.discovery, ctx.signal), objects: objectsOf(run, target, claim.owner) },
      conceal: run.conceal,
      context: stepContextOf(config, ctx),
      charge: (bytes) => ctx.charge(bytes),
      clock: service.clock,
      steps,
    },
    memory.render,
  )
  concealRendered(run)
  steps.deploy = { startedAt: timestamp(service.clock.now()) }
  return {
    inputs: inputs.digest,
    manifests: memory.render.manifests,
    options,
    config,
    claim,
    nonce: randomUUID(),
    state: new RolloutState(),
    warnings: new Set(),
    changes: [],
    waiting: undefined,
    recorded: false,
    pruned: false,
  }
}

/** A template that is told of too few kinds leaves their objects out, and those would be pruned. */
function withEveryKind({ inventory }: AppView, target: AppTarget): AppTarget {
  const { discovery } = target
  const resources = async (): Promise<ApiResource[]> => servedKinds(target, await inventory.read())
  return { ...target, discovery: { resources, request: (request) => discovery.request(request) } }
}
