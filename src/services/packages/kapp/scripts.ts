import { z } from 'zod'
import { createLimiter, type KubeObject, withValueAt } from '../../../index.js'
import { PackageError, parseAs } from '../errors.js'
import { type Manifest, readDocuments } from '../render/manifests.js'
import { toYaml } from '../render/yaml.js'
import { withSandbox } from '../sandbox.js'
import type { StepContext } from '../settings.js'
import { runStep, withOneTurn } from '../step.js'
import type { Overlay } from './rebase.js'
import type { Starlark } from './wait-rules.js'

/** Runs the rules of a kapp Config that are programs for ytt. */
export interface Scripts {
  overlay(manifest: Manifest, live: KubeObject | undefined): Overlay
  readonly starlark: Starlark
}

const CALLER =
  '#@ load("resource.star", "is_done")\n#@ load("@ytt:data", "data")\n---\nverdict: #@ is_done(data.values)\n'

const flag = z.boolean().optional()
const answer = z.object({
  verdict: z.object({ done: flag, successful: flag, unblockChanges: flag, message: z.string().optional() }),
})

const plain = (object: KubeObject): KubeObject => withValueAt(object, ['metadata', 'managedFields'], undefined)

type Files = Readonly<Record<string, string>>

function evaluate(files: Files, values: unknown, context: StepContext): Promise<Record<string, unknown>> {
  return withSandbox(context, async (sandbox) => {
    await sandbox.write('', Object.entries({ ...files, 'values.yml': toYaml(values) }))
    const args = [...Object.keys(files).map((file) => `--file=${file}`), '--data-values-file=values.yml']
    const { stdout } = await sandbox.run('ytt', args)
    const [only, ...others] = await readDocuments([['its output', stdout]], context)
    if (!only || others.length > 0) throw new PackageError('it must put out exactly one document')
    return only.document
  })
}

export function createScripts(context: StepContext): Scripts {
  // The objects of one batch are written side by side, and each program may take the memory of a whole sync.
  const inTurn = createLimiter(1)
  const run = (name: string, files: Files, values: unknown): Promise<Record<string, unknown>> =>
    inTurn(() => withOneTurn(context, (own) => runStep(name, own, (step) => evaluate(files, values, step))))
  return {
    overlay: (manifest, live) => async (overlay, draft) => {
      const values = { new: manifest, existing: live && plain(live), _current: draft }
      const result = await run('the rebase rule', { 'resource.yml': toYaml(draft), 'overlay.yml': overlay }, values)
      // Whatever the overlay did, this stays the object that was planned.
      const { name, namespace } = draft.metadata
      const metadata = { ...(result.metadata as object), name, namespace }
      return { ...result, apiVersion: draft.apiVersion, kind: draft.kind, metadata }
    },
    async starlark(program, object) {
      const result = await run('the wait rule', { 'resource.star': program, 'caller.yml': CALLER }, plain(object))
      return parseAs(answer, result, 'the wait rule').verdict
    },
  }
}
