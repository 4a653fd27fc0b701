import { join, posix } from 'node:path'
import { withSandbox } from '../sandbox.js'
import type { CueStep } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { assertReadable } from '../source/broken-links.js'
import { cleanPath } from '../source/tree.js'
import type { NamedFile } from './manifests.js'
import { skippedNotes } from './skipped.js'
import { type Rendered, tidied } from './step.js'
import { type RenderInput, valuesFiles } from './values.js'

export async function runCue(step: CueStep, input: RenderInput, context: StepContext): Promise<Rendered> {
  const values = await valuesFiles(step.valuesFrom, input)
  const paths = (step.paths?.length ? step.paths : ['']).map(cleanPath)
  // Of a directory, cue takes the package: the .cue files that are right in it.
  const isSkipped = ([path]: NamedFile): boolean =>
    paths.includes(cleanPath(posix.dirname(path))) && !paths.includes(path) && !/(^|\/)[^._/][^/]*\.cue$/.test(path)
  const notes = skippedNotes([...input.files].filter(isSkipped), 'of a directory, only the .cue files are read')
  assertReadable([...input.files].filter(([path]) => path.endsWith('.cue') || paths.includes(path)))
  return withSandbox(context, async (sandbox) => {
    await sandbox.write('source', tidied(input.files))
    await sandbox.write('values', tidied(values))
    const args = [
      'export',
      '--out=yaml',
      ...(step.inputExpression ? [`--path=${step.inputExpression}`] : []),
      ...(step.outputExpression ? [`--expression=${step.outputExpression}`] : []),
      // Without "./" cue would take a path for a flag, or for a module to download.
      ...paths.map((path) => `./${path}`),
      ...values.map(([name]) => join(sandbox.root, 'values', name)),
    ]
    // cue's own connections could not be held to the address rule, so modules must be vendored.
    const { stdout, stderr } = await sandbox.run('cue', args, { cwd: 'source', env: { CUE_REGISTRY: 'none' } })
    return { files: [['cue-output.yaml', stdout]], notes: stderr ? [...notes, stderr] : notes }
  })
}
