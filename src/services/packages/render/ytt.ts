import { join } from 'node:path'
import { decodeLossy, plainLines } from '../../../support/text.js'
import { PackageError } from '../errors.js'
import { withSandbox } from '../sandbox.js'
import type { YttStep } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { inlineFiles } from '../source/inline.js'
import { checkSize, cleanPath, filesAt } from '../source/tree.js'
import type { NamedFile } from './manifests.js'
import { pathsOf, PREVIOUS, type Rendered, tidied } from './step.js'
import { type RenderInput, valuesFiles } from './values.js'
import { hasYttAnnotations } from './yaml.js'

const isYaml = ([path]: NamedFile): boolean => /\.ya?ml$/.test(path)

async function holdsTemplates(files: readonly NamedFile[], signal: AbortSignal): Promise<boolean> {
  if (files.some(([path]) => /(^|\/)_ytt_lib\/|\.lib\.ya?ml$/.test(path))) return true
  for (const content of new Set(files.filter(isYaml).map(([, bytes]) => bytes))) {
    if (await hasYttAnnotations(plainLines(decodeLossy(content)), signal)) return true
  }
  return false
}

export async function runYtt(
  step: YttStep,
  previous: readonly NamedFile[] | undefined,
  input: RenderInput,
  context: StepContext,
): Promise<Rendered> {
  const paths = pathsOf(step, previous)
  const inline = inlineFiles(step.inline ?? {}, input.lookup)
  const values = await valuesFiles(step.valuesFrom, input)
  const sources = [
    ...paths.flatMap((path) => (path === PREVIOUS ? (previous ?? []) : filesAt(input.files, path))),
    ...filesAt(inline, ''),
  ]
  checkSize(
    sources.reduce((sum, [, content]) => sum + content.length, 0),
    sources.length,
  )

  if (!step.strict && !step.fileMarks?.length && !(await holdsTemplates(sources, context.signal))) {
    const unread = sources.filter(([path]) => path.endsWith('.json')).map(([path]) => path)
    const notes = [
      ...(values.length > 0 ? ['no file is a ytt template, so the values have no effect'] : []),
      ...(unread.length > 0 ? [`only .yaml and .yml files are deployed, not ${unread.slice(0, 5).join(', ')}`] : []),
    ]
    return { files: sources.filter(isYaml), notes }
  }

  return withSandbox(context, async (sandbox) => {
    await sandbox.write('source', tidied(input.files))
    await sandbox.write('inline', tidied(inline))
    await sandbox.write('values', tidied(values))
    const args = [
      ...paths.map((path) => `--file=${path === PREVIOUS ? PREVIOUS : localPath(path)}`),
      ...(inline.size > 0 ? [`--file=${join(sandbox.root, 'inline')}`] : []),
      ...values.map(([name]) => `--data-values-file=${join(sandbox.root, 'values', name)}`),
      ...(step.fileMarks ?? []).map((mark) => `--file-mark=${mark}`),
      ...(step.ignoreUnknownComments ? ['--ignore-unknown-comments'] : []),
      ...(step.strict ? ['--strict'] : []),
    ]
    const stream = previous && Buffer.concat(tidied(previous).flatMap(([, content]) => [content, SEPARATOR]))
    const { stdout, stderr } = await sandbox.run('ytt', args, { cwd: 'source', input: stream })
    return { files: [['ytt-output.yaml', stdout]], notes: stderr ? [stderr] : [] }
  })
}

const SEPARATOR = Buffer.from('\n---\n')

/** ytt would take a URL as one to download, `name=path` as any path on this machine, and a comma as a list. */
function localPath(path: string): string {
  if (/[=,"\n]/.test(path)) throw new PackageError(`the path "${path}" holds =, a comma or a quote; name its directory`)
  return `./${cleanPath(path)}`
}
