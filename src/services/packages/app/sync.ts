import { deployOptions } from '../deploy/options.js'
import { factsOf, type Target } from '../deploy/target.js'
import { renderAll } from '../render/render.js'
import { timestamp } from '../status.js'
import type { Inputs } from '../sync/inputs.js'
import { fetchAndRender } from '../sync/render.js'
import type { Steps } from '../sync/steps.js'
import type { Sync } from './memory.js'
import type { AppRun } from './run.js'

/** Fetches and renders, without touching the target. How that went is put in `steps`. */
export async function startSync(run: AppRun, target: Target, inputs: Inputs, steps: Steps): Promise<Sync> {
  const { app, ctx, memory, service } = run
  const options = deployOptions(app.spec)
  memory.render = await fetchAndRender(
    {
      owner: app.metadata,
      fetch: app.spec.fetch ?? [],
      template: (input, context) => renderAll(app.spec.template ?? [], input, context),
      inputs,
      cluster: factsOf(target.discovery, ctx.signal),
      context: { ...service.settings, signal: ctx.signal },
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
    states: new Map(),
    changes: [],
    waitingSince: undefined,
    pruned: false,
  }
}
