// What a deploy would do, found by reads and dry runs alone. It serves `--diff-run` and `deputy packages diff`.
import type { KubeObject } from '../../../index.js'
import { forEachObject, type ObjectRef } from './objects.js'
import type { Planned } from './plan.js'
import { doubtIn, findCandidates, goesAmong, type Removal, verdictOn } from './removal.js'
import type { Rollout } from './rollout-state.js'
import { differs } from './target.js'
import { ObjectWriter } from './writer.js'

export type Foreseen =
  /** `leave` is not written at all. */
  | { readonly action: 'create' | 'same' | 'leave' | 'delete' }
  /** Without `after`, the server refuses the update, and the object would be replaced. */
  | { readonly action: 'update'; readonly before: KubeObject; readonly after: KubeObject | undefined }
  | { readonly action: 'release'; readonly doubt: string | undefined }
  | { readonly action: 'fail'; readonly error: unknown }

/** Hears of each object. If it throws, the preview does so in the end. */
export type Visit = (ref: ObjectRef, foreseen: Foreseen) => void | Promise<void>

export async function previewWrites(rollout: Omit<Rollout, 'candidates' | 'prune'>, visit: Visit): Promise<void> {
  const { plan, target } = rollout
  const writer = new ObjectWriter({ ...rollout, candidates: [] })

  async function foresee(item: Planned): Promise<Foreseen> {
    const before = await writer.claim(item, item.served ? await target.read(item.ref) : undefined)
    if (before && (writer.strategyOf(item) === 'skip' || writer.hasYielded(item))) return { action: 'leave' }
    await writer.checkFieldsAhead(item, before)
    if (!before) return { action: 'create' }
    const after = await writer.tryOut(item, await writer.prepare(item, before))
    return after && !differs(before, after) ? { action: 'same' } : { action: 'update', before, after }
  }

  const items = plan.items.filter(({ directives }) => directives.mode === 'apply')
  await forEachObject(items, target.signal, async (item) =>
    visit(item.ref, await foresee(item).catch((error: unknown) => ({ action: 'fail', error }) as const)),
  )
}

export async function previewPruning(stale: readonly ObjectRef[], removal: Removal, visit: Visit): Promise<void> {
  const { candidates } = await findCandidates(stale, removal)
  const goes = goesAmong(candidates)
  for (const item of candidates.filter(({ metadata }) => !metadata.deletionTimestamp)) {
    const verdict = await verdictOn(item, goes, removal)
    if (verdict)
      await visit(
        item.ref,
        verdict.type === 'delete' ? { action: 'delete' } : { action: 'release', doubt: doubtIn(verdict) },
      )
  }
}
