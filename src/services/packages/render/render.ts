import { about, PackageError } from '../errors.js'
import type { TemplateStep } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { kindOfStep, runStep } from '../step.js'
import { runCue } from './cue.js'
import { type Release, runHelm } from './helm/index.js'
import { runKbld } from './kbld/index.js'
import { type Manifest, type NamedFile, readDocuments, toManifests } from './manifests.js'
import { runSops } from './sops/index.js'
import { pathsOf, PREVIOUS, type Rendered } from './step.js'
import type { RenderInput } from './values.js'
import { runYtt } from './ytt.js'

export interface Rendering {
  readonly manifests: readonly Manifest[]
  /** Warnings, for the status. */
  readonly notes: readonly string[]
  /** Helm's output, if the cluster would not store it. */
  readonly unstored?: readonly Release[] | undefined
}

const KINDS = ['ytt', 'helmTemplate', 'kbld', 'sops', 'cue'] as const

/** Runs the template steps in order, each feeding the next, and reads the last one's output. */
export async function renderAll(
  steps: readonly TemplateStep[],
  fetched: RenderInput,
  context: StepContext,
): Promise<Rendering> {
  const notes: string[] = []
  let input = fetched
  let last: Rendered | undefined
  for (const [index, step] of steps.entries()) {
    const output = last?.files
    const name = `template[${index}].${await about(`template[${index}]`, () => kindOfStep(Object.keys(step), KINDS))}`
    const warn = (note: string): void => void notes.push(`${name}: ${note}`)
    const { sops, ytt, kbld } = step
    if (sops) {
      if (output) throw new PackageError(`${name}: it decrypts the fetched files, so put it before the other steps`)
      input = {
        ...input,
        files: await runStep(name, context, (limited) => runSops(sops, { ...input, warn }, limited)),
      }
      continue
    }
    const rendered = await runStep(name, context, (limited) =>
      runOne(step, output, { ...input, warn, previous: output }, limited),
    )
    const reader = ytt ?? kbld
    const isValues = (ytt ?? step.helmTemplate ?? step.cue)?.valuesFrom?.some(({ path }) => path === PREVIOUS)
    if (output && !isValues && !(reader && pathsOf(reader, output).includes(PREVIOUS))) {
      warn('the output of the step before is not used')
    }
    rendered.notes.forEach(warn)
    last = rendered
  }
  const final = last
  if (!final)
    throw new PackageError('spec.template needs at least one step with output; for plain YAML write "ytt: {}"')
  const read = async (step: StepContext): Promise<Manifest[]> =>
    toManifests(final.documents ?? (await readDocuments(final.files, step)))
  return { manifests: await runStep('output', context, read), notes }
}

function runOne(
  { ytt = {}, helmTemplate, kbld, cue }: TemplateStep,
  previous: readonly NamedFile[] | undefined,
  input: RenderInput,
  context: StepContext,
): Promise<Rendered> {
  if (helmTemplate) return runHelm(helmTemplate, input, context)
  if (cue) return runCue(cue, input, context)
  return kbld ? runKbld(kbld, previous, input, context) : runYtt(ytt, previous, input, context)
}
