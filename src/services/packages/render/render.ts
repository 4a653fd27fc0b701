import { about, PackageError } from '../errors.js'
import type { TemplateStep } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { kindOfStep, runStep } from '../step.js'
import { runHelm } from './helm.js'
import { type Manifest, type NamedFile, parseManifests } from './manifests.js'
import type { RenderInput } from './values.js'
import { runYtt } from './ytt.js'

export interface Rendering {
  readonly manifests: readonly Manifest[]
  /** Warnings, for the status. */
  readonly notes: readonly string[]
}

/** Runs the template steps in order, each feeding the next, and reads the last one's output. */
export async function renderAll(
  steps: readonly TemplateStep[],
  input: RenderInput,
  context: StepContext,
): Promise<Rendering> {
  if (steps.length === 0)
    throw new PackageError('spec.template needs at least one step; for plain YAML write "ytt: {}"')
  const notes: string[] = []
  let output: readonly NamedFile[] | undefined
  for (const [index, step] of steps.entries()) {
    const kind = await about(`template[${index}]`, () => kindOfStep(Object.keys(step), ['ytt', 'helmTemplate']))
    const name = `template[${index}].${kind}`
    const rendered = await runStep(name, context, (limited) =>
      step.helmTemplate ? runHelm(step.helmTemplate, input, limited) : runYtt(step.ytt ?? {}, output, input, limited),
    )
    const readsPrevious = step.ytt && (!step.ytt.paths?.length || step.ytt.paths.includes('-'))
    if (output && !readsPrevious) notes.push(`${name}: the output of the step before is not used`)
    notes.push(...rendered.notes.map((note) => `${name}: ${note}`))
    output = rendered.files
  }
  const manifests = await runStep('output', context, ({ signal }) => parseManifests(output ?? [], signal))
  return { manifests, notes }
}
