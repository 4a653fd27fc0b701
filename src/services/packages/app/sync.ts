import { deployOptions } from '../deploy/options.js'
import { factsOf, type Target } from '../deploy/target.js'
import { messageOf, PackageError } from '../errors.js'
import { renderAll } from '../render/render.js'
import { ProgramError } from '../sandbox.js'
import type { StepStatus } from '../schemas.js'
import { fetchAll } from '../source/fetch.js'
import { clipped, summaryOf, timestamp } from '../status.js'
import type { Inputs } from './inputs.js'
import type { Sync } from './memory.js'
import type { AppRun } from './run.js'

/** The blocks of the status that a reconcile has produced so far. */
export type Steps = Partial<Record<'fetch' | 'template' | 'deploy' | 'inspect', StepStatus | undefined>>

function exitCodeOf(error: unknown): number {
  if (error instanceof ProgramError) return error.exitCode
  return error instanceof PackageError ? exitCodeOf(error.cause) : 1
}

export function failedStep(error: unknown): StepStatus {
  return { exitCode: exitCodeOf(error), error: summaryOf(messageOf(error)), stderr: clipped(messageOf(error)) }
}

/** Fetches and renders, without touching the target. How each phase went is put in `steps`. */
export async function startSync(
  { app, ctx, service }: AppRun,
  target: Target,
  inputs: Inputs,
  steps: Steps,
): Promise<Sync> {
  const { lookup } = inputs
  const options = deployOptions(app.spec)
  const context = { ...service.settings, signal: ctx.signal }
  const now = (): string => timestamp(service.clock.now())

  async function phase<T>(name: keyof Steps, work: () => Promise<T>, describe: (result: T) => StepStatus): Promise<T> {
    const startedAt = now()
    try {
      const result = await work()
      steps[name] = { exitCode: 0, ...describe(result), startedAt, updatedAt: now() }
      return result
    } catch (error) {
      steps[name] = { ...failedStep(error), startedAt, updatedAt: now() }
      throw error
    }
  }

  const { tree } = await phase(
    'fetch',
    () => fetchAll(app.spec.fetch ?? [], lookup, context),
    ({ origin }) => ({ stdout: clipped(origin) }),
  )
  const input = { app: app.metadata, files: tree, lookup, cluster: factsOf(target.discovery, ctx.signal) }
  const { manifests } = await phase(
    'template',
    () => renderAll(app.spec.template ?? [], input, context),
    ({ notes }) => ({ stderr: clipped(notes.join('\n')) || undefined }),
  )
  steps.deploy = { startedAt: now() }
  return {
    inputs: inputs.digest,
    manifests,
    options,
    states: new Map(),
    changes: [],
    waitingSince: undefined,
    pruned: false,
  }
}
