import { basename, join } from 'node:path'
import { decodeText, plainLines } from '../../../index.js'
import { PackageError } from '../errors.js'
import { someOf } from '../listing.js'
import { withSandbox } from '../sandbox.js'
import type { YttStep } from '../schemas.js'
import type { StepContext } from '../settings.js'
import { inlineFiles } from '../source/inline.js'
import { checkSize, cleanPath, filesAt, type Tree } from '../source/tree.js'
import type { NamedFile } from './manifests.js'
import { isYamlName, skippedNotes } from './skipped.js'
import { pathsOf, PREVIOUS, type Rendered, tidied } from './step.js'
import { type RenderInput, valuesFiles } from './values.js'
import { hasYttAnnotations } from './yaml.js'

const isYaml = ([path]: NamedFile): boolean => isYamlName(path)

/** ytt knows YAML by an extension in lower case, so it is given a copy of `db.YAML` with one. */
const nameForYtt = (path: string): string => path.replace(/\.ya?ml$/i, (extension) => extension.toLowerCase())

function withCopiesForYtt(files: Tree): NamedFile[] {
  const copies = [...files].flatMap(([path, content]): NamedFile[] => {
    const name = nameForYtt(path)
    if (name === path) return []
    if (files.has(name)) throw new PackageError(`"${path}" and "${name}" differ only in case; rename one`)
    return [[name, content]]
  })
  return tidied([...files, ...copies])
}

async function holdsTemplates(files: readonly NamedFile[], signal: AbortSignal): Promise<boolean> {
  if (files.some(([path]) => /(^|\/)_ytt_lib\/|\.lib\.ya?ml$/i.test(path))) return true
  for (const content of new Set(files.filter(isYaml).map(([, bytes]) => bytes))) {
    if (await hasYttAnnotations(plainLines(decodeText(content) ?? content.toString()), signal)) return true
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
  const { tree: inline, leftOut } = inlineFiles(step.inline ?? {}, input.lookup)
  if (leftOut.length > 0) input.warn?.(`left out: ${someOf(leftOut)}`)
  const values = await valuesFiles(step.valuesFrom, input)
  const sources = [
    ...paths.flatMap((path) => (path === PREVIOUS ? (previous ?? []) : filesAt(input.files, path))),
    ...filesAt(inline, ''),
  ]
  checkSize(
    sources.reduce((sum, [, content]) => sum + content.length, 0),
    sources.length,
  )

  const isMarked = (path: string): boolean => step.fileMarks?.some((mark) => mark.includes(basename(path))) ?? false
  const skipped = sources.filter((file) => !isYaml(file) && !isMarked(file[0]))
  const notes = skippedNotes(skipped, 'only .yaml and .yml files are deployed')
  if (!step.strict && !step.fileMarks?.length && !(await holdsTemplates(sources, context.signal))) {
    if (values.length > 0) notes.unshift('no file is a ytt template, so the values have no effect')
    return { files: sources.filter(isYaml), notes }
  }

  return withSandbox(context, async (sandbox) => {
    await sandbox.write('source', withCopiesForYtt(input.files))
    await sandbox.write('inline', withCopiesForYtt(inline))
    await sandbox.write('values', tidied(values))
    const args = [
      ...paths.map(
        (path) =>
          `--file=${path === PREVIOUS ? PREVIOUS : localPath(input.files.has(cleanPath(path)) ? nameForYtt(path) : path)}`,
      ),
      ...(inline.size > 0 ? [`--file=${join(sandbox.root, 'inline')}`] : []),
      ...values.map(([name]) => `--data-values-file=${join(sandbox.root, 'values', name)}`),
      ...(step.fileMarks ?? []).map((mark) => `--file-mark=${mark}`),
      ...(step.ignoreUnknownComments ? ['--ignore-unknown-comments'] : []),
      ...(step.strict ? ['--strict'] : []),
    ]
    const stream = previous && Buffer.concat(tidied(previous).flatMap(([, content]) => [content, SEPARATOR]))
    const { stdout, stderr } = await sandbox.run('ytt', args, { cwd: 'source', input: stream })
    return { files: [['ytt-output.yaml', stdout]], notes: stderr ? [...notes, stderr] : notes }
  })
}

const SEPARATOR = Buffer.from('\n---\n')

/** ytt would take a URL as one to download, `name=path` as any path on this machine, and a comma as a list. */
function localPath(path: string): string {
  if (/[=,"\n]/.test(path)) throw new PackageError(`the path "${path}" holds =, a comma or a quote; name its directory`)
  return `./${cleanPath(path)}`
}
