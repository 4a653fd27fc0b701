import { forEachObject } from './objects.js'
import type { Rollout } from './rollout-state.js'
import { differs } from './target.js'
import { ObjectWriter } from './writer.js'

/** For `--diff-run`: says what a rollout would do, by id, and changes nothing. */
export async function previewChanges(
  rollout: Omit<Rollout, 'candidates' | 'prune'>,
): Promise<Map<string, 'create' | 'update'>> {
  const { plan, target } = rollout
  const changes = new Map<string, 'create' | 'update'>()
  const writer = new ObjectWriter({ ...rollout, candidates: [] })
  const items = plan.items.filter(({ directives }) => directives.mode === 'apply')
  await forEachObject(items, target.signal, async (item) => {
    const current = await writer.claim(item, item.served ? await target.read(item.ref) : undefined)
    if (current && writer.strategyOf(item) === 'skip') return
    await writer.checkFieldsAhead(item, current)
    if (!current) return void changes.set(item.id, 'create')
    const result = await writer.tryOut(item, await writer.prepare(item, current))
    if (!result || differs(current, result)) changes.set(item.id, 'update')
  })
  return changes
}
