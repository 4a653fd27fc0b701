import { hasCode } from '../../../core/errors.js'
import { draftFor } from './draft.js'
import { forEachObject } from './objects.js'
import { assertClaimable } from './ownership.js'
import type { Rollout } from './rollout.js'
import { differs } from './target.js'

/** For `--diff-run`: says what a rollout would do, by id, and changes nothing. */
export async function previewChanges({
  plan,
  options,
  owner,
  target,
  scripts,
}: Pick<Rollout, 'plan' | 'options' | 'owner' | 'target' | 'scripts'>): Promise<Map<string, 'create' | 'update'>> {
  const changes = new Map<string, 'create' | 'update'>()
  const context = { owner, scripts, config: plan.config, deletesChildren: options.deleteChildren }
  const items = plan.items.filter(({ directives }) => directives.mode === 'apply')
  await forEachObject(items, target.signal, async (item) => {
    const current = item.served ? await target.read(item.ref) : undefined
    if (!current) return void changes.set(item.id, 'create')
    if (!options.overrideOwnership) assertClaimable(current, owner)
    const strategy = item.directives.updateStrategy ?? options.updateStrategy
    if (strategy === 'skip') return
    const { body, options: given } = await draftFor(item, current, strategy, context)
    const result = await target
      .apply(body, { ...given, dryRun: true, onUnknownField: () => {} })
      .catch((error: unknown) => {
        // It would be replaced.
        if (!given.recreate || !hasCode(error, 422)) throw error
      })
    if (!result || differs(current, result)) changes.set(item.id, 'update')
  })
  return changes
}
