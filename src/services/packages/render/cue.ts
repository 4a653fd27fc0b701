import { join } from 'node:path'
import { withSandbox } from '../sandbox.js'
import type { CueStep } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { cleanPath } from '../source/tree.js'
import { type Rendered, tidied } from './step.js'
import { type RenderInput, valuesFiles } from './values.js'

export async function runCue(step: CueStep, input: RenderInput, context: StepContext): Promise<Rendered> {
  const values = await valuesFiles(step.valuesFrom, input)
  return withSandbox(context, async (sandbox) => {
    await sandbox.write('source', tidied(input.files))
    await sandbox.write('values', tidied(values))
    const args = [
      'export',
      '--out=yaml',
      ...(step.inputExpression ? [`--path=${step.inputExpression}`] : []),
      ...(step.outputExpression ? [`--expression=${step.outputExpression}`] : []),
      // Without "./" cue would take a path for a flag, or for a module to download.
      ...(step.paths?.length ? step.paths : ['']).map((path) => `./${cleanPath(path)}`),
      ...values.map(([name]) => join(sandbox.root, 'values', name)),
    ]
    // cue's own connections could not be held to the address rule, so modules must be vendored.
    const { stdout, stderr } = await sandbox.run('cue', args, { cwd: 'source', env: { CUE_REGISTRY: 'none' } })
    return { files: [['cue-output.yaml', stdout]], notes: stderr ? [stderr] : [] }
  })
}
