import { randomUUID } from 'node:crypto'
import type { Config } from '../config.js'
import { deployOptions } from '../deploy/options.js'
import { Headway } from '../deploy/rollout.js'
import { factsOf, type Target } from '../deploy/target.js'
import { renderAll } from '../render/render.js'
import { timestamp } from '../status.js'
import type { Inputs } from '../sync/inputs.js'
import { fetchAndRender } from '../sync/render.js'
import type { Steps } from '../sync/steps.js'
import { openLedger } from './ledger.js'
import type { Sync } from './memory.js'
import type { AppRun } from './run.js'
import { isTakenOver, readClaim, takeOver } from './takeover.js'

export interface SyncInput {
  readonly target: Target
  readonly inputs: Inputs
  readonly config: Config
  /** How fetching and templating went is put here. */
  readonly steps: Steps
}

/** Fetches and renders, without changing the target. */
export async function startSync(run: AppRun, { target, inputs, config, steps }: SyncInput): Promise<Sync> {
  const { app, ctx, memory, service } = run
  const options = deployOptions(app.spec, config.deployRawOptions)
  // Before fetching, so that what kapp deployed is deleted with the App even if no fetch ever succeeds.
  const claim = await readClaim(run, target)
  if (!isTakenOver(run, claim)) await takeOver(run, target, openLedger(app, ctx), claim)
  memory.render = await fetchAndRender(
    {
      owner: app.metadata,
      fetch: app.spec.fetch ?? [],
      template: (input, context) => renderAll(app.spec.template ?? [], input, context),
      inputs,
      cluster: factsOf(target.discovery, ctx.signal),
      context: { ...config, signal: ctx.signal },
      clock: service.clock,
      steps,
    },
    memory.render,
  )
  steps.deploy = { startedAt: timestamp(service.clock.now()) }
  return {
    inputs: inputs.digest,
    manifests: memory.render.manifests,
    options,
    config,
    claim,
    nonce: randomUUID(),
    headway: new Headway(),
    warnings: new Set(),
    changes: [],
    waitingSince: undefined,
    recorded: false,
    pruned: false,
  }
}
